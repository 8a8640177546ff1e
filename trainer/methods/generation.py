"""Turn prompts into text on the mesh, for the commands that sample."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from trainer import startup
from trainer.checkpoints import adapters, arrays
from trainer.checkpoints.folders import Checkpoint, Model
from trainer.config.groups import DeviceKeys, SamplingKeys
from trainer.data.prompts import PromptSet
from trainer.model import attention
from trainer.model.architecture import Architecture, Params
from trainer.model.decoder import Decoder
from trainer.model.hardware import Hardware
from trainer.model.sampling import ENDED, Prompts, Sampler
from trainer.model.sharding import Layout
from trainer.progress import say


def open_layout(config: DeviceKeys, *models: Model) -> Layout:
    startup.end_imports()
    layout = Layout.over_all_devices(config.parallelism).for_models(model.architecture for model in models)
    say(layout.describe())
    return layout


def load_parameters(config: DeviceKeys, layout: Layout, checkpoint: Checkpoint) -> Params:
    """A whole model. An adapter comes merged with its base."""
    architecture, base = checkpoint.model.architecture, adapters.base_of(checkpoint)
    wanted = layout.parameters(architecture, config.weight_dtype)
    params = dict(arrays.restore(base.path, wanted))
    say(f"loaded {architecture.parameter_count:,} parameters from {base.path}")
    if adapter := checkpoint.adapter:
        factors = arrays.restore(checkpoint.path, layout.arrays(checkpoint.weights(), "float32"))
        shardings = {name: like.sharding for name, like in wanted.items()}
        params = layout.jit(adapter.merge, out_shardings=shardings, donate_argnums=0)(params, factors)
        say(f"merged an adapter of {adapter.parameter_count(architecture):,} parameters from {checkpoint.path}")
    return params


def make_decoder(config: DeviceKeys, layout: Layout, architecture: Architecture, remat_policy: str = "none") -> Decoder:
    hardware = Hardware.here()
    kernel = hardware.fused_attention(config.attention, architecture.head_dim)
    attend = layout.split_attention(kernel, architecture.num_key_value_heads) if kernel else attention.plain
    # In a loop, a GPU spends a fifth of a step on copying what the backward pass needs into stacks and out again.
    # A model that is split keeps the loop, which lets a device gather only one layer's weights at a time.
    unrolled = hardware.platform == "gpu" and layout.copies_the_model
    return Decoder(architecture, hardware.dtype(config.dtype), remat_policy, layout.keep_rows_sharded, attend, unrolled)


def make_sampler(config: SamplingKeys, decoder: Decoder, model: Model, new_tokens: int) -> Sampler:
    cuts = config.decode_sampling_top_k, config.decode_sampling_nucleus_p
    return Sampler(decoder, model.stop_tokens, new_tokens, config.decode_sampling_temperature, *cuts)


def texts(model: Model, completions: np.ndarray, *, skip_special_tokens: bool = True) -> list[str]:
    skipped = {ENDED, *model.stop_tokens}
    rows = ([token for token in row if token not in skipped] for row in completions.tolist())
    return [model.tokenizer.decode(row, skip_special_tokens=skip_special_tokens) for row in rows]


class Generator:
    """Completes prompts. Parameters of one architecture share a compilation."""

    def __init__(
        self, config: SamplingKeys, layout: Layout, model: Model, prompts: PromptSet, decoder: Decoder
    ) -> None:
        self.model, self._layout, self.prompts, self._seed = model, layout, prompts, config.seed
        sampler = make_sampler(config, decoder, model, prompts.new_tokens)
        sample = layout.map_rows(lambda params, rows: sampler.sample(params, rows).tokens)
        self._sample = layout.jit(sample, out_shardings=layout.replicated)

    def complete(self, params: Params, batch_size: int) -> list[str]:
        return texts(self.model, self.sample(params, batch_size))

    def sample(self, params: Params, batch_size: int) -> np.ndarray:
        """The tokens of one completion for each prompt, whatever the batch size and the devices."""
        count = len(self.prompts.rows)
        size = -(-min(batch_size, count) // self._layout.row_shards) * self._layout.row_shards
        everything = self.prompts.batch(range(count), self._seed)
        completions = []
        for start in range(0, count, size):
            indices: Sequence[int] = [min(index, count - 1) for index in range(start, start + size)]
            rows = self._layout.put_rows(Prompts(*(field[indices] for field in everything)))
            completions.append(np.asarray(self._sample(params, rows)))
        return np.concatenate(completions)[:count]
