"""`clean-tpu-processes`: a chip serves one process, so one that lingers blocks the next job."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from trainer.cluster import machines, programs, shells, terminal
from trainer.cluster.configs import Cluster
from trainer.errors import Failure

# By the link's name, since a privileged container has device files of its own, which lsof on the host would miss.
_HOLDERS = (
    "sudo true || exit; holders() { sudo find /proc/[0-9]*/fd -lname '/dev/accel*' -o -lname '/dev/vfio/[0-9]*' "
    "2>/dev/null | cut -d/ -f3 | sort -un; }; "
)
_LIST = _HOLDERS + 'for pid in $(holders); do echo "holder $pid $(ps -o args= -p "$pid")"; done'


class Worker(NamedTuple):
    tpu: str
    worker: int


def _kill(pids: Sequence[int]) -> str:
    """Only those that still hold a chip: an id may have passed to another process while the question waited."""
    return _HOLDERS + (
        f'for pid in $(holders); do case "$pid" in {"|".join(map(str, pids))}) '
        'if sudo kill -KILL "$pid"; then echo "ended $pid"; elif [ -e "/proc/$pid" ]; then exit 1; fi;; esac; done'
    )


def clean(cluster: Cluster, tpu_type: str | None, *, dry_run: bool, yes: bool) -> None:
    ready = [tpu for tpu in machines.tpus(cluster, tpu_type) if tpu.state == "READY"]
    hosts = [Worker(tpu.name, worker) for tpu in ready for worker in range(len(tpu.addresses))]
    faults: list[str] = []
    listings = _on_each(cluster, hosts, lambda _: _LIST, faults)
    held = {host: found for host, said in listings.items() if (found := re.findall(r"(?m)^holder (\d+) (.*)", said))}
    rows = [(*host, pid, command.strip()[:100]) for host, found in held.items() for pid, command in found]
    processes = terminal.count(len(rows), "process", "processes")
    if not rows:
        print(f"no process holds a chip, on {terminal.count(len(listings), 'host')}")
    else:
        terminal.table(("TPU", "WORKER", "PID", "COMMAND"), rows)
        if dry_run:
            print(f"would end {processes}")
        else:
            terminal.confirm(f"End {processes}? A job that one belongs to will fail.", yes=yes)
            replies = _on_each(cluster, list(held), lambda host: _kill([int(pid) for pid, _ in held[host]]), faults)
            ended = sum(len(re.findall(r"(?m)^ended \d+", said)) for said in replies.values())
            print(f"ended {terminal.count(ended, 'process', 'processes')}")
    if faults:
        raise Failure("some hosts were not cleaned:\n" + "\n".join(faults))


def _on_each(
    cluster: Cluster, hosts: list[Worker], script: Callable[[Worker], str], faults: list[str]
) -> dict[Worker, str]:
    def visit(host: Worker) -> str | None:
        try:
            return programs.output("gcloud", *shells.ssh_arguments(cluster, *host), f"--command={script(host)}")
        except programs.ProgramFailed as error:
            faults.append(f"{host.tpu}, worker {host.worker}: {error.said}")
            return None

    with ThreadPoolExecutor(16) as pool:
        replies = [*map(visit, hosts[:1]), *pool.map(visit, hosts[1:])]  # the first call may make gcloud's ssh key
    return {host: said for host, said in zip(hosts, replies, strict=True) if said is not None}
