"""python3 -m trainer.evaluate"""

from __future__ import annotations

import statistics
from typing import Self

from pydantic import PositiveInt, model_validator

from trainer import command, hosts
from trainer.checkpoints import folders
from trainer.config.groups import DeviceKeys, LoadKeys, Location, RewardKeys, SamplingKeys
from trainer.data.prompts import prompt_set, task_rows
from trainer.errors import Failure
from trainer.progress import say
from trainer.rewards import load_reward


class Config(DeviceKeys, LoadKeys, SamplingKeys, RewardKeys):
    """Measure a checkpoint's mean reward on held-out prompts. Ends with status 1 if it misses a minimum."""

    baseline_parameters_path: Location | None = None
    """A checkpoint to compare with, on the same prompts and seeds."""
    min_reward_gain: float | None = None
    """Fail unless the mean reward exceeds the baseline's by this much."""
    min_reward: float | None = None
    """Fail unless the mean reward reaches this."""
    hf_eval_files: Location | None = None
    """JSON Lines files with a "prompt" in each row, separated by commas. Default: the generated task's test split."""
    batch_size: PositiveInt = 128
    """The prompts sampled at once, rounded up to fill the devices. It does not change the result."""
    num_test_batches: PositiveInt | None = None
    """Use only this many batches of prompts, from the start. Default: all."""

    @model_validator(mode="after")
    def _a_gain_needs_a_baseline(self) -> Self:
        if self.min_reward_gain is not None and not self.baseline_parameters_path:
            raise ValueError("min_reward_gain needs baseline_parameters_path, the checkpoint to compare with")
        return self


def main(config: Config) -> None:
    rows, new_tokens = task_rows(config.hf_eval_files, "test")
    if config.num_test_batches:
        rows = rows[: config.num_test_batches * config.batch_size]
    reward = load_reward(config, rows)
    names = {
        "baseline_parameters_path": config.baseline_parameters_path,
        "load_parameters_path": config.load_parameters_path,
    }
    checkpoints = [folders.find(key, name, config) for key, name in names.items() if name]
    prompt_sets = [prompt_set(rows, new_tokens, checkpoint.model, config) for checkpoint in checkpoints]
    hosts.start()
    from trainer.methods import generation

    layout, generator, means = generation.open_layout(config), None, []
    for checkpoint, prompts in zip(checkpoints, prompt_sets, strict=True):
        if generator is None or (generator.model, generator.prompts) != (checkpoint.model, prompts):
            generator = generation.Generator(config, layout, checkpoint.model, prompts, config.dtype)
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


def _require(name: str, value: float, key: str, minimum: float | None) -> None:
    if minimum is None:
        return
    if round(value, 12) < minimum:  # 0.3 - 0.1 is a gain of 0.2
        raise Failure(
            f"the {name}, {value:.4f}, is below {key}={minimum:g}. The model has not learned enough: "
            "check the run's learning_rate and num_batches."
        )
    say(f"passed: the {name} is at least {minimum:g}")


if __name__ == "__main__":
    command.run("evaluate", Config, main)
