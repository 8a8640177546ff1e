"""Reads `installed`, and the files that it names, into one list that says all that an environment depends on."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from doctorial.machine.pythons.installs import InstallError

OPTION = re.compile(r"(-[rcef]|--(?:requirement|constraint|editable|find-links))[= ]*(.*)")
LOCAL = re.compile(r"(?P<path>[^\[;]+?)\s*(?P<rest>(\[[^\]]*\])?\s*(;.*)?)")
IS_PATH = re.compile(r"^[./]|^[^-@][^@]*/|\.(whl|tar\.gz|zip)$")
BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Wanted:
    text: str  # a line of a requirements file, or what follows the path in it
    cause: str  # the entry of `installed` that led to it
    path: str = ""  # of a folder or a file, from the project's root
    option: str = ""  # -e, -c or -f

    def line(self, root: Path) -> str:
        """An editable project is built like any other, and then pointed at the page's copy."""
        place = (root / self.path).resolve().as_uri() if self.path else ""
        return f"{self.option.replace('-e', '')} {place}{self.text}".strip()


def read_requirements(lines: Sequence[str], project: Path) -> list[Wanted]:
    return [wanted for line in lines for wanted in _read(line.strip(), line, project, project, ())]


def _read(line: str, cause: str, project: Path, folder: Path, within: tuple[Path, ...]) -> Iterator[Wanted]:
    option, text = (found[1].replace("--", "-")[:2], found[2]) if (found := OPTION.fullmatch(line)) else ("", line)
    text = text.strip("'\"") if option else text
    if "://" in text:
        yield Wanted(text, cause, option=option)
    elif option == "-r":
        if (file := (folder / text).resolve()) in within:
            return
        try:
            data = file.read_bytes()
        except OSError as error:
            raise InstallError(f"cannot read {text}: {error.strerror}", cause) from None
        # PowerShell writes `pip freeze > FILE` as UTF-16. A comment's last backslash joins nothing.
        content = re.sub(r"(?m)^([^#\n]*)\\\r?\n", r"\1", data.decode(json.detect_encoding(data), errors="replace"))
        for inner in filter(None, (re.sub(r"(^|\s)#.*", "", each).strip() for each in content.splitlines())):
            yield from _read(inner, cause, project, file.parent, (*within, file))
    elif option in ("-c", "-f"):
        yield Wanted("", cause, os.path.relpath(folder / text, project), option)
    elif (local := LOCAL.fullmatch(text)) and (option or IS_PATH.search(local["path"])):
        if not (project / local["path"]).exists():
            raise InstallError(f"{local['path']} does not exist", cause)
        yield Wanted(local["rest"].replace(";", " ;"), cause, os.path.normpath(local["path"]), option)
    else:
        yield Wanted(line, cause)


def content_of(wanted: Wanted, project: Path) -> list[object]:
    """What decides the packages that a path brings. A project's code is not part of it: that is never copied."""
    path = project / wanted.path
    if not wanted.path:
        return []
    if wanted.option == "-f":
        return [(file.name, file.stat().st_mtime_ns) for file in sorted(path.glob("*"))]
    if not path.is_dir():
        return [_digest(path)]
    files, seen = [path / name for name in BUILD_FILES], {}
    while files:  # build files name others, which often hold the requirements or the version
        if (file := Path(os.path.normpath(files.pop()))) not in seen and os.path.isfile(file):
            seen[file] = _digest(file)
            kinds = "txt|in|py|toml|cfg" if file.name in BUILD_FILES else "txt|in"
            for name in set(re.findall(rf"[\w./-]+\.(?:{kinds})\b|\bVERSION\b", file.read_text(errors="replace"))):
                files += [file.parent / name, *path.glob(f"*requirements*/{Path(name).name}")]
    packages = [file.parent.name for top in (path, path / "src") for file in top.glob("*/__init__.py")]
    return [sorted((os.path.relpath(file, project), digest) for file, digest in seen.items()), sorted(packages)]


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
