"""Puts the reader's machine together.

Under the cluster's folder: `project`, `home` and `tmp` are the reader's; `python` is the shell's Python; `bin` holds
the stand-ins, `tools` sudo and `root-tools` the package managers; `machine` takes every other write.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.reader import home
from doctorial.emulator.reader.lasting import LastingFolders
from doctorial.emulator.reader.leftovers import leftovers
from doctorial.emulator.reader.sudo import add_sudo
from doctorial.errors import Refusal
from doctorial.machine import Layout, Machine, MachineError, open_machine, pythons, why_not_contained
from doctorial.machine.pythons.hook import UNCONTAINED
from doctorial.machine.reader_python import ReaderPython
from doctorial.machine.setup import Setup
from doctorial.machine.system_packages import add_package_managers, note_packages, read_packages
from doctorial.results.ledger import Ledger
from doctorial.workspace import Workspace

SUBJECT = "the reader's machine"
USER = "reader"
# The other variables that a page starts with are this computer's settings, such as a proxy, which root needs too.
OF_A_LOGIN = {"HOME", "LOGNAME", "PATH", "PWD", "USER", "VIRTUAL_ENV"}
NEVER_WRITTEN = re.compile(r"/sys/\S+: Read-only file system")
NOT_ROOTS = re.compile(r"^(?!bash:).*(Permission denied|Operation not permitted)", re.MULTILINE)


class ReaderMachine:
    """Made in two steps, since the cloud needs its variables, and it needs the cloud's files."""

    machine: Machine

    def __init__(
        self, project: Path, scratch: Path, environment: Mapping[str, str], setup: Setup, *, goes_on: bool
    ) -> None:
        self._scratch, self._run_folder = scratch, (setup.run_folder or scratch).resolve()
        self._spared = [project, *filter(None, [setup.python]), *setup.spared, *setup.named.values()]
        self._inherited = list(setup.inherited.values())
        self._env_files = [path for path in project.glob(".env*") if path.is_file() and path not in self._spared]
        self.ledger = Ledger()  # whole once the machine is closed
        if why := _why_open(setup):
            self.ledger.note("real", SUBJECT, f"not contained, so the page and its workloads ran as you: {why}")
        else:
            self.ledger.note("emulated", SUBJECT, "contained, with this computer's programs and network")
        self.is_contained = not why
        self.home, self.venv, self._packages = scratch / "home", scratch / "python", scratch / "system-packages.log"
        self.workspace = Workspace(project, scratch / "project", scratch, environment, setup, contain=self.is_contained)
        self._lasting = LastingFolders(setup, project, self.workspace.copy, environment)
        self._lasting.unlink()
        self.notes = [*(self.workspace.take_up_edits() if goes_on else self.workspace.make())]
        self._lasting.make()
        if not self.is_contained:
            self._lasting.link()
        for name in ("home", "tmp"):
            (scratch / name).mkdir(exist_ok=True)

        self.computers = {name: text for name, text in environment.items() if not home.DROPPED.fullmatch(name)}
        self.computers["HF_HOME"] = home.real_caches(environment)["HF_HOME"]
        self.computers["HF_TOKEN_PATH"] = str(self.home / ".hf-token")  # the real one lies in HF_HOME
        self.python = ReaderPython(
            self.venv, setup, project, self.workspace.copy, self.computers, contain=self.is_contained
        )
        search_path = [scratch / "tools", scratch / "bin", self.python.environment["PATH"]]
        self.environment = self.python.environment | {
            "PATH": os.pathsep.join(map(str, search_path)),
            "HOME": str(self.home),
            "TMPDIR": str(scratch / "tmp"),
            "PWD": str(self.workspace.folder),
        }
        if self.is_contained:
            self.environment |= {"USER": USER, "LOGNAME": USER}

    def open(self, variables: Mapping[str, str], caches: Sequence[Path]) -> None:
        """`variables` are the cloud's. What the page's programs add to `caches` lasts."""
        scratch, workspace = self._scratch, self.workspace
        own, overrides = scratch / "machine" / "own", scratch / "stand-ins"
        home.furnish(USER, self.home, own, f"{overrides}{os.pathsep}{self.environment['PATH']}")
        add_package_managers(scratch / "root-tools", str(self._packages))
        visible, shared = pythons.installer_folders()
        downloads = f"{next(iter(shared))}{'' if self.is_contained else UNCONTAINED}"
        self.environment |= {"UV_CACHE_DIR": f"{downloads}/uv", "PIP_CACHE_DIR": f"{downloads}/pip", **variables}
        for cache in caches:
            cache.mkdir(parents=True, exist_ok=True)
        in_place = {str(folder): folder for folder in (self._run_folder, *caches)}
        given = [*self._spared, *self._inherited, *visible, *workspace.visible, self.venv / "bin" / "python"]
        layout = Layout(
            own,
            "everything",
            names.READER_MACHINE,
            is_root=False,
            visible=[*visible, *workspace.visible],
            shared={**shared, **in_place, **self._lasting.shared} if self.is_contained else {},
            views={path: view for path, view in workspace.views.items() if path not in self._lasting.shared},
            hidden=[own.parent, scratch / "cloud", *workspace.hidden, *self._env_files],
            absent=leftovers([*given, *shared.values()], self.computers.values()),
            spared=self._spared,
            user=USER,
            home=str(self.home),
        )
        try:
            self.machine = open_machine(layout, contain=self.is_contained)
        except MachineError as error:
            fix = "Try another TMPDIR. With `contain: never` in the profile, pages run as you, on your own files."
            raise Refusal(f"the reader's machine could not be opened: {error}", fix=fix) from None
        try:
            first = [overrides, scratch / "root-tools", scratch / "tools", scratch / "bin", self.venv / "bin"]
            add_sudo(scratch, self.machine, first, sorted(self.environment.keys() - OF_A_LOGIN))
        except OSError:
            self.machine.close()
            raise

    def gap(self, command: str, output: str) -> tuple[str, str] | None:
        """A reason and a fix, if a reader's own computer would not have refused what this machine did."""
        if "Invalid cross-device link" in output and self.workspace.views:
            return "a large project is seen through an overlay, which refuses this", "Run with --keep, for a copy."
        is_anothers = re.search(r"\bsudo\b", command) and NOT_ROOTS.search(output)
        if self.is_contained and (is_anothers or NEVER_WRITTEN.search(output)):
            return "root here cannot change the kernel's or another user's files", "Give the step only=real."
        return None

    def close(self) -> None:
        try:
            self.python.note(self.ledger)
            note_packages(self.ledger, read_packages(self._packages))
        finally:
            self.machine.close()
        if self.is_contained:
            self.notes += self._lasting.take_out(self.machine)


def _why_open(setup: Setup) -> str:
    """Empty if the run is to be contained."""
    if setup.contain == "never":
        return "the profile has `contain: never`"
    if (why := why_not_contained()) and setup.contain == "always":
        fix = "`doctorial doctor` says how to allow it. With `contain: auto`, pages run as you, on your own files."
        raise Refusal(f"the profile has `contain: always`, and pages cannot be contained here: {why}", fix=fix)
    return why
