"""Rewrites a script that another shell runs, in a pod or under `bash -c`, so that it reports the failures it hides.

The page's own shell stops at a failure. This one must not: it keeps its control flow, its exit status and its way with
signals. So nothing here needs `set -e` or an ERR trap, all of it is plain sh, and the last command is left bare for the
shell to `exec`. Each report is a line of five fields, as the driver's are, added to a file.
"""

import re
import shlex
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from doctorial.shell.conditions import needs
from doctorial.shell.guards import NO_MATCH, may_end_false, questions, tested_searches
from doctorial.shell.handoffs import watch_handoff
from doctorial.shell.helpers import on_one_line
from doctorial.shell.instrument import COUNTING, KILLERS, NEED_THEIR_OWN_SHELL
from doctorial.shell.origins.inbox import find_inbox
from doctorial.shell.origins.telling import ONLY_TELLS, telling, telling_helpers
from doctorial.shell.retries import Retries
from doctorial.shell.rewriter import REWRITER
from doctorial.shell.statuses import READS_STATUS, Entered, read_statuses
from doctorial.syntax import BashSyntaxError, Node, parse
from doctorial.syntax.edits import Edits
from doctorial.syntax.optional_reads import optional_reads

HELPERS = [Path(__file__).with_name(name) for name in ("needs.sh", "watching.sh")]
LEAVE_EARLY = frozenset({"head", "grep", "sed", "awk", "read"})  # these may close the pipe on their writer
CONTROL = frozenset({"exit", "return", "break", "continue", "exec"})
TAKE_FUNCTIONS = frozenset({"alias", "declare", "eval", "export", "trap", "typeset"})
SIMPLE = ("command", "test", "calculation")
HEARD, UNHEARD = "inner", "inner unheard"  # the second where the reader of the output may leave early
# For the shells that this one starts. Another user may be unable to run the rewriter.
WATCH = (
    ' __doctorial_watch() {{ if [ -x {python} ] && [ -r {file} ]; then {rewriter} "$@" || echo "exit $?";'
    ' elif [ "$#" = 3 ]; then printf %s "$3"; else cat; fi; }};'
)
OPENING = "{ __doctorial_reports="
PLAIN_WORD = re.compile(r"[\w./-]+")


class Watch(NamedTuple):
    """Where reports go, and the place on the page that they name."""

    reports: str
    key: int = 0
    offset: int = 0
    variables: bool = False  # whether to report those that are read unset
    is_remote: bool = False  # so the shells that it starts cannot reach the rewriter


class Scope(NamedTuple):
    is_handled: bool = False
    is_seen: bool = False  # the status of what ends here is judged further out
    kind: str = HEARD


def watched(text: str, watch: Watch) -> str:
    """Text that is watched already stays, and so does text that does not parse, for its shell to report."""
    if text.startswith(OPENING):
        return text
    try:
        tree = parse(text)
    except BashSyntaxError:
        return text
    watcher = Watcher(text, tree, watch)
    if watch.offset != ONLY_TELLS:
        watcher.visit(tree, Scope(is_seen=True))
    checked, inbox = watcher.edits.apply(), find_inbox(watch.reports)
    if (body := telling(checked) if inbox else checked) == text:
        return text
    rewriter = shlex.join([*REWRITER, "watch", watch.reports, str(int(watch.variables))])
    helpers = on_one_line(*HELPERS) + (f" {telling_helpers(inbox)}" if body != checked else "")
    if "__doctorial_watch" in body:
        helpers += WATCH.format(python=shlex.quote(REWRITER[0]), file=shlex.quote(REWRITER[-1]), rewriter=rewriter)
    return f"{OPENING}{shlex.quote(watch.reports)} __doctorial_waits=; {helpers} }} 2>/dev/null; {body}"


