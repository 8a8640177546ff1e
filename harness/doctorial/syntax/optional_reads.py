"""Finds the places where a page reads a variable that it knows may be unset."""

import re
from collections.abc import Iterator

from doctorial.syntax.tree import Node

SEARCH_PATH = re.compile(
    r"(PYTHON|MAN|INFO|CLASS|C|\w*LIBRARY_|\w+_INCLUDE_|PKG_CONFIG_|CMAKE_PREFIX_|NODE_)PATH|LD_PRELOAD"
)
# Only in these does a colon part the items of a list. In `IMAGE=$IMAGE:v2` it does not.
COLON_LIST = re.compile(r"\w*(PATHS?|DIRS|KUBECONFIG)")
# The start of a value, up to some place within it.
BARE_VALUE = r"""(?:[^\s"';&|]|"[^"\s]*")*"?"""
QUOTED_VALUE = r"""\\?["'][^"'\n]*"""
SWITCH_POSITIONS = frozenset({"", "0", "1", "true", "false", "yes", "no", "y", "n", "on", "off"})
JOINERS = frozenset({"!", "-a", "-o", "(", ")"})


def optional_reads(tree: Node, text: str) -> set[int]:
    """The start of each parameter in a search path, in a list that grows, or in or under a test for it."""
    found = set()
    for node in tree.walk():
        if node.kind == "assignment":
            own = (part for part in node.walk() if part.kind == "parameter" and _name(part) == node.value)
            found |= {part.start for part in own if _is_item(part, text, node.start, node.end)}
        elif node.kind == "parameter" and (SEARCH_PATH.fullmatch(node.value) or _extends_itself(node, text)):
            found.add(node.start)
        elif names := _guarded_names(node):
            found |= {part.start for part in node.walk() if part.kind == "parameter" and part.value in names}
    return found


def _name(parameter: Node) -> str:
    return parameter.value.partition("[")[0]


def _is_item(parameter: Node, text: str, start: int, end: int, *, spaces: bool = True) -> bool:
    """Whether a list's separator stands beside it, in the value from `start` to `end`: `FLAGS="$FLAGS --x"`."""
    before, after = text[start : parameter.start].rstrip("\"'"), text[parameter.end : end].lstrip("\"'")
    separators = "," + ":" * bool(COLON_LIST.fullmatch(_name(parameter))) + " \n" * spaces
    return not parameter.operator and any(separator in before[-1:] + after[:1] for separator in separators)


def _extends_itself(parameter: Node, text: str) -> bool:
    """In an assignment that is only text to this shell, as an argument of `env`, `--env` or `--command`."""
    head = f"{_name(parameter)}="
    if (start := text.rfind(head, 0, parameter.start)) < 0 or re.match(r"[\w.-]", text[start - 1 : start]):
        return False
    before = text[start + len(head) : parameter.start]
    is_quoted = bool(re.fullmatch(QUOTED_VALUE, before))
    is_in_value = is_quoted or bool(re.fullmatch(BARE_VALUE, before))
    return is_in_value and _is_item(parameter, text, start, parameter.end + 2, spaces=is_quoted)


def _guarded_names(node: Node) -> set[str]:
    """The variables that an `if`, a `case`, a loop or a list tests before it does anything with them."""
    if node.kind == "case" and any(pattern.literal == "" for pattern in node.of_kind("word")[1:]):
        return {part.value for part in node.children[0].walk() if part.kind == "parameter"}
    if node.kind == "list":
        pipelines = node.of_kind("pipeline")
        lists = [node] if len(pipelines) > 1 or pipelines[0].operator else []
    else:
        lists = [one for condition in node.of_kind("condition") for one in condition.children]
    tests = (command for one in lists for pipeline in one.children for command in pipeline.children)
    # A loop that sets what it compares starts with none: `while [ "$STATE" != done ]; do STATE=...`.
    renewed = {part.value for part in node.walk() if part.kind == "assignment"} if node.kind == "while" else set()
    return {name for test in tests for name in _tested_names(test, renewed)}


def _tested_names(test: Node, renewed: set[str]) -> Iterator[str]:
    words = test.of_kind("word")
    if test.program in ("[", "test"):
        words = words[1 : -1 if test.program == "[" else None]
    elif test.kind != "test":
        return
    for index, word in enumerate(words):
        parts = [part for child in word.children for part in (child.children if child.kind == "double" else [child])]
        names = [part.value for part in parts if part.kind == "parameter"]
        before = words[index - 1].literal if index else "!"
        after, other, *_ = [*(one.literal for one in words[index + 1 : index + 3]), None, None]
        is_one_word = test.kind == "test" or word.children[0].kind == "double"  # a bare `[ -n $X ]` always holds
        stands_alone = before in JOINERS and (index + 1 == len(words) or after in JOINERS)
        padding = "".join(part.value for part in parts if part.kind == "literal")  # as in `[ "x$X" = x ]`
        is_switch = other is not None and other.removeprefix(padding).lower() in SWITCH_POSITIONS
        if before == "-z" or (before == "-n" and is_one_word) or stands_alone:
            yield from names
        elif after in ("=", "==", "!=") and (is_one_word or padding):
            yield from (name for name in names if is_switch or name in renewed)
