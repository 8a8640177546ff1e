"""python3 -m trainer.rl"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

from trainer import command, hosts
from trainer.checkpoints import folders
from trainer.config.rl import Config
from trainer.data.prompts import prompt_set, task_rows
from trainer.rewards import load_reward


def main(config: Config) -> None:
    rows, new_tokens = task_rows(config.hf_train_files, "train")
    reward = load_reward(config, rows)
    base = folders.find("load_parameters_path", config.load_parameters_path, config)
    prompts = prompt_set(rows, new_tokens, base.model, config)
    hosts.start(config)
    from trainer.methods import reinforcement

    reinforcement.train(config, base, prompts, reward)


if __name__ == "__main__":
    command.run("rl", Config, main)
