"""YAML and JSON as kubectl reads them, with the line of every value.

kubectl's dialect is YAML 1.1 without dates or base 60: `y` and `off` are booleans, `010` is 8, and `1e3` is 1000.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from doctorial import limits

SEPARATOR = re.compile(r"^---(.*)\n?", re.MULTILINE)
JSON_START = re.compile(r"\s*(?=\{)")
WORDS: dict[str, object] = {
    spelling: value
    for words, value in [("y yes true on", True), ("n no false off", False), ("null ~", None)]
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
INTEGER = re.compile(r"([-+]?)(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
NOT_IN_JSON = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
UNCLOSED = re.compile(r"flow (sequence|mapping)|simple key|end of stream")  # so the fault is where it was opened
FIXES = {  # by what the line holds
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace its no-break spaces with plain ones.",
    "```": "Remove the Markdown fence.",
    "": "Check the indentation and quotes.",
}
TEXT_TAG = "tag:yaml.org,2002:str"


class NotYaml(Exception):
    """`problem` is in kubectl's words, which count lines from the start of the document. `line` is of the file."""

    def __init__(self, problem: str, line: int, fix: str) -> None:
        super().__init__(problem)
        self.problem, self.line, self.fix = problem, line, fix


class NotRead(Exception):
    """YAML that kubectl may well take, but that is past a limit here or has a tag."""


@dataclass(frozen=True)
class Node:
    value: Any
    line: int
    parts: Mapping[str | int, "Node"] = field(default_factory=dict)
    size: int = 1  # in values, once its aliases are expanded
    height: int = 0  # in levels, likewise

    def line_of(self, path: Sequence[str | int]) -> int:
        """Or of the nearest thing around it, if it is absent."""
        return self.parts[path[0]].line_of(path[1:]) if path and path[0] in self.parts else self.line


def read_documents(text: str) -> Iterator[Node]:
    """Those that are not empty. As with kubectl, the ones before a fault are given out."""
    start, line = 0, 1
    while opening := JSON_START.match(text, start):
        try:
            value, end = json.JSONDecoder(parse_constant=int).raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            break  # it may be YAML in braces
        yield _with_lines(value, text[start:end], line)
        start, line = end, line + text.count("\n", start, end)
    for separator in [*SEPARATOR.finditer(text, start), None]:
        if separator and separator[1].strip()[:1] not in ("", "#"):
            at = line + text.count("\n", start, separator.start())
            raise NotYaml(f"invalid Yaml document separator: {separator[1].strip()}", at, "Give --- a line of its own.")
        end = separator.end() if separator else len(text)
        node = read_yaml(text[start : separator.start() if separator else end], line)
        if node.value is not None:
            yield node
        start, line = end, line + text.count("\n", start, end)


def _with_lines(value: object, text: str, line: int) -> Node:
    """JSON that YAML cannot read has only the line of its start."""
    try:
        node = read_yaml(text.replace("\t", " ").replace("\\u", "u"), line)
    except NotYaml:
        return Node(value, line)
    return Node(value, node.line, node.parts)


def read_yaml(text: str, first_line: int = 1) -> Node:
    """One document. Its parser is libyaml, of which kubectl's is a port, so both refuse the same in the same words."""
    import yaml

    events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                return _Builder(events, first_line).build(next(events), 0)
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line if error.problem_mark else 0
        shown = row + (row > 0 and isinstance(error, yaml.scanner.ScannerError))
        if error.context_mark and UNCLOSED.search(f"{error.context} {error.problem}"):
            row = error.context_mark.line
        problem = f"line {shown}: {error.problem}" if shown else str(error.problem)
        written = "".join(text.split("\n")[row : row + 1])
        fix = next(fix for sign, fix in FIXES.items() if sign in written)
        raise _unconvertible(problem, first_line + row, fix) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise _unconvertible("control characters are not allowed", line, "Remove that character.") from None
    return Node(None, first_line)


def _unconvertible(problem: str, line: int, fix: str) -> NotYaml:
    return NotYaml(f"error converting YAML to JSON: yaml: {problem}", line, fix)


