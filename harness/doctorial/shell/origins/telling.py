"""Rewrites a script so that it tells the run each secret as it gets it, before any program can print it.

This comes after the other rewrites. It runs nothing twice, and keeps the output, the statuses and the line numbers.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from doctorial.secrets.names import hint_of
from doctorial.shell.guards import PRINTERS
from doctorial.shell.helpers import on_one_line
from doctorial.shell.instrument import MAY_START_SHELL
from doctorial.shell.origins.inbox import DECLARATIONS, TAP
from doctorial.shell.origins.outline import OURS, Outline, outline_of, places_of
from doctorial.shell.origins.places import BREAK, HOLE, TOKEN, Place, may_hold_secret
from doctorial.syntax import BashSyntaxError, Node, parse
from doctorial.syntax.edits import Edits

# What a rewritten function needs in another shell, to which `export -f` or `"$(declare -f NAME)"` takes it.
HELPERS = "".join(f" {OURS}{name}" for name in ("tell", "keep", "tell_but_last", "pass", "tap", "issuing", "taking"))
COPIES_FUNCTIONS = re.compile(r"\$\([( ]*declare -f(?: [\w-]+)+[ )]*\)")
# As the offset of a script for another shell, this says that the page handles its failures, so that it is only to tell.
ONLY_TELLS = -1
SETTERS = frozenset({"export", "declare", "local", "readonly", "typeset", "read", "mapfile", "readarray"})
SET_ANYTHING = frozenset({"source", ".", "eval"})
MAY_NEED_HELPERS = re.compile(r"\b(?:source|eval|export -f|declare -f)\s|(?<![^\s;&|(])\.\s")
# Both match a command's words, joined by spaces.
_WRAPPERS = r"(?:(?:sudo|env|timeout|command) (?:\S+ )*?)?(?:\S*/)?"
_ISSUERS = (
    r"(?:gcloud|\$) (?:\S+ )*?(?:print-(?:access|identity|refresh)-token|secrets versions access)",
    r"kubectl (?:\S+ )*?(?:create token|get secrets?[ /].*jsonpath=\S*\.data\.\S+)",
    r"aws (?:\S+ )*?get-login-password",
    r"(?:gh|hf) auth token",
)
ISSUES = rf"{_WRAPPERS}(?:{'|'.join(_ISSUERS)})(?!\S)(?!.* (?:--help|-h)\b)"
TAKES = (
    rf"{_WRAPPERS}(?:\S+ (?:\S+ )*?login .*(?:--password-stdin|--with-token)|gcloud .*secrets .*--data-file[= ]-)(?!\S)"
)


def telling_helpers(inbox: str) -> str:
    """The functions that a rewritten script calls, on one line."""
    text = on_one_line(Path(__file__).with_name("telling.sh"))
    paths = {"INBOX": inbox, "PYTHON": TAP[0], "TAP": TAP[-1]}
    return re.sub("@([A-Z]+)@", lambda mark: shlex.quote(paths[mark[1]]), text)


def telling(text: str, names: Collection[str] = ()) -> str:
    """`names` are the variables that are secret though their words do not say so."""
    if not (may_hold_secret(text, names) or MAY_NEED_HELPERS.search(text)):
        return text
    try:
        tree = parse(text)
    except BashSyntaxError:
        return text
    teller = Teller(text, names)
    teller.visit(tree)
    return teller.edits.apply()


def plain_words(command: Node) -> str:
    """For ISSUES and TAKES. A `$` stands for a word that is not known yet."""
    words = outline_of(Node("command", 0, children=command.of_kind("word"))).text.strip(BREAK).split(BREAK)
    return " ".join(re.sub(r"\s", "_", word).replace(HOLE, "$") for word in words)


class Teller:
    def __init__(self, text: str, names: Collection[str]) -> None:
        self.text, self.names, self.edits = text, names, Edits(text)
        self.caught: dict[int, str] = {}  # the name to tell each substitution under, by its start
        self.feeders: dict[int, Node] = {}

    def visit(self, node: Node) -> None:
        after = ""
        if node.kind == "pipeline":
            self.feeders |= {one.start: feeder for feeder, one in pairwise(node.children)}
        elif node.kind == "command":
            after = self.command(node)
        elif node.kind == "substitution" and (name := self.caught.get(node.start)):
            self.edits.insert(node.start, f"$({OURS}caught=")
            after = f"; {{ {OURS}pass {name} && :; }} 2>/dev/null)"
        elif node.kind == "for" and (node.value in self.names or (node.value.isupper() and hint_of(node.value))):
            first = node.of_kind("script")[0].children[0]
            self.edits.insert(first.start, f"{_keep([_variable(node.value)])}; ")
        for child in node.children:
            self.visit(child)
        if node.kind == "substitution" and COPIES_FUNCTIONS.fullmatch(self.text, node.start, node.end):
            self.edits.insert(next(part.end for part in node.walk() if part.kind == "command"), HELPERS)
        self.edits.insert(node.end, after)

    def command(self, node: Node) -> str:
        """Returns what follows the command."""
        words, outline = node.of_kind("word"), outline_of(node)
        literals = [word.literal for word in words if word.literal not in ("builtin", "command")]
        program = literals[0] if literals else ""
        if program == "export" and "-f" in literals:
            return HELPERS
        if program in SET_ANYTHING:
            self.places(node, outline, told=())
            return self.keep(node, [f"'{DECLARATIONS}'"])
        if not may_hold_secret(outline.text, self.names):
            return ""
        if program == "trap":
            self.trap(words[1:])
        told = list(dict.fromkeys(self.variables_set_by(node, program, literals)))
        self.places(node, outline, told)
        if told:
            return self.keep(node, map(_variable, told))
        plain = "" if program in PRINTERS else plain_words(node)
        if re.match(ISSUES, plain):
            self.edits.insert(words[0].start, f"{OURS}issuing ")
        elif re.match(TAKES, plain):
            self.edits.insert(words[0].start, f"{OURS}taking ")
        elif MAY_START_SHELL.search(outline.text):
            from doctorial.shell.handoffs import watch_handoff

            before, after = watch_handoff(node, self.feeders.get(node.start), f"0 {ONLY_TELLS}", self.edits)
            self.edits.insert(node.start, before)
            return after
        return ""

    def variables_set_by(self, node: Node, program: str | None, literals: list[str | None]) -> Iterator[str]:
        """The secret ones that last, and so can be told once the command has ended."""
        if program == "" or program in SETTERS or literals[:2] == ["printf", "-v"]:
            assigned = [one.value for one in node.of_kind("assignment")]
            operands = literals[2:3] if program == "printf" else literals[1:]
            for name in (*assigned, *filter(None, operands)):
                if name.isidentifier() and name.isascii() and (hint_of(name) or name in self.names):
                    yield name

    def keep(self, node: Node, records: Iterable[str]) -> str:
        self.edits.insert(node.start, "{ ")
        return f"; {_keep(records)}; }}"

    def places(self, node: Node, outline: Outline, told: Collection[str]) -> None:
        # One more substitution would take the place of the status that these have or read.
        has_own_status = not node.of_kind("word") and any(part.kind == "substitution" for part in node.walk())
        may_add = not has_own_status and not any(part.kind == "parameter" and part.value == "?" for part in node.walk())
        for place in places_of(node, outline, self.names):
            parts = list(outline.parts(place.start, place.end))
            holes = [part for part in parts if isinstance(part, Node)]
            if not holes or place.name in told:
                continue
            commands = [command for hole in holes for command in _substitutions(hole)]
            self.caught |= {command.start: place.name if len(parts) == 1 else TOKEN for command in commands}
            if may_add and (record := self.record(place, parts)):
                self.edits.insert(holes[0].start, f"$({{ {OURS}tell {record}; }} 2>/dev/null)")

    def record(self, place: Place, parts: list[str | Node]) -> str:
        """The value as one word, if it can be expanded again without running anything."""
        pieces = []
        for part in parts:
            if isinstance(part, str):
                pieces.append(shlex.quote(part))
            elif part.kind == "substitution":
                return ""
            elif part.kind == "parameter" and any(inner.kind == "substitution" for inner in part.walk()):
                pieces.append(f'"${{{part.value}-}}"' if part.value.isidentifier() else "")
            else:
                pieces.append(f'"{self.text[part.start : part.end]}"')
        word = "".join(pieces)
        # These would move the lines, or be read differently in a here-document or between backticks.
        return "" if re.search(r"[\n`\\]|\$\(", word.replace("$((", "")) else f"{place.name}={word}"

    def trap(self, arguments: list[Node]) -> None:
        """Its commands are text until it runs."""
        for word in arguments[:2]:
            if (script := word.literal) and (told := telling(script, self.names)) != script:
                is_plain = not any(part.kind == "ansi" for part in word.walk())
                if is_plain and script.count("\n") == self.text.count("\n", word.start, word.end):
                    self.edits.replace(word.start, word.end, shlex.quote(told))


def _variable(name: str) -> str:
    return f'"{name}=${{{name}-}}"'


def _keep(records: Iterable[str]) -> str:
    """A command that tells these, and leaves `$?` and `$_` as they are."""
    return f'{{ {OURS}keep {" ".join(records)} "${{_-}}" && : "${{_-}}"; }} 2>/dev/null'


def _substitutions(node: Node) -> Iterator[Node]:
    """The page's own outermost ones."""
    if node.kind != "substitution":
        for child in node.children:
            yield from _substitutions(child)
    elif node.operator in ("$(", "`"):
        first = next((part for part in node.walk() if part.kind == "command"), None)
        if not (first and (first.program or "").startswith(OURS)):
            yield node
