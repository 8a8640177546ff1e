"""The page's PATH: this computer's programs, less its Pythons and what pip has installed for them."""

import contextlib
import os
import re
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.files import remove_tree
from doctorial.machine.pythons.environments import BASES, shell_script, site_packages
from doctorial.machine.pythons.installers import HOOK, add_uv
from doctorial.machine.pythons.interpreters import OLDEST_FOR_OUR_PIP, managed_pythons

RUNS_PYTHON = re.compile(rb"#!(?:/bin/sh\n'''exec' )?[^\n]*\bpython")
OF_AN_ENVIRONMENT = re.compile(r"(?i)(?:python|pip)[\d.]*(?:-config)?|(?:de)?activate.*")
PYENV_SHIMS = re.compile(r"pyenv.*/shims/?$")
# Every reader has these, whatever else was installed there.
SYSTEM_PROGRAMS = ("/bin", "/usr/bin", "/sbin", "/usr/sbin")
VERSIONS = tuple(f"3.{minor}" for minor in range(OLDEST_FOR_OUR_PIP[1], 17))


def pythons_here(users_path: str) -> dict[str, Path]:
    """This computer's, by version, oldest first. None of them is run."""
    search_path = os.pathsep.join(entry for entry in users_path.split(os.pathsep) if Path(entry).name != "shims")
    found = {}
    for version in VERSIONS:
        if program := shutil.which(f"python{version}", path=search_path) or next(iter(managed_pythons(version)), None):
            found[version] = Path(program).resolve()
    return found


def readers_path(venv: Path, users_path: str) -> str:
    """Starts with `venv`, which must have the front. Puts in it the folders that the rest needs."""
    programs = os.pathsep.join(_without_pythons(users_path.split(os.pathsep), venv / "others"))
    if shutil.which("uv", path=programs):
        add_uv(venv)
    others = [_offer(venv, version, python) for version, python in pythons_here(users_path).items()]
    return os.pathsep.join([str(venv / "bin"), *filter(None, others), programs])


def runs_python(program: Path) -> bool:
    with contextlib.suppress(OSError):
        if program.is_file():
            with program.open("rb") as file:
                return bool(RUNS_PYTHON.match(file.read(1024)))
    return False


def _offer(venv: Path, version: str, python: Path) -> str:
    """The folder of programs for another version, whose environment is made when a page first asks for it."""
    if site_packages(venv).parent.name == (name := f"python{version}"):
        return ""
    shell_script(venv / BASES / name, str(python))
    if not ((other := venv / name) / "pyvenv.cfg").exists():
        program = str(other / "bin" / name)
        shell_script(Path(program), str(venv / "bin" / "python"), "-I", "-m", HOOK, "python", str(python), program)
        shell_script(other / "bin" / f"pip{version}", program, "-m", "pip")
    return str(other / "bin")


def _without_pythons(entries: Sequence[str], spare: Path) -> Iterator[str]:
    """Where a Python lies among other programs, as in conda or /usr/local, links in `spare` lead to those alone."""
    ours = [sysconfig.get_path("scripts")]
    ours += [sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))] * (site.USER_SITE in sys.path)
    having = [entry for entry in entries if os.path.isabs(entry) and os.path.exists(f"{entry}/python3")]
    mixed = set(map(os.path.realpath, [*ours, *having])) - set(map(os.path.realpath, SYSTEM_PROGRAMS))
    remove_tree(spare)
    for number, entry in enumerate(dict.fromkeys(entries)):
        folder = Path(entry)
        is_virtual = folder.is_absolute() and os.path.exists(folder.parent / "pyvenv.cfg")
        if is_virtual or PYENV_SHIMS.search(entry):
            continue
        if os.path.realpath(entry) not in mixed:
            yield entry
        elif folder.is_dir():
            (links := spare / str(number)).mkdir(parents=True)
            for program in folder.absolute().iterdir():
                if not OF_AN_ENVIRONMENT.fullmatch(program.name) and not _is_from_pip(program):
                    (links / program.name).symlink_to(program)
            yield str(links)


def _is_from_pip(program: Path) -> bool:
    """pipx and `uv tool` link to programs with packages of their own, which a reader may have too."""
    return not program.is_symlink() and runs_python(program)
