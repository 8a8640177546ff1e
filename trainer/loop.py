"""The one training loop. A method gives it an objective and batches."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from trainer import hosts
from trainer.checkpoints.run import RunCheckpoints, State
from trainer.checkpoints.tiers import Tiers
from trainer.config.groups import TrainingKeys
from trainer.diagnostics.observer import Observer
from trainer.errors import Failure, InputError, Stopped
from trainer.model.architecture import Params
from trainer.model.hardware import Hardware
from trainer.model.sharding import Layout
from trainer.progress import Progress, given_numbers, say
from trainer.throughput import Work
from trainer.update import Objective, Updater


@dataclass(frozen=True)
class Method:
    objective: Objective
    next_batch: Callable[[int, Params], tuple[Any, dict[str, float], Work]]
    """From the step and the current parameters to the batch, its metrics and its work. Stateless, so runs resume."""
    steps: int
    frozen: Any = None
    """Arrays that the objective reads and that get no gradient or optimizer state."""
    updates_per_batch: int = 1
    evaluate: Callable[[int, Params], dict[str, float]] = lambda step, params: {}
    """From the step and the parameters after it to more metrics, on the steps that have any."""
    prepare: Callable[[int], object] = lambda step: None
    """Given the next step while the devices are busy with this one, to do the host's part of `next_batch` early."""


def train(config: TrainingKeys, layout: Layout, method: Method, params: Params, checkpoints: RunCheckpoints) -> None:
    if given := ", ".join(given_numbers(config)):
        say(f"settings: {given}")
    checkpoints.claim()
    progress = Progress(checkpoints.run_folder)
    updater = Updater(config, layout, method.objective, params, method.steps * method.updates_per_batch)
    tiers = Tiers(config, checkpoints, layout.mesh, method.steps)
    state = updater.start(params)
    del params
    state, first = tiers.resume(state)

    watch = hosts.sigterm_watch(first) if config.enable_checkpointing else contextlib.nullcontext()
    with Observer(config, checkpoints.run_folder, first, method.steps) as observer, watch as was_signalled:
        for step in range(first, method.steps):
            with observer.step(step), _advice_on_memory(step):
                state, metrics = _take_step(layout, method, updater, observer, state, step)
            if not math.isfinite(metrics["loss"] + metrics["gradient_norm"]):
                progress.write()
                tiers.wait()
                raise Failure(
                    f"training diverged at step {step}: the loss or gradient is not finite. Lower learning_rate."
                )
            metrics |= method.evaluate(step, state.params)
            progress.record(step, metrics)
            observer.record(step, metrics)

            last = step == method.steps - 1
            stopping = was_signalled is not None and was_signalled(step) and not last
            saving = tiers.is_due_in_bucket(step, stopping=stopping)
            if last or saving or (step + 1) % config.log_period == 0:
                progress.write()
            if tiers.is_due_locally(step, stopping=stopping):
                # A restart will not repeat these steps, so their metrics go to the bucket now, in the background.
                tiers.save_locally(step, state, progress.write, stopping=stopping)
                progress = Progress(checkpoints.run_folder)
            if saving:
                tiers.save_to_bucket(step, state)
            if stopping:
                tiers.wait()
                hosts.wait_for_all("stopped")
                raise Stopped(f"stopped by SIGTERM, with step {step} saved. The same command resumes from there.")
        tiers.wait()
        hosts.wait_for_all("trained")


@contextlib.contextmanager
def _advice_on_memory(step: int) -> Iterator[None]:
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if not str(error).startswith("RESOURCE_EXHAUSTED"):
            raise
        raise Failure(
            f"step {step} does not fit in a device's memory. Take fewer rows at a time, with a smaller batch and more "
            f"gradient_accumulation_steps, or set remat_policy=full or ici_fsdp_parallelism=-1.\n{error}"
        ) from None


def _take_step(
    layout: Layout, method: Method, updater: Updater, observer: Observer, state: State, step: int
) -> tuple[State, dict[str, float]]:
    started = time.perf_counter()
    batch, metrics, work = method.next_batch(step, state.params)
    batch, updates = layout.put_rows(batch), []
    observer.batch_is_ready()
    for number in range(step * method.updates_per_batch, (step + 1) * method.updates_per_batch):
        state, measured = updater.update(state, method.frozen, batch, np.int32(number))
        if step + 1 < method.steps:
            method.prepare(step + 1)
        updates.append(jax.device_get(measured))
    metrics = metrics | {name: float(np.mean([update[name] for update in updates])) for name in updates[0]}
    seconds, peak = time.perf_counter() - started, Hardware.here().peak_flops
    rates = work.rates(seconds, metrics["total_weights"], peak and peak * layout.mesh.size)
    return state, metrics | {"seconds": seconds} | rates


def require_divisible(config: TrainingKeys, layout: Layout, rows: int, described: str, advice: str) -> None:
    """Refuse a batch whose rows cannot be dealt evenly to the devices and accumulation steps."""
    passes = config.gradient_accumulation_steps
    if rows % (layout.row_shards * passes):
        over = f"{layout.row_shards} devices" + (f" x gradient_accumulation_steps={passes}" if passes > 1 else "")
        raise InputError(f"{described} gives {rows} rows, which do not divide over {over}. {advice}")
