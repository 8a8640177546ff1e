"""Finds what a block needs from one that is left alone, and what it would do a second time."""

import re
from collections.abc import Sequence
from itertools import pairwise

from doctorial.adopt.commands import deletes, subcommands
from doctorial.adopt.decision import Decision
from doctorial.adopt.effects import Resource, depends_on_folder, files_made, mentions, plain, resources_made
from doctorial.commands.shell import Call
from doctorial.tools.verbs import is_cloud_tool

CHOICE_IN_COMMENT = re.compile(r"^\s*#+\s*(?:or\b|alternative|(?:option|method) +(?:2|B)\b)", re.IGNORECASE | re.M)
CAN_BE_REPEATED = re.compile(r"export|ls|cat|echo|cd|source|.* (?:install|list|describe|get|logs|status)\b.*")
IN_TABS = "put alternatives in tabs to run each"


def why_it_cannot_follow(decision: Decision, before: Sequence[Decision]) -> str:
    """`before` holds the earlier blocks that a reader can see with this one, tagged or not."""
    tagged = [other for other in before if not other.reason]
    return _holds_alternatives(decision) or _made_again(decision, tagged) or _unmet_need(decision, before)


def why_out_of_turn(decision: Decision, tagged: Sequence[Decision]) -> str:
    """For an item of a list of commands, which come in no order: it deletes what a later one uses."""
    if not decision.calls or not all(map(deletes, decision.calls)):
        return ""
    later = [other for other in tagged if other.line > decision.line]
    made = {one for other in tagged if other.line < decision.line for one in _resources(other)}
    for kind, name in sorted(made - {one for other in later for one in _resources(other)}):
        is_deleted = any(kind.split()[-1] in call.texts and mentions(call, name) for call in decision.calls)
        user = next((other for other in later if any(mentions(call, name) for call in other.calls)), None)
        if is_deleted and user:
            return f"it is one of a list of commands, and deletes {name}, which line {user.line} uses"
    return ""


def _holds_alternatives(decision: Decision) -> str:
    """An "Or" in a comment counts only between two uses of one command that a reader would not run both."""
    for first, second in pairwise(call for call in decision.calls if not call.scope.subshells):
        between = first.scope.script.code[first.node.end : second.node.start]
        name = " ".join([first.program, *subcommands(first)])
        is_same = first.program == second.program and subcommands(first)[:2] == subcommands(second)[:2]
        if is_same and CHOICE_IN_COMMENT.search(between) and not CAN_BE_REPEATED.fullmatch(name):
            return f"it holds alternatives: {IN_TABS}"
    return ""


def _made_again(decision: Decision, tagged: Sequence[Decision]) -> str:
    """Two creations under one name are a choice, unless something deletes or renames in between."""
    if any(map(deletes, decision.calls[:1])):
        return ""
    resources = _resources(decision)
    changed = _renamed(decision, tagged)
    for at, other in reversed(list(enumerate(tagged))):
        if any(map(deletes, other.calls)):
            break
        for resource in sorted(resources & _resources(other)):
            if not changed & set(re.findall(r"\w+", resource.name)):
                return f"it makes {resource.name} again, as line {other.line} did: {IN_TABS}"
        changed |= _renamed(other, tagged[:at])
    return ""


def _resources(decision: Decision) -> set[Resource]:
    return {resource for call in decision.calls for resource in resources_made(call)}


def _renamed(decision: Decision, tagged: Sequence[Decision]) -> set[str]:
    """The variables that it sets, less those that it sets to the same plain text again."""
    old = {one.name: one.value.spelling for other in tagged for one in other.shell.assignments}
    new = ((one.name, one.value.spelling) for one in decision.shell.assignments)
    return {name for name, spelling in new if "$" in spelling or old.get(name) != spelling}


def _unmet_need(decision: Decision, before: Sequence[Decision]) -> str:
    have = {name for other in (*before, decision) if not other.reason for name in _products(other)}
    is_set = {one.name for other in (*before, decision) if not other.reason for one in other.shell.assignments}
    reads = {read.name for read in decision.shell.reads if not read.is_optional} - is_set
    for other in (other for other in reversed(before) if other.reason):
        # A plain value can come from the config instead. What a command computes cannot.
        computed = {one.name for one in other.shell.assignments if "$(" in one.value.spelling}
        needs = [f"${name}" for name in sorted(computed & reads)]
        for name in sorted(_products(other) - have):
            needs += [name] if any(_uses(call, name, other) for call in decision.calls) else []
        if needs:
            return f"it needs {needs[0]} from line {other.line}, which is left alone"
    return _lost_folder(decision, before)


def _products(decision: Decision) -> set[str]:
    names = {name for call in decision.calls for name in files_made(call)} | {plain(decision.file)}
    names |= {resource.name for resource in _resources(decision)}
    if any("get-credentials" in call.texts or call.program in ("xpk", "gcluster") for call in decision.calls):
        names.add("credentials")
    return names - {"", ".", "..", "$HOME"}


def _uses(call: Call, name: str, maker: Decision) -> bool:
    if name == "credentials":
        return call.program == "kubectl" and any("get-credentials" in one.texts for one in maker.calls)
    if any(resource.name == name for resource in _resources(maker)):
        return is_cloud_tool(call.program) and mentions(call, name)
    # A folder such as `kit` is also the name of a program and a package, which another way may have given.
    is_path = call.program in ("cd", "ls", "cp", "mv") or not re.fullmatch(r"[\w-]+", name)
    return mentions(call, name) and (is_path or any(f"{name}/" in text for text in call.texts))


def _lost_folder(decision: Decision, before: Sequence[Decision]) -> str:
    """After a `cd` that the reader types and a run does not, relative paths lead elsewhere."""
    moved_at = 0
    for other in (*before, decision):
        for call in other.calls:
            if call.program == "cd" and not call.scope.subshells and other.is_missed:
                moved_at = other.line
            elif call.program == "cd" and not other.reason and not depends_on_folder(call):
                moved_at = 0
            elif other is decision and moved_at and depends_on_folder(call):
                return f"it needs the folder that line {moved_at} changes to, which is left alone"
    return ""
