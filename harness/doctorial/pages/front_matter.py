"""Reads the `tutorial` key of a page's front matter."""

import re
from collections.abc import Sequence

from doctorial.errors import nearest
from doctorial.pages.model import FrontMatter, Line, Variable, join_lines
from doctorial.pages.tags import duration
from doctorial.text import shown
from doctorial.yaml_input import Entry, parse_yaml

KEYS = ("requires", "watch", "timeout", "vars")
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
OUR_KEY = re.compile(rf"\b(tutorial|{'|'.join(KEYS)})\b\W*:")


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


def read_front_matter(lines: Sequence[Line]) -> FrontMatter:
    length = front_matter_length(lines)
    if not length:
        _refuse_misplaced(lines)
    text = join_lines(lines[1 : max(length - 1, 0)])
    if not OUR_KEY.search(text):  # other tools' keys are not ours to judge
        return FrontMatter()
    path = lines[0].path
    root = parse_yaml(text, shown(path), first_line=2)
    top = root.mapping()
    for key, entry in top.items():
        holds_ours = isinstance(entry.value, dict) and entry.value.keys() & KEYS
        if key != "tutorial" and holds_ours and nearest(key, ["tutorial"]):
            raise entry.refuse(f'unknown key "{key}"', "Did you mean tutorial?")
        if key in KEYS and "tutorial" in top and top["tutorial"].value is None:
            raise entry.refuse(f'"{key}" stands beside an empty "tutorial"', "Indent it with two spaces.")
    settings = top["tutorial"].mapping(KEYS) if "tutorial" in top else {}
    nothing = Entry(None, root.path, 1)
    return FrontMatter(
        requires=tuple(Line(item.text(), path, item.line) for item in settings.get("requires", nothing).items()),
        watch=tuple(item.text() for item in settings.get("watch", nothing).items()),
        timeout=_timeout(settings["timeout"]) if "timeout" in settings else None,
        variables={
            name: _variable(entry, Line(name, path, entry.line))
            for name, entry in settings.get("vars", nothing).mapping().items()
        },
    )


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
