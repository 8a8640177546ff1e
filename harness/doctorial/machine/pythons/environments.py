"""Virtual environments that take a millisecond to make, because they only point at pip and at their layers."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from doctorial.machine.cache import cached, key_of
from doctorial.machine.pythons.interpreters import OWN, Interpreter, numbers
from doctorial.machine.pythons.ours import distributions

LAYERS = "zz_layers.pth"  # read last, so that they lie below what is installed
BASES = "libexec/bases"  # uv makes no environment from the Python of another, so the front leads it here
# A `#!` line that names Python breaks on a long path, on one with spaces, and when the environment is copied.
SCRIPT = """\
#!/bin/sh
here=$0; [ -L "$here" ] && here=$(readlink -f "$here")
exec "$(dirname "$here")/python" {words} "$@"
"""
# Ray copies the environment for a job's own packages, mends the path in this file, and sources it.
ACTIVATE = 'export VIRTUAL_ENV={folder}\nexport PATH="$VIRTUAL_ENV/bin:$PATH"\n'


def site_packages(venv: Path) -> Path:
    """For whichever Python the environment was made from, and for our own if it is not made yet."""
    try:
        stated = re.search(rb"^version(?:_info)? *= *(\d+\.\d+)", (venv / "pyvenv.cfg").read_bytes(), re.MULTILINE)
    except OSError:
        stated = None
    return venv / "lib" / f"python{stated[1].decode() if stated else OWN.version}" / "site-packages"


def make_environment(
    folder: Path,
    interpreter: Interpreter = OWN,
    *,
    seen_at: str = "",
    layers: Sequence[Path] = (),
    pip: Path | None = None,
) -> None:
    """Makes or refreshes one that has pip and sees the packages in `layers`. Its machine has it at `seen_at`."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    settings = {
        "home": interpreter.path.parent,
        "include-system-site-packages": "false",
        "version": interpreter.release,
        "relocatable": "true",  # uv then writes scripts that find the Python beside them
    }
    replace(folder / "pyvenv.cfg", "".join(f"{key} = {value}\n" for key, value in settings.items()))
    replace(folder / "bin" / "activate", ACTIVATE.format(folder=shlex.quote(seen_at or str(folder))))
    for suffix in ("", "3", interpreter.version):
        (folder / "bin" / f"python{suffix}").unlink(missing_ok=True)
        (folder / "bin" / f"python{suffix}").symlink_to(interpreter.path)
    shell_script(folder / BASES / "python3", str(interpreter.path))
    add_pip(folder, pip or pip_folder(interpreter), layers)


def add_pip(venv: Path, pip: Path, layers: Sequence[Path] = ()) -> None:
    site = site_packages(venv)
    for suffix in ("", "3", site.parent.name.removeprefix("python")):
        python_script(venv / "bin" / f"pip{suffix}", "-m", "pip")
    lines = [f"import site; site.addsitedir({str(layer)!a})\n" for layer in layers]
    lines += [f"import sys; sys.path.append({str(pip)!a})\n", f"#{json.dumps(list(map(str, layers)))}\n"]
    replace(site / LAYERS, "".join(lines))


def layers_of(site: Path) -> list[Path]:
    """The layers that `add_pip` was given, if it was called."""
    if not (site / LAYERS).exists():
        return []
    return list(map(Path, json.loads((site / LAYERS).read_text().rpartition("\n#")[2])))


def python_script(path: Path, *words: str) -> None:
    """A program that runs the Python beside it with these words, and then its own."""
    replace(path, SCRIPT.format(words=shlex.join(words)))
    path.chmod(0o755)


def shell_script(path: Path, *command: str) -> None:
    """A program that runs this command, with its own words after it."""
    replace(path, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)


def replace(path: Path, text: str) -> None:
    """The old file may be a link into a cached layer, so it is never written to."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(os.fsencode(text))


def pip_folder(interpreter: Interpreter = OWN) -> Path:
    """A folder that holds only pip: ours, or the one that an older Python carries."""
    info = distributions().get("pip")

    def build(folder: Path) -> None:
        import zipfile

        if info and _suits(info, interpreter):
            for part in (info.with_name("pip"), info):
                shutil.copytree(part, folder / part.name)
        elif wheel := interpreter.bundled_wheel("pip"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)

    return cached("pip", key_of(info and info.name, interpreter.release), build)


def _suits(info: Path, interpreter: Interpreter) -> bool:
    oldest = re.search(rb"^Requires-Python: *>= *([\d.]+)", (info / "METADATA").read_bytes(), re.MULTILINE)
    return not oldest or numbers(oldest[1].decode()) <= numbers(interpreter.version)
