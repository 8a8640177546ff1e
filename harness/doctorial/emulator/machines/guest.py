"""A pod, a VM or a container: what is asked for, and the running machine."""

import os
import posixpath
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from doctorial import processes
from doctorial.emulator.apis import Kind
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.failures import Gap
from doctorial.emulator.images.gaps import gap_in
from doctorial.emulator.images.image import Image
from doctorial.emulator.programs import BASH, writing_to
from doctorial.files import remove_tree
from doctorial.machine import Machine
from doctorial.machine.pythons import read_installs
from doctorial.machine.pythons.gaps import IS_MISSING, NETWORK_FIX, NO_NETWORK
from doctorial.machine.system_packages import note_packages, read_packages
from doctorial.processes.activity import is_idle
from doctorial.processes.memory import MemoryWatch
from doctorial.results.ledger import Ledger
from doctorial.shell.screen import without_ignored_exceptions

LOGIN = Path(__file__).with_name("login.py")
USER, USERS_HOME = "reader", "/home/reader"  # on a VM
CHIP_DEVICE = "/dev/accel0"
CHIP_DEVICES = re.compile(r"(?<![\w./-])/dev/(?=accel|vfio)")
INSTALLS, PACKAGES = "installs.jsonl", "packages.txt"
GOOGLE_HOST, NO_ANSWER = r"([\w.-]+\.googleapis\.com|metadata\.google\.internal)", r"(?i:connect|resolve|dial tcp)"
NO_GOOGLE = re.compile(rf"{NO_ANSWER}.*?{GOOGLE_HOST}|{GOOGLE_HOST}.*{NO_ANSWER}")
SAYS_KILLED = re.compile(r"\bKilled\b")  # as a shell does of a command that SIGKILL has ended
TELLING_LINES = 6  # the last of a failed command's output, with a launcher's closing lines
Stream = IO[bytes] | int


@dataclass(frozen=True)
class Site:
    """The computer that a guest runs on, as Google's APIs and JAX know it. A container has that of its VM."""

    kind: Kind
    name: str
    identity: Identity = field(default_factory=Identity)
    chips: Mapping[str, str] = field(default_factory=dict)  # the variables by which JAX finds its chips and peers
    marks: Mapping[str, str] = field(default_factory=dict)  # the variables by which a stand-in knows its caller
    refused: Sequence[str] = ()  # programs that only a stand-in answers to


@dataclass(frozen=True)
class Order:
    name: str  # of its folder. What an earlier guest left there is still there
    hostname: str
    site: Site
    image: Image | None = None  # none for a VM, which has an ordinary user, `sudo`, Docker and gcloud
    variables: Mapping[str, str] = field(default_factory=dict)  # over the image's
    folder: str = ""  # in place of the image's
    mounts: Mapping[str, Path] = field(default_factory=dict)
    parent: Machine | None = None  # which sees its processes
    read_only: Sequence[str] = ()  # among its mounts


def state_of(own: Path) -> Path:
    """Holds a guest's hooks, stand-ins and installers' logs. It has the same path inside."""
    return own.with_name(f"{own.name}.state")


def remove_files(own: Path) -> None:
    for folder in (own, state_of(own)):
        remove_tree(folder)


