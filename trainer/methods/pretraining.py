"""Next-token prediction from random parameters, on the training loop."""

from __future__ import annotations

from trainer import loop, throughput
from trainer.checkpoints.folders import Model
from trainer.checkpoints.run import RunCheckpoints
from trainer.config.pretrain import Config
from trainer.data.corpus import Corpus
from trainer.data.packing import Packed, pack
from trainer.methods import generation, tuning
from trainer.model.architecture import Params
from trainer.model.decoder import random_parameters
from trainer.model.sharding import put
from trainer.objectives.sums import Sums


def train(config: Config, model: Model, corpus: Corpus) -> None:
    layout = generation.open_layout(config, model)
    rows = config.per_device_batch_size * layout.mesh.size * config.gradient_accumulation_steps
    checkpoints = RunCheckpoints(config, model, "checkpoints", "items", inputs={"data_sha256": corpus.digest})
    decoder = generation.make_decoder(config, layout, model.architecture, config.remat_policy)

    def next_batch(step: int, _: Params) -> tuple[Packed, dict[str, float], throughput.Work]:
        examples = corpus.rows(step, rows)
        lengths = [len(example.tokens) - 1 for row in examples for example in row]
        work = throughput.Work.of(lengths, (model.architecture, throughput.TRAINING))
        return pack(examples, config.max_target_length), {}, work

    def objective(params: Params, _: None, batch: Packed) -> Sums:
        return tuning.cross_entropy(layout, decoder, params, batch)

    fresh = random_parameters(model.architecture, config.init_weights_seed)
    wanted = layout.parameters(model.architecture, config.weight_dtype)
    params = {name: put(fresh.pop(name).astype(like.dtype), like.sharding) for name, like in wanted.items()}
    loop.train(config, layout, loop.Method(objective, next_batch, config.steps), params, checkpoints)
