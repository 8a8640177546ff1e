"""Distillation on the training loop: the student follows a frozen teacher's logits."""

from __future__ import annotations

from trainer import loop, throughput
from trainer.checkpoints.folders import Checkpoint
from trainer.checkpoints.run import RunCheckpoints
from trainer.config.distill import Config, ModelKeys
from trainer.data.examples import Split
from trainer.data.packing import Packed
from trainer.methods import generation, tuning
from trainer.model.architecture import Params
from trainer.model.decoder import Decoder
from trainer.objectives.distillation import distillation_loss
from trainer.objectives.sums import Sums


def train(config: Config, teacher: Checkpoint, student: Checkpoint, training: Split, held_out: Split | None) -> None:
    layout = generation.open_layout(config, teacher.model, student.model)
    data = tuning.Batches(config, layout, training, held_out)
    inputs = {**data.inputs, "teacher_identity": teacher.identity, "student_identity": student.identity}
    checkpoints = RunCheckpoints(config, student.model, "checkpoints", "model_params", inputs=inputs)

    def decoder(own: ModelKeys, checkpoint: Checkpoint, remat_policy: str) -> Decoder:
        keys = config.model_copy(update={"dtype": own.dtype or config.dtype})
        return generation.make_decoder(keys, layout, checkpoint.model.architecture, remat_policy)

    def load(own: ModelKeys, checkpoint: Checkpoint) -> Params:
        keys = config.model_copy(update={"weight_dtype": own.weight_dtype or config.weight_dtype})
        return generation.load_parameters(keys, layout, checkpoint)

    teaching = decoder(config.teacher_overrides, teacher, "none")
    learning = decoder(config.student_overrides, student, config.remat_policy)

    def objective(params: Params, frozen: Params, batch: Packed) -> Sums:
        return distillation_loss(
            tuning.logits(learning, params, batch),
            tuning.logits(teaching, frozen, batch),
            batch.targets,
            batch.weights,
            alpha=config.distill_alpha,
            temperature=config.distill_temperature,
        )

    passes = (learning.architecture, throughput.TRAINING), (teaching.architecture, 1)
    method = data.method(objective, load(config.teacher_overrides, teacher), *passes)
    loop.train(config, layout, method, load(config.student_overrides, student), checkpoints)
