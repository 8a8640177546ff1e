"""Rewrites a statement so that bash reports the failures which it would otherwise hide.

An ERR trap alone misses a failure left of `&&` or of a pipe, an `exit` in a substitution, and an unset variable.
`set -u` and `pipefail` would find some of these, but they change what a page does: `if yes | head -1` takes the
other branch, and scripts that the page sources break. Each rewrite here keeps the meaning and the line numbers.
"""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

from doctorial.shell.guards import NO_MATCH, may_end_false, questions, tested_searches
from doctorial.shell.retries import Retries
from doctorial.syntax import BashSyntaxError, Node, parse
from doctorial.syntax.edits import Edits
from doctorial.syntax.optional_reads import optional_reads

DISARMING = frozenset({"set", "shopt", "trap", "source", ".", "eval"})
NEED_THEIR_OWN_SHELL = frozenset({"jobs", "trap"})  # these see nothing one subshell further down
KILLERS = frozenset({"kill", "pkill", "killall", "fuser"})
DEFAULTING = frozenset({"-", ":-", "=", ":=", "+", ":+"})
CHECKABLE = re.compile(r"(?:[A-Za-z_]\w*|[1-9]\d*)(?:\[[\w${}\"' .-]+\])?", re.ASCII)
COUNTING = re.compile(r"\(\(\s*(?:\w+\s*(?:\+\+|--|[-+*]?=[^=<>&|!][^<>&|!=]*)|(?:\+\+|--)\w+)\s*\)\)")
WHOLE_ARRAY = re.compile(r"([A-Za-z_]\w*)\[[@*]\]", re.ASCII)
# What a rewritten function needs in another bash: from either prelude, and from the driver alone.
HELPERS, DRIVER_HELPERS = "arm,job,wait,kill,each,needs,lacks", ",unset,undeclared,rewrite,watch"
# Around eval's words, these make it part of another file, so that it is judged by its status alone.
AS_SCRIPT = ("""builtin source /dev/fd/19 19<<<"eval $(builtin printf '%q '""", ')"')
ASSIGNED = re.compile(r"(\w+)\s*=(?!=)")
# Most statements match neither, and are spared the analysis and its imports.
MAY_HANDLE = re.compile(r"\|\||&&|!|\(\s*\)|\b(if|while|until|function)\b")
MAY_START_SHELL = re.compile(r"(?<![\w.-])(ba|da)?sh\b")
RUN_ELSEWHERE = frozenset({("tpu-vm", "ssh"), ("docker", "run"), ("docker", "exec")})
# Tells the stand-ins for those where to report: "KEY OFFSET FILE". The real tools ignore it.
REMOTE_WATCH = "DOCTORIAL_WATCH"
# After a command, this keeps the trap from running, and leaves `$?` and PIPESTATUS as they are.
EXCUSE = " && case 0 in esac"
# Each goes before a `false` of ours, with the offset to blame, and tells the harness why it ran.
NEGATION, LAST_TRY = "__doctorial_negation=", "__doctorial_last_try="


def instrument(text: str, key: int, read: Collection[int] = (), *, variables: bool = True, strict: bool = False) -> str:
    """The rewritten `text`. Reports name `key` and an offset. `read` has the lists whose status the page uses.

    Without `variables`, those are left to `set -u`, and nothing is rewritten as the page runs.
    With `strict`, the page has a `set -u` of its own, so no variable may be unset.
    """
    rewriter = Rewriter(text, tree := parse(text), key, variables, read=read)
    if strict:
        rewriter.optional = set()
    if variables and "PIPESTATUS" in text:
        rewriter.carry_stages(tree)
    rewriter.visit(tree, handled=False)
    return rewriter.edits.apply()


def instrument_evaluated(text: str, key: int, offset: int) -> str:
    """As `instrument`, for the text of the `eval` at `offset`. Bash itself reports text that does not parse."""
    try:
        tree = parse(text)
    except BashSyntaxError:
        return text
    rewriter = Rewriter(text, tree, key, variables=True, blamed=offset)
    rewriter.visit(tree, handled=False)
    return rewriter.edits.apply()


def _evaluates_tool(node: Node) -> bool:
    """Whether it is `eval "$(TOOL)"`, with no text of the page's own."""
    if node.program != "eval" or len(words := node.of_kind("word")) != 2:
        return False
    parts = [part for part in words[1].walk() if part.kind not in ("word", "double")]
    return bool(parts) and parts[0].kind == "substitution" and parts[0].end >= words[1].end - 1


