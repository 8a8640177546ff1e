"""What a cluster is doing: `get-status`, `list-jobs` and `monitor-cluster`."""

from __future__ import annotations

import itertools
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from typing import Any

from trainer.cluster import dashboard, machines, terminal
from trainer.cluster.configs import Cluster
from trainer.errors import Failure, InputError

_JOB_STATES = ("PENDING", "RUNNING", "SUCCEEDED", "FAILED", "STOPPED")


def show(cluster: Cluster) -> None:
    if listed := machines.vms_and_tpus(cluster):
        machines.show(listed)
    machines.require_head(cluster, listed)
    print(f"{cluster.name} has {terminal.count(sum(m.state == 'READY' for m in listed), 'slice')} ready")
    with dashboard.tunnel(cluster) as (address, _):
        print(_autoscaler_report(address))


def _autoscaler_report(address: str) -> str:
    """What `ray status` prints."""
    return dashboard.get(address, "/api/cluster_status?format=1")["data"]["clusterStatus"]


def _jobs(address: str) -> list[dict[str, Any]]:
    return sorted(dashboard.get(address, "/api/jobs/"), key=lambda job: job.get("start_time") or 0)


def list_jobs(cluster: Cluster, *, as_json: bool) -> None:
    with dashboard.tunnel(cluster) as (address, _):
        jobs = _jobs(address)
    rows = [  # without the runtime environment, whose variables may be secret
        {
            "id": job.get("submission_id") or job["job_id"],
            "status": job["status"],
            "started": f"{datetime.fromtimestamp((job.get('start_time') or 0) / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "command": (job.get("metadata") or {}).get("command", job["entrypoint"]),
        }
        for job in jobs
    ]
    if as_json:
        print(json.dumps({"version": 1, "jobs": rows}, indent=2))
    else:
        terminal.table(("JOB", "STATUS", "STARTED", "COMMAND"), ([cell[:80] for cell in row.values()] for row in rows))


def _measure(cluster: Cluster, address: str) -> dict[str, int]:
    states = [tpu.state for tpu in machines.tpus(cluster)]
    usage = re.search(r"(?m)^ *([\d.]+)/([\d.]+) TPU(?: |$)", _autoscaler_report(address))
    used, total = map(float, usage.groups()) if usage else (0, 0)
    jobs = [job["status"] for job in _jobs(address)]
    return {
        "slices_ready": states.count("READY"),
        "slices_starting": states.count("CREATING") + states.count("STARTING"),
        "slices_preempted": states.count("PREEMPTED"),
        "chips": round(total),
        "chips_in_use": round(used),
        **{f"jobs_{state.lower()}": jobs.count(state) for state in _JOB_STATES},
    }


def monitor(cluster: Cluster, samples: int, interval: float, wandb_project: str | None) -> None:
    """With no samples asked for, it goes on until Ctrl-C."""
    with (
        dashboard.tunnel(cluster) as (address, _),
        _wandb_run(cluster, wandb_project) if wandb_project else nullcontext(lambda _: None) as log,
    ):
        for number in range(samples) if samples else itertools.count():
            time.sleep(interval if number else 0)
            figures = _measure(cluster, address)
            print(time.strftime("%H:%M:%S"), ", ".join(f"{name}: {value}" for name, value in figures.items()))
            log(figures)


@contextmanager
def _wandb_run(cluster: Cluster, project: str) -> Iterator[Callable[[dict[str, int]], None]]:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        import wandb
    except ModuleNotFoundError:
        raise InputError("--wandb needs the wandb package. Run: pip install wandb") from None
    try:
        # Its own statistics would describe this machine, and not the cluster.
        quiet = wandb.Settings(x_disable_stats=True, x_disable_meta=True, console="off")
        run = wandb.init(project=project, name=cluster.name, config={"zone": cluster.zone}, settings=quiet)
    except wandb.Error as error:
        raise Failure(f"wandb did not start: {error}. Run `wandb login`, or set WANDB_MODE=offline.") from None
    try:
        yield run.log
    finally:
        run.finish()
