"""The Pythons that environments are made from."""

import contextlib
import functools
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

DESCRIBE = "import sys; print(sys.version.split()[0], sys.base_prefix, sys.base_exec_prefix, sep='\\n')"
OLDEST = (3, 9)
OLDEST_FOR_OUR_PIP = (3, 10)
FETCH_SECONDS = 120


@dataclass(frozen=True)
class Interpreter:
    path: Path
    release: str  # such as 3.11.7
    folders: tuple[Path, ...]  # what a machine must see to run it

    @property
    def version(self) -> str:
        return ".".join(self.release.split(".")[:2])

    def bundled_wheel(self, name: str) -> Path | None:
        """The wheel of pip or setuptools that it carries. Debian keeps those apart."""
        bundled = f"lib/python{self.version}/ensurepip/_bundled"
        places = [*(prefix / bundled for prefix in self.folders), Path("/usr/share/python-wheels")]
        return next((wheel for place in places for wheel in place.glob(f"{name}-*.whl")), None)


def _described(path: Path, release: str, *prefixes: str) -> Interpreter:
    folders = [*map(Path, prefixes), *(Path(prefix).resolve() for prefix in prefixes)]
    return Interpreter(path, release, tuple(dict.fromkeys(folders)))


OWN = _described(
    Path(getattr(sys, "_base_executable", sys.executable)).resolve(),
    sys.version.split()[0],
    sys.base_prefix,
    sys.base_exec_prefix,
)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


@functools.cache
def uv_program() -> str:
    import uv

    return uv.find_uv_bin()


@functools.cache
def find_python(version: str) -> Interpreter | None:
    """Our own if its minor version matches, or else one that is on this machine or that uv can fetch."""
    wanted = numbers(version)
    if wanted == numbers(OWN.version)[: len(wanted)]:
        return OWN
    if wanted < OLDEST:
        return None
    minor = ".".join(map(str, wanted))
    for path in managed_pythons(minor):
        if found := interpreter_at(path):
            return found
    find = ("find", "--system", "--no-project", minor)
    answer = _ask_uv(*find)
    if answer is None and _ask_uv("install", "--no-bin", minor) is not None:
        answer = _ask_uv(*find)
    return interpreter_at(Path(answer)) if answer else None


def managed_pythons(version: str) -> list[Path]:
    """Those of pyenv and of uv, newest first. pyenv's shims refuse the versions that are not selected."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python")
    found: list[Path] = []
    for folder, pattern in ((pyenv / "versions", f"{version}.*"), (uv, f"cpython-{version}.*")):
        with contextlib.suppress(OSError):
            found += folder.glob(f"{pattern}/bin/python{version}")
    return sorted(found, key=lambda path: list(map(int, re.findall(r"\d+", path.parts[-3]))), reverse=True)


@functools.cache
def interpreter_at(path: Path) -> Interpreter | None:
    """The one that a program or a link to it runs, such as an environment's `python`."""
    if (path := path.resolve()) == OWN.path:
        return OWN
    answer = _output([str(path), "-I", "-S", "-c", DESCRIBE])
    return _described(path, *answer.splitlines()) if answer else None


def _ask_uv(*words: str) -> str | None:
    return _output([uv_program(), "--directory", "/", "python", *words])


def _output(command: list[str]) -> str | None:
    environment = {"UV_HTTP_RETRIES": "0", **os.environ}
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=FETCH_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout).strip()
