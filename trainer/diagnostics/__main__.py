"""python3 -m trainer.diagnostics"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

import contextlib
import logging
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from etils import epath
from pydantic import NonNegativeFloat

from trainer import command, files
from trainer.config.groups import Location, Name
from trainer.config.loading import Schema
from trainer.diagnostics.record import HOST_METRICS, Record
from trainer.errors import Failure, InputError
from trainer.progress import say

SHARED_METRICS = ("loss", "learning_rate", "gradient_norm", "step_time", "throughput")
CLOCK_SKEW_SECONDS = 2
MOST_ROWS = 20


class Config(Schema):
    """Read back what a run uploaded to ML Diagnostics: its config, its metrics by step and by host, and its profile."""

    base_output_directory: Location
    """Where the run was written."""
    run_name: Name
    """The run's folder under base_output_directory."""
    wait_seconds: NonNegativeFloat = 120
    """How long to wait for log entries that have not arrived. After that, any that is missing is a failure."""


@dataclass
class Uploads:
    settings: dict[str, str] = field(default_factory=dict)
    hostnames: dict[int, str] = field(default_factory=dict)
    curves: dict[tuple[str, int], dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    """By metric and host, then by step. Shared metrics are the first host's."""

    def missing(self, record: Record) -> list[str]:
        due = [step for step in range(record.first_step, record.steps) if record.uploads_at(step)]
        wanted = [(name, 0) for name in SHARED_METRICS]
        wanted += [(name, host) for name in HOST_METRICS for host in range(record.hosts)]
        absent = {step for key in wanted for step in due if step not in self.curves[key]}
        return ([] if self.settings else ["the config"]) + [f"step {step}" for step in sorted(absent)]


def main(config: Config) -> None:
    folder = files.locate(config.base_output_directory, config.run_name)
    record = find_record(folder)
    with service_errors():
        uploads = wait_for_uploads(record, config.wait_seconds)
        phase = run_phase(record)
    place = f"{record.location}/{record.run_id}?project={record.project}"
    say(f"run: {config.run_name}, {phase}")
    say(f"console: https://console.cloud.google.com/cluster-director/diagnostics/details/{place}")
    say(f"config: {len(uploads.settings)} keys, with run_name={uploads.settings.get('run_name')}")
    show_steps(uploads)
    show_hosts(uploads)
    show_profile(record, folder)
    if missing := uploads.missing(record):
        listed = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if len(missing) > 5 else "")
        cause = "It has not ended, or was killed" if phase == "ACTIVE" else "Look for the cause in its log"
        raise Failure(f"after {config.wait_seconds:g} seconds, the run's uploads still lack {listed}. {cause}.")


def find_record(folder: epath.Path) -> Record:
    if not files.exists(folder / "config.json"):
        raise InputError(f"{folder} holds no run. Check base_output_directory and run_name.")
    if not files.read_json(folder / "config.json").get("managed_mldiagnostics"):
        raise InputError(f"the run in {folder} uploaded nothing. Train with managed_mldiagnostics=True.")
    if not (record := Record.read(folder)).run_id:
        raise Failure(f"the run in {folder} is not registered. Look for 'ML Diagnostics failed' in its log.")
    return record


@contextlib.contextmanager
def service_errors() -> Iterator[None]:
    logging.getLogger("google_cloud_mldiagnostics").setLevel(logging.CRITICAL)
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("google.", "requests.")):
            raise
        advice = "Run `gcloud auth application-default login`, as someone who may view its logs and runs."
        raise Failure(f"cannot read from the project: {error}. {advice}") from None


def wait_for_uploads(record: Record, seconds: float) -> Uploads:
    from google.cloud.logging import Client

    client, deadline, pause = Client(project=record.project), time.monotonic() + seconds, 1.0
    since = datetime.fromtimestamp(record.started - CLOCK_SKEW_SECONDS, UTC).isoformat()
    query = f'log_id("ml_diagnostics_metric") resource.labels.node_id="{record.run_id}" timestamp>="{since}"'
    while True:
        uploads = Uploads()
        for entry in client.list_entries(filter_=query, page_size=1000):
            add(uploads, entry.resource.labels["namespace"], entry.payload)
        if not uploads.missing(record) or (left := deadline - time.monotonic()) <= 0:
            return uploads
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, 10)  # a project may make only 60 such requests a minute


def add(uploads: Uploads, name: str, payload: dict[str, Any]) -> None:
    if name == "mlrun_configs":
        uploads.settings = payload["userConfigs"]
    elif "step_index" in payload:
        host = int(payload.get("process_index", 0))
        uploads.curves[name, host][int(payload["step_index"])] = payload["values"][0]
        if "hostname" in payload:
            uploads.hostnames[host] = payload["hostname"]


def run_phase(record: Record) -> str:
    from google_cloud_mldiagnostics.clients.control_plane_client import ControlPlaneClient

    return ControlPlaneClient(record.project, "prod", record.location).get_ml_run(record.run_id).get("runPhase", "")


def show_steps(uploads: Uploads) -> None:
    curves = [uploads.curves[name, 0] for name in SHARED_METRICS]
    steps = sorted(step for step in curves[0] if all(step in curve for curve in curves))
    if len(steps) > MOST_ROWS:
        steps = [steps[index * (len(steps) - 1) // (MOST_ROWS - 1)] for index in range(MOST_ROWS)]
    forms = (".3f", ".2e", ".3f", ".4f", ".0f")
    rows = [[str(step), *(format(c[step], form) for c, form in zip(curves, forms, strict=True))] for step in steps]
    show_table(["step", "loss", "learning_rate", "gradient_norm", "step_seconds", "tokens/s"], rows)


def show_hosts(uploads: Uploads) -> None:
    rows, input_times = [], {}
    for host, name in sorted(uploads.hostnames.items()):
        curves = [uploads.curves[metric, host] for metric in HOST_METRICS]
        if all(curves):
            loss, memory = curves[0][max(curves[0])], max(curves[4].values()) / 2**20
            step, input_times[host], rate = (statistics.median(curve.values()) for curve in curves[1:4])
            figures = f"{loss:.3f} {step:.4f} {input_times[host]:.4f} {rate:.0f} {memory:.0f}"
            rows.append([str(host), name, *figures.split()])
    show_table(["host", "name", "loss", "step_seconds", "input_seconds", "tokens/s", "peak_MiB"], rows)
    if rows:
        # Hosts wait for each other within a step, so the slow one shows in what it does alone.
        slowest = max(input_times, key=input_times.__getitem__)
        lag = (input_times[slowest] - min(input_times.values())) * 1000
        how = f"{lag:.1f} ms a step behind the quickest with its input" if len(rows) > 1 else "the only one"
        say(f"\nslowest host: {slowest} ({uploads.hostnames[slowest]}), {how}")


def show_profile(record: Record, folder: epath.Path) -> None:
    if not record.profile:
        say("profile: none")
        return
    found = {}
    for root in dict.fromkeys([record.profile_root(folder), folder / "tensorboard"]):
        names = files.children(root / "plugins" / "profile" / record.profile)
        found[root] = sum(name.endswith(".xplane.pb") for name in names)
    say(f"profile: {record.profile.replace('_', ' ')}, from {sum(found.values())} of {record.hosts} hosts")
    for root in filter(found.__getitem__, found):
        say(f"open it with: xprof --logdir {root}")
    if sum(found.values()) < record.profiled_hosts:
        raise Failure(f"{record.profiled_hosts} hosts should have saved a profile. Look for the cause in their logs.")


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    say("".join("\n" + "  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)))


if __name__ == "__main__":
    command.run("diagnostics", Config, main)
