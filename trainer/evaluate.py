"""python3 -m trainer.evaluate"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

import math
import statistics

from trainer import command, hosts
from trainer.checkpoints import adapters, folders
from trainer.config.evaluate import Config
from trainer.data import examples
from trainer.data.prompts import prompt_set, task_rows
from trainer.errors import Failure
from trainer.progress import say
from trainer.rewards import load_reward


def main(config: Config) -> None:
    if config.metric == "reward":
        _measure_reward(config)
    else:
        _measure_on_examples(config)


def _checkpoints(config: Config) -> list[folders.Checkpoint]:
    """The baseline, if there is one, and then the checkpoint to measure."""
    name = config.baseline_parameters_path
    baseline = [folders.find("baseline_parameters_path", name, config)] if name else []
    return [*baseline, adapters.find(config, config.lora.lora_restore_path)]


def _measure_on_examples(config: Config) -> None:
    checkpoints, name = _checkpoints(config), config.teacher_parameters_path
    teacher = folders.find("teacher_parameters_path", name, config) if name else None
    for key, other in (("baseline_parameters_path", checkpoints[0]), ("teacher_parameters_path", teacher)):
        if other:
            folders.require_same_vocabulary(checkpoints[-1], other, key)
            examples.require_room(config.max_target_length, other.model)
    split = examples.held_out_split(config, checkpoints[-1].model, "messages")
    hosts.start()
    from trainer.methods import scoring

    means = scoring.score(config, checkpoints, teacher, split)
    _judge_reduction("KL" if teacher else "loss", config.min_reduction, *reversed(means))


def _judge_reduction(name: str, minimum: float | None, mean: float, baseline: float | None = None) -> None:
    if baseline is not None:
        say(f"baseline {name}: {baseline:.4f}")
    say(f"{name}: {mean:.4f}")
    if not math.isfinite(mean + (baseline or 0)):
        raise Failure(f"the {name} is not finite. Train again with a lower learning_rate.")
    if baseline is not None:
        reduction = 1 - mean / baseline if baseline > 0 else 0.0
        say(f"{name} reduction: {reduction:.3f}")
        _require(f"{name} reduction", reduction, "min_reduction", minimum, "steps")


def _measure_reward(config: Config) -> None:
    rows, new_tokens = task_rows(config.hf_eval_files, "test")
    if config.num_test_batches:
        rows = rows[: config.num_test_batches * config.batch_size]
    reward = load_reward(config, rows)
    checkpoints = _checkpoints(config)
    prompt_sets = [prompt_set(rows, new_tokens, checkpoint.model, config) for checkpoint in checkpoints]
    hosts.start()
    from trainer.methods import generation

    layout = generation.open_layout(config, *(checkpoint.model for checkpoint in checkpoints))
    generator, means = None, []
    for checkpoint, prompts in zip(checkpoints, prompt_sets, strict=True):
        if generator is None or (generator.model, generator.prompts) != (checkpoint.model, prompts):
            decoder = generation.make_decoder(config, layout, checkpoint.model.architecture)
            generator = generation.Generator(config, layout, checkpoint.model, prompts, decoder)
        completions = generator.complete(generation.load_parameters(config, layout, checkpoint), config.batch_size)
        means.append(statistics.fmean(map(reward, completions, rows)))
    say(f"prompts: {len(rows)}")
    _judge(config, *reversed(means))


def _judge(config: Config, mean: float, baseline: float | None = None) -> None:
    if baseline is not None:
        say(f"baseline mean reward: {baseline:.3f}")
    say(f"mean reward: {mean:.3f}")
    if baseline is not None:
        say(f"reward gain: {mean - baseline:.3f}")
        _require("reward gain", mean - baseline, "min_reward_gain", config.min_reward_gain)
    _require("mean reward", mean, "min_reward", config.min_reward)


def _require(name: str, value: float, key: str, minimum: float | None, length_key: str = "num_batches") -> None:
    if minimum is None:
        return
    if round(value, 12) < minimum:  # 0.3 - 0.1 is a gain of 0.2
        raise Failure(
            f"the {name}, {value:.4f}, is below {key}={minimum:g}. The model has not learned enough: "
            f"check the run's learning_rate and {length_key}."
        )
    say(f"passed: the {name} is at least {minimum:g}")


if __name__ == "__main__":
    command.run("evaluate", Config, main)