class Watcher:
    def __init__(self, text: str, tree: Node, watch: Watch) -> None:
        self.text, self.watch, self.edits = text, watch, Edits(text)
        self.place = f"{watch.key} {watch.offset}"
        self.read = read_statuses([Entered(text)]).get(0, frozenset())
        self.needs = needs(tree, text, self.read)
        self.optional = optional_reads(tree, text)
        self.kills = any(node.program in KILLERS and "-0" not in _literals(node) for node in tree.walk())
        self.retries, self.searches = Retries(tree), tested_searches(tree)
        self.unwatched = _unwatched_functions(tree, self.read, self.retries)
        self.has_bare_wait = any(_literals(node) == ["wait"] for node in tree.walk())
        # Under `set -u` the shell stops at them itself, which our check would keep it from doing.
        self.checks_variables = watch.variables and "nounset" not in text and not re.search(r"\bset -\w*u", text)

    def visit(self, node: Node, scope: Scope) -> None:
        if node.kind == "script":
            for child in node.children:
                self.and_or_list(child, scope._replace(is_seen=scope.is_seen and child is node.children[-1]))
        elif node.kind == "condition":
            for child in node.children:
                self.and_or_list(child, scope._replace(is_handled=True))
        elif node.kind == "function":
            if node.value not in self.unwatched:
                self.visit(node.children[0], Scope())
        elif node.kind == "substitution":
            self.substitution(node, scope)
        elif node.kind == "parameter":
            self.parameter(node)
        elif node.kind in ("while", "for"):
            self.loop(node, scope._replace(is_seen=False))
        else:
            for child in node.children:
                self.visit(child, scope)

    def loop(self, node: Node, scope: Scope) -> None:
        before = after = ""
        if not scope.is_handled and (tried := self.retries.first_try.get(node.start)):
            before, after = self.retries.around_loop(node, f"__doctorial_saw {self.report(tried, scope)} || :")
        self.edits.insert(node.start, before)
        for child in node.children:
            self.visit(child, scope)
        self.edits.insert(node.end, after)

    def and_or_list(self, node: Node, scope: Scope) -> None:
        pipelines, operators = node.of_kind("pipeline"), [part.value for part in node.of_kind("operator")]
        in_background = operators[-1:] == ["&"]
        last_or = max((index for index, operator in enumerate(operators) if operator == "||"), default=-1)
        is_seen = (scope.is_seen or in_background) and not may_end_false(node)
        may_fail = questions(node) | self.retries.loop_of.keys()
        for index, pipeline in enumerate(pipelines):
            is_handled = scope.is_handled or node.start in self.read or index <= last_or or pipeline.start in may_fail
            before, after = self.retries.around_try(pipeline)
            self.edits.insert(pipeline.start, before)
            self.pipeline(pipeline, scope._replace(is_handled=is_handled, is_seen=is_seen))
            self.edits.insert(pipeline.end, after, late=True)
        if in_background and self.has_bare_wait and not scope.is_handled and is_seen:
            note = f"__doctorial_started {self.report(node, scope)}"
            self.edits.insert(node.end, f" {{ {note}; }} 2>/dev/null;", late=True)

    def pipeline(self, node: Node, scope: Scope) -> None:
        if not node.children:
            return
        last = node.children[-1]
        has_status = last.kind in SIMPLE or last.kind == "subshell" or bool(last.of_kind("redirect"))
        is_judged = bool(node.operator) or (has_status and not may_end_false(last) and not self.is_exempt(last))
        keeps_stages = len(node.children) > 1 and "PIPESTATUS" in self.text  # which a note would replace
        is_noted = is_judged and not scope.is_handled and not scope.is_seen and not keeps_stages
        self.edits.insert(node.start, "{ " * is_noted)
        scope = scope._replace(is_handled=scope.is_handled or bool(node.operator))
        for index, command in enumerate(node.children[:-1]):
            leaves = any(part.program in LEAVE_EARLY for later in node.children[index + 1 :] for part in later.walk())
            inner = scope._replace(kind=UNHEARD if leaves else scope.kind, is_seen=False)
            is_trapped = not scope.is_handled and self.can_trap(command)
            self.edits.insert(command.start, f"{{ {self.exit_trap(command, inner)}" * is_trapped)
            self.command(command, node.children[index - 1] if index else None, inner)
            self.edits.insert(command.end, "; }" * is_trapped, late=True)
        self.command(last, node.children[-2] if node.children[1:] else None, scope)
        if is_noted:
            note = f'__doctorial_saw {self.report(node if node.operator else last, scope)} "${{_-}}" && : "${{_-}}"'
            self.edits.insert(node.end, f"; {{ {note}; }} 2>/dev/null; }}", late=True)

    def command(self, node: Node, feeder: Node | None, scope: Scope) -> None:
        before = after = ""
        if need := self.needs.get(node.start) if node.kind == "command" else None:
            check = f'__doctorial_needs {self.place} {need.arguments} "${{_-}}" && : "${{_-}}"'
            before, after = "{ ", f"; {{ {check}; }} 2>/dev/null; }}"
        elif node.start in self.searches and not scope.is_handled:
            before, after = NO_MATCH
        self.edits.insert(node.start, before)
        if _literals(node) == ["wait"]:
            self.edits.insert(node.start, "__doctorial_bare_")
        if node.kind == "command" and not scope.is_handled and not self.watch.is_remote:
            opener, closer = watch_handoff(node, feeder, self.place, self.edits)
            self.edits.insert(node.start, opener)
            after = closer + after
        self.visit(node, scope)
        self.edits.insert(node.end, after, late=True)

    def substitution(self, node: Node, scope: Scope) -> None:
        if not node.children or not (lists := node.children[0].children):
            return
        scope = scope._replace(is_seen=False, kind=UNHEARD if node.operator == "<(" else HEARD)
        if not scope.is_handled and self.can_trap(node) and self.text[lists[0].start] != "<":  # `$(<file)`
            self.edits.insert(lists[0].start, self.exit_trap(lists[-1], scope))
        self.visit(node.children[0], scope)

    def parameter(self, node: Node) -> None:
        is_plain = self.text[node.start : node.end].strip("${}") == node.value and node.value.isidentifier()
        if self.checks_variables and is_plain and node.start not in self.optional and node.value != "_":
            report = f"$(__doctorial_lacks variable {self.place} 1 {node.value})"
            self.edits.replace(node.start, node.end, f"${{{node.value}-{report}}}")

    def is_exempt(self, command: Node) -> bool:
        counts = COUNTING.fullmatch(self.text, command.start, command.end)
        return bool(counts) or command.program in (*CONTROL, "let") or _literals(command) == ["wait"]

    def can_trap(self, node: Node) -> bool:
        """Whether a `trap` before it changes nothing, and its status says whether it failed."""
        needs_its_shell = any(part.program in NEED_THEIR_OWN_SHELL for part in node.walk())
        return not (needs_its_shell or may_end_false(node) or READS_STATUS.search(self.text, node.start, node.end))

    def exit_trap(self, node: Node, scope: Scope) -> str:
        """In a subshell, this sees the status however that ends: by `exit`, `set -e` or its last command."""
        return f"{{ trap '{{ __doctorial_saw {self.report(node, scope)} && :; }} 2>/dev/null' EXIT; }} 2>/dev/null; "

    def report(self, node: Node, scope: Scope) -> str:
        """The arguments of `__doctorial_saw`. Only plain, whole words name the command, so no secret is cut in two."""
        command = node
        while command.kind in ("list", "pipeline") and command.children:
            command = command.children[0]
        named = takewhile(PLAIN_WORD.fullmatch, (word or "" for word in _literals(command)[:3]))
        label = " ".join([*["!"] * (node.operator == "!"), *named])
        line = self.text.count("\n", 0, node.start) + 1
        return f'"{scope.kind}" {self.place} {int(self.kills)} "{line} {label}"'


def _literals(node: Node) -> list[str | None]:
    return [word.literal for word in node.of_kind("word")] if node.kind == "command" else []


def _unwatched_functions(tree: Node, read: frozenset[int], retries: Retries) -> set[str]:
    """Those that are used in any way but a plain call: a caller may handle their failure, or lack our helpers."""
    functions = {node.value: node for node in tree.walk() if node.kind == "function"}
    other_uses: list[Node] = []
    for node in tree.walk() if functions else ():
        is_handled = node.kind == "list" and (node.start in read or any(part.value == "||" for part in node.children))
        if is_handled or node.kind == "condition" or node.operator == "!":
            other_uses.append(node)
        elif node.kind == "list":
            may_fail = questions(node) | retries.loop_of.keys()
            other_uses += [part for part in node.children if part.start in may_fail]
        elif node.program in TAKE_FUNCTIONS or node.program in functions:
            other_uses += [word for word in node.of_kind("word")[1:] if word.literal is not None]
    found: set[str] = set()
    while other_uses:
        for part in other_uses.pop().walk():
            names = set(re.findall(r"[\w./-]+", part.value)) if part.kind in ("literal", "single") else set()
            other_uses += [functions[name] for name in names & functions.keys() - found]
            found |= names & functions.keys()
    return found
