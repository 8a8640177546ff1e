"""Gives an environment what a page's `installed` names."""

import contextlib
import errno
import itertools
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from doctorial import processes
from doctorial.machine import Layout, open_machine
from doctorial.machine.cache import cached, key_of
from doctorial.machine.pythons import projects, take
from doctorial.machine.pythons.environments import LAYERS, make_environment, site_packages
from doctorial.machine.pythons.gaps import NO_ROOM, install_gap
from doctorial.machine.pythons.indexes import index_variables
from doctorial.machine.pythons.installers import (
    HOOK,
    add_installers,
    installer_folders,
    installer_variables,
    restore_scripts,
)
from doctorial.machine.pythons.installs import InstallError, Installs, read_installs
from doctorial.machine.pythons.interpreters import OWN, Interpreter, interpreter_at
from doctorial.machine.pythons.layers import finish_layer, lay_under
from doctorial.machine.pythons.ours import editable_packages, fingerprint
from doctorial.machine.pythons.requirements import Wanted, content_of, read_requirements
from doctorial.machine.pythons.search_path import OF_AN_ENVIRONMENT, pythons_here

ENVIRONMENT, APART, LOG, SEAL = "environment", "projects", "installs.jsonl", "seal"


def provide(
    venv: Path, requirements: Sequence[str], project: Path, seen_at: Path, *, contain: bool = False
) -> Installs:
    """Adds the requirements and what they need. The page has its copy of `project` at `seen_at`.

    With `contain`, the code that builds a package runs in a machine of its own.
    Raises an InstallError or a CacheError.
    """
    if not (wanted := read_requirements(requirements, project)):
        return Installs()
    interpreter = interpreter_at(venv / "bin" / "python") or OWN
    asked = [(one.option, one.path, one.text, content_of(one, project)) for one in wanted]
    index = {name: value for name, value in index_variables().items() if name.startswith("PIP_")}
    week = time.strftime("%G-%V")  # a reader gets the releases of today
    ours = fingerprint(), _state_of_our_code(wanted)
    key = key_of(ours, interpreter.path, interpreter.release, asked, index, week, contain)

    def build(folder: Path) -> None:
        # Beside the environment, so that it goes with a run that is killed.
        with tempfile.TemporaryDirectory(prefix="build-", dir=venv.parent) as name:
            (scratch := Path(name).resolve() / "work").mkdir()
            _build(folder, scratch, wanted, project, interpreter, contain)

    entries = (cached("installed", key_of(key, attempt), build) for attempt in itertools.count())
    # A page that is not contained can patch an installed package, and the next one must not find it so.
    entry = next(one for one in entries if contain or (one / SEAL).read_text() == _seal(one / ENVIRONMENT))
    layer = entry / ENVIRONMENT
    lay_under(venv, site_packages(layer))
    for script in (layer / "bin").iterdir():
        if not OF_AN_ENVIRONMENT.fullmatch(script.name) and script.is_file():
            take.place(str(script), str(venv / "bin" / script.name), link=True)
    for data in {"share", "etc", "include"} & set(os.listdir(layer)):
        shutil.copytree(layer / data, venv / data, dirs_exist_ok=True)
    projects.lead_to_copy(entry / APART, site_packages(layer), site_packages(venv), project, seen_at)
    restore_scripts(venv)
    return read_installs(entry / LOG)


def interpreter_for(requirements: Sequence[str], project: Path, users_path: str) -> Interpreter:
    """Our own, unless a project among the requirements rules it out and this computer has one that suits."""
    try:
        folders = [project / one.path for one in read_requirements(requirements, project) if one.path]
    except InstallError:  # `provide` reports it
        return OWN
    if not (limits := [limit for folder in folders if (limit := _requires_python(folder))]):
        return OWN
    others = filter(None, map(interpreter_at, pythons_here(users_path).values()))
    return next((one for one in itertools.chain([OWN], others) if all(allows(one.release) for allows in limits)), OWN)


