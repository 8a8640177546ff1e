"""python3 -m trainer.distill"""

from __future__ import annotations

from typing import Self

from pydantic import PositiveFloat, model_validator

from trainer import command, hosts
from trainer.checkpoints import folders
from trainer.config.groups import DType, Fraction, Location
from trainer.config.loading import Schema
from trainer.config.tuning import TuningKeys
from trainer.data import examples
from trainer.errors import InputError
from trainer.model import hub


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


def main(config: Config) -> None:
    teacher = folders.find("teacher_overrides.load_parameters_path", config.teacher_overrides.load_parameters_path)
    student = folders.find("student_overrides.load_parameters_path", config.student_overrides.load_parameters_path)
    folders.require_same_vocabulary(teacher, student, "student_overrides.load_parameters_path")
    tokenizer = hub.find_tokenizer(config.tokenizer_path, config.hub_token)
    if difference := tokenizer.difference(teacher.model.tokenizer):
        raise InputError(
            f"tokenizer_path={config.tokenizer_path} and the teacher have different vocabularies: {difference}. "
            f"Set tokenizer_path={teacher.path}."
        )
    student = student.with_tokenizer(tokenizer)
    # Rows must fit whichever model has the shorter context.
    model = min(student.model, teacher.with_tokenizer(tokenizer).model, key=_context)
    examples.require_room(config.max_target_length, model)
    training = examples.training_split(config, model)
    held_out = examples.held_out_split(config, model, config.train_data_columns) if config.has_held_out else None
    hosts.start(config)
    from trainer.methods import distillation

    distillation.train(config, teacher, student, training, held_out)


def _context(model: folders.Model) -> int:
    return model.architecture.max_position_embeddings


if __name__ == "__main__":
    command.run("distill", Config, main)
