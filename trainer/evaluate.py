"""python3 -m trainer.evaluate"""

from __future__ import annotations

import math
import statistics
from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from trainer import command, hosts
from trainer.checkpoints import adapters, folders
from trainer.config.groups import DeviceKeys, Fraction, LoadKeys, Location, RewardKeys, SamplingKeys
from trainer.config.tuning import Columns, ExampleKeys, RestoreKeys
from trainer.data import examples
from trainer.data.prompts import prompt_set, task_rows
from trainer.errors import Failure
from trainer.progress import say
from trainer.rewards import load_reward


class Config(DeviceKeys, LoadKeys, SamplingKeys, RewardKeys, ExampleKeys):
    """Measure a checkpoint's reward, loss or KL on held-out data. Ends with status 1 if it misses a minimum."""

    metric: Literal["reward", "loss", "kl"] = "reward"
    """The reward of sampled completions, the loss on the data's own, or the KL from a teacher on those."""
    lora: RestoreKeys = RestoreKeys()
    teacher_parameters_path: Location | None = None
    """The checkpoint from which metric=kl is measured."""
    min_reduction: Fraction | None = None
    """Fail unless the loss or KL is below the baseline's by this share of it."""
    eval_data_columns: Columns | None = None
    """One column, of messages or of plain text, or two: the prompt's and the completion's. Default: messages."""
    baseline_parameters_path: Location | None = None
    """A checkpoint to compare with, on the same prompts and seeds."""
    min_reward_gain: float | None = None
    """Fail unless the mean reward exceeds the baseline's by this much."""
    min_reward: float | None = None
    """Fail unless the mean reward reaches this."""
    hf_eval_files: Location | None = None
    """JSON Lines or Parquet files, separated by commas. Default, for the reward: the generated task's test split."""
    batch_size: PositiveInt = 128
    """The prompts sampled at once, rounded up to fill the devices. For the loss and KL, the rows: 8 unless set."""
    num_test_batches: PositiveInt | None = None
    """Use only this many batches of prompts, from the start. Default: all."""

    @model_validator(mode="after")
    def _a_gain_needs_a_baseline(self) -> Self:
        if self.min_reward_gain is not None and not self.baseline_parameters_path:
            raise ValueError("min_reward_gain needs baseline_parameters_path, the checkpoint to compare with")
        if self.min_reduction is not None and not self.baseline_parameters_path:
            raise ValueError("min_reduction needs baseline_parameters_path, the checkpoint to compare with")
        return self

    @model_validator(mode="after")
    def _keys_fit_the_metric(self) -> Self:
        reason = f"with metric={self.metric}"
        if self.metric != "kl":
            self.refuse_ignored(reason, "teacher_parameters_path")
        elif not self.teacher_parameters_path:
            raise ValueError("metric=kl needs teacher_parameters_path, the checkpoint to measure from")
        if self.metric == "reward":
            shared = {"hf_eval_files", "hf_access_token"}
            self.refuse_ignored(
                reason, "min_reduction", *(key for key in ExampleKeys.model_fields if key not in shared)
            )
            return self
        sampling = (key for key in SamplingKeys.model_fields if key != "max_target_length")
        self.refuse_ignored(reason, "min_reward", "min_reward_gain", *RewardKeys.model_fields, *sampling)
        if not self.has_held_out:
            raise ValueError(f"metric={self.metric} needs data. Set hf_eval_files, or hf_path and hf_eval_split")
        if self.hf_eval_files and self.data_set:
            self.refuse_ignored("with hf_eval_files", "hf_path")
        return self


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

    layout, generator, means = generation.open_layout(config), None, []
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
