"""Finds the linked pages that must run before a page."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from doctorial.adopt.reading import Reading
from doctorial.checks import check_page
from doctorial.checks.reading.prose import Prose
from doctorial.commands.programs import AMBIENT
from doctorial.commands.shell import Call
from doctorial.commands.words import flag_values
from doctorial.tools import verbs


def prerequisites_of(page: Reading, prose: Prose, settled: Mapping[Path, Reading]) -> Iterator[Path]:
    """Those of `settled` that it says to do first, that set or make something which it uses, and that can run."""
    for path in (path for path, is_first in prose.links.items() if is_first and path in settled):
        other = settled[path]
        if (variables_set(other) & _variables_wanted(page) or _made(other) & _named(page)) and _can_go_first(other):
            yield path


def variables_set(reading: Reading) -> set[str]:
    tagged = reading.survey.tagged
    return {one.name for decision in tagged for one in decision.shell.assignments if not one.scope.launcher}


def _variables_wanted(reading: Reading) -> set[str]:
    reads = (read for decision in reading.survey.tagged for read in decision.shell.reads)
    return {read.name for read in reads if not (read.is_set or read.is_optional or AMBIENT.fullmatch(read.name))}


def _made(reading: Reading) -> set[str]:
    """The files that it writes, and the images, buckets and other things that it makes by name."""
    return {text for command in reading.commands for text in _made_by(command.call)} - {"/dev/null", "1", "2"}


def _made_by(call: Call) -> Iterator[str]:
    words = [*call.outputs, *(call.words[1:] if call.program in ("mkdir", "touch") else ())]
    if verbs.creates(call.program, call.texts[1:]):
        words += flag_values(call.words, "-t", "--tag", *(["--cluster"] if "cluster" in call.texts[:2] else []))
        words += call.words[call.texts.index("create") + 1 :][:1] if "create" in call.texts else []
    return (word.text for word in words if word.is_known and not word.text.startswith("-"))


def _named(reading: Reading) -> set[str]:
    return {text.rpartition("=")[2] for command in reading.commands for text in command.call.texts[1:]} - _made(reading)


def _can_go_first(reading: Reading) -> bool:
    """It has no fault that `check` finds, and leaves the shell on this machine and in the folder where it was."""
    moves = any(one.call.program in ("cd", "pushd") or one.decision.is_remote for one in reading.commands)
    findings = () if moves else check_page(reading.survey.page, (), reading.repository, reading.values.keys())
    return not moves and not any(
        finding.severity == "error" or finding.rule.startswith("missing") for finding in findings
    )
