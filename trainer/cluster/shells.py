"""Shells and commands on a cluster's machines."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from trainer.cluster import machines, programs
from trainer.cluster.configs import Cluster
from trainer.errors import InputError


def _line(command: Sequence[str]) -> str:
    return command[0] if len(command) == 1 else shlex.join(command)


def on_head(cluster: Cluster, command: Sequence[str]) -> int:
    machines.require_head(cluster)
    if command:
        return programs.run("ray", "exec", cluster.path, _line(command))
    return programs.run("ray", "attach", cluster.path)


def show_logs(cluster: Cluster, lines: int, *, follow: bool) -> int:
    return on_head(cluster, [f"tail -n {lines} {'-F ' if follow else ''}/tmp/ray/session_latest/logs/monitor*"])


def ssh_arguments(cluster: Cluster, tpu: str, worker: int | str) -> list[str]:
    route = ["--internal-ip"] if cluster.internal_ips else []
    return [*machines.TPU_VM, "ssh", tpu, *machines.location_flags(cluster), "--worker", str(worker), *route]


def on_tpu(cluster: Cluster, target: str, worker: str | None, command: Sequence[str]) -> int:
    """`target` is a TPU's name, or the address of one of its hosts, which is how Ray's logs name them."""
    listed = machines.tpus(cluster)
    tpu = next((tpu for tpu in listed if target == tpu.name or target in tpu.addresses), None)
    if tpu is None:
        names = ", ".join(tpu.name for tpu in listed) or "none"
        raise InputError(f"{cluster.name} has no TPU with the name or address {target}. It has {names}.")
    if tpu.state != "READY":
        raise InputError(f"{tpu.name} is {tpu.state}, so it cannot be reached.")
    host = worker or (tpu.addresses.index(target) if target in tpu.addresses else 0)
    remote = [f"--command={_line(command)}"] if command else []
    return programs.run("gcloud", *ssh_arguments(cluster, tpu.name, host), *remote)
