"""python3 -m trainer.distill"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

from trainer import command, hosts
from trainer.checkpoints import folders
from trainer.config.distill import Config
from trainer.data import examples
from trainer.errors import InputError


def main(config: Config) -> None:
    teacher = folders.find("teacher_overrides.load_parameters_path", config.teacher_overrides.load_parameters_path)
    student = folders.find("student_overrides.load_parameters_path", config.student_overrides.load_parameters_path)
    folders.require_same_vocabulary(teacher, student, "student_overrides.load_parameters_path")
    tokenizer = folders.named_tokenizer(config.tokenizer_path, config)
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
