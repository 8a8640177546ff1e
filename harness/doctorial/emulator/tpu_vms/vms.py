"""Standalone TPU VMs. Each worker is a machine that lasts until the VM is deleted, in which commands are run."""

import re
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from doctorial.emulator import names
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.containers.engine import Engine
from doctorial.emulator.containers.on_vm import VmDocker
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.machines.guest import Guest, Order, Site, remove_files
from doctorial.emulator.machines.provisioner import Provisioner, jax_variables
from doctorial.emulator.ray.catalog import check_labels
from doctorial.emulator.ray.fleet import now
from doctorial.emulator.ray.isolation import COORDINATOR_PORT, Ports
from doctorial.errors import suggest
from doctorial.tools.tpus import Slice, find_slice

PARENT = f"projects/{names.PROJECT}/locations/{names.ZONE}"
MOST_WORKERS = 2
VERSIONS = ("v2-alpha-tpuv5", "tpu-ubuntu2204-base")
WORKER_VARIABLE = "DOCTORIAL_TPU_VM"  # by which a stand-in knows on which worker it was called


@dataclass
class Vm:
    name: str
    accelerator: str
    version: str
    labels: dict[str, str] = field(default_factory=dict)
    created: str = field(default_factory=now)
    docker: list[VmDocker] = field(default_factory=lambda: [VmDocker() for _ in range(MOST_WORKERS)])  # by worker

    @property
    def shape(self) -> Slice:
        shape = find_slice(self.accelerator)
        assert shape
        return shape

    @property
    def resource(self) -> dict[str, Any]:
        """As the API describes it."""
        return {
            "name": f"{PARENT}/nodes/{self.name}",
            "acceleratorType": self.accelerator,
            "runtimeVersion": self.version,
            "createTime": self.created,
            "state": "READY",
            "health": "HEALTHY",
            "networkEndpoints": [{"ipAddress": "127.0.0.1"}] * self.shape.hosts,
            **({"labels": self.labels} if self.labels else {}),
        }

    def hostname(self, worker: int) -> str:
        return f"t1v-n-{self.name}-w-{worker}"

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Vm":
        vm = msgspec.convert(saved, cls)
        for worker, _, login in (text.partition(" ") for text in saved.get("docker_logins", ())):  # of release 0.1.0
            vm.docker[int(worker)].logins.append(login)
        return vm


def check_new(vm: Vm, taken: Collection[str]) -> None:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", vm.name):
        fix = "Use lower-case letters, digits and '-'."
        raise Failure(f"INVALID_ARGUMENT: {vm.name!r} is not a valid node id.", fix)
    shape = find_slice(vm.accelerator)
    if not shape or shape.name != vm.accelerator or shape.family.name != "v5p" or shape.hosts > MOST_WORKERS:
        raise NotModelled(f"a TPU VM of type {vm.accelerator}", "Use --accelerator-type v5p-8 or v5p-16.")
    if vm.version not in VERSIONS:
        raise NotModelled(f"the runtime version {vm.version}", suggest(vm.version, VERSIONS))
    check_labels(vm.labels)
    if vm.name in taken:
        raise Failure(f"ALREADY_EXISTS: Resource '{PARENT}/nodes/{vm.name}' already exists")


class Vms:
    def __init__(self, provisioner: Provisioner, ports: Ports, vms: list[Vm]) -> None:
        self.by_name = {vm.name: vm for vm in vms}
        self._provisioner, self._ports = provisioner, ports
        self._booted: dict[str, tuple[Guest, Engine]] = {}  # by host name
        self._lock = threading.RLock()
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for hostname in list(self._booted):
                self._shut_down(hostname)

    def create(self, vm: Vm) -> None:
        with self._lock:
            check_new(vm, self.by_name)
            self.by_name[vm.name] = vm

    def delete(self, vm: Vm) -> None:
        with self._lock:
            del self.by_name[vm.name]
            for hostname in map(vm.hostname, range(vm.shape.hosts)):
                self._shut_down(hostname)
                remove_files(self._provisioner.roots / hostname)

    def worker(self, vm: Vm, number: int) -> Guest:
        return self._boot(vm, number)[0]

    def engine(self, vm: Vm, number: int) -> Engine:
        return self._boot(vm, number)[1]

    def _boot(self, vm: Vm, number: int) -> tuple[Guest, Engine]:
        """At its first use. It has none of a pod's TPU_* variables: JAX finds its peers by other means."""
        with self._lock:
            if self._closed or vm.name not in self.by_name:
                raise ConnectionError
            if (hostname := vm.hostname(number)) not in self._booted:
                coordinator = f"127.0.0.1:{self._ports.claim(f'tpu-vm/{vm.name}', COORDINATOR_PORT)}"
                chips = jax_variables(coordinator, vm.shape.chips_per_host)
                chips["DOCTORIAL_TPU_WORKER"] = f"{number}/{vm.shape.hosts}"
                marks = {WORKER_VARIABLE: f"{vm.name} {number}", "CLOUDSDK_CORE_PROJECT": names.PROJECT}
                site = Site("vm", hostname, Identity(attributes={"accelerator-type": vm.accelerator}), chips, marks)
                guest = self._provisioner.open(Order(hostname, hostname, site))
                self._booted[hostname] = guest, Engine(self._provisioner, site, guest)
            return self._booted[hostname]

    def _shut_down(self, hostname: str) -> None:
        if hostname in self._booted:
            guest, engine = self._booted.pop(hostname)
            engine.close()
            guest.shut_down()
