"""Standalone TPU VMs. Each worker is a folder that lasts until the VM is deleted, in which commands are run."""

import contextlib
import re
import secrets
import shutil
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from doctorial.emulator import names
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.files import inside
from doctorial.emulator.images.registry import SYSTEM_PATH, Image
from doctorial.emulator.machines.provisioner import Provisioner, jax_variables
from doctorial.emulator.names import ROOT_VARIABLE
from doctorial.emulator.programs import BASH, writing_to
from doctorial.emulator.ray.catalog import check_labels
from doctorial.emulator.ray.fleet import now
from doctorial.emulator.ray.isolation import COORDINATOR_PORT, Ports
from doctorial.errors import suggest
from doctorial.processes import Child, detached
from doctorial.tools.tpus import Slice, find_slice

HOME = "/home/reader"
PARENT = f"projects/{names.PROJECT}/locations/{names.ZONE}"
MOST_WORKERS = 2
VERSIONS = ("v2-alpha-tpuv5", "tpu-ubuntu2204-base")
WORKER_VARIABLE = "DOCTORIAL_TPU_VM"  # by which a stand-in knows on which worker it was called
SUDO = f'case "$1" in docker|gcloud) export {ROOT_VARIABLE}=reader; exec "$@";; esac; exec {{refuse}} "$@"'


@dataclass
class Vm:
    name: str
    accelerator: str
    version: str
    installed: list[int] = field(default_factory=list)  # the workers on which pip has installed something
    docker_logins: list[str] = field(default_factory=list)  # root's, as "WORKER REGISTRY"
    labels: dict[str, str] = field(default_factory=dict)
    created: str = field(default_factory=now)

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

    def identity(self, worker: int) -> tuple[str, Identity]:
        return self.hostname(worker), Identity(attributes={"accelerator-type": self.accelerator})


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
        self._held: dict[str, contextlib.ExitStack] = defaultdict(contextlib.ExitStack)  # stops each VM's commands
        self._furnished: dict[Path, tuple[bool, str]] = {}
        self._lock = threading.RLock()
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for held in self._held.values():
                held.close()

    def create(self, vm: Vm) -> None:
        with self._lock:
            check_new(vm, self.by_name)
            self.by_name[vm.name] = vm

    def delete(self, vm: Vm) -> None:
        with self._lock:
            del self.by_name[vm.name]
            self._held[vm.name].close()
            for worker in range(vm.shape.hosts):
                self._furnished.pop(self.root(vm, worker), None)
                shutil.rmtree(self.root(vm, worker), ignore_errors=True)

    def root(self, vm: Vm, worker: int) -> Path:
        root = self._provisioner.roots / vm.hostname(worker)
        for path in ("/tmp", HOME):
            inside(root, path).mkdir(parents=True, exist_ok=True)
        return root

    def run(self, vm: Vm, worker: int, command: str, pipes: Sequence[Path], watch: Callable[[str], str]) -> Child:
        """As a login would. What it leaves in the background goes on until the VM is deleted."""
        root = self.root(vm, worker)
        home = inside(root, HOME)
        environment = self._environment(vm, worker, root) | {"HOME": str(home), "USER": "reader"}
        environment |= {"PATH": self._furnish(vm, worker, root), "CLOUDSDK_CORE_PROJECT": names.PROJECT}
        environment[WORKER_VARIABLE] = f"{vm.name} {worker}"
        words = [BASH, "-c", watch(self._provisioner.paths(root).localise(command))]
        return self._start(vm, writing_to(pipes, words), home, environment, linger=True)

    @contextlib.contextmanager
    def container(
        self,
        vm: Vm,
        worker: int,
        image: Image,
        words: Sequence[str],
        variables: Mapping[str, str],
        pipes: Sequence[Path],
    ) -> Iterator[Child]:
        """A command in a fresh copy of the image, with the worker's chips."""
        root = self._provisioner.roots / f"container-{secrets.token_hex(4)}"
        with contextlib.ExitStack() as undo:
            undo.callback(shutil.rmtree, root, ignore_errors=True)
            self._provisioner.unpack(image, root)
            paths, variables = self._provisioner.paths(root), {**image.variables, **variables}
            paths.localise_scripts()
            environment = self._environment(vm, worker, root) | {"HOME": f"{root}/root"}
            environment |= {name: paths.localise(value) for name, value in variables.items()}
            environment["PATH"] = self._provisioner.furnish(image, root, variables["PATH"], "vm", *vm.identity(worker))
            command = writing_to(pipes, list(map(paths.localise, words)))
            child = self._start(vm, command, inside(root, image.workdir), environment, linger=False)
            undo.callback(child.stop)
            yield child

    def _start(
        self, vm: Vm, command: list[str], folder: Path, environment: Mapping[str, str], *, linger: bool
    ) -> Child:
        launch = detached(folder, environment, subprocess.DEVNULL, subprocess.DEVNULL)
        with self._lock:
            if self._closed or vm.name not in self.by_name:
                raise ConnectionError
            child = Child(command, launch, linger=linger)
            self._held[vm.name].callback(child.stop)
            return child

    def _environment(self, vm: Vm, worker: int, root: Path) -> dict[str, str]:
        """A TPU VM has none of a pod's TPU_* variables: JAX finds its peers by other means."""
        coordinator = f"127.0.0.1:{self._ports.claim(f'tpu-vm/{vm.name}', COORDINATOR_PORT)}"
        return self._provisioner.shared | {
            "TMPDIR": f"{root}/tmp",
            "HOSTNAME": vm.hostname(worker),
            "DOCTORIAL_TPU_WORKER": f"{worker}/{vm.shape.hosts}",
            **jax_variables(coordinator, vm.shape.chips_per_host),
        }

    def _furnish(self, vm: Vm, worker: int, root: Path) -> str:
        """Give the worker its Python and its tools, and return its PATH."""
        has_packages = worker in vm.installed
        with self._lock:
            if root not in self._furnished or self._furnished[root][0] != has_packages:
                image = Image("third-party" if has_packages else "none")
                path = self._provisioner.furnish(image, root, SYSTEM_PATH, "vm", *vm.identity(worker))
                self._provisioner.add_stand_ins(root, "gcloud", "gsutil", "docker")
                self._provisioner.add_sudo(root, SUDO)
                self._furnished[root] = has_packages, path
            return self._furnished[root][1]
