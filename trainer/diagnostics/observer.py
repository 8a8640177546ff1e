"""What the training loop tells of each step, turned into uploads and a profile."""

from __future__ import annotations

import contextlib
import os
import resource
import socket
import statistics
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import jax
from etils import epath

from trainer import files, hosts
from trainer.config.groups import TrainingKeys
from trainer.diagnostics.record import HOST_METRICS, Record
from trainer.errors import InputError, warn
from trainer.progress import say

if TYPE_CHECKING:
    from trainer.diagnostics.service import Service


def peak_memory() -> int:
    """In bytes: of this host's fullest chip or, for devices that do not say, of the process."""
    for_each = (device.memory_stats() or {} for device in jax.local_devices())
    with contextlib.suppress(RuntimeError):
        if on_chips := max((found.get("peak_bytes_in_use", 0) for found in for_each), default=0):
            return on_chips
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Observer:
    """Use it in a `with` block around the steps from `first` up to `steps`."""

    def __init__(self, config: TrainingKeys, run_folder: epath.Path, first: int, steps: int) -> None:
        skipped = config.skip_first_n_steps_for_profiler
        if config.profiler and skipped >= steps:
            raise InputError(f"skip_first_n_steps_for_profiler={skipped} leaves none of the {steps} steps. Lower it.")
        self._config, self._run_folder = config, run_folder
        self._record = record = Record(
            started=time.time(), hosts=jax.process_count(), first_step=first, steps=steps, log_period=config.log_period
        )
        profiled = range(first + skipped, min(first + skipped + config.profiler_steps, steps))
        if config.profiler and profiled:
            record.profile = f"steps_{profiled[0]}_to_{profiled[-1]}"
            record.profiled_hosts = record.hosts if config.upload_all_profiler_results else 1
        self._profiled = profiled if jax.process_index() < record.profiled_hosts else range(0)
        self._trace: tuple[epath.Path, float] | None = None  # where it goes, and when it began
        self._service: Service | None = None
        self._step_times: list[float] = []
        self._input_times: list[float] = []
        self._began = 0.0

    def __enter__(self) -> Self:
        config, record = self._config, self._record
        if config.managed_mldiagnostics and record.first_step < record.steps:
            from trainer.diagnostics.service import Service

            default = self._run_folder / "managed-mldiagnostics"
            storage = files.locate(config.managed_mldiagnostics_storage_path or str(default))
            files.require_bucket("managed_mldiagnostics_storage_path", storage)
            record.storage = str(storage) if str(storage).startswith("gs://") else None
            if hosts.is_first():
                record.write(self._run_folder)
            self._service = Service(config, self._run_folder, record)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._end_profile()
        if self._service:
            self._service.finish(succeeded=kind is None)

    @contextlib.contextmanager
    def step(self, step: int) -> Iterator[None]:
        if self._profiled and step == self._profiled[0]:
            self._begin_profile()
        self._began = time.perf_counter()
        with jax.profiler.StepTraceAnnotation("train", step_num=step):
            yield
        if self._profiled and step == self._profiled[-1]:
            self._end_profile()

    def batch_is_ready(self) -> None:
        if self._service:
            self._input_times.append(time.perf_counter() - self._began)

    def record(self, step: int, metrics: dict[str, float]) -> None:
        if not self._service:
            return
        self._step_times.append(metrics["seconds"])
        if not self._record.uploads_at(step):
            return
        shared = {"step_time" if name == "seconds" else name: float(value) for name, value in metrics.items()}
        shared["throughput"] = metrics["total_weights"] / metrics["seconds"]
        # Medians, so that compiling or profiling in one step does not make a host look slow.
        step_time, input_time = statistics.median(self._step_times), statistics.median(self._input_times)
        own = metrics["loss"], step_time, input_time, metrics["total_weights"] / self._record.hosts / step_time
        name = os.environ.get("HOSTNAME") or socket.gethostname()
        labels = {"hostname": name, "process_index": str(jax.process_index())}
        self._service.upload(step, shared, dict(zip(HOST_METRICS, (*own, peak_memory()), strict=True)), labels)
        self._step_times, self._input_times = [], []

    def _begin_profile(self) -> None:
        if self._service:
            self._service.wait_until_registered()
        options, root = jax.profiler.ProfileOptions(), self._record.profile_root(self._run_folder)
        options.session_id, options.python_tracer_level = self._record.profile, 0
        with warning_on_failure():
            jax.profiler.start_trace(str(root), profiler_options=options)
            self._trace = root, time.time()

    def _end_profile(self) -> None:
        if not self._trace:
            return
        (root, began), self._trace, name = self._trace, None, str(self._record.profile)
        with warning_on_failure():
            jax.profiler.stop_trace()
            say(f"saved profile: {root / 'plugins' / 'profile' / name}")
            if self._service:
                self._service.report_profile(name, began, time.time())


@contextlib.contextmanager
def warning_on_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn(f"the profile is lost, and training goes on: {error}")
