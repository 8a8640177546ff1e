"""The forms of value that a type and a pattern cannot check alone, such as a duration or a TPU slice."""

import math
import os
import posixpath
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from doctorial.globs import Glob, IgnoreList
from doctorial.pages.front_matter import VALUE_KEY, VARIABLE_NAME, read_folder, read_start
from doctorial.pages.requirements import read_requirement
from doctorial.pages.tags import duration
from doctorial.yaml_input import Entry

CONFIG_VERSION = "1"
CONTAIN = ("auto", "always", "never")
SLICES = "[1-9][0-9]{0,2}"
POSITIVE = r"(?=[0-9.]*[1-9])([0-9]+\.?[0-9]*|\.[0-9]+)"


class Form(NamedTuple):
    read: Callable[[Entry, Path], Any]  # takes the project's root too, and raises Refusal
    schema: dict[str, Any] | None = None  # how it is written, where its type does not say


def _matching(pattern: str) -> dict[str, Any]:
    return {"type": "string", "pattern": f"^({pattern})$"}


def _version(entry: Entry, root: Path) -> str:
    if entry.text() != CONFIG_VERSION:
        message = f"version {entry.text()} of this file is not known"
        raise entry.refuse(message, f"Upgrade doctorial, or write version: {CONFIG_VERSION}.")
    return entry.text()


def _variable(entry: Entry, root: Path) -> str:
    if not VARIABLE_NAME.fullmatch(entry.text()):
        raise entry.refuse(f'"{entry.text()}" is not a variable name', "Use letters, digits and underscores.")
    return entry.text()


def _settable(entry: Entry, root: Path) -> str:
    if _variable(entry, root) in ("PATH", "HOME"):
        raise entry.refuse(f"shrink cannot set {entry.text()}", "Remove it: each machine has its own.")
    return entry.text()


def _words(entry: Entry, root: Path) -> str:
    try:
        words = shlex.split(entry.text())
    except ValueError:
        words = []
    if not words or "\0" in entry.text():
        raise entry.refuse(f'"{entry.text()}" cannot be appended', "Write words as in a shell, like: steps=3 --small")
    return entry.text().strip()


def _value_name(entry: Entry, root: Path) -> str:
    if not re.fullmatch(VALUE_KEY, entry.text()):
        fix = 'Use letters, digits and underscores, or a blank as the page spells it, such as "<your-bucket>".'
        raise entry.refuse(f'"{entry.text()}" is not a variable name', fix)
    return entry.text()


def _page_glob(entry: Entry, root: Path) -> str:
    try:
        Glob(entry.text())
    except ValueError as error:
        raise entry.refuse(f'"{entry.text()}" is not a path or a glob: {error}', 'Write it like "docs/**".') from None
    return "**" if (name := posixpath.normpath(entry.text()).strip("/")) == "." else name


def _ignore_lines(entry: Entry, root: Path) -> str:
    """One pattern, or one a line, as mkdocs' `exclude_docs` has them."""
    lines = [re.sub(r"\s+#.*", "", line).strip() for line in entry.text().split("\n")]
    for line in (line for line in lines if line and not line.startswith("#")):
        try:
            Glob(line)
            IgnoreList([line])
        except ValueError as error:
            raise entry.refuse(f'"{line}" is not a pattern: {error}', "Write it as in .gitignore.") from None
    return "\n".join(lines)


def _folder_or_url(entry: Entry, root: Path) -> str:
    if not entry.text() or "://" in entry.text():
        return entry.text()
    return str(_from_root(entry, root))


def _from_root(entry: Entry, root: Path) -> Path:
    try:
        return root / Path(entry.text()).expanduser()
    except RuntimeError:
        raise entry.refuse(f'"{entry.text()}" starts with no known user\'s home', "Write ~/ for your own.") from None


def _writable(entry: Entry, root: Path) -> Path:
    folder = Path(os.path.normpath(_from_root(entry, root)))
    if not entry.text() or folder == folder.parent or re.search(r"[*?$]", entry.text()):
        fix = "Name one folder, from the project's root or in full, with no glob or variable."
        raise entry.refuse(f'"{entry.text()}" cannot be writable', fix)
    if os.path.isfile(folder):  # noqa: PTH113 (pathlib raises for a long name)
        raise entry.refuse(f'"{entry.text()}" under writable is a file', "Name the folder that holds it.")
    return folder


def _environment(entry: Entry, root: Path) -> Path:
    """It may be made later, and on some machines only: `Profile.require_environments` looks for it."""
    if not entry.text() or re.fullmatch(r"(python)?[\d.]*\d|python", entry.text()):
        fix = "Name the folder of a virtual environment, such as python: .venv. It is not a version."
        raise entry.refuse(f'python cannot be "{entry.text()}"', fix)
    path = Path(os.path.normpath(_from_root(entry, root)))
    return path.parent.parent if path.parent.name == "bin" and re.fullmatch(r"python[\d.]*", path.name) else path