class _Builder:
    def __init__(self, events: Iterator[Any], first_line: int) -> None:
        self._events, self._first_line = events, first_line
        self._anchors: dict[str, Node] = {}
        self._written = 0  # values, not counting what aliases add

    def build(self, event: Any, depth: int) -> Node:
        kind, line = type(event).__name__, self._first_line + event.start_mark.line
        self._written += 1
        if (
            depth + (self._anchors.get(event.anchor, Node(None, 0)).height if kind == "AliasEvent" else 0)
            > limits.NESTING
        ):
            raise NotRead(
                f"line {line} of a manifest is nested past the emulated cluster's limit of {limits.NESTING} levels"
            )
        if self._written > limits.YAML_VALUES:
            raise NotRead(f"a manifest has more than {limits.YAML_VALUES:,} values, the emulated cluster's limit")
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                fix = "Put a value that begins with * in quotes."
                raise _unconvertible(f"unknown anchor '{event.anchor}' referenced", line, fix)
            return self._anchors[event.anchor]
        if kind == "ScalarEvent":
            if event.tag not in (None, TEXT_TAG):
                raise NotRead(
                    f"the YAML tag {event.tag}, on line {line} of a manifest, is not modelled by the emulated cluster"
                )
            value = event.value if event.tag or event.style else _typed(event.value, line)
            node = Node(value, line, size=1 + len(event.value) // 64)
        else:
            children, size = [], 1
            while not type(child := next(self._events)).__name__.endswith("EndEvent"):
                children.append(self.build(child, depth + 1))
                if (size := size + children[-1].size) > self._written + limits.YAML_VALUES:
                    raise _unconvertible("document contains excessive aliasing", line, "Use fewer aliases.")
            height = 1 + max((child.height for child in children), default=0)
            if kind == "MappingStartEvent":
                parts = _pairs(children)
                node = Node({key: part.value for key, part in parts.items()}, line, parts, size, height)
            else:
                node = Node([child.value for child in children], line, dict(enumerate(children)), size, height)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node


def _pairs(children: list[Node]) -> dict[str | int, Node]:
    """Of two values for a key the later wins, even if a merge brings it."""
    parts: dict[str | int, Node] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if key.value == "<<":
            for source in reversed(list(node.parts.values())) if isinstance(node.value, list) else [node]:
                if not isinstance(source.value, dict):
                    raise _unconvertible("map merge requires map or sequence of maps as the value", key.line, "")
                parts |= source.parts
        elif key.value is None or isinstance(key.value, dict | list):
            fix = "Fill in a template's {{ ... }} first, or put it in quotes if it is meant as text."
            raise _unconvertible(f"invalid map key: {json.dumps(key.value)[:80]}", key.line, fix)
        else:
            name = key.value if isinstance(key.value, str) else json.dumps(key.value)
            parts[name] = replace(node, line=key.line)
    return parts


def _typed(text: str, line: int) -> object:
    if not text or text in WORDS:
        return WORDS.get(text)
    if NOT_IN_JSON.fullmatch(text):
        raise NotYaml(f"error converting YAML to JSON: json: unsupported value: {text}", line, "Put it in quotes.")
    digits = text.replace("_", "") if text[0] in "+-0123456789" else text
    if len(digits) < 70 and (whole := INTEGER.fullmatch(digits)):
        return int(whole[1] + re.sub(r"^0(?=[0-7])", "0o", whole[2]), 0)
    if FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number  # JSON keeps no ".0"
    return text


def to_yaml(value: object) -> str:
    """As kubectl writes it, so that text which would be read as something else is in quotes."""
    import yaml

    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        def ignore_aliases(self, _: object) -> bool:
            return True

    def represent(dumper: Any, text: str) -> Any:
        is_text = not NOT_IN_JSON.fullmatch(text) and _typed(text, 0) == text
        is_text = is_text and dumper.resolve(yaml.ScalarNode, text, (True, False)) == TEXT_TAG
        return dumper.represent_scalar(TEXT_TAG, text, "|" if "\n" in text else None if is_text else '"')

    Dumper.add_representer(str, represent)
    return yaml.dump(value, Dumper=Dumper, allow_unicode=True).removesuffix("...\n").removesuffix("\n")
