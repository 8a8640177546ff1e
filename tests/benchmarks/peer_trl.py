"""TRL's side of peer.py: one method, with the settings in a JSON object. Prints step lines as the trainer does."""

import json
import runpy
import sys
import tempfile
from types import SimpleNamespace

import torch
import trl
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback


class StepLines(TrainerCallback):
    tokens = 0

    def on_train_begin(self, args, state, control, model, **_):
        trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
        print(f"training {trained:,} parameters on {torch.get_num_threads()} threads", flush=True)

    def on_log(self, args, state, control, logs, **_):
        if "loss" in logs:
            length = logs.get("completions/mean_length", 0)
            print(
                f"completed step: {state.global_step - 1}, loss: {logs['loss']}, completion_length: {length}",
                flush=True,
            )


def main(method, job, folder):
    with open(job.data) as lines:  # noqa: PTH123
        data = Dataset.from_list([json.loads(line) for line in lines])
    shared = {
        "output_dir": folder,
        "max_steps": job.steps,
        "learning_rate": job.learning_rate,
        "lr_scheduler_type": "constant",
        "adam_beta2": 0.95,
        "model_init_kwargs": {"dtype": "float32"},
        "bf16": False,
        "activation_checkpointing": False,  # TRL's default would slow it by a third
        "use_cpu": True,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    if method == "grpo":
        reward = runpy.run_path(job.reward)["reward"]
        config = trl.GRPOConfig(
            **shared,
            per_device_train_batch_size=len(data) * job.generations,
            num_generations=job.generations,
            max_completion_length=job.new_tokens,
            beta=job.beta,
            loss_type="grpo",
        )

        def rewards(completions, **_):
            return [reward(completion, {}) for completion in completions]

        trainer = trl.GRPOTrainer(job.model, rewards, config, data, callbacks=[StepLines()])
    else:
        lora = LoraConfig(r=job.rank, lora_alpha=2 * job.rank, target_modules="all-linear", task_type="CAUSAL_LM")
        trainer = trl.SFTTrainer(
            job.model,
            trl.SFTConfig(**shared, per_device_train_batch_size=len(data)),
            train_dataset=data,
            peft_config=lora if method == "lora" else None,
            callbacks=[StepLines()],
        )
        labels = next(iter(trainer.get_train_dataloader()))["labels"]
        print(f"total_weights: {int((labels != -100).sum())}", flush=True)
    trainer.train()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], SimpleNamespace(**json.loads(sys.argv[2])), scratch)
