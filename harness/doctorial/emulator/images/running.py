"""One RUN instruction, carried out in a machine over the image's layers."""

import contextlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from doctorial import processes
from doctorial.emulator.failures import Failure, Gap
from doctorial.emulator.images import write_guard
from doctorial.emulator.images.files import absolute, inside
from doctorial.emulator.images.gaps import WITH_NETWORK, gap_in
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.in_folder import InFolder
from doctorial.emulator.images.layers import Outcome
from doctorial.emulator.images.registry import Images
from doctorial.emulator.images.run_tools import MISSED, PACKAGES, add_tools
from doctorial.machine import Layout, Machine, open_machine, pythons
from doctorial.machine.pythons.gaps import NO_ROOM
from doctorial.machine.pythons.hook import downloads
from doctorial.machine.system_packages import read_packages

NETWORK = re.compile(
    r"Could not resolve (host|proxy)|unable to resolve host|Temporary failure in name resolution|dns error"
    r"|Name or service not known|nodename nor servname|Network is unreachable|No route to host|EAI_AGAIN"
    r"|(Failed to connect to|Connection to) (?!localhost|127\.)\S+ (port|timed out)|Connection timed out"
    r"|CONNECT tunnel failed|Tunnel connection failed|Could not connect to server|error sending request"
    r"|Max retries exceeded|All attempts to connect|CERTIFICATE_VERIFY_FAILED"
)
NOT_OURS = re.compile(
    r"Read-only file system|(?<![\w.])/(usr(?!/local)|etc|var|lib)/[^\s:]*'?: (Permission denied|Invalid argument)"
    r"|Permission denied: '/(usr(?!/local)|etc|var|lib)/|invalid (user|group)|no such user|user \S+ does not exist"
)
INHERITED = re.compile(r"(?i:\w+_proxy)|SSL_CERT_\w+|\w+_CA_BUNDLE|(DY)?LD_LIBRARY_PATH|HF_ENDPOINT")
TAIL_BYTES, LEAST_ROOM = 1 << 16, 1 << 16


@dataclass
class Run:
    images: Images
    image: Image
    command: Sequence[str]
    script: str  # a here-document with a `#!` line, to run in place of the command
    variables: Mapping[str, str]
    mounts: Mapping[str, Path]
    scratch: Path  # an empty folder
    show: Callable[[bytes], object]
    pause: Callable[[], object]  # raises once the caller has gone

    def perform(self, tree: Path) -> Outcome:
        """Leaves its changes in `tree`."""
        layers = self.images.layers(self.image)
        visible, caches = pythons.installer_folders()
        inherited = {name: value for name, value in self.images.inherited.items() if INHERITED.fullmatch(name)}
        certificates = [Path(value) for name, value in inherited.items() if re.search("CERT|CA_", name) and value]
        visible = [*self.image.visible, *visible, *filter(Path.exists, certificates)]
        shared = {**caches, str(self.scratch): self.scratch, **self.mounts}
        layout = Layout(tree, "system", "buildkitsandbox", True, layers, visible, shared)
        with contextlib.closing(open_machine(layout, contain=self.images.contain)) as machine:
            in_folder = None if machine.is_contained else InFolder(tree, machine.outside("/"))
            command, variables = self._prepare(machine, in_folder)
            if in_folder:
                writable = [tree, self.scratch, *self.mounts.values(), *map(downloads, caches)]
                command = [sys.executable, "-I", "-S", write_guard.__file__, *map(str, writable), "--", *command]
            status, output = self._watch(machine, command, inherited | variables)
            outcome = Outcome(pythons.read_installs(self._installs), read_packages(self.scratch / PACKAGES))
            missed = outcome.installs.network_failure or (self.scratch / MISSED).exists() or NETWORK.search(output)
            outcome.missed_network = bool(missed)
            if NO_ROOM.search(output) or shutil.disk_usage(tree).free < LEAST_ROOM:  # even if it passed, with half
                raise Gap("the disk filled up during RUN", "Make room, or name another cache in DOCTORIAL_CACHE.")
            if status:
                raise self._failure(status, output[-TAIL_BYTES:], outcome, in_folder)
            if in_folder:
                in_folder.finish()
        outcome.environments = self._adopt_environments(tree)
        pythons.finish_layer(tree)
        return outcome

    @property
    def _installs(self) -> Path:
        return self.scratch / "installs"

    def _prepare(self, machine: Machine, in_folder: InFolder | None) -> tuple[list[str], dict[str, str]]:
        rewrite = in_folder.rewrite if in_folder else str
        command, variables = list(self.command), {"HOME": "/root", **self.variables}
        search_path = variables.pop("PATH", "")
        if in_folder:
            variables.setdefault("TMPDIR", "/tmp")
            search_path = in_folder.search_path(search_path)
        command = [rewrite(word) for word in command]
        if self.script:
            (script := self.scratch / "script").write_bytes(os.fsencode(rewrite(self.script)))
            script.chmod(0o755)
            command = [str(script)]
        add_tools(self.scratch, self.image, " ".join(self.command), str(machine.outside("/")) if in_folder else "")
        machine.outside(self.image.workdir).mkdir(parents=True, exist_ok=True)
        variables = pythons.installer_variables(self._installs) | {
            name: rewrite(one) for name, one in variables.items()
        }
        return command, variables | {"PATH": f"{self.scratch / 'bin'}:{search_path}"}

    def _watch(self, machine: Machine, command: list[str], variables: dict[str, str]) -> tuple[int, str]:
        """The status and the output."""
        root = b"" if machine.is_contained else bytes(machine.outside("/"))
        with (path := self.scratch / "output").open("ab") as output, path.open("rb") as reader:
            launch = processes.detached(self.scratch, variables, output, output)
            child = machine.start(command, launch, folder=self.image.workdir)
            try:
                while True:
                    status = child.poll()
                    while chunk := reader.read(TAIL_BYTES):
                        self.show(chunk.replace(root, b""))
                    if status is not None:
                        return status, os.fsdecode(path.read_bytes())
                    self.pause()
            finally:
                child.stop(0)

    def _failure(self, status: int, output: str, outcome: Outcome, in_folder: InFolder | None) -> Exception:
        if outcome.missed_network:
            return Gap("RUN failed because the network is out of reach", WITH_NETWORK)
        packages = [*self.image.system_packages, *outcome.system_packages]
        image = replace(self.image, system_packages=packages, left_out=self.image.left_out + outcome.installs.left_out)
        if gap := gap_in(output, image, "RUN"):
            return gap
        if in_folder and (path := in_folder.missed_path(output)):
            fix = "`doctorial doctor` says how to turn containment on."
            return Gap(f"RUN is not contained, so a program in it used this machine's {path}, not the image's", fix)
        if NOT_OURS.search(output):
            return Gap("RUN changes a part of the system that an image's build cannot change here")
        process = " ".join(self.command) if len(self.command) > 1 else shlex.join(self.command)
        process = process.replace("\n", "\\n").replace('"', '\\"')
        return Failure(f'failed to solve: process "{process}" did not complete successfully: exit code: {status}')

    def _adopt_environments(self, tree: Path) -> list[str]:
        """The virtual environments that it made. Their installers then work as the image's own do."""
        found = []
        for parent, folders, files in os.walk(tree):
            if "pyvenv.cfg" in files or Path(parent).name in (".cache", "site-packages"):
                folders.clear()
            name = absolute(os.path.relpath(parent, tree))
            if "pyvenv.cfg" in files and name not in self.image.all_environments:
                found.append(name)
                if (inside(tree, name) / "bin" / "pip").exists():
                    pythons.add_installers(inside(tree, name))
        return found
