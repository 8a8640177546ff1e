"""One host of a node: its VM, and the container that Ray's launcher starts on it."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.images.files import inside
from doctorial.emulator.images.registry import SYSTEM_PATH, Image
from doctorial.emulator.machines.provisioner import Provisioner
from doctorial.emulator.names import HOST_VARIABLE, ROOT_VARIABLE
from doctorial.emulator.programs import BASH
from doctorial.emulator.ray import required_programs
from doctorial.emulator.ray.machines import Machine
from doctorial.emulator.ray.run_options import RunOptions

SUDO = f"""case "$1" in
  kill) exec bash -c '"$@"' bash "$@";;
  docker|gcloud|true|find|ps|ls|cat|tail) export {ROOT_VARIABLE}=reader; exec "$@";;
esac
exec {{refuse}} "$@\""""


@dataclass
class Container:
    name: str
    image: str
    has_ssh: bool
    machine: Machine


class Host:
    def __init__(
        self, provisioner: Provisioner, name: str, identity: Identity, chips: Mapping[str, str], project: str, log: Path
    ) -> None:
        """`chips` holds the variables by which JAX finds the host's chips and its peers."""
        self.name, self.address, self.identity, self.log = name, identity.address, identity, log
        self.docker_logins: set[tuple[bool, str]] = set()  # whether root's, and the registry
        self.has_docker = True
        self.container: Container | None = None
        self._provisioner, self._chips, self._project = provisioner, dict(chips), project
        self._logs = {name: log}
        log.parent.mkdir(parents=True, exist_ok=True)
        root = self._provisioner.roots / name
        self._devices = Path(os.path.realpath(root / "dev"))
        self.waiting = root / ".mounts"  # files for the container's home, copied before it starts
        self._devices.mkdir(parents=True)
        self.vm = self._furnish(root, Image("none"), "/home/reader", "/home/reader", {"USER": "reader"}, self._chips)
        self._provisioner.add_stand_ins(root, "gcloud", "gsutil", "docker")

    def start_container(self, name: str, image_name: str, image: Image, options: RunOptions) -> Machine:
        root = self._provisioner.roots / f"{self.name}-container"
        shutil.copytree(self._provisioner.images.files(image), root, symlinks=True)
        home = image.variables.get("HOME", "/root")
        if self.waiting.is_dir():
            shutil.copytree(self.waiting, inside(root, home), dirs_exist_ok=True)
        for target, source in options.volumes.items():
            self._mount(source, inside(root, target))
        # A variable that the host's shell expanded may name one of the host's paths.
        given = {name: value.replace(str(self.vm.root), "") for name, value in options.variables.items()}
        variables = {"LANG": "C.UTF-8", "LC_ALL": "C.UTF-8"} | image.variables | given
        machine = self._furnish(root, image, home, image.workdir, variables, self._chips if options.privileged else {})
        self.container = Container(name, image_name, required_programs.has(image, "ssh"), machine)
        return machine

    def stop_container(self) -> None:
        self.logs()
        container, self.container = self.container, None
        if container:
            container.machine.remove()

    def shut_down(self) -> None:
        self.vm.shut_down()
        self.stop_container()

    def record(self, data: bytes) -> None:
        with self.log.open("ab") as file:
            file.write(data)

    def logs(self) -> dict[str, Path]:
        """What the launcher's commands printed here, and on a head the autoscaler's files."""
        for name in ("monitor.log", "monitor.out", "monitor.err") if not self.identity.attributes else ():
            if kept := self.keep_log(name):
                self._logs[kept.stem] = kept
        return dict(self._logs)

    def keep_log(self, name: str) -> Path | None:
        """A second name, which outlasts the container, for one of the latest Ray session's logs."""
        if not (container := self.container):
            return None
        try:
            source = container.machine.root / "tmp/ray/session_latest/logs" / name
            session = source.parents[1].readlink().name.rpartition("_")[2]
            if not (kept := self.log.with_name(f"{self.name}-{session}-{name.replace('.', '-')}.log")).exists():
                kept.hardlink_to(source)
        except (OSError, ValueError):
            return None
        return kept

    def _mount(self, source: Path, target: Path) -> None:
        if not source.is_relative_to(self.vm.root):
            source = inside(self.vm.root, str(source))
        if not source.exists():
            source.mkdir(parents=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(target) if target.is_dir() and not target.is_symlink() else target.unlink(missing_ok=True)
        target.symlink_to(source)

    def _furnish(
        self, root: Path, image: Image, home: str, folder: str, variables: Mapping[str, str], chips: Mapping[str, str]
    ) -> Machine:
        for path in ("/tmp/ray", home, folder):
            inside(root, path).mkdir(parents=True, exist_ok=True)
        if not (startup := inside(root, home) / ".bashrc").exists():
            startup.write_text(f"PS1='{self.name}:\\W\\$ '\n")
        paths = self._provisioner.paths(root)
        paths.localise_scripts()
        environment = self._provisioner.shared | {"TMPDIR": f"{root}/tmp", "HOSTNAME": self.name, "TERM": "xterm"}
        environment |= {"SHELL": BASH, "CLOUDSDK_CORE_PROJECT": self._project}
        environment |= {name: paths.localise(value) for name, value in variables.items()} | dict(chips)
        environment |= {"HOME": str(inside(root, home)), HOST_VARIABLE: self.address}
        if chips:
            environment["DOCTORIAL_TPU_DEVICE"] = str(self._devices / "accel0")
        search_path = variables.get("PATH", SYSTEM_PATH)
        environment["PATH"] = self._provisioner.furnish(image, root, search_path, "vm", self.name, self.identity)
        self._provisioner.add_sudo(root, SUDO)
        self._provisioner.add_stand_ins(root, *(f".on-nodes/{tool}" for tool in names.REFUSED_ON_NODES.split()))
        return Machine(paths, inside(root, folder), environment, self._devices)