class Guest:
    def __init__(
        self, machine: Machine, own: Path, image: Image, home: str, folder: str, devices: Path, ledger: Ledger
    ) -> None:
        """`home` and `folder`, where commands start, are paths inside. `devices` holds the files of its chips."""
        self._devices = devices
        self.machine, self.own, self.home, self.folder, self._ledger = machine, own, home, folder, ledger
        self.root = machine.localise("/tmp").removesuffix("/tmp")  # what its processes put before its own paths
        self.bash = "/bin/bash" if machine.is_contained else BASH
        self.environment: dict[str, str] = {}
        self.is_up, self._outage = True, ""
        self._image = image.copy()  # to which its own installs are added
        self._children: list[processes.Child] = []
        self._lock = threading.Lock()
        self.memory = MemoryWatch(lambda shortage: ledger.note_gap(str(shortage), ""))
        self._latest: processes.Child | None = None

    def outside(self, path: str) -> Path:
        """A relative path starts from its folder."""
        return self.machine.outside(posixpath.join(self.folder, path))

    def localise(self, text: str) -> str:
        if self.machine.is_contained:
            return text
        return CHIP_DEVICES.sub(lambda _: f"{self._devices.resolve()}/", self.machine.localise(text))

    def as_written(self, text: str) -> str:
        """Undoes `localise`, for text that goes on to another machine."""
        return text.replace(self.root, "")

    def start(
        self,
        command: Sequence[str],
        streams: Sequence[Stream] = (subprocess.DEVNULL,) * 3,
        *,
        linger: bool = False,
        variables: Mapping[str, str] | None = None,
        folder: str = "",
    ) -> processes.Child:
        """`streams` are its input, output and errors. Raises ConnectionError once the machine is shut down."""
        folder = folder or self.folder
        environment = {**self.environment, "PWD": self.root + folder, **(variables or {})}

        def launch(keeper: list[str], descriptor: int) -> subprocess.Popen[bytes]:
            stdin, stdout, stderr = streams
            return subprocess.Popen(
                keeper,
                cwd="/",
                env=environment,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[descriptor],
                start_new_session=True,
            )

        with self._lock:
            if not self.is_up:
                raise ConnectionError
            self._release_idle_keepers()
            child = self.machine.start(command, launch, folder=folder, linger=linger)
            self._children += [child] * linger
            self._latest = child
            self.memory.add(child)
            return child

    def on_pipes(self, words: Sequence[str], pipes: Sequence[Path]) -> processes.Child:
        """As a login would. What it leaves in the background goes on until the machine is shut down."""
        return self.start(writing_to(pipes, words), linger=True)

    def on_terminal(self, words: Sequence[str], terminal: int) -> processes.Child:
        return self.start(logging_in(words), (terminal, subprocess.DEVNULL, subprocess.DEVNULL), linger=True)

    def gap(self, output: bytes, subject: str) -> Gap | None:
        """Why a command that has just failed with this output might have worked for a reader, if it might."""
        with self._lock:
            if self.is_up:
                self._account()
        text = os.fsdecode(output)
        if SAYS_KILLED.search(text) or (self._latest and self._latest.poll() == processes.KILLED):
            self.memory.ask_the_kernel()
        if self.memory.shortage:
            return Gap(str(self.memory.shortage))
        if self._outage and (NO_NETWORK.search(text) or IS_MISSING.search(text)):
            return Gap(f"{subject} could not install: {self._outage}", NETWORK_FIX)
        if found := NO_GOOGLE.search(text):
            return Gap(f"{subject} tried to reach {found[1] or found[2]}, which the emulated cluster keeps it from")
        last = without_ignored_exceptions(text).splitlines()[-TELLING_LINES:]
        return gap_in("\n".join(last), self._image, subject)

    def shut_down(self) -> None:
        """Kill every process, with no warning."""
        with self._lock:
            if self.is_up:
                self.is_up = False
                self.machine.close()
                self._account()

    def remove(self) -> None:
        self.shut_down()
        remove_files(self.own)

    def _account(self) -> None:
        """Note what was installed, for the ledger and for `gap`, which may be asked once its files are gone."""
        installs, packages = read_installs(state_of(self.own) / INSTALLS), read_packages(state_of(self.own) / PACKAGES)
        self._outage = installs.network_failure
        self._image.left_out = sorted({*self._image.left_out, *installs.left_out})
        self._image.system_packages = sorted({*self._image.system_packages, *packages})
        installs.note(self._ledger)
        note_packages(self._ledger, packages)

    def _release_idle_keepers(self) -> None:
        for child in list(filter(is_idle, self._children)):
            child.stop(0)
            self._children.remove(child)


def logging_in(words: Sequence[str]) -> list[str]:
    """A command that takes its input for its terminal, and then becomes `words`."""
    return [sys.executable, "-I", "-S", str(LOGIN), *words]
