"""Tells which commands before `&&` only ask a question, so that their failure is an answer."""

from itertools import takewhile
from typing import Literal

from doctorial.syntax import Node

PRINTERS = frozenset({"echo", "printf"})
# Around a search, these let it find nothing.
NO_MATCH = ("{ ", " || { [ $? = 1 ]; } 2>/dev/null; }")


def is_test(command: Node) -> bool:
    return command.kind == "test" or command.program in ("test", "[")


def is_guard(pipeline: Node) -> bool:
    commands = pipeline.children
    return len(commands) == 1 and (commands[0].kind == "calculation" or is_test(commands[0]) or _probes(commands[0]))


def _probes(command: Node) -> bool:
    """Whether it asks for a program and drops the answer's text, as `command -v nvcc >/dev/null` does."""
    names = [word.literal for word in command.of_kind("word")]
    targets = (word.literal for redirect in command.of_kind("redirect") for word in redirect.children)
    return (command.program in ("which", "type", "hash") or names[:2] == ["command", "-v"]) and "/dev/null" in targets


def chain(commands: Node) -> list[Node]:
    """The pipelines of a list, up to its first `||`."""
    return [part for part in takewhile(lambda part: part.value != "||", commands.children) if part.kind == "pipeline"]


def jump(pipeline: Node) -> Literal["leaves", "skips", "fails"] | None:
    """What it ends by doing: `break` or `return 0` leaves, `continue` skips, and `exit 1` fails."""
    if len(pipeline.children) != 1:
        return None
    if (command := pipeline.children[0]).kind == "group":
        last = command.children[0].children[-1].children
        return jump(last[0]) if len(last) == 1 else None
    if command.program in ("exit", "return"):
        status = [*(word.literal for word in command.of_kind("word")), "0"][1]
        return None if status is None else "leaves" if status == "0" else "fails"
    return "leaves" if command.program == "break" else "skips" if command.program == "continue" else None


def questions(commands: Node) -> set[int]:
    """The start of each pipeline of a list that is a test, is negated, or leads to `continue` or `exit 1`."""
    pipelines = commands.of_kind("pipeline")
    found = [part for part in pipelines[:-1] if part.operator == "!" or is_guard(part)]
    *before, last = chain(commands)
    if before and jump(last) == "skips":
        found += before
    elif before and jump(last) == "fails":
        # In `cd out && grep nan log && echo bad && exit 1`, only the grep is meant to fail.
        found += [part for part in before if not any(one.program in PRINTERS for one in part.children[-1:])][-1:]
    return {part.start for part in found}


def may_end_false(node: Node) -> bool:
    """Whether `node` can end non-zero though nothing in it failed: through a question before `&&`."""
    return any(questions(part) for part in node.walk() if part.kind == "list")


def tested_searches(tree: Node) -> set[int]:
    """The start of each search that a test expects to find nothing, as in `[ -z "$(grep nan log)" ]`."""
    tests = (node for node in tree.walk() if is_test(node) and _expects_nothing(node))
    return {node.start for test in tests for node in test.walk() if node.program in ("grep", "egrep", "pgrep")}


def _expects_nothing(test: Node) -> bool:
    words = {word.literal for word in test.of_kind("word")}
    return "-z" in words or not (words.isdisjoint(("=", "==", "-eq")) or words.isdisjoint(("", "0")))
