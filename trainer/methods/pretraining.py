"""Next-token prediction from random parameters, on the training loop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trainer import loop
from trainer.checkpoints.folders import Model
from trainer.checkpoints.run import RunCheckpoints
from trainer.data.corpus import Corpus
from trainer.data.packing import Packed, pack
from trainer.methods.generation import open_layout
from trainer.model.architecture import Params
from trainer.model.decoder import Decoder, random_parameters
from trainer.model.sharding import put
from trainer.objectives import Sums
from trainer.objectives.language import cross_entropy

if TYPE_CHECKING:
    from trainer.pretrain import Config


def train(config: Config, model: Model, corpus: Corpus) -> None:
    layout = open_layout(config)
    rows = config.per_device_batch_size * layout.mesh.size * config.gradient_accumulation_steps
    checkpoints = RunCheckpoints(config, model, "checkpoints", "items")
    decoder = Decoder(model.architecture, config.dtype, config.remat_policy, layout.keep_rows_sharded)

    def next_batch(step: int, _: Params) -> tuple[Packed, dict[str, float]]:
        return pack(corpus(step, rows), config.max_target_length), {}

    def objective(params: Params, _: None, batch: Packed) -> Sums:
        hidden = decoder.hidden(params, batch.tokens, batch.positions, batch.segments)
        return cross_entropy(decoder.logits(params, hidden), batch.targets, batch.weights)

    fresh = random_parameters(model.architecture, config.init_weights_seed)
    wanted = layout.parameters(model.architecture, config.weight_dtype)
    params = {name: put(fresh.pop(name).astype(like.dtype), like.sharding) for name, like in wanted.items()}
    loop.train(config, layout, loop.Method(objective, next_batch, config.steps), params, checkpoints)
