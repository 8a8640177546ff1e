"""Reserving a whole TPU slice from Ray, and running one command on all of its hosts."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy, PlacementGroupSchedulingStrategy

from trainer.cluster.host import Host
from trainer.cluster.shapes import shape
from trainer.errors import Failure
from trainer.path_log import Use

_NAME, _WORKER = "ray.io/tpu-slice-name", "ray.io/tpu-worker-id"
_SECONDS_TO_JOIN = 900
_SECONDS_BETWEEN_REMINDERS = 300
_SECONDS_FOR_LAST_WORDS = 3
_SECONDS_OF_NOTICE = 45  # a preempted VM lives for up to 30 seconds after its processes get SIGTERM


class HostLost(Exception):
    """A host of the slice is gone."""


class CommandFailed(Failure):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Slice:
    name: str
    nodes: list[dict[str, Any]]
    """Ray's record of each host, in the order of their numbers."""
    chips_per_host: int
    group: Any


@contextmanager
def reserve(tpu_type: str) -> Iterator[Slice]:
    """Only a slice's first host has the `-head` resource. Asking for it makes the autoscaler add a slice, and holding
    it keeps other jobs off the rest, which Ray marks with a resource named after the TPU."""
    hosts, chips, _ = shape(tpu_type)
    with _group([{f"TPU-{tpu_type}-head": 1}]) as claim:
        while not claim.wait(_SECONDS_BETWEEN_REMINDERS):
            print(f"still waiting for a {tpu_type} slice. `trainer.cluster show-logs` may say why.")
        first = placement_group_table(claim)["bundles_to_node_id"][0]
        name, nodes = _await_hosts(first, hosts)
        with _group([{name: 1, "TPU": chips}] * hosts) as group:
            while not group.wait(2):
                _require_alive(nodes)
            yield Slice(name, nodes, chips, group)


@contextmanager
def _group(bundles: list[dict[str, float]]) -> Iterator[Any]:
    group = placement_group(bundles, strategy="STRICT_SPREAD")
    try:
        yield group
    finally:
        remove_placement_group(group)  # which ends its actors


def _alive() -> dict[str, dict[str, Any]]:
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}


def _require_alive(nodes: list[dict[str, Any]]) -> None:
    if not _alive().keys() >= {node["NodeID"] for node in nodes}:
        raise HostLost


def _await_hosts(first: str, count: int) -> tuple[str, list[dict[str, Any]]]:
    deadline = time.monotonic() + _SECONDS_TO_JOIN
    while first in (alive := _alive()):
        if not (name := alive[first]["Labels"].get(_NAME)):
            raise Failure(f"Ray found no TPU name on {alive[first]['NodeManagerAddress']}. Is it a TPU VM?")
        nodes = [node for node in alive.values() if node["Labels"].get(_NAME) == name]
        if len(nodes) == count:
            return name, sorted(nodes, key=lambda node: int(node["Labels"][_WORKER]))
        if time.monotonic() > deadline:
            raise Failure(
                f"{name} has {len(nodes)} hosts in the cluster, and not {count}. Delete that TPU, and resubmit."
            )
        time.sleep(1)
    raise HostLost


def run(slice_: Slice, command: list[str], variables: dict[str, str]) -> list[Use]:
    """The paths that the command used. Raises `HostLost` if it lost a host, and `CommandFailed` if it failed itself."""
    try:
        hosts = _start(slice_, command, variables)
        if not (failure := _relay(slice_, hosts)):
            return [use for uses in _results(slice_, [host.uses.remote() for host in hosts]) for use in uses]
    except RayError as error:
        failure = CommandFailed(f"Ray could not run the command: {str(error).strip()[-1500:]}", 1)
    # A program fails when its peer is preempted, and well before Ray declares that node dead.
    _require_answers(slice_, _SECONDS_OF_NOTICE if failure.status == 128 + signal.SIGTERM else 0)
    raise failure


def _start(slice_: Slice, command: list[str], variables: dict[str, str]) -> list[Any]:
    placed = placement_group_table(slice_.group)["bundles_to_node_id"]
    bundles = {node: index for index, node in placed.items()}
    if any(node["NodeID"] not in bundles for node in slice_.nodes):
        raise HostLost
    actor: Any = ray.remote(num_cpus=0, resources={"TPU": slice_.chips_per_host})(Host)
    hosts = [
        actor.options(
            scheduling_strategy=PlacementGroupSchedulingStrategy(slice_.group, bundles[node["NodeID"]])
        ).remote()
        for node in slice_.nodes
    ]
    variables = variables | {"TPU_WORKER_HOSTNAMES": ",".join(node["NodeManagerAddress"] for node in slice_.nodes)}
    starts = [host.start.remote(command, variables | {"TPU_WORKER_ID": str(n)}) for n, host in enumerate(hosts)]
    _results(slice_, starts)
    return hosts


def _results(slice_: Slice, calls: list[Any]) -> list[Any]:
    """Ray would wait for ever to place an actor on a host that is gone."""
    while ray.wait(calls, num_returns=len(calls), timeout=2)[1]:
        _require_alive(slice_.nodes)
    return ray.get(calls)


def _relay(slice_: Slice, hosts: list[Any]) -> CommandFailed | None:
    """Print the hosts' output until all have ended, or shortly after one has failed."""
    reads = {host.read.remote(): number for number, host in enumerate(hosts)}
    failure, deadline, next_check = None, float("inf"), 0.0
    while reads and time.monotonic() < deadline:
        if time.monotonic() > next_check:
            _require_alive(slice_.nodes)
            next_check = time.monotonic() + 5
        for call in ray.wait(list(reads), timeout=1)[0]:
            number, (lines, status) = reads.pop(call), ray.get(call)
            print("".join(f"[host {number}] {line}\n" for line in lines), end="")
            if status is None:
                reads[hosts[number].read.remote()] = number
            elif status and not failure:
                failure = CommandFailed(f"the command ended with status {status} on host {number}.", status)
                deadline = time.monotonic() + _SECONDS_FOR_LAST_WORDS
    return failure


def _require_answers(slice_: Slice, after_seconds: int) -> None:
    for _ in range(after_seconds + 1):
        time.sleep(1)
        _require_alive(slice_.nodes)
    probe: Any = ray.remote(num_cpus=0, max_retries=0)(lambda: None)
    strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in slice_.nodes]
    try:
        _results(slice_, [probe.options(scheduling_strategy=strategy).remote() for strategy in strategies])
    except RayError:
        raise HostLost from None
