"""The one training loop. A method gives it an objective and batches."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from trainer import hosts
from trainer.checkpoints.run import RunCheckpoints
from trainer.config.groups import TrainingKeys
from trainer.errors import Failure, InputError
from trainer.model.architecture import Params
from trainer.model.sharding import Layout
from trainer.progress import Progress, say
from trainer.update import Objective, Updater


@dataclass(frozen=True)
class Method:
    objective: Objective
    next_batch: Callable[[int, Params], tuple[Any, dict[str, float]]]
    """From the step and the current parameters to the whole batch and its metrics. Stateless, so that runs resume."""
    steps: int
    frozen: Any = None
    """Arrays that the objective reads and that get no gradient or optimizer state."""
    updates_per_batch: int = 1
    evaluate: Callable[[int, Params], dict[str, float]] = lambda step, params: {}
    """From the step and the parameters after it to more metrics, on the steps that have any."""


def train(config: TrainingKeys, layout: Layout, method: Method, params: Params, checkpoints: RunCheckpoints) -> None:
    checkpoints.claim()
    progress = Progress(checkpoints.run_folder)
    updater = Updater(config, layout, method.objective, params, method.steps * method.updates_per_batch)
    state, first = updater.start(params), 0
    del params
    if checkpoints.latest is not None:
        state, first = checkpoints.restore(checkpoints.latest, state), checkpoints.latest + 1
        say(f"resumed after step {checkpoints.latest}, with {max(method.steps - first, 0)} steps left")

    for step in range(first, method.steps):
        started = time.perf_counter()
        batch, metrics = method.next_batch(step, state.params)
        batch, updates = layout.put_rows(batch), []
        for number in range(step * method.updates_per_batch, (step + 1) * method.updates_per_batch):
            state, measured = updater.update(state, method.frozen, batch, np.int32(number))
            updates.append(jax.device_get(measured))
        metrics |= {name: float(np.mean([update[name] for update in updates])) for name in updates[0]}
        if not math.isfinite(metrics["loss"] + metrics["gradient_norm"]):
            progress.write()
            raise Failure(f"training diverged at step {step}: the loss or gradient is not finite. Lower learning_rate.")
        metrics["seconds"] = time.perf_counter() - started
        progress.record(step, metrics | method.evaluate(step, state.params))

        last = step == method.steps - 1
        saving = config.enable_checkpointing and (last or (step > 0 and step % config.checkpoint_period == 0))
        if last or saving or (step + 1) % config.log_period == 0:
            progress.write()
        if saving:
            say(f"saved checkpoint: {checkpoints.save(step, state)}")
    hosts.wait_for_all("trained")


def require_divisible(config: TrainingKeys, layout: Layout, rows: int, described: str, advice: str) -> None:
    """Refuse a batch whose rows cannot be dealt evenly to the devices and accumulation steps."""
    passes = config.gradient_accumulation_steps
    if rows % (layout.row_shards * passes):
        over = f"{layout.row_shards} devices" + (f" x gradient_accumulation_steps={passes}" if passes > 1 else "")
        raise InputError(f"{described} gives {rows} rows, which do not divide over {over}. {advice}")
