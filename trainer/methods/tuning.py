"""What SFT, LoRA and distillation share: batches of examples, and means over held-out ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental import multihost_utils

from trainer import loop
from trainer.config.tuning import TuningKeys
from trainer.data.examples import PackedRows, Split
from trainer.data.packing import Packed
from trainer.data.rows import batch_indices
from trainer.errors import InputError
from trainer.model.architecture import Architecture, Params
from trainer.model.decoder import Decoder
from trainer.model.sharding import Layout
from trainer.objectives import language
from trainer.objectives.sums import Sums
from trainer.progress import say
from trainer.throughput import Work
from trainer.update import Objective

_LARGE_VOCABULARY = 4096  # below this, logits cost too little to be worth saving


def logits(decoder: Decoder, params: Params, batch: Packed) -> Array:
    return decoder.logits(params, decoder.hidden(params, batch.tokens, batch.positions, batch.segments))


def cross_entropy(layout: Layout, decoder: Decoder, params: Params, batch: Packed) -> Sums:
    if not layout.copies_the_model or decoder.architecture.vocab_size < _LARGE_VOCABULARY:
        return language.cross_entropy(logits(decoder, params, batch), batch.targets, batch.weights)
    hidden = decoder.hidden(params, batch.tokens, batch.positions, batch.segments)
    return language.chunked_cross_entropy(*decoder.logit_factors(params, hidden), batch.targets, batch.weights)


def share_among_hosts(function: Callable[[int], tuple[int, int, int]], count: int) -> np.ndarray:
    """`function` of each number below `count`, on every host. Each works out every nth result."""
    hosts = jax.process_count()
    numbers = range(jax.process_index(), count, hosts)
    mine = np.zeros((-(-count // hosts), 3), np.int32)
    for place, number in enumerate(numbers):
        mine[place] = function(number)
    return mine if hosts == 1 else multihost_utils.process_allgather(mine).swapaxes(0, 1).reshape(-1, 3)[:count]


class Evaluator:
    """An objective's means over all of some rows. Parameters of one architecture share a compilation."""

    def __init__(self, layout: Layout, objective: Objective, rows: PackedRows, size: int, batches: int | None) -> None:
        self._layout, self._rows = layout, rows
        self._size = -(-min(size, len(rows.rows)) // layout.row_shards) * layout.row_shards
        self._starts = range(0, len(rows.rows), self._size)[:batches]
        self.examples = sum(map(len, rows.rows[: len(self._starts) * self._size]))
        summed = layout.sum_rows(lambda both, batch: objective(both[0], both[1], batch))
        self._sums = layout.jit(summed, out_shardings=layout.replicated)

    def means(self, params: Params, frozen: Any) -> dict[str, float]:
        local, parts = self._layout.local_rows(self._size), []
        for start in self._starts:
            batch = self._layout.put_rows(self._rows.batch(range(start, start + self._size), local))
            parts.append(jax.device_get(self._sums((params, frozen), batch)))
        total = jax.tree.map(lambda *values: math.fsum(values), *parts)
        return {name: value / total.weight for name, value in {"loss": total.loss, **total.metrics}.items()}


class Batches:
    """A run's examples, dealt to the devices."""

    def __init__(self, config: TuningKeys, layout: Layout, training: Split, held_out: Split | None) -> None:
        self._config, self._layout = config, layout
        self._size = _rows_in_a_pass(config, layout) * config.gradient_accumulation_steps
        shared = share_among_hosts, config.max_target_length
        self._training = PackedRows(training, *shared, packing=config.packing, seed=config.data_shuffle_seed)
        self._held_out = held_out and PackedRows(held_out, *shared)
        # With the seed and the step, these fix the place in the data.
        self.inputs = {"data_sha256": training.digest(), "rows_per_step": self._size}
        rows = self._training
        say(
            f"data: {rows.examples} examples in {len(rows.rows)} rows of {rows.length} tokens; "
            f"{config.steps} steps of {self._size} rows make {config.steps * self._size / len(rows.rows):.2f} epochs"
        )

    def method(self, objective: Objective, frozen: Any, *passes: tuple[Architecture, int]) -> loop.Method:
        """`passes` are as `Work.of` takes them."""
        config, rows, local = self._config, self._training, self._layout.local_rows(self._size)
        size = self._size // config.gradient_accumulation_steps
        evaluator = self._held_out and Evaluator(self._layout, objective, self._held_out, size, config.eval_steps)

        @lru_cache(1)
        def batch_of(step: int) -> tuple[Packed, dict[str, float], Work]:
            numbers = batch_indices(len(rows.rows), self._size, config.data_shuffle_seed, step)
            return rows.batch(numbers, local), {}, Work.of(rows.lengths(numbers), *passes)

        def evaluate(step: int, params: Params) -> dict[str, float]:
            due = step == config.steps - 1 or (step + 1) % (config.eval_interval or config.steps) == 0
            return {f"eval_{k}": v for k, v in evaluator.means(params, frozen).items()} if evaluator and due else {}

        return loop.Method(
            objective, lambda step, _: batch_of(step), config.steps, frozen, evaluate=evaluate, prepare=batch_of
        )


def _rows_in_a_pass(config: TuningKeys, layout: Layout) -> int:
    rows = round(config.per_device_batch_size * layout.mesh.size, 6)
    if not rows or rows % layout.row_shards:
        raise InputError(
            f"per_device_batch_size={config.per_device_batch_size:g} x {layout.mesh.size} devices gives {rows:g} rows, "
            f"which do not divide over the {layout.row_shards} devices that split a batch. "
            f"Make per_device_batch_size a multiple of {layout.row_shards / layout.mesh.size:g}."
        )
    return int(rows)