def _contain(entry: Entry, root: Path) -> str:
    if entry.text() not in CONTAIN:
        raise entry.refuse(f'contain cannot be "{entry.text()}"', "Write auto, always or never.")
    return entry.text()


def _image_glob(entry: Entry, root: Path) -> str:
    if not re.fullmatch(r"\S+", entry.text()):
        raise entry.refuse(f'"{entry.text()}" is not the name of an image', 'Write it like "gcr.io/*/maxtext*".')
    return entry.text()


def _existing_folder(entry: Entry, root: Path) -> Path:
    if not entry.text() or not (root / entry.text()).is_dir():
        raise entry.refuse(f'"{entry.text()}" is not a folder', "Give an existing folder, from the project's root.")
    return root / entry.text()


def _command_start(entry: Entry, root: Path) -> str:
    try:
        words = shlex.split(entry.text())
    except ValueError:
        words = []
    if not words or not words[0].strip(".") or {"|", "&&", "||", ";"} & set(words):
        raise entry.refuse(f'"{entry.text()}" is not the start of one command', "Write it like: pip install")
    return entry.text()


def _slice(entry: Entry, root: Path) -> str:
    from doctorial.tools.tpus import tpu_type  # with it come all the tools' grammars, which a local run never needs

    if problem := tpu_type(entry.text()):
        raise entry.refuse(f"tpu_type: {problem}", "Write it as xpk's --tpu-type takes it.")
    return entry.text()


def _slice_count(entry: Entry, root: Path) -> int:
    if not re.fullmatch(SLICES, entry.text()):
        raise entry.refuse("num_slices must be a whole number from 1 to 999", "Write it like num_slices: 2")
    return int(entry.text())


def _chip_hours(entry: Entry, root: Path) -> float:
    try:
        hours = float(entry.text())
    except ValueError:
        hours = 0
    if not 0 < hours < math.inf:
        raise entry.refuse("max_chip_hours must be a number above zero", "Eight chips for half an hour are 4.")
    return hours


def _seconds(entry: Entry, root: Path) -> float:
    try:
        return duration(entry.text())
    except ValueError as error:
        raise entry.refuse(f'{entry.name} cannot be "{entry.text()}"', str(error)) from None


VERSION = Form(_version, {"enum": [int(CONFIG_VERSION), CONFIG_VERSION]})
VARIABLE = Form(_variable, _matching(VARIABLE_NAME.pattern))
SETTABLE = Form(_settable, _matching(f"(?!(PATH|HOME)$){VARIABLE_NAME.pattern}"))
WORDS = Form(_words, {"type": ["string", "number"], "pattern": r"\S"})
VALUE_NAME = Form(_value_name, _matching(VALUE_KEY))
PAGE_GLOB = Form(_page_glob, {"type": "string", "minLength": 1})
IGNORE_LINES = Form(_ignore_lines)
FOLDER_OR_URL = Form(_folder_or_url)
EXISTING_FOLDER = Form(_existing_folder, {"type": "string", "minLength": 1})
WRITABLE = Form(_writable, _matching(r"[^*?$]+"))
ENVIRONMENT = Form(_environment, {"type": "string", "minLength": 1})
CONTAINMENT = Form(_contain, {"enum": list(CONTAIN)})
IMAGE_GLOB = Form(_image_glob, _matching(r"\S+"))
REQUIREMENT = Form(lambda entry, _: read_requirement(entry), {"type": "string", "minLength": 1})
START = Form(lambda entry, _: read_start(entry), {"enum": ["clone", "empty"]})
PAGE_FOLDER = Form(
    lambda entry, _: read_folder(entry), {"type": ["string", "number"], "pattern": r"^(?!/|(\.\.|~)(/|$))."}
)
COMMAND_START = Form(
    _command_start, {"type": "string", "pattern": r"[^\s.]", "not": {"pattern": r"(^|\s)(\|\|?|&&|;)(\s|$)"}}
)
SLICE = Form(_slice, _matching(r"[a-z0-9]+-[0-9x]+"))
SLICE_COUNT = Form(_slice_count, {"anyOf": [{"type": "integer", "minimum": 1, "maximum": 999}, _matching(SLICES)]})
CHIP_HOURS = Form(_chip_hours, {"anyOf": [{"type": "number", "exclusiveMinimum": 0}, _matching(POSITIVE)]})
SECONDS = Form(_seconds, _matching(f"{POSITIVE}[smh]"))
