"""One host of a node: its VM, and the container that Ray's launcher starts on it."""

import shutil
import threading
from collections.abc import Mapping
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.containers.engine import DAEMON, Container, Engine
from doctorial.emulator.containers.on_vm import VmDocker
from doctorial.emulator.failures import Failure
from doctorial.emulator.machines.guest import Guest, Order, Site, state_of
from doctorial.emulator.machines.provisioner import Provisioner
from doctorial.emulator.stand_ins.copying import copy_tree


class Host:
    def __init__(
        self, provisioner: Provisioner, name: str, identity: Identity, chips: Mapping[str, str], project: str, log: Path
    ) -> None:
        """`chips` holds the variables by which JAX finds the host's chips and its peers."""
        self.name, self.address, self.identity, self.log = name, identity.address, identity, log
        self.docker = VmDocker("Add to the config's initialization_commands", needs_sudo=False)
        self._launched: Container | None = None
        self._logs, self._keeping = {name: log}, threading.Lock()
        self._kept: set[str] = set()
        log.parent.mkdir(parents=True, exist_ok=True)
        marks = {names.HOST_VARIABLE: self.address, "CLOUDSDK_CORE_PROJECT": project}
        site = Site("vm", name, identity, chips, marks, names.REFUSED_ON_NODES.split())
        self.vm = provisioner.open(Order(name, name, site))
        self.engine = Engine(provisioner, site, self.vm)
        self.waiting = state_of(self.vm.own) / "mounts"  # files for the container's home, copied as it starts
        self._prepare(self.vm)

    @property
    def container(self) -> Container | None:
        """The one that Ray's launcher started, while it runs."""
        return self._launched if self._launched and self._launched.status is None else None

    def require_container(self) -> Container:
        if not (found := self.container):
            raise Failure(f"{DAEMON}: No such container")
        return found

    def adopt(self, container: Container) -> None:
        self._launched, container.before_end = container, self._keep_all
        if self.waiting.is_dir():
            copy_tree(Path, str(self.waiting), container.guest.outside, container.guest.home)
        self._prepare(container.guest)

    def shut_down(self) -> None:
        self.engine.close()
        self.vm.shut_down()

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
        """Brings up to date a copy, which outlasts the container, of one of the latest Ray session's logs."""
        if not self._launched or not (guest := self._launched.guest).is_up:
            return None
        try:
            session = (guest.outside("/tmp/ray") / "session_latest").readlink().name
            kept = self.log.with_name(f"{self.name}-{session.rpartition('_')[2]}-{name.replace('.', '-')}.log")
            with (
                guest.outside(f"/tmp/ray/{session}/logs/{name}").open("rb") as source,
                self._keeping,
                kept.open("ab") as copy,
            ):
                source.seek(copy.tell())
                shutil.copyfileobj(source, copy)
        except (OSError, ValueError):
            return None
        self._kept.add(name)
        return kept

    def _keep_all(self) -> None:
        self.logs()
        for name in list(self._kept):
            self.keep_log(name)

    def _prepare(self, guest: Guest) -> None:
        guest.environment = {"TERM": "xterm", "SHELL": guest.bash} | guest.environment
        guest.outside("/tmp/ray").mkdir(exist_ok=True)
