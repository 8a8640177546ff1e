"""What a shell holds, so that another can take its place: after a crash, in the background, or on `--from`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from doctorial.syntax import Node

QUOTED = r""""(?:[^"\\]|\\.)*+"|\$'(?:[^'\\]|\\.)*+'"""
DECLARATION = re.compile(rf"""declare -(\S+) (\w+)(?:=((?:{QUOTED}|[^\n"$]++|\$)*+))?\n""", re.DOTALL)
BASH_OWN = re.compile(
    r"BASH\w*|__doctorial\w*|_|COMP_\w+|DIRSTACK|EPOCH\w+|E?UID|FUNCNAME|GROUPS|HISTCMD|LINENO|PIPESTATUS|PPID|PWD"
    r"|S?RANDOM|SECONDS|SHELLOPTS|SHLVL"
)
# Options that would end the new shell, or fill its output with ours.
NOT_CARRIED = frozenset({"", "errexit", "errtrace", "nounset", "onecmd", "noexec", "verbose", "xtrace"})
OUR_FUNCTION = re.compile(r"^__doctorial_\w+ \(\) \n.*?^\}\n", re.DOTALL | re.MULTILINE)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "E": "\x1b", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}

BUILTINS = """. alias builtin cd command declare enable eval export getopts let local mapfile popd printf pushd read
    readarray readonly set shopt source trap typeset unalias unset wait"""
CHANGING_BUILTINS = frozenset(BUILTINS.split())
INERT_KINDS = frozenset({"script", "list", "pipeline", "operator", "word", "literal", "single", "double", "heredoc"})
READING_OPERATORS = frozenset({"", "?", ":?", "-", ":-", "+", ":+"})
PLAIN_VARIABLE = re.compile(r"declare -[-rx]+ ")  # to set an integer, an array's element or a reference may set others


def _assigned_by(node: Node) -> list[str] | None:
    """The variables that a node itself sets, or None if it may change more."""
    if node.kind == "assignment":
        return [node.value]
    if node.kind == "command" and node.program == "export":
        names = [word.literal or "" for word in node.of_kind("word")[1:]]
        return names if all(name.isidentifier() for name in names) else None
    if node.kind == "command":
        is_inert = node.program not in CHANGING_BUILTINS if node.program else not node.of_kind("word")
    elif node.kind == "parameter":
        is_inert = node.operator in READING_OPERATORS and "[" not in node.value
    else:
        is_inert = node.kind in INERT_KINDS or node.kind == "substitution"
    return [] if is_inert else None


def trap_commands(printed: str) -> str:
    """From what `trap -p SIGNAL` prints. In POSIX mode that is `-` for no trap."""
    text = shlex.split(printed)[2] if printed else ""
    return "" if text.strip() == "-" else text.strip("\n")


@dataclass(frozen=True)
class Snapshot:
    declarations: Mapping[str, str] = field(default_factory=dict)  # by name, as `declare -p` prints them
    functions: str = ""  # and aliases
    folder: str = ""
    size: int = 0  # about how many bytes a whole report takes

    @classmethod
    def read(cls, variables: str, functions: str = "", folder: str = "") -> Snapshot:
        declarations = {match[2]: match[0] for match in DECLARATION.finditer(variables)}
        return cls(declarations, functions, folder, len(variables) + len(functions))

    def with_variables(self, variables: str) -> Snapshot:
        changed = Snapshot.read(variables)
        return replace(self, declarations={**self.declarations, **changed.declarations}, size=self.size + changed.size)

    def at_stake(self, nodes: Iterable[Node]) -> list[str] | None:
        """The variables that a statement may set, in a shell with no functions or aliases. None if it may change more.

        A whole snapshot takes longer than most commands, and longer with each variable, so few statements get one.
        """
        names = []
        for assigned in map(_assigned_by, nodes):
            if assigned is None:
                return None
            names += assigned
        known = (self.declarations[name] for name in names if name in self.declarations)
        return names if all(map(PLAIN_VARIABLE.match, known)) else None

    def has_function(self, name: str) -> bool:
        return f"\n{name} () \n" in f"\n{self.functions}"

    def values(self, names: Iterable[str]) -> dict[str, str]:
        """The text of each of these that is a plain variable."""
        matches = filter(None, (DECLARATION.match(self.declarations.get(name, "")) for name in names))
        return {match[2]: _unquote(match[3]) for match in matches if match[3] and match[3][0] != "("}

    def changes_since(self, start: Snapshot) -> str:
        """The commands that bring a new shell to this state. Its own ports and paths are left as it got them."""
        before, now = start.declarations, self.declarations
        changed = [text for name, text in now.items() if text != before.get(name) and not BASH_OWN.fullmatch(name)]
        removed = [f"unset {name}\n" for name in before if name not in now and not BASH_OWN.fullmatch(name)]
        move = f"cd -- {shlex.quote(self.folder)}\n" if self.folder else ""
        return "".join([move, *changed, *removed, OUR_FUNCTION.sub("", self.functions), *self._options(start)])

    def _options(self, start: Snapshot) -> Iterator[str]:
        for name, on, off in (("BASHOPTS", "shopt -s", "shopt -u"), ("SHELLOPTS", "set -o", "set +o")):
            before, now = (set(side.declarations.get(name, '""').split('"')[1].split(":")) for side in (start, self))
            yield from (f"{on} {option}\n" for option in sorted(now - before - NOT_CARRIED))
            yield from (f"{off} {option}\n" for option in sorted(before - now - NOT_CARRIED) if now != {""})


def _unquote(text: str) -> str:
    if text.startswith('"'):
        return re.sub(r'\\([\\"$`])', r"\1", text[1:-1])

    def decode(match: re.Match[bytes]) -> bytes:
        code = match[1].decode("latin-1")
        return bytes([int(code, 8) % 256]) if code[0] in "01234567" else ESCAPES.get(code, code).encode("latin-1")

    data = re.sub(rb"\\([0-7]{1,3}|.)", decode, text[2:-1].encode(errors="surrogateescape"))
    return data.decode(errors="surrogateescape")
