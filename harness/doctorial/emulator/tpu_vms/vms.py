"""Standalone TPU VMs. Each worker is a machine that lasts until the VM is deleted, in which commands are run."""

import re
import threading
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from doctorial.emulator import names
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.compute.resources import DEFAULT_NETWORK, NAME, Json, Resources, short
from doctorial.emulator.containers.engine import Engine
from doctorial.emulator.containers.on_vm import VmDocker
from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.machines.guest import Guest, Order, Site, remove_files
from doctorial.emulator.machines.provisioner import Provisioner, jax_variables
from doctorial.emulator.ray.catalog import check_labels
from doctorial.emulator.ray.fleet import now
from doctorial.emulator.ray.isolation import COORDINATOR_PORT, Ports
from doctorial.emulator.tpu_vms.shapes import Shape, by_accelerator, by_topology, check_version
from doctorial.emulator.tpu_vms.shrinking import smaller_slice
from doctorial.tools.tpus import Slice

WORKER_VARIABLE = "DOCTORIAL_TPU_VM"  # by which a stand-in knows on which worker it was called


def parent_of(zone: str) -> str:
    return f"projects/{names.PROJECT}/locations/{zone}"


@dataclass
class Vm:
    name: str
    accelerator: str
    version: str
    labels: dict[str, str] = field(default_factory=dict)
    created: str = field(default_factory=now)
    docker: list[VmDocker] = field(default_factory=list)  # by worker
    zone: str = names.ZONE
    topology: str = ""  # where its accelerator type does not say
    networks: list[str] = field(default_factory=lambda: [DEFAULT_NETWORK])  # the paths of its network and any subnet
    tags: list[str] = field(default_factory=list)
    queued_resource: str = ""
    is_awaited: bool = True  # or else a reader's may not be ready yet

    def __post_init__(self) -> None:
        self.docker += [VmDocker() for _ in range(len(self.docker), self.shape.hosts)]

    @classmethod
    def from_node(cls, zone: str, name: str, node: Json) -> "Vm":
        """From a request to the API."""
        config, network = node.get("acceleratorConfig"), node.get("networkConfig", {})
        if config:
            shape = by_topology(config.get("type", ""), config.get("topology", ""))
        else:
            shape = by_accelerator(node.get("acceleratorType", ""))
        vm = cls(name, shape.accelerator, node.get("runtimeVersion", ""), zone=zone, topology=shape.topology)
        vm.labels, vm.tags = node.get("labels", {}), node.get("tags", [])
        vm.networks = [f"global/networks/{short(network.get('network') or 'default')}"]
        vm.networks += filter(None, [network.get("subnetwork")])
        return vm

    @cached_property
    def shape(self) -> Shape:
        shape = by_accelerator(self.accelerator)
        return Shape(shape.prefix, self.topology or shape.topology)

    @property
    def path(self) -> str:
        return f"{parent_of(self.zone)}/nodes/{self.name}"

    @property
    def resource(self) -> Json:
        """As the API describes it."""
        paths = (f"projects/{names.PROJECT}/{path}" for path in self.networks)
        optional = {"labels": self.labels, "tags": self.tags, "queuedResource": self.queued_resource}
        return {
            "name": self.path,
            "acceleratorType": self.accelerator,
            "acceleratorConfig": {"type": self.shape.family.type, "topology": self.shape.topology},
            "runtimeVersion": self.version,
            "createTime": self.created,
            "state": "READY",
            "health": "HEALTHY",
            "networkConfig": dict(zip(("network", "subnetwork"), paths, strict=False)),
            "networkEndpoints": [{"ipAddress": "127.0.0.1"}] * self.shape.hosts,
            **{key: value for key, value in optional.items() if value},
        }

    def hostname(self, worker: int) -> str:
        return f"t1v-n-{self.name}-w-{worker}"

    @classmethod
    def from_json(cls, saved: Json) -> "Vm":
        vm = msgspec.convert(saved, cls)
        for worker, _, login in (text.partition(" ") for text in saved.get("docker_logins", ())):  # of release 0.1.0
            vm.docker[int(worker)].logins.append(login)
        return vm


def check_name(name: str, kind: str) -> None:
    if not re.fullmatch(NAME, name):
        raise Failure(f"INVALID_ARGUMENT: {name!r} is not a valid {kind}.", "Use lower-case letters, digits and '-'.")


class Vms:
    def __init__(
        self, provisioner: Provisioner, ports: Ports, compute: Resources, vms: list[Vm], leaving: list[str]
    ) -> None:
        """`leaving` has the paths of those whose deletion the page has not waited for."""
        self.by_name, self.leaving, self._compute = {vm.name: vm for vm in vms}, leaving, compute
        self._provisioner, self._ports = provisioner, ports
        self._booted: dict[str, tuple[Guest, Engine]] = {}  # by host name
        self._lock = threading.RLock()
        self._closed = False
        self.shrinks_to: Slice | None = None  # which stands for larger ones

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for hostname in list(self._booted):
                self._shut_down(hostname)

    def in_zone(self, zone: str) -> list[Vm]:
        return [vm for vm in list(self.by_name.values()) if vm.zone == zone]

    def check_new(self, vm: Vm) -> None:
        check_name(vm.name, "node id")
        check_version(vm.version, vm.shape)
        check_labels(vm.labels)
        if vm.path in self.leaving:
            raise Gap(f"the TPU VM {vm.name} may still exist, since its deletion was not awaited", "Leave out --async.")
        if (other := self.by_name.get(vm.name)) and other.zone != vm.zone:
            raise NotModelled("having TPU VMs of one name in two zones")
        if other:
            raise Failure(f"ALREADY_EXISTS: Resource '{vm.path}' already exists")

    def create(self, vm: Vm) -> None:
        with self._lock:
            self.check_new(vm)
            self.by_name[vm.name] = vm
            self._compute.hold(vm.path, vm.networks)

    def delete(self, vm: Vm, *, waits: bool = True) -> None:
        with self._lock:
            del self.by_name[vm.name]
            if waits:
                self._compute.release(vm.path)
            else:
                self.leaving.append(vm.path)
            for hostname in map(vm.hostname, range(vm.shape.hosts)):
                self._shut_down(hostname)
                remove_files(self._provisioner.roots / hostname)

    def settle(self, zone: str) -> bool:
        """Finish what was started in a zone and not waited for. Returns whether there was any."""
        with self._lock:
            arriving = [vm for vm in self.in_zone(zone) if not vm.is_awaited]
            gone = [path for path in self.leaving if path.startswith(f"{parent_of(zone)}/")]
            for vm in arriving:
                vm.is_awaited = True
            for path in gone:
                self.leaving.remove(path)
                self._compute.release(path)
            return bool(arriving or gone)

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
                smaller = smaller_slice(vm.shape, self.shrinks_to)
                chips = jax_variables(coordinator, smaller.chips_per_host if smaller else vm.shape.devices_per_host)
                chips["DOCTORIAL_TPU_WORKER"] = f"{number}/{(smaller or vm.shape).hosts}"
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
