"""The keys of `trainer.distill`."""

from __future__ import annotations

from typing import Self

from pydantic import PositiveFloat, model_validator

from trainer.config.groups import DType, Fraction, Location
from trainer.config.loading import Schema
from trainer.config.tuning import TuningKeys


class ModelKeys(Schema):
    load_parameters_path: Location
    """This model's checkpoint, such as gs://BUCKET/model/0/items. `latest` may stand for the step."""
    dtype: DType | None = None
    """The type of this model's activations. Default: dtype."""
    weight_dtype: DType | None = None
    """The type of this model's parameters. Default: weight_dtype."""


class Config(TuningKeys):
    """Train a student on a teacher's logits, mixed with the data's own tokens."""

    teacher_overrides: ModelKeys
    student_overrides: ModelKeys
    tokenizer_path: Location
    """The tokenizer and chat template for both models: a checkpoint such as the teacher's, a folder or a Hub name."""
    distill_alpha: Fraction = 0.5
    """The weight of the KL from the teacher. The rest goes to the loss on the data's tokens."""
    distill_temperature: PositiveFloat = 1.0
    """Divides both models' logits in the KL. Above 1, unlikely tokens count for more."""

    @model_validator(mode="after")
    def _keys_have_an_effect(self) -> Self:
        if self.distill_alpha == 0:
            self.refuse_ignored("with distill_alpha=0", "distill_temperature")
        for name in ("dtype", "weight_dtype"):
            if getattr(self.teacher_overrides, name) and getattr(self.student_overrides, name):
                self.refuse_ignored("when both models have their own", name)
        return self
