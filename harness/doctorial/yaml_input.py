"""YAML with line numbers and limits. Scalars stay text, so `010`, `1e-5` and `no` reach a shell as written."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from doctorial import limits
from doctorial.errors import Refusal, suggest


@dataclass(frozen=True)
class Entry:
    """A YAML value that knows where it stands, and can insist on its own shape."""

    value: str | list[Entry] | dict[str, Entry] | None
    path: str
    line: int
    name: str = "the top level"
    size: int = 1

    def refuse(self, message: str, fix: str = "") -> Refusal:
        return Refusal(message, path=self.path, line=self.line, fix=fix)

    def mapping(self, known: Collection[str] | None = None) -> dict[str, Entry]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.refuse(f"{self.name} must be a mapping", "Write `key: value` lines there.")
        for key, entry in self.value.items():
            if known is not None and key not in known:
                raise entry.refuse(f'unknown key "{key}" in {self.name}', suggest(key, known))
        return self.value

    def text(self) -> str:
        if isinstance(self.value, list | dict):
            raise self.refuse(f"{self.name} must be a single value", "Put it in quotes if it is meant as text.")
        return self.value or ""

    def items(self) -> list[Entry]:
        """A list's items. A single value counts as a list of one."""
        if isinstance(self.value, list):
            return [replace(item, name=f"each item of {self.name}") for item in self.value]
        return [] if self.value is None else [self]

    def flag(self) -> bool:
        word = self.text().lower()
        if word not in ("true", "yes", "on", "false", "no", "off"):
            raise self.refuse(f"{self.name} must be true or false")
        return word in ("true", "yes", "on")


def parse_yaml(text: str, path: str, first_line: int = 1, *, repeats: bool = False) -> Entry:
    """With `repeats`, a key may be given again and the last one wins, as other tools allow in their files."""
    import yaml

    try:
        events = yaml.parse(text, Loader=yaml.BaseLoader)
        builder = _Builder(events, path, first_line, repeats)
        documents = [builder.build(next(events), 0) for event in events if isinstance(event, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        fix = "Indent with spaces, not tabs." if r"'\t'" in str(error.problem) else "Check the indentation and quotes."
        raise Refusal(f"invalid YAML: {error.problem}", path=path, line=line, fix=fix) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two come from escapes like "\U99999999"
        line = first_line + text.count("\n", 0, getattr(error, "position", 0))
        problem = str(error).partition("\n")[0]
        raise Refusal(f"invalid YAML: {problem}", path=path, line=line, fix="Remove that character.") from None
    documents = [document for document in documents if document.value is not None]
    if len(documents) > 1:
        raise documents[1].refuse("a second YAML document starts here", "Remove the `---` line before it.")
    return documents[0] if documents else Entry(None, path, first_line)


class _Builder:
    def __init__(self, events: Iterator[Any], path: str, first_line: int, repeats: bool) -> None:
        self.events, self.path, self.first_line, self.repeats = events, path, first_line, repeats
        self.anchors: dict[str, Entry] = {}

    def build(self, event: Any, depth: int) -> Entry:
        kind = type(event).__name__
        entry = Entry(None, self.path, self.first_line + event.start_mark.line)
        if depth > limits.NESTING:
            raise entry.refuse(f"YAML is nested past the limit of {limits.NESTING} levels", "Flatten it.")
        if kind == "AliasEvent":
            if event.anchor not in self.anchors:
                raise entry.refuse(f"*{event.anchor} names no earlier anchor", "Put a value like `*.md` in quotes.")
            return self.anchors[event.anchor]
        if kind == "ScalarEvent":
            if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in event.value):
                raise entry.refuse("an escape here makes a character that is not text", "Remove it.")
            is_null = not event.style and event.value in ("", "~", "null")
            entry = replace(entry, value=None if is_null else event.value)
        else:
            children, size = [], 1
            while not type(child := next(self.events)).__name__.endswith("EndEvent"):
                children.append(self.build(child, depth + 1))
                if (size := size + children[-1].size) > limits.YAML_VALUES:
                    message = f"YAML expands past the limit of {limits.YAML_VALUES:,} values"
                    raise entry.refuse(message, "Use fewer aliases.")
            value = _pairs(children, self.repeats) if kind == "MappingStartEvent" else children
            entry = replace(entry, value=value, size=size)
        if event.anchor:
            self.anchors[event.anchor] = entry
        return entry


def _pairs(children: list[Entry], repeats: bool) -> dict[str, Entry]:
    merged: dict[str, Entry] = {}
    own: dict[str, Entry] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        name = replace(key, name="a key").text()
        if name == "<<":
            for source in value.items():
                merged = source.mapping() | merged
        elif name in own and not repeats:
            raise key.refuse(f'"{name}" is already given on line {own[name].line}', "Remove one of the two.")
        else:
            own[name] = replace(value, name=f'"{name}"', line=key.line)
    return merged | own
