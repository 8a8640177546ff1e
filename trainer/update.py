"""One optimizer update of any objective, as one compiled program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from trainer.checkpoints.run import State
from trainer.config.groups import TrainingKeys
from trainer.model.architecture import Params
from trainer.model.sharding import Layout
from trainer.objectives.sums import Sums

Objective = Callable[[Params, Any, Any], Sums]
"""From the trained parameters, the frozen ones and some rows of a batch to their sums."""


class Updater:
    def __init__(self, config: TrainingKeys, layout: Layout, objective: Objective, params: Params, count: int) -> None:
        """`params` gives the shapes and shardings, and `count` the number of updates that the schedule spans."""
        self._layout, self._objective, self._passes = layout, objective, config.gradient_accumulation_steps
        self._schedule = _schedule(config, config.learning_rate_schedule_steps or count)
        self._optimizer = _optimizer(config, self._schedule)
        shardings = jax.tree.map(lambda x: x.sharding, params)
        moments = optax.tree_map_params(
            self._optimizer,
            lambda _, sharding: sharding,
            jax.eval_shape(self._optimizer.init, params),
            shardings,
            transform_non_params=lambda _: layout.replicated,
        )
        state = State(shardings, moments)
        self.start = layout.jit(self._start, out_shardings=state)
        self.update = layout.jit(self._update, out_shardings=(state, layout.replicated), donate_argnums=0)

    def _start(self, params: Params) -> State:
        # A copy, because updates donate their state, and the caller may keep `params` as a reference.
        return State(jax.tree.map(jnp.copy, params), self._optimizer.init(params))

    def _update(self, state: State, frozen: Any, batch: Any, number: Array) -> tuple[State, dict[str, Array]]:
        gradients, sums = self._layout.sum_rows(self._accumulate)((state.params, frozen), batch)
        weight = jnp.maximum(sums.weight, 1)
        gradients = jax.tree.map(lambda gradient: (gradient / weight).astype(gradient.dtype), gradients)
        changes, optimizer = self._optimizer.update(gradients, state.optimizer, state.params)
        metrics = {name: total / weight for name, total in {"loss": sums.loss, **sums.metrics}.items()}
        metrics["total_weights"] = sums.weight
        metrics["gradient_norm"] = optax.tree.norm(gradients).astype(jnp.float32)
        metrics["learning_rate"] = jnp.asarray(self._schedule(number), jnp.float32)
        return State(dict(optax.apply_updates(state.params, changes)), optimizer), metrics

    def _accumulate(self, shared: tuple[Params, Any], batch: Any) -> tuple[Params, Sums]:
        params, frozen = shared

        def loss(params: Params, rows: Any) -> tuple[Array, Sums]:
            sums = self._objective(params, frozen, rows)
            return sums.loss, sums

        differentiate = jax.grad(loss, has_aux=True)
        if self._passes == 1:
            return differentiate(params, batch)

        def add(total: Any, rows: Any) -> tuple[Any, None]:
            return jax.tree.map(jnp.add, total, differentiate(params, rows)), None

        # A pass takes every nth row, so that each row stays on its device.
        parts = jax.tree.map(lambda x: x.reshape(-1, self._passes, *x.shape[1:]).swapaxes(0, 1), batch)
        shapes = jax.eval_shape(differentiate, params, jax.tree.map(lambda x: x[0], parts))
        return jax.lax.scan(add, jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes), parts)[0]


def _schedule(config: TrainingKeys, count: int) -> optax.Schedule:
    peak, warmup = config.learning_rate, int(config.warmup_steps_fraction * count)
    rise = optax.linear_schedule(peak / (warmup + 1), peak, max(warmup, 1))  # from above 0: no update is wasted
    decay = optax.cosine_decay_schedule(peak, count - warmup, config.learning_rate_final_fraction)
    if config.lr_schedule_type == "wsd":
        falling = max(int(config.wsd_decay_steps_fraction * count), 1)
        decay = optax.linear_schedule(
            peak, peak * config.learning_rate_final_fraction, falling, count - warmup - falling
        )
    return optax.join_schedules([rise, decay], [warmup])


def _optimizer(config: TrainingKeys, schedule: optax.Schedule) -> optax.GradientTransformation:
    threshold = config.gradient_clipping_threshold
    return optax.chain(
        optax.clip_by_global_norm(threshold) if threshold else optax.identity(),
        optax.adamw(
            schedule,
            config.adam_b1,
            config.adam_b2,
            config.adam_eps,
            weight_decay=config.adam_weight_decay,
            mask=lambda params: {name: not name.endswith(("_norm", "_bias")) for name in params},
        ),
    )