class Rewriter:
    def __init__(
        self, text: str, tree: Node, key: int, variables: bool, *, read: Collection[int] = (), blamed: int | None = None
    ) -> None:
        """Reports name the offset `blamed`, if there is one, and not their own."""
        self.text, self.key, self.variables, self.blamed = text, key, variables, blamed
        self.tree, self.read = tree, read
        self.feeders: dict[int, Node] = {}  # the command left of each in its pipeline
        self.retries, self.searches = Retries(tree), tested_searches(tree)
        self.needs: dict[int, str] = {}
        if read or MAY_HANDLE.search(text):
            from doctorial.shell.conditions import needs

            self.needs = {start: need.arguments for start, need in needs(tree, text, read).items()}
        self.carried: set[int] = set()  # the places where PIPESTATUS is that of the statement before
        self.edits = Edits(text)
        self.function_ends: set[int] = set()  # of the commands whose status a function may return
        self.guarded_assignments: set[int] = set()

    @cached_property
    def optional(self) -> set[int]:
        return optional_reads(self.tree, self.text)

    def place(self, offset: int) -> str:
        return f"{self.key} {offset if self.blamed is None else self.blamed}"

    def failure(self, reason: str, offset: int) -> str:
        """A command that fails, so that the trap runs unless a caller handles it."""
        return f"{reason}{offset if self.blamed is None else self.blamed} builtin false"

    def carry_stages(self, tree: Node) -> None:
        """Until its first command has ended, a statement sees the PIPESTATUS that the one before it left."""
        first = next(
            (node for node in tree.walk() if node.kind in ("command", "test", "calculation", "function")), None
        )
        for node in first.walk() if first and first.kind != "function" else ():
            if node.kind in ("parameter", "name") and node.value.partition("[")[0] == "PIPESTATUS":
                self.carried.add(node.start)
                start = self.text.index("PIPESTATUS", node.start)
                self.edits.replace(start, start + len("PIPESTATUS"), "__doctorial_stages")

    def visit(self, node: Node, handled: bool) -> None:
        """`handled` is whether the text itself handles a failure here. Bash knows when only a caller does."""
        if node.kind == "list":
            self.and_or_list(node, handled)
        elif node.kind == "command":
            self.command(node, handled)
        elif node.kind == "substitution":
            self.substitution(node, handled, status_is_lost=True)
        elif node.kind == "arithmetic":
            self.arithmetic(node, handled)
        elif node.kind in ("for", "while"):
            self.loop(node, handled)
        else:
            if node.kind == "parameter":
                self.parameter(node)
            if node.kind == "function":
                scripts = (part for part in node.walk() if part.kind == "script" and part.children)
                self.function_ends |= {script.children[-1].end for script in scripts}
            for child in node.children:
                self.visit(child, (handled and node.kind != "function") or child.kind == "condition")

    def loop(self, node: Node, handled: bool) -> None:
        before = after = ""
        if not handled and (tried := self.retries.first_try.get(node.start)):
            before, after = self.retries.around_loop(node, self.failure(LAST_TRY, tried.start))
        self.edits.insert(node.start, before)
        for child in node.children:
            self.visit(child, handled or child.kind == "condition")
        self.edits.insert(node.end, after)

    def and_or_list(self, node: Node, handled: bool) -> None:
        pipelines, operators = node.of_kind("pipeline"), [*node.of_kind("operator"), None]
        in_background = node.children[-1].value == "&"
        is_read = node.start in self.read and not in_background
        handled |= is_read
        if in_background:
            self.edits.insert(node.start, "__doctorial_in_job+=x; ")
        last_or = max((i for i, operator in enumerate(operators) if operator and operator.value == "||"), default=-1)
        may_fail = questions(node) | self.retries.loop_of.keys()
        for index, (pipeline, operator) in enumerate(zip(pipelines, operators, strict=False)):
            before_and = operator is not None and operator.value == "&&"
            excused = handled or index <= last_or or pipeline.operator == "!" or pipeline.start in may_fail
            before, after = self.retries.around_try(pipeline)
            self.edits.insert(pipeline.start, before)
            self.pipeline(pipeline, excused, in_background, alone=len(pipelines) == 1)
            self.edits.insert(pipeline.end, after)
            if operator and before_and and not excused and not in_background:
                # `a && b` becomes `a; (exit $?) && b`: the same commands run, but `a` now ends a list.
                self.edits.replace(operator.start, operator.end, "; (exit $?) &&")
        if is_read:
            self.edits.insert(node.end, EXCUSE)
        elif pipelines[-1].operator == "!" and not handled and not in_background:
            # Bash never runs the trap for a `!`, though one that stands alone is an assertion.
            self.edits.insert(pipelines[-1].start, "{ ")
            self.edits.insert(node.end, f" || {self.failure(NEGATION, pipelines[-1].start)}; }}")
        if in_background:
            self.edits.insert(node.end, f" __doctorial_job {'' if may_end_false(node) else self.place(node.start)};")

    def pipeline(self, node: Node, handled: bool, in_background: bool, *, alone: bool) -> None:
        self.feeders |= {command.start: feeder for feeder, command in pairwise(node.children)}
        for command in node.children[:-1]:
            if handled or command.program in NEED_THEIR_OWN_SHELL:
                self.visit(command, handled)
                continue
            # The group makes the trap run left of the pipe, and the subshell turns an `exit` into a failure in it.
            self.edits.insert(command.start, "{ ( ")
            self.visit(command, handled)
            self.edits.insert(command.end, "; : ); }" if may_end_false(command) else " ); }")
        for command in node.children[-1:]:
            before, after = self.around_last(node, command, in_background, unread=alone and not handled)
            self.edits.insert(command.start, before)
            self.visit(command, handled)
            self.edits.insert(command.end, after)

    def around_last(self, pipeline: Node, command: Node, in_background: bool, *, unread: bool) -> tuple[str, str]:
        """What goes around a pipeline's last command. `unread` is whether only our trap looks at its status."""
        words = [word.literal for word in command.of_kind("word")] if command.kind == "command" else []
        name = next((word for word in words if word not in ("builtin", "command")), None)
        is_piped = len(pipeline.children) > 1
        if name in DISARMING and not is_piped and not in_background:
            opener = "{ " if self.variables or name == "set" else "{ set +u; "
            signals = _signals(words[words.index(name) + 1 :]) if name == "trap" and self.variables else set()
            names_exit = not signals.isdisjoint(("EXIT", "0"))
            place = f"{self.place(command.start)} {names_exit:d} " if names_exit or None in signals else ""
            return opener, f'; {{ __doctorial_arm {place}"$_"; }} 2>/dev/null; }}'
        if not unread or pipeline.end in self.function_ends:
            return "", ""
        if COUNTING.fullmatch(self.text, command.start, command.end):
            self.edits.insert(command.end - 2, ", 1")  # `((count++))` ends with 1 when the count was 0
        elif command.program == "let" and self.counts(last := command.children[-1]):
            self.edits.insert(last.end, " 1")
        elif may_end_false(command):
            # A false guard at the end of a subshell is still a guard, though its status is seen outside.
            if command.kind == "subshell" and command.children[0].children[-1].children[-1].value != "&":
                self.edits.insert(command.children[0].children[-1].end, "; :", late=True)
            elif command.kind == "command" and not words:
                self.guarded_assignments.add(command.start)
            elif is_piped and not words:
                return "{ ", "; :; }"
        return "", ""

    def counts(self, word: Node) -> bool:
        return bool(COUNTING.fullmatch(f"(({word.literal or self.text[word.start : word.end]}))"))

    def command(self, node: Node, handled: bool) -> None:
        words = node.of_kind("word")
        before, after = self.around_command(node, handled)
        self.edits.insert(node.start, before)
        if node.program in ("wait", "kill"):
            self.edits.replace(words[0].start, words[0].end, f"__doctorial_{node.program}")
        if node.program == "export" and any(word.literal == "-f" for word in words):
            self.edits.insert(node.end, f" __doctorial_{{{HELPERS}{DRIVER_HELPERS * self.variables}}}")
        closer = self.evaluation(node, words, handled) if node.program == "eval" and len(words) > 1 else ""
        # A bare assignment ends with the status of its last substitution, which must stay as it is.
        kept = None if words or node.start in self.guarded_assignments else _last_substitution(node)
        for child in node.children:
            self.word_part(child, handled, kept)
            if closer and child is words[-1]:
                self.edits.insert(child.end, closer)
        self.edits.insert(node.end, after)

    def around_command(self, node: Node, handled: bool) -> tuple[str, str]:
        if need := self.needs.get(node.start):
            check = f'__doctorial_needs {self.place(node.start)} {need} "$_" && : "$_"'
            return "{ ", f"; {{ {check}; }} 2>/dev/null; }}"
        if node.start in self.searches and not handled:
            return NO_MATCH
        if handled or not self.variables:
            return "", ""
        if not RUN_ELSEWHERE.isdisjoint(pairwise(word.literal for word in node.of_kind("word"))):
            return f'{REMOTE_WATCH}="${{__doctorial_pipes:+{self.place(node.start)} $__doctorial_pipes/events}}" ', ""
        if not MAY_START_SHELL.search(self.text, node.start, node.end):
            return "", ""
        from doctorial.shell.handoffs import watch_handoff

        return watch_handoff(node, self.feeders.get(node.start), self.place(node.start), self.edits)

    def evaluation(self, node: Node, words: list[Node], handled: bool) -> str:
        """Check the page's own text like the rest of it, and a tool's like a script. Returns what follows the words."""
        if any(words[0].start < part.start < words[-1].end for part in node.of_kind("redirect")):
            return ""
        if _evaluates_tool(node):
            self.edits.replace(words[0].start, words[0].end, AS_SCRIPT[0])
            return AS_SCRIPT[1]
        if handled or not self.variables or "$?" in self.text[node.start : node.end]:  # rewriting would change it
            return ""
        self.edits.insert(words[1].start, f'"$(__doctorial_rewrite {self.place(node.start)} ')
        return ')"'

    def word_part(self, node: Node, handled: bool, kept: Node | None) -> None:
        if node is kept:
            self.substitution(node, handled, status_is_lost=False)
        elif node.kind in ("assignment", "word", "double", "array"):
            for child in node.children:
                self.word_part(child, handled, kept)
        else:
            self.visit(node, handled)

    def substitution(self, node: Node, handled: bool, *, status_is_lost: bool) -> None:
        lists = node.children[0].children if node.children else []
        if not lists:
            return
        inner = list(node.walk())
        first = lists[0].children[0].children[:1]
        reads_a_file = bool(first) and [part.operator for part in first[0].children] == ["<"]
        opener = closer = ""
        if lists[-1].children[-1].value == "&" or any(part.program in NEED_THEIR_OWN_SHELL for part in inner):
            pass
        elif handled and node.operator in ("<(", ">("):  # bash forgets in there that the page handles it
            opener, closer = "{ ", "; } && :"
        elif reads_a_file:
            opener = "cat " if status_is_lost and not handled else ""
        elif status_is_lost and not handled and not any(part.kind == "heredoc" for part in inner):
            opener, closer = " ( ", "; : )" if may_end_false(node) else " )"
        self.edits.insert(lists[0].start, opener)
        self.visit(node.children[0], handled)
        self.edits.insert(lists[-1].end, closer)

    def parameter(self, node: Node) -> None:
        is_listing = self.text.startswith("${!", node.start) and node.operator in ("*", "@")
        if node.operator in DEFAULTING or is_listing:
            return
        if node.start in self.optional and node.operator not in ("?", ":?"):
            if not self.variables and self.text[node.start : node.end].strip("${}") == node.value:
                self.edits.replace(node.start, node.end, f"${{{node.value}-}}")  # for `set -u`
        elif CHECKABLE.fullmatch(node.value):
            self.require(node.value, node.start, or_empty=node.operator == ":?")
            if self.text.startswith("${!", node.start) and "[" not in node.value:
                self.require(f"!{node.value}", node.start)
        elif (array := WHOLE_ARRAY.fullmatch(node.value)) and self.variables and node.start not in self.carried:
            report = f"$(__doctorial_undeclared {self.place(node.start)} {array[1]})"
            self.edits.insert(node.start, f"${{BASH[${{{array[1]}[*]+1}}0]+{report}}}")

    def arithmetic(self, node: Node, handled: bool) -> None:
        assigned = ASSIGNED.findall(self.text, node.start, node.end)
        for child in node.children:
            before, after = self.text[node.start : child.start], self.text[child.end : node.end]
            is_key = before.count("[") > before.count("]")
            is_part_of_a_name = before.endswith(("}", "$")) or after.startswith(("$", "["))
            if child.kind == "name" and child.value not in assigned and not is_key and not is_part_of_a_name:
                self.require(child.value, child.start - 2 * before.endswith(("++", "--")))
            self.visit(child, handled)

    def require(self, name: str, offset: int, *, or_empty: bool = False) -> None:
        """Insert an expansion that is empty if `name` is set, and otherwise reports it and ends the command."""
        colon, bare = ":" * or_empty, f'"${{{name[1:]}}}"' if name[0] == "!" else name.partition("[")[0]
        # $BASH has only an element 0, so the index picks it just when the variable is unset.
        report = f"$(__doctorial_unset {self.place(offset)} {bare})${{{name}{colon}?}}"
        if self.variables and offset not in self.carried:
            self.edits.insert(offset, f"${{BASH[${{{name}{colon}+1}}0]+{report}}}")


def _signals(arguments: list[str | None]) -> set[str | None]:
    """Of `trap`. An argument is None where it is known only as the page runs."""
    operands = arguments[1:] if arguments[:1] == ["--"] else arguments
    return set() if arguments[:1] == ["-p"] else {name and name.upper() for name in operands[1:] or operands}


def _last_substitution(node: Node) -> Node | None:
    if node.kind == "substitution":
        return node
    return next(filter(None, map(_last_substitution, reversed(node.children))), None)
