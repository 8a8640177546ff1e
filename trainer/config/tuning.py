"""The keys of the commands that learn from examples, or measure on them."""

from __future__ import annotations

import re
from typing import Annotated, Self

from pydantic import AfterValidator, PositiveFloat, PositiveInt, model_validator

from trainer.config.groups import HubKeys, Location, Text, TrainingKeys
from trainer.config.loading import Schema

FILE_FORMATS = ("json", "parquet")
"""Values of hf_path that name no data set, and leave the data to hf_train_files and hf_eval_files."""


def split_list(value: str) -> list[str]:
    """The items of `a,b`, or of `['a', 'b']` as MaxText writes it."""
    return [name for item in re.sub(r"^\[(.*)\]$", r"\1", value).split(",") if (name := item.strip(" '\""))]


def _check_columns(value: str) -> str:
    if len(names := split_list(value)) not in (1, 2):
        raise ValueError("name one column, of messages or of text, or two: the prompt's and the completion's")
    return ",".join(names)


Columns = Annotated[Text, AfterValidator(_check_columns)]


class RestoreKeys(Schema):
    lora_restore_path: Location | None = None
    """An adapter's checkpoint, to apply to load_parameters_path in place of the base that it was trained on."""


class ExampleKeys(HubKeys):
    hf_path: Location | None = None
    """A Hugging Face data set: a Hub name, or a folder that is local or on gs://."""
    hf_name: Text | None = None
    """The configuration of hf_path, if it has several."""
    hf_eval_split: Text | None = None
    """The split of hf_path that is held out."""
    hf_eval_files: Location | None = None
    """Held-out JSON Lines or Parquet files, separated by commas. A name may hold a *."""
    eval_data_columns: Columns | None = None
    """The columns of the held-out data. Default: train_data_columns."""
    sft_train_on_completion_only: bool = True
    """Whether only the assistant's tokens count in the loss."""

    @property
    def data_set(self) -> str | None:
        return None if self.hf_path in FILE_FORMATS else self.hf_path

    @property
    def has_held_out(self) -> bool:
        return bool(self.hf_eval_files or self.hf_eval_split)

    @model_validator(mode="after")
    def _one_held_out_source(self) -> Self:
        if not self.data_set:
            self.refuse_ignored("without a data set in hf_path", "hf_name", "hf_eval_split")
        if self.hf_eval_files:
            self.refuse_ignored("with hf_eval_files", "hf_eval_split")
        return self


class TuningKeys(TrainingKeys, ExampleKeys):
    hf_train_files: Location | None = None
    """JSON Lines or Parquet files, separated by commas. A name may hold a *. Set this or hf_path."""
    train_split: Text = "train"
    """The split of hf_path to train on, or a slice of it such as train[:1000]."""
    train_data_columns: Columns = "messages"
    """One column, of messages or of plain text, or two: the prompt's and the completion's."""
    steps: PositiveInt = 100
    """The number of updates."""
    per_device_batch_size: PositiveFloat = 1
    """Rows for each device and accumulation step. Devices that split a layer may share a row, as with 0.5."""
    max_target_length: PositiveInt | None = None
    """Tokens in a row. A longer example is cut. Default: the longest example's, up to 2048."""
    packing: bool = True
    """Whether a row holds as many examples as fit. They do not attend to each other."""
    eval_interval: PositiveInt | None = None
    """The steps between evaluations on the held-out data. The last step always has one."""
    eval_steps: PositiveInt | None = None
    """Evaluate on only this many batches. Default: all."""

    @model_validator(mode="after")
    def _one_training_source(self) -> Self:
        if not self.hf_train_files and not self.data_set:
            raise ValueError("there is no data. Set hf_train_files to JSON Lines or Parquet, or hf_path to a data set")
        if self.hf_train_files:
            self.refuse_ignored("with hf_train_files", "train_split")
            if self.data_set and not self.hf_eval_split:
                self.refuse_ignored("with hf_train_files", "hf_path")
        if not self.has_held_out:
            reason = "without hf_eval_files or hf_eval_split"
            self.refuse_ignored(reason, "eval_interval", "eval_steps", "eval_data_columns")
        return self
