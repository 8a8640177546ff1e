"""What a shell holds, so that another can take its place: after a crash, in the background, or on `--from`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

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


def may_change_state(node: Node) -> bool:
    """In a shell with no functions or aliases. A snapshot takes longer than most commands, so few need one."""
    if node.kind == "command":
        return node.program is None or node.program in CHANGING_BUILTINS
    if node.kind == "parameter":
        return bool(node.operator) or "[" in node.value
    return node.kind not in INERT_KINDS


def trap_commands(printed: str) -> str:
    """From what `trap -p SIGNAL` prints. In POSIX mode that is `-` for no trap."""
    text = shlex.split(printed)[2] if printed else ""
    return "" if text.strip() == "-" else text.strip("\n")


@dataclass(frozen=True)
class Snapshot:
    variables: str = ""  # as `declare -p` prints them
    functions: str = ""  # and aliases
    folder: str = ""

    @cached_property
    def declarations(self) -> dict[str, str]:
        return {match[2]: match[0] for match in DECLARATION.finditer(self.variables)}

    def has_function(self, name: str) -> bool:
        return f"\n{name} () \n" in f"\n{self.functions}"

    def values(self, is_wanted: Callable[[str], bool]) -> dict[str, str]:
        """The text of each plain variable whose name is wanted."""
        matches = (match for match in DECLARATION.finditer(self.variables) if is_wanted(match[2]))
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
