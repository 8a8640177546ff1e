"""Words the `skip` line for a command. Each line comes with the reason for it."""

import re
import shlex
from collections.abc import Collection, Mapping

from doctorial.adopt.commands import (
    ON_THIS_MACHINE,
    subcommands,
    takes_the_screen,
)
from doctorial.commands.programs import PYTHON, SHELLS
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.commands.words import as_written
from doctorial.emulator.rehearsal.skip_rules import matches
from doctorial.secrets import Secrets
from doctorial.tools import TOOLS


def fewest(skip: Mapping[str, str], given: Collection[str] = ()) -> dict[str, str]:
    """The prefixes that neither another nor one of `given` covers."""
    kept: dict[str, str] = {}
    for prefix in sorted(skip, key=lambda prefix: (len(prefix), prefix)):
        if not any(matches(shlex.split(other), shlex.split(prefix)) for other in (*given, *kept)):
            kept[prefix] = skip[prefix]
    return dict(sorted(kept.items(), key=lambda item: item[::-1]))


def with_wrappers(call: Call, why: str) -> dict[str, str]:
    """The words up to its program, as in `uv run ruff`, which leave that program alone elsewhere."""
    written = [as_written(node, call.scope.script.code) for node in call.node.of_kind("word")]
    words = written[: call.unwrapped.start + 1]
    return {} if any(HOLE in word or "=" in word for word in words) else {shlex.join(words): why}


def narrowly(call: Call, why: str) -> dict[str, str]:
    """A prefix that names what this command does, and so takes in few others."""
    if "watch" in call.unwrapped.wrappers:
        return {"watch": why}
    if takes_the_screen(call) and call.program not in TOOLS:
        return first_words(call, 1, why)
    if address := next((at for at, text in enumerate(call.texts, 1) if ON_THIS_MACHINE.match(text)), 0):
        return first_words(call, address, why, cut=call.texts[address - 1].rpartition(":")[0]) or first_words(
            call, 1, why
        )
    if call.texts[1:2] == [".."]:
        return first_words(call, 2, why)
    is_general = call.program in SHELLS or PYTHON.fullmatch(call.program) or {"logs", "get"} & set(call.texts[1:2])
    if is_general or call.program in ("tail", "sleep"):
        return first_words(call, len(call.words), why) if call.words[1:] else {}
    return first_words(call, 1 + len(subcommands(call)[: 3 if call.program in TOOLS else 1]), why)


def first_words(call: Call, length: int, why: str, cut: str = "") -> dict[str, str]:
    """The first words of a command as the page writes them. With `cut`, only so much of the last one counts."""
    code, written = call.scope.script.code, {}
    for node in call.node.of_kind("word"):
        written[call.scope.script.at(node.start)] = as_written(node, code)
    places = dict.fromkeys(word.at for word in call.words[1:length])
    program = written.get(call.words[0].at, call.program) if "/" in call.texts[0] else call.program
    words = [program, *(written.get(at, HOLE) for at in places)][:length]
    if words and ((cut and words[-1].startswith(cut)) or re.search(r"\s", words[-1])):
        words[-1] = f"{cut or words[-1].strip().partition(chr(10))[0][:40]}..."
    line = " ".join(words)
    if secrets := Secrets().spans(line):  # the config must not hold one
        before = line[: secrets[0][0]]
        words = words[: next(at for at in range(len(words)) if len(" ".join(words[: at + 1])) > len(before))]
        rest = before[len(" ".join(words)) :].lstrip()
        words += [f"{rest}..."] if rest else []
    if not words or any(HOLE in word or "\n" in word for word in words):
        return {}
    prefix = " ".join(word if re.fullmatch(r"[\w$/.:=@+{}?~,-]+", word) else shlex.quote(word) for word in words)
    # A line that the run would not match to this command could only skip others.
    return {prefix: why} if matches(shlex.split(prefix), list(written.values())) else {}
