"""Score checkpoints on held-out examples: by their loss, or by their KL from a teacher."""

from __future__ import annotations

from collections.abc import Sequence

from trainer.checkpoints.folders import Checkpoint
from trainer.config.evaluate import Config
from trainer.data.examples import PackedRows, Split
from trainer.data.packing import Packed
from trainer.methods import generation, tuning
from trainer.model.architecture import Params
from trainer.model.decoder import Decoder
from trainer.objectives.distillation import kl_divergence
from trainer.objectives.sums import Sums
from trainer.progress import say
from trainer.update import Objective


def score(config: Config, checkpoints: Sequence[Checkpoint], teacher: Checkpoint | None, split: Split) -> list[float]:
    """For each checkpoint, the mean over the tokens that count."""
    layout = generation.open_layout(config, *(checkpoint.model for checkpoint in [*checkpoints, teacher] if checkpoint))
    rows = PackedRows(split, tuning.share_among_hosts, config.max_target_length)

    def decoder_of(checkpoint: Checkpoint) -> Decoder:
        return generation.make_decoder(config, layout, checkpoint.model.architecture)

    def objective_of(checkpoint: Checkpoint) -> Objective:
        def objective(params: Params, frozen: Params, batch: Packed) -> Sums:
            if not teacher:
                return tuning.cross_entropy(layout, decoder_of(checkpoint), params, batch)
            logits = tuning.logits(decoder_of(checkpoint), params, batch)
            taught = tuning.logits(decoder_of(teacher), frozen, batch)
            return Sums(kl_divergence(logits, taught, batch.weights), batch.weights.sum(dtype="float32"), {})

        return objective

    size = config.batch_size if "batch_size" in config.model_fields_set else 8
    frozen = teacher and generation.load_parameters(config, layout, teacher)
    means: list[float] = []
    for index, checkpoint in enumerate(checkpoints):
        if not index or checkpoint.model.architecture != checkpoints[index - 1].model.architecture:
            evaluator = tuning.Evaluator(layout, objective_of(checkpoint), rows, size, config.num_test_batches)
        means.append(evaluator.means(generation.load_parameters(config, layout, checkpoint), frozen)["loss"])
    say(f"examples: {evaluator.examples}")
    return means