def _requires_python(folder: Path) -> Callable[[str], bool] | None:
    import tomllib

    from packaging.specifiers import SpecifierSet

    try:
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        return SpecifierSet(project["requires-python"]).contains
    except (OSError, ValueError, KeyError, TypeError):  # the build says what is wrong, if anything is
        return None


def _state_of_our_code(wanted: Sequence[Wanted]) -> list[int]:
    """An editable install of Doctorial changes without being installed again."""
    if not any(re.match(r"doctorial\b(?!-)", one.text, re.IGNORECASE) for one in wanted):
        return []
    return sorted(file.stat().st_mtime_ns for package in editable_packages() for file in package.rglob("*.py"))


def _build(
    folder: Path, scratch: Path, wanted: Sequence[Wanted], project: Path, interpreter: Interpreter, contain: bool
) -> None:
    make_environment(venv := folder / ENVIRONMENT, interpreter)
    add_installers(venv)
    copy = scratch / "project"
    built = [one for one in wanted if one.path and one.option != "-f" and (project / one.path).is_dir()]
    if outside := next((one for one in built if Path(one.path).parts[:1] in (("..",), ("/",))), None):
        raise InstallError(f"{outside.path} is outside the project", outside.cause)
    files = projects.copy_project(project, copy) if built else []
    lines = [one.line(copy if one in built else project) for one in wanted]
    (scratch / "installed.txt").write_text("\n".join([*lines, ""]))
    status, output = _pip(folder, scratch, contain)
    if status:
        output = output.replace(copy.as_uri(), ".").replace(str(copy), ".")
        raise _failure(output, wanted, folder / LOG, interpreter)
    editable = [copy / one.path for one in built if one.option == "-e"]
    projects.set_apart(site_packages(venv), folder / APART, copy, files, editable)
    for file in [site_packages(venv) / LAYERS, *site_packages(venv).glob(f"{HOOK}.*")]:
        file.unlink()
    finish_layer(venv)
    (folder / SEAL).write_text(_seal(venv))


def _seal(layer: Path) -> str:
    """Changes when a file does, other than bytecode."""
    stamps = []
    for parent, folders, names in os.walk(layer):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        stamps += [(name, os.lstat(f"{parent}/{name}").st_mtime_ns) for name in sorted(names)]
    return key_of(stamps)


def _pip(folder: Path, scratch: Path, contain: bool) -> tuple[int | None, str]:
    python = folder / ENVIRONMENT / "bin" / "python"
    command = [str(python), "-I", "-m", "pip", "install", "--quiet", "-r", "installed.txt"]
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    # Large libraries may be links even outside a machine, since finish_layer follows.
    environment = kept | installer_variables(folder / LOG) | {"PIP_CONFIG_FILE": os.devnull, take.OUTSIDE: ""}
    with tempfile.TemporaryFile() as output, contextlib.ExitStack() as stack:
        launch = processes.detached(scratch, environment | {"TMPDIR": str(scratch)}, output, output)
        if contain:
            visible, shared = installer_folders()
            shared |= {str(folder): folder, str(scratch): scratch}
            (own := scratch.with_name("machine")).mkdir()
            layout = Layout(own, "everything", "build", is_root=False, visible=visible, shared=shared)
            machine = stack.enter_context(contextlib.closing(open_machine(layout, contain=True)))
            child = machine.start(command, launch, folder=str(scratch))
        else:
            child = processes.Child(command, launch)
        stack.callback(child.stop, 0)
        status = child.wait()
        output.seek(0)
        return status, output.read().decode(errors="replace").strip()


def _failure(output: str, wanted: Sequence[Wanted], log: Path, interpreter: Interpreter) -> Exception:
    if NO_ROOM.search(output):
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    output, gap_fix = install_gap(output, read_installs(log), interpreter.release) or (output, "")
    words = set(re.findall(r"[\w.-]+", output.lower().replace("_", "-")))
    names = {re.split(r"[^\w.-]", one.text)[0].lower().replace("_", "-"): one.cause for one in wanted if not one.path}
    blamed = [cause for name, cause in names.items() if name in words] or [one.cause for one in wanted if one.path]
    return InstallError(output, blamed[0] if blamed else "", gap_fix=gap_fix)
