"""Starting and stopping a cluster, and deleting its preempted TPUs."""

from __future__ import annotations

from trainer.cluster import machines, preflight, programs, terminal
from trainer.cluster.configs import Cluster
from trainer.errors import Failure


def start(cluster: Cluster) -> None:
    # `ray up` would restart Ray on a running head, and so end its jobs.
    if any(vm.is_running_head and vm.labels.get("ray-node-status") == "up-to-date" for vm in machines.vms(cluster)):
        print(f"{cluster.name} is already running. To apply a changed config, use restart-cluster.")
        return
    preflight.check(cluster)
    _launch(cluster)


def _launch(cluster: Cluster) -> None:
    advice = "The head may be running, and billed: run start-cluster again, or stop-cluster."
    try:
        status = programs.run("ray", "up", "-y", "--no-config-cache", "--disable-usage-stats", cluster.path)
    except KeyboardInterrupt:
        terminal.warn(advice)
        raise
    if status:
        raise Failure(f"`ray up` ended with status {status}, for the reason above. {advice}")
    print(f"{cluster.name} is running.")


def stop(cluster: Cluster, *, yes: bool) -> None:
    if not (listed := machines.vms_and_tpus(cluster)):
        print(f"{cluster.name} has no machines.")
        return
    machines.show(listed)
    terminal.confirm(f"Delete every machine of {cluster.name}, and end its jobs?", yes=yes)
    if programs.run("ray", "down", "-y", cluster.path):
        terminal.warn("`ray down` failed, so the machines are deleted with gcloud.")
    # Ray does not see stopped VMs or preempted TPUs. The head goes first, or it would replace the workers.
    machines.delete(cluster, machines.vms(cluster))
    machines.delete(cluster, machines.tpus(cluster))
    print(f"{cluster.name} is stopped.")


def restart(cluster: Cluster, *, yes: bool) -> None:
    preflight.check(cluster)  # while the old cluster still stands
    stop(cluster, yes=yes)
    _launch(cluster)


def clean_preempted(cluster: Cluster, tpu_type: str | None, *, dry_run: bool, yes: bool) -> None:
    if not (dead := [tpu for tpu in machines.tpus(cluster, tpu_type) if tpu.state in ("PREEMPTED", "TERMINATED")]):
        print(f"{cluster.name} has no preempted TPUs.")
        return
    machines.show(dead)
    if dry_run:
        print(f"would delete {terminal.count(len(dead), 'TPU')}")
        return
    terminal.confirm(f"Delete {terminal.count(len(dead), 'TPU')}?", yes=yes)
    machines.delete(cluster, dead)
