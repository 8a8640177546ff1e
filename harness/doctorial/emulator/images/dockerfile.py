"""A Dockerfile's instructions, and the quoting and variables in their arguments."""

import codecs
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.errors import nearest

KEYWORDS = """ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL MAINTAINER ONBUILD RUN SHELL STOPSIGNAL USER
    VOLUME WORKDIR"""
HEREDOC = re.compile(r"""\d*<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")
VARIABLE = r"\$(?P<bare>[A-Za-z_]\w*)|\$\{(?P<name>\w+)(?P<operator>:?[-+?]|[^}]*)(?P<word>(?:\$\{[^}]*\}|[^}])*)\}"
WORD_PART = re.compile(rf"""\\(?P<escaped>.)|'(?P<single>[^']*)'|"(?P<double>(?:\\.|[^"\\])*)"|{VARIABLE}|.""", re.S)
QUOTED_PART = re.compile(rf'\\(?P<escaped>["$\\])|{VARIABLE}')
WORD = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{[^}]*\}|\S)+""")


@dataclass(frozen=True)
class Heredoc:
    marker: str
    body: str
    is_quoted: bool


@dataclass(frozen=True)
class Instruction:
    line: int
    keyword: str
    flags: tuple[tuple[str, str], ...]  # such as --from, and its value
    text: str
    heredocs: tuple[Heredoc, ...] = ()

    @property
    def options(self) -> dict[str, str]:
        return dict(self.flags)

    def values(self, flag: str) -> list[str]:
        return [value for name, value in self.flags if name == flag]

    @property
    def listed(self) -> list[str] | None:
        """The JSON form of its arguments, if it has that."""
        try:
            value = json.loads(self.text)
        except ValueError:
            return None
        return value if isinstance(value, list) and all(isinstance(item, str) for item in value) else None

    def __str__(self) -> str:
        return " ".join([self.keyword, *(f"{name}={value}" for name, value in self.flags), self.text])


def decode(data: bytes, name: object) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data:
        raise Failure(f"{name}: Docker cannot read UTF-16 or binary files", "Save it as UTF-8.")
    if b"\r" in data.strip() and b"\n" not in data:
        raise Failure(f"{name}: its lines end in bare carriage returns", "Save it with LF or CRLF line endings.")
    return os.fsdecode(data.removeprefix(codecs.BOM_UTF8))


def read_instructions(source: str, path: Path) -> list[Instruction]:
    if re.match(r"(#.*=.*\n)*#\s*escape\s*=\s*`", source):
        raise NotModelled("a Dockerfile's `# escape=` directive")
    lines = enumerate((line.rstrip("\r") for line in source.split("\n")), 1)
    code = ((number, line) for number, line in lines if line.strip() and not line.lstrip().startswith("#"))
    instructions = []
    for number, line in code:
        while line.rstrip(" \t").endswith("\\"):
            line = line.rstrip(" \t")[:-1] + next(code, (0, ""))[1]
        word, text = [*line.split(None, 1), "", ""][:2]
        if (keyword := word.upper()) not in KEYWORDS.split():
            match = nearest(word, KEYWORDS.split())
            fix = f"Did you mean {match}?" if match else "Is a backslash missing at the end of the line before?"
            raise Failure(f"{path}:{number}: dockerfile parse error: unknown instruction: {word}", fix)
        flags = []
        while option := re.match(r"(--[\w-]+)(?:=(\S*))?\s+", text):
            flags.append((option[1], option[2] or ""))
            text = text[option.end() :]
        if not text.strip():
            raise Failure(f"{path}:{number}: dockerfile parse error: {keyword} requires an argument")
        starts = map(HEREDOC.fullmatch, WORD.findall(text)) if keyword in ("RUN", "COPY", "ADD") else ()
        heredocs = tuple(read_heredoc(lines, start, f"{path}:{number}") for start in starts if start)
        instructions.append(Instruction(number, keyword, tuple(flags), text.strip(), heredocs))
    return instructions


def read_heredoc(lines: Iterator[tuple[int, str]], start: re.Match[str], place: str) -> Heredoc:
    body, (strips_tabs, quote, marker) = "", start.groups()
    for _, line in lines:
        if (line := line.lstrip("\t") if strips_tabs else line) == marker:
            return Heredoc(marker, body, bool(quote))
        body += line + "\n"
    raise Failure(f"{place}: dockerfile parse error: unterminated heredoc")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Remove quotes and put in variables, as Docker does for every instruction but RUN."""

    def replace(part: re.Match[str]) -> str:
        groups = part.groupdict()
        if groups.get("double") is not None:
            return QUOTED_PART.sub(replace, groups["double"])
        if name := groups["bare"] or groups["name"]:
            return substitute(name, groups["operator"] or "", groups["word"] or "", variables)
        if part[0] in "'\"":
            raise Failure(f"unexpected end of statement while looking for a matching {part[0]}")
        return groups["escaped"] or groups["single"] if len(part[0]) > 1 else part[0]

    return WORD_PART.sub(replace, text)


def expand_body(heredoc: Heredoc, variables: Mapping[str, str]) -> str:
    """For COPY, which puts in variables and leaves quotes."""
    if heredoc.is_quoted:
        return heredoc.body
    return re.sub(rf"\\[$\\]|{VARIABLE}", lambda part: expand(part[0], variables), heredoc.body)


def substitute(name: str, operator: str, word: str, variables: Mapping[str, str]) -> str:
    value = variables.get(name, "")
    is_set = bool(value) if operator.startswith(":") else name in variables
    match operator.removeprefix(":"):
        case "":
            return value
        case "-":
            return value if is_set else expand(word, variables)
        case "+":
            return expand(word, variables) if is_set else ""
        case "?" if is_set:
            return value
        case "?":
            raise Failure(f"{name}: {word or 'is not allowed to be unset'}", f"Pass --build-arg {name}=VALUE.")
    raise NotModelled(f"the expansion ${{{name}{operator}}} in a Dockerfile")


def words(text: str, variables: Mapping[str, str]) -> list[str]:
    return [expand(word, variables) for word in WORD.findall(text)]
