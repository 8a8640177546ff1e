"""Google's ML Diagnostics SDK, kept off the training thread.

Its calls have no time limit, raise when the service is down, and include one at exit. So a thread of its own makes
them all, and training waits for that thread only twice, for a limited time.
"""

from __future__ import annotations

import atexit
import hashlib
import logging
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

import google_cloud_mldiagnostics as sdk
from etils import epath
from google_cloud_mldiagnostics.core import global_manager
from google_cloud_mldiagnostics.core.metrics import metrics_recorder
from google_cloud_mldiagnostics.custom_types.mlrun_types import RunPhase
from google_cloud_mldiagnostics.utils.run_phase_utils import RunPhaseMonitor
from pydantic import SecretStr

from trainer import hosts
from trainer.config.groups import TrainingKeys
from trainer.diagnostics.record import Record
from trainer.progress import say

SECONDS_TO_REGISTER, SECONDS_TO_FINISH = 15, 30
MOST_HELD = 5000  # metrics that wait for the run to be registered; half of what the SDK's own queue takes
MASK = "***"


def masked(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A dumped config with dotted keys, and without the values of its secrets."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= masked(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = MASK if isinstance(value, SecretStr) else value
    return flat


class Service(logging.Handler):
    """It also takes the SDK's log, where a failed upload would print several tracebacks."""

    def __init__(self, config: TrainingKeys, run_folder: epath.Path, record: Record) -> None:
        super().__init__(logging.ERROR)
        self._config, self._run_folder, self._record = config, run_folder, record
        self._is_first, self._has_warned = hosts.is_first(), False
        self._monitor: Any = None
        self._held: list[tuple[dict[str, Any], bool]] = []
        self._tasks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        logging.getLogger(sdk.__name__).addHandler(self)
        logging.getLogger(sdk.__name__).propagate = False
        if not logging.root.handlers:  # or the SDK's first message would set up a handler for the whole program
            logging.root.addHandler(logging.lastResort or logging.NullHandler())
        self._tasks.put(self._register)
        threading.Thread(target=self._work, name="diagnostics", daemon=True).start()

    def upload(self, step: int, shared: dict[str, float], own: dict[str, float], labels: dict[str, str]) -> None:
        """`shared` metrics go from the first host alone, and `own` ones from each, with its `labels`."""

        def send() -> None:
            for metrics, extra in (shared, {}), (own, labels):
                for name, value in metrics.items():
                    point = {"metric_name": name, "value": value, "step": step, "labels": extra}
                    self._held.append((point, metrics is own))
            del self._held[:-MOST_HELD]
            self._send_held()

        self._tasks.put(send)

    def wait_until_registered(self) -> None:
        if not self._record.run_id:
            self._wait(SECONDS_TO_REGISTER)

    def report_profile(self, name: str, began: float, ended: float) -> None:
        def report() -> None:
            manager = global_manager.get_global_run_manager()
            manager.create_or_update_profiler_session(True, name, began, ended, "SUCCEEDED", "on_stop")

        if self._record.run_id and self._record.storage:
            self._tasks.put(report)

    def finish(self, *, succeeded: bool) -> None:
        def close() -> None:
            self._send_held()
            metrics_recorder.stop()  # which the SDK leaves out, and so loses the last steps
            self._monitor.exit_cleanup()
            self._monitor.update_ml_run_with_phase(RunPhase.PHASE_COMPLETED if succeeded else RunPhase.PHASE_FAILED)

        self._tasks.put(close)
        self._wait(SECONDS_TO_FINISH)

    def emit(self, record: logging.LogRecord) -> None:
        self._warn(record.getMessage())

    def _wait(self, seconds: float) -> None:
        done = threading.Event()
        self._tasks.put(done.set)
        if not done.wait(seconds):
            self._warn(f"no answer in {seconds} seconds")

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            advice = f"Training is not affected, and its metrics are in {self._run_folder / 'metrics'}."
            sys.stderr.write(f"warning: ML Diagnostics failed: {' '.join(cause.split())[:400].rstrip('.')}. {advice}\n")

    def _work(self) -> None:
        while True:
            try:
                self._tasks.get()()
            except Exception as error:
                self._warn(str(error) or repr(error))

    def _send_held(self) -> None:
        self._register()
        for point, from_all in self._held:
            sdk.metrics.record_metrics([point], record_on_all_hosts=from_all)
        self._held.clear()

    def _register(self) -> None:
        if self._monitor:
            return
        config, record = self._config, self._record
        run = sdk.machinelearning_run(
            name=config.run_name,
            run_group=config.managed_mldiagnostics_run_group or "",
            configs=masked(config.model_dump()),
            gcs_path=record.storage,
            region=config.managed_mldiagnostics_region,
            on_demand_xprof=config.managed_mldiagnostics_on_demand_profiling,
            metrics_record_interval_sec=-1,
            # Off GKE, hosts are of one run only if they give one id.
            run_workload_id=f"{config.run_name}-{hashlib.sha256(str(self._run_folder).encode()).hexdigest()[:8]}",
        )
        # Left to itself the SDK reports any exit as COMPLETED, and can wait for ever to do so.
        self._monitor = RunPhaseMonitor.get_active_monitor()
        atexit.unregister(self._monitor._on_normal_exit)
        self._monitor._stop_jax_preemption_watcher()
        record.project, record.location, record.run_id = run.project, run.location, run.name
        if self._is_first:
            record.write(self._run_folder)
            say(f"registered with ML Diagnostics: {run.name}")
