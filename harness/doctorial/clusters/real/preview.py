"""What a real run will submit and the most that it can use, as far as its pages show. Runs nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from doctorial.clusters.real.intents import SUBMITS, submit_of
from doctorial.clusters.real.session import NOT_COVERED
from doctorial.config import Target
from doctorial.pages.model import Line
from doctorial.plan import Plan, Statement, shell_variables
from doctorial.secrets import Secrets
from doctorial.syntax import Node, parse
from doctorial.text import clock, shown
from doctorial.tools import TOOLS
from doctorial.tools import parse as parse_words

UNKNOWN = "\0"  # stands before text that only the run will know
REPEATING = {"for": "a loop", "while": "a loop", "function": "a function"}
STRAIGHT = ("script", "list", "pipeline")
FORGETTING = frozenset({"source", ".", "eval", "read", "unset", "mapfile", "readarray", "getopts", "let"})
DECLARING = frozenset({"export", "declare", "typeset", "readonly"})
THROUGH_PATH = frozenset({"env", "time", "timeout", "nohup", "command", "exec", "xargs", "nice"})
UNCOUNTED = re.compile(
    r"gcloud (alpha |beta )?(compute (tpus \S+|instances)|container (clusters|node-pools)) create\S*"
    r"|xpk cluster create\S*|gcluster deploy|ray up|python3? -m trainer\.cluster( \w+)?"
    r"|kubectl delete (node|namespace)s?\b"
)


@dataclass(frozen=True)
class Expected:
    """A submission that a page spells out."""

    line: Line
    launcher: str
    name: str
    chips: int | None
    seconds: float  # the longest that it can last, by the page's timeouts
    repeats_in: str  # what may make it more than once
    is_unseen: bool  # whether it would go round the wrappers


def preview(profile: str, target: Target, plans: Sequence[Plan]) -> str:
    lines = [f'This runs on the real cluster {target} (profile "{profile}"), and uses gs://{target.bucket}.']
    found: list[Expected] = []
    for plan in plans:
        found += (own := list(expected_submissions(plan)))
        lines.append(shown(plan.page.path) + (f" [{plan.variant}]" if plan.variant else ""))
        lines += [f"  {_describe(one)}" for one in own] or ["  no submission by xpk or gcluster is written on the page"]
        lines += _uncounted(plan)
    cap = target.max_chip_hours
    if unclear := next((one for one in found if one.chips is None or one.repeats_in), None):
        why = f"is in {unclear.repeats_in}" if unclear.repeats_in else "has a size that only the run will show"
        lines.append(f"What these can use is unknown, because {_place(unclear.line)} {why}.")
    elif found:
        hours = sum((one.chips or 0) * one.seconds for one in found) / 3600
        lines.append(f"These can use {hours:.3g} chip-hours, if every step lasts until its timeout.")
    lines += [
        f"The run can use at most {cap:g} chip-hours: max_chip_hours stops it, and counts what scripts submit too.",
        "The cap and the clean-up cover workloads, for as long as this command runs and can reach the cluster.",
        f"They do not cover {NOT_COVERED}.",
    ]
    return Secrets(secret for plan in plans for secret in plan.secrets).mask("\n".join(lines))


def expected_submissions(plan: Plan) -> Iterator[Expected]:
    variables, set_by_functions = shell_variables(plan), set[str]()
    steps = [step for step in (*plan.steps, *plan.cleanup) if not step.skipped]
    for place, step in enumerate(steps):
        # The harness waits for workloads after the steps, and again after the cleanup.
        waits = 1 + (step.tags.role == "test" and bool(plan.cleanup))
        seconds = sum(later.timeout for later in steps[place:]) + waits * plan.timeout
        for statement in (statement for statement in step.statements if not statement.error):
            outer = "a step with retry=" if step.tags.retry else ""
            tree = parse(statement.text)
            functions = (node for node in tree.walk() if node.kind == "function")
            set_by_functions |= {node.value for one in functions for node in one.walk() if node.kind == "assignment"}
            for node, repeats_in in _commands(tree, statement.text, variables, outer):
                for name in set_by_functions:
                    variables.pop(name, None)
                if expected := _submission(node, statement, variables, seconds, repeats_in):
                    yield expected


def _commands(
    node: Node, text: str, variables: dict[str, str], repeats_in: str, is_certain: bool = True
) -> Iterator[tuple[Node, str]]:
    """In order, keeping `variables` to those whose values are certain when each command runs."""
    if node.kind == "command":
        yield node, repeats_in
        if node.program in FORGETTING:
            variables.clear()
        for assignment in node.of_kind("assignment") if node.program in DECLARING or not node.of_kind("word") else ():
            value = "".join(_text(word, text, variables) for word in assignment.children)
            is_plain = is_certain and text.startswith(f"{assignment.value}=", assignment.start)
            variables[assignment.value] = value if is_plain else f"{UNKNOWN}${assignment.value}"
    is_certain = is_certain and node.kind in STRAIGHT and (node.kind == "script" or len(node.children) == 1)
    for child in node.children:
        yield from _commands(child, text, variables, REPEATING.get(node.kind, repeats_in), is_certain)


def _text(node: Node, text: str, variables: Mapping[str, str]) -> str:
    if (literal := node.literal) is not None:
        return literal
    if node.kind in ("word", "double"):
        return "".join(_text(child, text, variables) for child in node.children)
    is_plain = node.kind == "parameter" and node.operator in ("", "?", ":?") and "#" not in text[node.start : node.end]
    return variables[node.value] if is_plain and node.value in variables else UNKNOWN + text[node.start : node.end]


def _submission(
    node: Node, statement: Statement, variables: Mapping[str, str], seconds: float, repeats_in: str
) -> Expected | None:
    words = [_text(word, statement.text, variables) for word in node.of_kind("word")]
    for place, word in enumerate(words):
        launcher = word.rpartition("/")[2].removesuffix(".py").removesuffix(".main")
        if launcher not in SUBMITS or words[0] == "echo":
            continue
        rest = words[place + 1 :]
        parsed = parse_words(TOOLS[launcher], rest, [at for at, later in enumerate(rest) if UNKNOWN in later])
        if parsed.path in SUBMITS[launcher] and not parsed.on("--dry-run") and not parsed.on("--help"):
            submit = submit_of(launcher, parsed)
            # An expansion that is not a flag's value may hold more flags, such as --num-slices.
            values = {value for given in parsed.given.values() for value in given}
            is_open = any(UNKNOWN in one and one not in values and not one.startswith("--") for one in rest)
            # gcluster submits through the kubectl on PATH, but xpk brings its own.
            is_direct = word == "xpk" and (place == 0 or words[0] in THROUGH_PATH)
            is_unseen = launcher == "xpk" and (not is_direct or _changes_path(statement.text, node))
            about = (submit.name.replace(UNKNOWN, ""), None if is_open else submit.chips, seconds + submit.grace)
            return Expected(statement.line_at(node.start), launcher, *about, repeats_in, is_unseen)
    return None


def _changes_path(text: str, launch: Node) -> bool:
    """The wrappers are put first on PATH again only between statements."""
    for node in (node for node in parse(text).walk() if node.start < launch.end):
        activates = node.program in ("source", ".", "conda") and "activate" in text[node.start : node.end]
        if activates or (node.kind == "assignment" and node.value == "PATH"):
            return True
    return False


def _describe(one: Expected) -> str:
    size = f"{one.chips} chips" if one.chips else "a size that is not known yet"
    often = f", in {one.repeats_in}" if one.repeats_in else ""
    return f'{_place(one.line)}: {one.launcher} submits "{one.name}": {size}, for at most {clock(one.seconds)}{often}'


def _uncounted(plan: Plan) -> Iterator[str]:
    for step in (step for step in plan.steps if not step.skipped):
        for statement in step.statements:
            for found in UNCOUNTED.finditer(statement.text):
                place = _place(statement.line_at(found.start()))
                yield f"  {place}: NOT COVERED by the cap or the clean-up: {found[0]}"


def _place(line: Line) -> str:
    return f"{shown(line.path)}:{line.number}"
