"""Writes YAML with comments, and adds to a YAML file without changing a byte that it has."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import yaml

from doctorial.reports.text import CONTROL


class Noted(NamedTuple):
    """A value with a comment, which stands beside a scalar and above anything else."""

    value: "Tree"
    comment: str


class Anchor(NamedTuple):
    """A mapping that is written out where it first stands, and by its name from then on."""

    name: str
    value: Mapping[str, "Tree"]


class Lines(list[Noted]):
    """A list that is written with one item a line."""


Tree: TypeAlias = "str | list[str] | Lines | Noted | Anchor | Mapping[str, Tree]"


def to_yaml(tree: Tree, indent: int = 0, anchors: set[str] | None = None) -> Iterator[str]:
    margin, anchors = " " * indent, set() if anchors is None else anchors
    if isinstance(tree, Noted | Anchor):
        yield from to_yaml(tree.value, indent, anchors)
    elif isinstance(tree, Mapping):
        for key, entry in tree.items():
            value, comment = entry if isinstance(entry, Noted) else (entry, "")
            if isinstance(value, Anchor) and value.name in anchors:
                yield f"{margin}{scalar(key)}: *{value.name}"
            elif isinstance(value, Lines | Anchor) or (isinstance(value, Mapping) and any(value.values())):
                anchors.update([value.name] if isinstance(value, Anchor) else [])
                yield from (f"{margin}# {line}" for line in comment.splitlines())
                yield f"{margin}{scalar(key)}:" + (f" &{value.name}" if isinstance(value, Anchor) else "")
                yield from to_yaml(value, indent + 2, anchors)
            else:
                yield f"{margin}{scalar(key)}: {_flow(value)}{_beside(comment)}"
    else:
        yield from (
            f"{margin}- {_flow(item)}{_beside(item.comment if isinstance(item, Noted) else '')}" for item in tree
        )


def scalar(text: str) -> str:
    """YAML that stands for this text, whatever it holds."""
    if re.fullmatch(r"\w(?:[\w./ -]|:(?=/))*(?<! )", text, re.ASCII) and text != "null":
        return text
    return json.dumps(CONTROL.sub("?", text), ensure_ascii=False)


def extended(text: str, additions: Mapping[str, Tree]) -> str | None:
    """The text with these keys and items added. None if it would then mean anything but the two together."""
    ending = next(iter(re.findall(r"\r\n|\r|\n", text)), "\n")
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        inserts = list(_inserts(root, additions, text)) if root else [(len(text), list(to_yaml(additions)))]
        result = text
        # Of two at one place, the inner comes first, and so goes in last.
        for at, new in sorted(inserts, key=lambda insert: insert[0])[::-1]:
            gap = ending if isinstance(new, list) and text[:at][-1:] not in ("", "\r", "\n") else ""
            piece = new if isinstance(new, str) else "".join(line + ending for line in new)
            result = result[:at] + gap + piece + result[at:]
        wanted = _merged(_load(text), _load("\n".join(to_yaml(additions))))
        return result if _load(result) == wanted else None
    except yaml.YAMLError:
        return None


def _inserts(node: yaml.Node, additions: Tree, text: str) -> Iterator[tuple[int, str | list[str]]]:
    """Each offset, with the text or the whole lines that go there."""
    additions = additions.value if isinstance(additions, Noted) else additions
    if isinstance(node, yaml.MappingNode) and isinstance(additions, Mapping):
        given = {key.value: (key, value) for key, value in node.value}
        for name in (name for name in additions if name in given):
            key, value = given[name]
            if value.value == "":
                yield _end_of_block(text, key), list(to_yaml(additions[name], key.start_mark.column + 2))
            else:
                yield from _inserts(value, additions[name], text)
        additions = {name: value for name, value in additions.items() if name not in given}
    if not additions or not isinstance(node, yaml.CollectionNode):
        return
    if node.flow_style:
        closing = node.end_mark.index - 1
        yield closing, ("" if text[:closing].rstrip()[-1] in "[{," else ", ") + _flow(additions)[1:-1]
    elif isinstance(node, yaml.MappingNode):
        last = node.value[-1][0]
        yield _end_of_block(text, last), list(to_yaml(additions, last.start_mark.column))
    else:
        last = node.value[-1]
        dash = last.start_mark.column - (last.start_mark.index - text.rfind("-", 0, last.start_mark.index))
        yield _end_of_block(text, last), list(to_yaml(additions, dash))


def _end_of_block(text: str, first: yaml.Node) -> int:
    """The offset after the line of `first`, and after all that is indented under it."""
    column, end = first.start_mark.column, None
    for line in re.compile(r"( *)([^\r\n]*)(?:\r\n|\r|\n|\Z)").finditer(text, first.start_mark.index):
        is_inside = len(line[1]) > column or (len(line[1]) == column and line[2].startswith("- "))
        if end is None or (is_inside and line[2]):
            end = line.end()
        elif line[2] and not line[2].startswith("#"):
            break
    return end or len(text)


def _flow(tree: Tree) -> str:
    if isinstance(tree, Noted | Anchor):
        return _flow(tree.value)
    if isinstance(tree, Mapping):
        return "{" + ", ".join(f"{scalar(key)}: {_flow(value)}" for key, value in tree.items()) + "}"
    return scalar(tree) if isinstance(tree, str) else f"[{', '.join(map(_flow, tree))}]"


def _beside(comment: str) -> str:
    return f"  # {' '.join(CONTROL.sub('?', comment).split())}" if comment else ""


def _load(text: str) -> Any:
    return yaml.load(text, yaml.BaseLoader)


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return [*old, *new] if isinstance(old, list) and isinstance(new, list) else new
