"""Supervised fine-tuning on the training loop: of all parameters, or of an adapter over a frozen base."""

from __future__ import annotations

from trainer import loop, throughput
from trainer.checkpoints import adapters, arrays
from trainer.checkpoints.folders import Checkpoint
from trainer.checkpoints.run import RunCheckpoints
from trainer.config.sft import Config
from trainer.data.examples import Split
from trainer.data.packing import Packed
from trainer.methods import generation, tuning
from trainer.model.adapter import Adapter
from trainer.model.architecture import Params
from trainer.model.sharding import Layout, put
from trainer.objectives.sums import Sums
from trainer.progress import say


def train(config: Config, start: Checkpoint, adapter: Adapter | None, training: Split, held_out: Split | None) -> None:
    layout, architecture = generation.open_layout(config, start.model), start.model.architecture
    data = tuning.Batches(config, layout, training, held_out)
    inputs = {**data.inputs, "start_identity": start.identity}
    checkpoints = RunCheckpoints(config, start.model, "checkpoints", "model_params", adapter=adapter, inputs=inputs)
    decoder = generation.make_decoder(config, layout, architecture, config.remat_policy)

    def objective(params: Params, base: Params, batch: Packed) -> Sums:
        whole = adapter.attach(base, params) if adapter else params
        return tuning.cross_entropy(layout, decoder, whole, batch)

    def first_parameters() -> Params:
        if not adapter:
            return generation.load_parameters(config, layout, start)
        count, total = adapter.parameter_count(architecture), architecture.parameter_count
        say(f"training an adapter of {count:,} parameters, {100 * count / total:.2f}% of the base")
        return _factors(layout, start, adapter, config.init_weights_seed)

    base = generation.load_parameters(config, layout, adapters.base_of(start)) if adapter else None
    method = data.method(objective, base, (architecture, throughput.THROUGH_FROZEN if adapter else throughput.TRAINING))
    # No name holds the first parameters here, so the loop can free them.
    loop.train(config, layout, method, first_parameters(), checkpoints)


def _factors(layout: Layout, start: Checkpoint, adapter: Adapter, seed: int) -> Params:
    """In float32 whatever the base's type: they are few, and bfloat16 would round small updates away."""
    wanted = layout.arrays(adapter.weights(start.model.architecture), "float32")
    if start.adapter:
        return dict(arrays.restore(start.path, wanted))
    fresh = adapter.fresh(start.model.architecture, seed)
    return {name: put(fresh[name], like.sharding) for name, like in wanted.items()}
