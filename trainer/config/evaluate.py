"""The keys of `trainer.evaluate`."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from trainer.config.groups import DeviceKeys, Fraction, LoadKeys, Location, RewardKeys, SamplingKeys
from trainer.config.tuning import Columns, ExampleKeys, RestoreKeys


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
