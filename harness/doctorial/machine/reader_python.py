"""The Python of the page's shell, which has pip and what the page or the profile declares, and nothing of ours."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.machine import pythons
from doctorial.machine.cache import CacheError
from doctorial.machine.pythons.declared import interpreter_for
from doctorial.machine.pythons.environments import python_script
from doctorial.machine.pythons.gaps import install_gap
from doctorial.machine.pythons.indexes import UV_VARIABLES
from doctorial.machine.pythons.interpreters import interpreter_at
from doctorial.machine.pythons.search_path import OF_AN_ENVIRONMENT, readers_path, runs_python
from doctorial.machine.setup import Setup
from doctorial.results.ledger import Ledger
from doctorial.text import URL_LOGIN

# With VIRTUAL_ENV, uv and Poetry would pass over the environment that they have made for a project.
LEADS_ELSEWHERE = re.compile(
    r"PYTHONHOME|VIRTUAL_ENV|CONDA_PREFIX|PIP_(USER|PREFIX|TARGET|PYTHON|CONFIG_FILE)"
    r"|UV_((SYSTEM_)?PYTHON|PROJECT_ENVIRONMENT|CONFIG_FILE)"
)


class ReaderPython:
    def __init__(
        self,
        venv: Path,
        setup: Setup,
        project: Path,
        seen_at: Path,
        environment: Mapping[str, str],
        *,
        contain: bool = False,
    ) -> None:
        """Makes or refreshes `venv`. The shell has `project` at `seen_at`, and would start with `environment`."""
        self._log, self._ready = venv / "installs.log", setup.python
        self.error: pythons.InstallError | None = None  # why `installed` could not be provided
        self._release = pythons.OWN.release
        users_path = environment.get("PATH") or os.defpath
        try:
            if setup.python:
                _lay_over(venv, setup.python)
            else:
                pythons.make_environment(venv, interpreter := interpreter_for(setup.installed, project, users_path))
                self._release = interpreter.release
            pythons.add_installers(venv)
            if setup.installed and not setup.python:
                pythons.provide(venv, setup.installed, project, seen_at, contain=contain).add_to(self._log)
        except pythons.InstallError as error:
            self.error = error
        except CacheError as error:
            raise Refusal(error.message, fix=error.fix) from None
        self.environment = {name: text for name, text in environment.items() if not LEADS_ELSEWHERE.fullmatch(name)}
        self.environment |= {name: URL_LOGIN.sub("", environment[name]) for name in UV_VARIABLES & environment.keys()}
        self.environment |= pythons.installer_variables(self._log)
        self.environment["PATH"] = readers_path(venv, users_path)

    def install_gap(self, output: str) -> tuple[str, str] | None:
        """A reason and a fix, if the one command that failed with this output may have lacked what a reader has."""
        return install_gap(output, pythons.read_installs(self._log), self._release)

    def note(self, ledger: Ledger) -> None:
        pythons.read_installs(self._log).note(ledger)
        if self._ready:
            ledger.note("not checked", "that the page installs what it needs", "its Python is the profile's")


def _lay_over(venv: Path, ready: Path) -> None:
    """The page sees that environment's packages and programs, and installs only into `venv`."""
    if not (interpreter := interpreter_at(ready / "bin" / "python3")):
        raise Refusal("the profile's Python does not start", path=ready, fix="Make this environment again.")
    prefixes = [ready]
    with contextlib.suppress(OSError):
        if re.search(rb"include-system-site-packages *= *true", (ready / "pyvenv.cfg").read_bytes()):
            prefixes += interpreter.folders
    layers = [
        site for prefix in prefixes for site in sorted(prefix.glob(f"lib/python{interpreter.version}/*-packages"))
    ]
    pythons.make_environment(venv, interpreter, layers=layers)
    for program in (ready / "bin").iterdir():
        if not OF_AN_ENVIRONMENT.fullmatch(program.name) and not os.path.lexists(twin := venv / "bin" / program.name):
            python_script(twin, str(program)) if runs_python(program) else twin.symlink_to(program)
