"""Standalone TPU VMs. Each worker is a folder that lasts until the VM is deleted, in which commands are run."""

from __future__ import annotations

import contextlib
import secrets
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial import processes
from doctorial.emulator import names
from doctorial.emulator.gke.attempt import reserved_port
from doctorial.emulator.gke.pods import Hosts
from doctorial.emulator.images.files import inside
from doctorial.emulator.images.registry import SYSTEM_PATH, Image
from doctorial.emulator.images.runs import VENV
from doctorial.emulator.machines.paths import Paths
from doctorial.emulator.programs import write_script
from doctorial.tools.tpus import Slice, find_slice

HOME = "/home/reader"
# By these a stand-in knows that it was called on a VM, and through sudo.
WORKER_VARIABLE, ROOT_VARIABLE = "DOCTORIAL_TPU_VM", "SUDO_USER"
SUDO = f'case "$1" in docker|gcloud) export {ROOT_VARIABLE}=reader; exec "$@";; esac; exec {{refuse}} "$@"'


@dataclass
class Vm:
    name: str
    accelerator: str
    version: str
    installed: list[int] = field(default_factory=list)  # the workers on which pip has installed something
    docker_logins: list[str] = field(default_factory=list)  # root's, as "WORKER REGISTRY"

    @property
    def shape(self) -> Slice:
        shape = find_slice(self.accelerator)
        assert shape
        return shape

    def hostname(self, worker: int) -> str:
        return f"t1v-n-{self.name}-w-{worker}"


class Vms:
    def __init__(self, folder: Path, hosts: Hosts, vms: list[Vm]) -> None:
        self.by_name = {vm.name: vm for vm in vms}
        self._scratch, self._hosts = folder.parent, hosts
        self._held: dict[str, contextlib.ExitStack] = {}
        self._ports: dict[str, int] = {}
        self._furnished: dict[Path, tuple[bool, str]] = {}
        self._lock = threading.RLock()
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for held in self._held.values():
                held.close()

    def delete(self, vm: Vm) -> None:
        with self._lock:
            del self.by_name[vm.name]
            self._held.pop(vm.name, contextlib.ExitStack()).close()
            self._ports.pop(vm.name, None)
            for worker in range(vm.shape.hosts):
                self._furnished.pop(self.root(vm, worker), None)
                shutil.rmtree(self.root(vm, worker), ignore_errors=True)

    def root(self, vm: Vm, worker: int) -> Path:
        root = self._hosts.roots / vm.hostname(worker)
        for path in ("/tmp", HOME):
            inside(root, path).mkdir(parents=True, exist_ok=True)
        return root

    def paths(self, root: Path) -> Paths:
        return Paths(root, [self._scratch / name for name in ("project", "home", "tmp")])

    def run(self, vm: Vm, worker: int, command: str, pipes: Sequence[Path]) -> processes.Child:
        """As a login would. What it leaves in the background goes on until the VM is deleted."""
        root = self.root(vm, worker)
        home = inside(root, HOME)
        environment = self._environment(vm, worker, root) | {"HOME": str(home), "USER": "reader"}
        environment |= {"PATH": self._furnish(vm, worker, root), "CLOUDSDK_CORE_PROJECT": names.PROJECT}
        environment[WORKER_VARIABLE] = f"{vm.name} {worker}"
        words = [shutil.which("bash") or "bash", "-c", self.paths(root).localise(command)]
        return self._start(vm, words, home, environment, pipes, linger=True)

    @contextlib.contextmanager
    def container(
        self,
        vm: Vm,
        worker: int,
        image: Image,
        words: Sequence[str],
        variables: Mapping[str, str],
        pipes: Sequence[Path],
    ) -> Iterator[processes.Child]:
        """A command in a fresh copy of the image, with the worker's chips."""
        root = self._hosts.roots / f"container-{secrets.token_hex(4)}"
        try:
            shutil.copytree(self._hosts.images.files(image), root, symlinks=True)
            for path in ("/tmp", "/root", image.workdir):
                inside(root, path).mkdir(parents=True, exist_ok=True)
            paths, variables = self.paths(root), {**image.variables, **variables}
            paths.localise_scripts()
            environment = self._environment(vm, worker, root) | {"HOME": f"{root}/root"}
            environment |= {name: paths.localise(value) for name, value in variables.items()}
            environment["PATH"] = self._hosts.furnish(image, root, variables["PATH"])
            self._hosts.apis.connect(root / VENV, "vm", vm.hostname(worker), vm.accelerator)
            folder = inside(root, image.workdir)
            child = self._start(vm, list(map(paths.localise, words)), folder, environment, pipes, linger=False)
            try:
                yield child
            finally:
                child.stop()
        finally:
            shutil.rmtree(root, ignore_errors=True)

    def _start(
        self,
        vm: Vm,
        words: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        pipes: Sequence[Path],
        *,
        linger: bool,
    ) -> processes.Child:
        launch = processes.detached(folder, environment, subprocess.DEVNULL, subprocess.DEVNULL)
        command = ["/bin/sh", "-c", 'exec >"$1" 2>"$2"; shift 2; exec "$@"', "sh", *map(str, pipes), *words]
        with self._lock:
            if self._closed or vm.name not in self.by_name:
                raise ConnectionError
            child = processes.Child(command, launch, linger=linger)
            self._held[vm.name].callback(child.stop)
            return child

    def _environment(self, vm: Vm, worker: int, root: Path) -> dict[str, str]:
        """A TPU VM has none of a pod's TPU_* variables: JAX finds its peers by other means."""
        with self._lock:
            if vm.name not in self._ports:
                self._held[vm.name] = contextlib.ExitStack()
                self._ports[vm.name] = self._held[vm.name].enter_context(reserved_port())
            coordinator = f"127.0.0.1:{self._ports[vm.name]}"
        return self._hosts.shared | {
            "TMPDIR": f"{root}/tmp",
            "HOSTNAME": vm.hostname(worker),
            "DOCTORIAL_TPU_WORKER": f"{worker}/{vm.shape.hosts}",
            "JAX_COORDINATOR_ADDRESS": coordinator,
            "JAX_COORDINATOR_BIND_ADDRESS": coordinator,
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": str(vm.shape.chips_per_host),
        }

    def _furnish(self, vm: Vm, worker: int, root: Path) -> str:
        """Give the worker its Python and its tools, and return its PATH."""
        has_packages = worker in vm.installed
        with self._lock:
            if root not in self._furnished or self._furnished[root][0] != has_packages:
                path = self._hosts.furnish(Image("third-party" if has_packages else "none"), root, SYSTEM_PATH)
                self._hosts.apis.connect(root / VENV, "vm", vm.hostname(worker), vm.accelerator)
                tools, stand_ins = root / VENV / "bin", self._scratch / "bin"
                for tool in ("gcloud", "gsutil", "docker"):
                    shutil.copy(stand_ins / tool, tools / tool)
                write_script(tools / "sudo", SUDO.format(refuse=shlex.quote(str(stand_ins / "sudo"))))
                self._furnished[root] = has_packages, path
            return self._furnished[root][1]
