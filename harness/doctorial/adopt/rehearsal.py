"""Finds what a CI machine should not run for real: workloads, installs, downloads and training."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from doctorial.adopt.commands import line_of, subcommands
from doctorial.checks.reading.paths import python_target
from doctorial.checks.reading.repository import Repository
from doctorial.commands.shell import Call
from doctorial.emulator.names import CLOUD_TOOLS
from doctorial.emulator.stand_in_table import STAND_INS
from doctorial.tools import TOOLS, parse

FETCHES = re.compile(
    r"(?:(?:uv )?pip3?|pipx|conda|mamba|poetry|npm) (?:install|create|ci)|uv (?:sync|venv|tool install)|git clone|wget"
    r"|(?:hf|huggingface-cli) download|git lfs|curl(?=.* https://)|conda activate"
)
TRAINS = re.compile(r"torchrun|deepspeed|accelerate launch|sbatch|srun")
FRAMEWORK = re.compile(r"""(?:^|["'])(?:jax|torch|tensorflow)\b""", re.MULTILINE)


@dataclass(frozen=True)
class Rehearsal:
    workloads: bool
    skip: dict[str, str]  # each command prefix, with why

    def __bool__(self) -> bool:
        return self.workloads or bool(self.skip)


def propose_rehearsal(calls: Sequence[Call], repository: Repository) -> Rehearsal:
    is_heavy = bool(FRAMEWORK.search(repository.requirements))
    skip = {}
    for call in calls:
        last_word, why = _why_skipped(call, repository, is_heavy=is_heavy)
        # As typed, wrappers included, up to the first word that holds an expansion.
        words = list(takewhile(bool, (word.literal or "" for word in call.node.of_kind("word"))))
        if why and last_word in words:
            prefix = words[: words.index(last_word) + 1]
            if all(re.fullmatch(r"[\w./=+-]+", word) for word in prefix):
                skip[" ".join(prefix)] = why
    return Rehearsal(any(call.invocation and call.invocation.submit for call in calls), dict(sorted(skip.items())))


def _why_skipped(call: Call, repository: Repository, *, is_heavy: bool) -> tuple[str, str]:
    """The last word of the prefix to skip, and the reason."""
    line, program = line_of(call), call.program
    if fetch := FETCHES.match(line):
        return fetch[0].split()[-1], "installs or downloads"
    if launcher := TRAINS.match(line):
        return launcher[0].split()[-1], "trains"
    if program in CLOUD_TOOLS and program not in STAND_INS:
        return program, "the emulated cluster does not model it"
    if program in STAND_INS and (words := subcommands(call)):
        parsed = parse(TOOLS[program], words)
        is_wrong = any(problem.kind == "unknown-command" for problem in parsed.problems)  # that must stay a failure
        if not is_wrong and " ".join(parsed.path) not in STAND_INS[program].handlers:
            is_known = parsed.path and not parsed.command.commands
            depth = len(parsed.path) if is_known else min(len(parsed.path) + 1, len(words))
            return words[depth - 1], "the emulated cluster does not model it"
    if is_heavy:  # only what the repository has: a wrong name must stay a failure
        word, role, _ = python_target(call.words) or (call.words[0], "", ())
        is_ours = repository.module_file(word.text) if role == "module" else role and word.text in repository.files
        if is_ours or word.text in repository.console_scripts:
            return word.text, "needs the project's dependencies"
    return "", ""
