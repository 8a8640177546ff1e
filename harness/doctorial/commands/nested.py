"""Finds the commands that a command holds in its arguments: `bash -c`, `--command`, `ssh HOST`, `srun`.

Each function takes a program's name and its words, from the program's own on.
"""

import re
from collections.abc import Iterator, Sequence
from posixpath import basename
from typing import Literal, NamedTuple

from doctorial.commands.programs import PYTHON, SHELLS, is_command, starts_like_command
from doctorial.commands.wrappers import unwrap
from doctorial.tools import NOT_REMOTE, TOOLS, remote_of

# A workload starts in its image's copy of the repository. Of other machines and containers, nothing is known.
Place = Literal["here", "workload", "elsewhere"]
SCRIPT_FLAGS = ("--command", "--COMMAND", "--cmd", "--wrap")
ONLY_PRINT = ("echo", "printf")


class Nested(NamedTuple):
    """Where a command begins: in which word, and after how many of its characters."""

    word: int
    offset: int
    place: Place


def flag_places(texts: Sequence[str], *names: str) -> Iterator[tuple[int, int]]:
    """The word and offset of the value in each `--name VALUE` and `--name=VALUE`."""
    for index, text in enumerate(texts):
        name, equals, _ = text.partition("=")
        if name in names and equals:
            yield index, len(name) + 1
        elif name in names and index + 1 < len(texts):
            yield index + 1, 0


def quoted_scripts(program: str, texts: Sequence[str]) -> Iterator[Nested]:
    """The arguments that a shell will read as a script."""
    if program in TOOLS and (launcher := TOOLS[program].launcher):
        yield from (Nested(*found, "workload") for found in flag_places(texts, *launcher.command.split()))
        return
    remote = remote_of(program)
    for index, offset in flag_places(texts, *SCRIPT_FLAGS):
        is_declared = (index, offset) in flag_places(texts, remote.script_flag) and _logs_in(program, texts)
        if is_declared or starts_like_command(texts[index][offset:]):  # and is not SQL, say
            yield Nested(index, offset, "elsewhere")
    for index, text in enumerate(texts[:-2]):
        if basename(text) in SHELLS and (script := _after_shell_flags(texts, index + 1)):
            yield Nested(script, 0, "elsewhere" if index else "here")
            return
    for index, text in enumerate(texts[2:] if remote.quotes_script else (), 2):
        if " " in text and starts_like_command(text):
            yield Nested(index, 0, "elsewhere")


def trailing_command(program: str, texts: Sequence[str]) -> Nested | None:
    """The Python command that ends the line of `srun` or `docker run`."""
    remote = remote_of(program)
    place: Place = "here" if remote.shares_files else "elsewhere"
    if remote.ends_with_command or "--" in texts:
        for index, text in enumerate(texts[1:-1], 1):
            if PYTHON.fullmatch(text) and not is_command(texts[index + 1]):
                return Nested(index, 0, place)
    return None


def trailing_end(program: str, texts: Sequence[str], start: int) -> int:
    """Where the trailing command ends. For `mpirun` and `srun`, a lone `:` begins another group of processes."""
    has_groups = program in ("mpirun", "srun") and ":" in texts[start:]
    return texts.index(":", start) if has_groups else len(texts)


def trailing_submit(program: str, texts: Sequence[str]) -> Nested | None:
    """A submit costs money, so it counts even behind a wrapper that is not known, such as a page's own `retry`."""
    for index, text in enumerate(texts[1:-1] if program not in ONLY_PRINT else (), 1):
        if basename(text).partition(".")[0] in TOOLS:
            inner = unwrap(texts[index:])
            if inner.program in TOOLS and TOOLS[inner.program].read(texts[index + inner.start + 1 :]).submit:
                remote = remote_of(program)
                is_here = remote.shares_files or remote == NOT_REMOTE
                return Nested(index, 0, "here" if is_here else "elsewhere")
    return None


def opens_a_shell_elsewhere(program: str, texts: Sequence[str]) -> bool:
    """Whether the reader types what follows on another machine, or in a container."""
    if remote_of(program).ends_with_command:
        return _logs_in(program, texts)
    has_script = any(text.startswith("--command") or " " in text for text in texts)
    return (_logs_in(program, texts) or "ssh" in texts[:6]) and not has_script


def _logs_in(program: str, texts: Sequence[str]) -> bool:
    pattern = remote_of(program).opens_shell
    return bool(pattern and re.search(pattern, " ".join(text for text in texts[1:] if " " not in text)))


def _after_shell_flags(texts: Sequence[str], index: int) -> int | None:
    while index < len(texts) - 1 and (texts[index].startswith("-") or texts[index] == "pipefail"):
        if re.fullmatch(r"-[a-z]*c[a-z]*", texts[index]):
            return index + 1
        index += 1
    return None
