"""Reads the `tutorial` key of a page's front matter, over what the config's `pages:` gives the page."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from doctorial.errors import nearest, suggest
from doctorial.pages.model import FrontMatter, Line, Start, Variable, join_lines
from doctorial.pages.requirements import read_requirement
from doctorial.pages.settings import ReaderSettings
from doctorial.pages.tags import duration
from doctorial.text import shown
from doctorial.yaml_input import Entry, parse_yaml

KEYS = ("requires", "watch", "timeout", "vars", "clusters", "installed", "start", "folder")
COMMON_WORDS = ("start", "folder")  # other tools have these keys too, so they alone do not mark front matter as ours
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# A variable's name, or a blank as the page spells it: in brackets, or a word such as your-bucket or /path/to/data.
VALUE_KEY = rf"{VARIABLE_NAME.pattern}|<[^\n]+?>|\$?\{{[^=\n]+\}}|\[[^=\n]+\]|(?=\w*[^\w=])[\w/~][^\s=]*[\w/>}}\]]"
OUR_KEY = re.compile(rf"\b(tutorial|{'|'.join(key for key in KEYS if key not in COMMON_WORDS)})\b\W*:")


def front_matter_length(lines: Sequence[Line]) -> int:
    """How many lines the front matter takes, with its rules."""
    if not lines or lines[0].text.rstrip() != "---":
        return 0
    for count, line in enumerate(lines[1:], 2):
        if line.text.rstrip() in ("---", "..."):
            return count
        if line.text.startswith(("```", "~~~", "<!--")):  # so the first line was a horizontal rule
            break
    return 0


def read_front_matter(lines: Sequence[Line], settings: ReaderSettings) -> FrontMatter:
    """The strongest source gives each key whole, but `vars` and `values` add up by name."""
    path = lines[0].path
    fields: dict[str, Any] = {}
    for given in (*settings.fields_for(path), read_fields(_own_keys(lines), path, settings.profiles)):
        for name, value in given.items():
            fields[name] = fields.get(name, {}) | value if isinstance(value, dict) else value
    front = FrontMatter(**fields)
    if front.start == "empty" and front.folder and front.folder.text != ".":
        fix = "Write start: clone to start in that folder of the project, or remove folder."
        raise front.folder.refuse(f'a page with start: empty has no folder "{front.folder.text}"', fix)
    return front


def read_fields(keys: Mapping[str, Entry], path: Path, profiles: Collection[str]) -> dict[str, Any]:
    """The fields of `FrontMatter` that these keys give. `path` is the file that holds them."""
    fields: dict[str, Any] = {}
    if "requires" in keys:
        fields["requires"] = tuple(Line(item.text(), path, item.line) for item in keys["requires"].items())
    if "watch" in keys:
        fields["watch"] = tuple(item.text() for item in keys["watch"].items())
    if "timeout" in keys:
        fields["timeout"] = _timeout(keys["timeout"])
    if "vars" in keys:
        declared = keys["vars"].mapping().items()
        fields["variables"] = {name: _variable(entry, Line(name, path, entry.line)) for name, entry in declared}
    if "clusters" in keys:
        fields["clusters"] = _clusters(keys["clusters"], profiles)
    if "installed" in keys:
        fields["installed"] = tuple(Line(read_requirement(item), path, item.line) for item in keys["installed"].items())
    if "start" in keys:
        fields["start"] = read_start(keys["start"])
    if "folder" in keys:
        fields["folder"] = Line(read_folder(keys["folder"]), path, keys["folder"].line)
    return fields


def read_start(entry: Entry) -> str:
    if entry.text() not in get_args(Start):
        fix = "Write start: empty, or start: clone. For a folder of the project, write folder: PATH."
        raise entry.refuse(f'start cannot be "{entry.text()}"', fix)
    return entry.text()


def read_folder(entry: Entry) -> str:
    name = posixpath.normpath(entry.text())
    if not entry.text() or name.split("/")[0] in ("", "..", "~"):
        fix = "Give its path from the project's root, such as folder: examples/mnist."
        raise entry.refuse(f'folder "{entry.text()}" is not a folder inside the project', fix)
    return name


def _own_keys(lines: Sequence[Line]) -> dict[str, Entry]:
    length = front_matter_length(lines)
    if not length:
        _refuse_misplaced(lines)
    text = join_lines(lines[1 : max(length - 1, 0)])
    if not OUR_KEY.search(text):  # other tools' keys are not ours to judge
        return {}
    top = parse_yaml(text, shown(lines[0].path), first_line=2).mapping()
    for key, entry in top.items():
        holds_ours = isinstance(entry.value, dict) and entry.value.keys() & KEYS
        if key != "tutorial" and holds_ours and nearest(key, ["tutorial"]):
            raise entry.refuse(f'unknown key "{key}"', "Did you mean tutorial?")
        if key in KEYS and "tutorial" in top and top["tutorial"].value is None:
            raise entry.refuse(f'"{key}" stands beside an empty "tutorial"', "Indent it with two spaces.")
    return top["tutorial"].mapping(KEYS) if "tutorial" in top else {}


def _clusters(entry: Entry, profiles: Collection[str]) -> tuple[str, ...]:
    if not entry.items():
        fix = "Name the profiles that run the page, or remove the key for all. `exclude` leaves a page out everywhere."
        raise entry.refuse("clusters is empty", fix)
    for item in entry.items():
        if profiles and item.text() not in profiles:  # the page would be skipped everywhere, for ever
            raise item.refuse(f'no cluster is named "{item.text()}"', suggest(item.text(), profiles))
    return tuple(item.text() for item in entry.items())


def _refuse_misplaced(lines: Sequence[Line]) -> None:
    """Front matter that renderers do not see would silently lose its `requires`."""
    opening = [line for line in lines[:8] if line.text.strip()][:2]
    if [line.text.strip() for line in opening] == ["---", "tutorial:"]:
        fix = "Put `---` alone on the file's first line, and again after the last key."
        raise opening[0].refuse("this front matter is not at the very start, or is never closed", fix)


def _timeout(entry: Entry) -> float:
    try:
        return duration(entry.text())
    except ValueError as error:
        raise entry.refuse(f'timeout "{entry.text()}" is not valid', str(error)) from None


def _variable(entry: Entry, where: Line) -> Variable:
    if not VARIABLE_NAME.fullmatch(where.text):
        raise where.refuse(f'"{where.text}" is not a variable name', "Use letters, digits and underscores.")
    if isinstance(entry.value, str):
        raise where.refuse(f"{where.text} needs a mapping", f"Write {where.text}: {{default: VALUE}}.")
    fields = entry.mapping(("help", "default", "secret"))
    return Variable(
        where,
        help=fields["help"].text() if "help" in fields else "",
        default=fields["default"].text() if "default" in fields else None,
        secret=fields["secret"].flag() if "secret" in fields else None,
    )
