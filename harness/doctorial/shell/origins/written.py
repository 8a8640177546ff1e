"""What a script says of secrets before it runs: those it spells out, and the files and variables that will hold one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from doctorial.plan import Plan
from doctorial.secrets.names import hint_of
from doctorial.shell.origins.outline import Outline, outline_of, places_of
from doctorial.shell.origins.places import (
    ASSIGNED,
    FLAG,
    GAP,
    HOLE,
    MAKES_SECRET,
    PASSWORD,
    may_hold_secret,
    names_a_secret_file,
    secrets_at,
    value_after,
)
from doctorial.shell.origins.telling import TAKES, plain_words
from doctorial.syntax import Node, parse_until_error

# A substitution that gives a whole file, but for its white space.
READS_FILE = (
    r"""(?:\$\(|`)\s*(?:cat\s+|head\s+-n?\s*1\s+|(?:tr\s[^<|)]*)?<\s*)([^\s|)`<]+)\s*(?:2>\S+\s*)?"""
    r"""(?:\|\s*(?:tr|xargs|head|base64)\b[^|)`]*)?[)`]"""
)
ONE_VARIABLE = r"\$\{?([A-Za-z_]\w*)(?::?\?[^}]*)?\}?"
SECRET_MANAGER = rf"\bsecrets{GAP}(?:create|versions)\b"
SECRET_MANAGER_FILE = r"--(?:data|out)-file[\s=]"
KUBERNETES_FILE = r"--from-file[\s=](?:[\w.-]+=)?"


@dataclass
class Written:
    declared: Mapping[str, bool]
    secrets: list[str] = field(default_factory=list)
    # These two give the name that the value is going to have.
    files: dict[str, str] = field(default_factory=dict)  # by a path, which may have variables in it
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> frozenset[str]:
        """The variables that are secret though their words do not say so."""
        return frozenset(self.variables).union(name for name, is_secret in self.declared.items() if is_secret)

    def read(self, scripts: Iterable[str]) -> None:
        """Last to first, since it is a later command that makes an earlier one's variable secret."""
        names = self.names
        for text in reversed(list(scripts)):
            nodes = list(parse_until_error(text)[0].walk()) if may_hold_secret(text, names) else []
            for node in reversed(nodes):
                if node.kind == "command":
                    self._command(node, text, names)
                    names = self.names
                elif node.kind == "pipeline" and len(node.children) > 1:
                    self._pipeline(node, text)

    def _command(self, node: Node, text: str, names: frozenset[str]) -> None:
        outline = outline_of(node)
        for place in places_of(node, outline, names):
            name, value = self.variables.get(place.name, place.name), _spelt(outline, place.start, place.end, text)
            if self.declared.get(name) is False:
                continue
            if file := re.fullmatch(READS_FILE, value):
                self.files[file[1]] = name
            elif (variable := re.fullmatch(ONE_VARIABLE, value)) and variable[1] not in self.declared:
                if hint_of(variable[1]) < hint_of(name) and not place.is_loose:
                    self.variables[variable[1]] = name
            elif HOLE not in outline.text[place.start : place.end]:
                self.secrets += secrets_at(place._replace(name=name), value, self.declared.get(name))
        spans = filter(None, map(value_after, _file_flags(outline.text)))
        self.files |= {_spelt(outline, *span, text): PASSWORD for span in spans}
        inputs = [part for one in node.of_kind("redirect") if one.operator == "<" for part in one.children]
        if inputs and (name := _name_of_input(node)):
            self.files[text[inputs[0].start : inputs[0].end]] = name

    def _pipeline(self, node: Node, text: str) -> None:
        first, last = node.children[0], node.children[-1]
        if first.program == "cat" and last.kind == "command" and (name := _name_of_input(last)):
            self.files |= {text[word.start : word.end]: name for word in first.of_kind("word")[1:]}


def written_in(plan: Plan) -> Written:
    written = Written(plan.declared_secret)
    written.read(statement.text for step in (*plan.steps, *plan.cleanup) for statement in step.statements)
    return written


def _spelt(outline: Outline, start: int, end: int, text: str) -> str:
    return "".join(part if isinstance(part, str) else text[part.start : part.end] for part in outline.parts(start, end))


def _file_flags(outline: str) -> Iterator[re.Match[str]]:
    """Each is followed by the path of a file that is a secret."""
    for pattern in (ASSIGNED, FLAG):
        yield from (match for match in re.finditer(pattern, outline) if names_a_secret_file(match["name"]))
    if re.search(SECRET_MANAGER, outline):
        yield from re.finditer(SECRET_MANAGER_FILE, outline)
    if re.search(MAKES_SECRET, outline):
        yield from re.finditer(KUBERNETES_FILE, outline)


def _name_of_input(command: Node) -> str:
    """Empty unless it reads a secret from standard input."""
    if command.program == "read":
        name = command.of_kind("word")[-1].literal or ""
        return name if hint_of(name) else ""
    return PASSWORD if re.match(TAKES, plain_words(command)) else ""
