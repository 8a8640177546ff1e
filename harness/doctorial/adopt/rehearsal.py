"""Finds what a CI machine should not run for real: workloads, installs, downloads, log-ins and training."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from posixpath import basename

from doctorial.adopt.commands import (
    WAITS,
    creates,
    line_of,
    subcommands,
    why_skipped,
    why_skipped_in_script,
)
from doctorial.adopt.installed import code_of, installed_for, is_heavy, says_to_install
from doctorial.adopt.reading import Command, Reading
from doctorial.adopt.skip_lines import first_words, narrowly, with_wrappers
from doctorial.adopt.unmodelled import words_to_unmodelled_flag
from doctorial.checks.reading.prose import Prose
from doctorial.commands.script import HOLE
from doctorial.commands.shell import DECLARERS, Call
from doctorial.emulator.names import BUCKET, CLOUD_TOOLS
from doctorial.emulator.stand_in_table import STAND_INS
from doctorial.tools import TOOLS

INSTALLS = "installs or downloads"
NOT_MODELLED = "the emulated cluster does not model it"
# Each is matched at the start of a command. What it matches is the prefix to skip.
KINDS = {
    INSTALLS: r"(?:(?:uv )?pip[\d.]*|pipx|conda|mamba|micromamba|poetry|npm|yarn|go|cargo|gem)"
    r" (?:-\S+ )*(?:install|uninstall|download|create|ci|add|update|env|init|activate|deactivate)"
    r"|uv (?:sync|lock|add|venv|tool|python|pip compile|pip sync)|uvx|npx|pyenv|virtualenv|python3\.\d+ -m venv"
    r"|git (?:clone|lfs|pull|fetch|submodule)|wget|aria2c|gdown|kaggle"
    r"|curl(?=.* (?:--url=)?https?://(?!localhost|127\.|0\.0))"
    r"|curl(?!.*(?:localhost|127\.0|0\.0\.0\.0))(?=.* [^-])"  # with no scheme, or an address that is computed
    r"|(?:hf|huggingface-cli) download|apt|apt-get|apt-key|add-apt-repository|dpkg|yum|dnf|apk|brew|snap"
    r"|gcloud components|docker (?:buildx )?build|pre-commit|source activate",
    "logs in or uploads": r"hf|huggingface-cli|wandb|gh",
    "needs hardware": r"nvidia-smi|nvcc|rocm-smi|tpu-info|lspci|lsblk|ibstat|u?mount|mkfs\S*|fusermount3?",
    "trains or serves": r"torchrun|deepspeed|accelerate|mpirun|sbatch|srun|vllm|tensorboard|xprof|jupyter(?:-\w+)?",
    "changes the repository": r"git (?:add|commit|rebase|merge|tag)",
}
ASKS_ABOUT_INSTALL = re.compile(r"(?:uv )?pip[\d.]* (?:show|list|freeze|check)\b")
MANAGERS = frozenset({"uv", "uvx", "poetry", "pipx", "conda"})  # as in `uv run`, which installs first
READS_INPUT = frozenset({"cat", "cp", "mv", "ls", "head", "tail", "wc", "tar", "unzip", "jq", "source"})
BUILD_TOOLS = frozenset({"bazel", "cmake", "ninja", "tox", "nox", "pytest", "mkdocs", "sphinx-build"})
LOOKS_UP = frozenset({"logs", "describe", "exec", "cp", "get", "delete", "port-forward", "attach", "wait"})


@dataclass
class Rehearsal:
    workloads: bool = False
    reads_storage: bool = False  # it reads objects, and has written none
    skip: dict[str, str] = field(default_factory=dict)  # each command prefix, with why
    installed: list[str] = field(default_factory=list)  # what the commands that do run need


class Judge:
    """Decides for the commands of one page. `guesses` are the values that stand for something only its reader knows."""

    def __init__(self, reading: Reading, prose: Prose, guesses: Collection[str]) -> None:
        self.repository, self.prose = reading.repository, prose
        self.calls = [command.call for command in reading.walk()]
        made = {text.rpartition("=")[2] for call in self.calls if creates(call) for text in call.texts}
        self.unknown = {guess for guess in guesses if not any(guess in text for text in made)}
        self.installs = any(_kind_of(call)[0] == INSTALLS for call in self.calls)
        self.rehearsal = Rehearsal(any(map(_submits, self.calls)) or any(map(_pulls_outside_image, self.calls)))
        sources = {text for call in self.calls for text in _sources_in_storage(call)}
        named = {text for call in self.calls for text in call.texts if text not in _sources_in_storage(call)}
        self.rehearsal.reads_storage = bool(sources - named)
        is_empty = not any(f"gs://{BUCKET}" in text for text in named)  # nothing on the page can have written there
        self.unwritten = {text for text in sources if is_empty and text.startswith(f"gs://{BUCKET}/")}
        written = {text for call in self.calls for text in _written_by(call)}
        self.absent = {guess for guess in guesses if not any(guess in text for text in written)} - {"."}
        for command in reading.commands:
            self.rehearsal.skip |= self._skips(command)
        for call, why in (one for decision in reading.survey.tagged for one in decision.skips):
            self.rehearsal.skip |= {} if _by_kind(call) else narrowly(call, why)

    def _skips(self, command: Command) -> dict[str, str]:
        call = command.call
        if call.scope.place == "workload":
            return {}
        if command.script:
            return self._in_script(command)
        why = why_skipped(call)
        return (
            _by_kind(call) or self._of_tool(call) or self._of_program(command) or (narrowly(call, why) if why else {})
        )

    def _in_script(self, command: Command) -> dict[str, str]:
        """A script runs, less what is skipped in it, unless that would leave nothing for a stand-in to judge."""
        call = command.call
        inner = {prefix: why for one in command.inner for prefix, why in self._skips(one).items()}
        calls = [one.call for one in command.inner]
        for at, one in enumerate(calls):
            if why := why_skipped_in_script(one, calls[:at]):
                inner |= first_words(one, len(one.words), why) or first_words(one, 2, why)
        tools = [one.call for one in command.walk() if one.call.program in STAND_INS]
        is_judged = any(tool.program != "docker" and not self._of_tool(tool) and not _by_kind(tool) for tool in tools)
        name = basename(command.script)
        length = next((at for at, text in enumerate(call.texts, 1) if basename(text) == name), 0)
        if any(_asks_a_person(one.call) for one in command.walk()):
            return first_words(call, length, WAITS)
        # A skip holds for all pages, so it would take in any other script of that name.
        if not inner or is_judged or call.program in ("source", ".") or len(self.repository.by_name[name]) > 1:
            return inner
        return first_words(call, length, next(iter(inner.values()))) or inner

    def _of_tool(self, call: Call) -> dict[str, str]:
        program = call.program
        if program in CLOUD_TOOLS and program not in STAND_INS:
            return first_words(call, 1, NOT_MODELLED)
        if program not in STAND_INS or not call.invocation or not (words := subcommands(call)):
            return {}
        parsed = TOOLS[program].read(words).parsed
        if any(problem.kind == "unknown-command" for problem in parsed.problems):  # that must stay a failure
            return {}
        if not parsed.path or " ".join(parsed.path) not in STAND_INS[program].handlers:
            is_known = parsed.path and not parsed.command.commands
            return first_words(
                call, 1 + (len(parsed.path) if is_known else min(len(parsed.path) + 1, len(words))), NOT_MODELLED
            )
        for at, text in enumerate(call.texts, 1):
            if program == "kubectl" and re.match(r"(?:--filename=)?https://", text):
                return first_words(call, at, INSTALLS, cut=text.partition("//")[0] + "//")
            if program == "kubectl" and "get" in words and text in ("-w", "--watch"):
                return first_words(call, at, NOT_MODELLED)
            if text in self.unwritten:
                return first_words(call, at, "reads an object that only a reader has")
            # Only where it is typed in place. A variable's name would stand for other pages' values too.
            is_name = (
                text.partition(":")[0].rpartition("/")[2] in self.unknown and "$" not in call.words[at - 1].spelling
            )
            if (
                is_name
                and not call.texts[at - 2].startswith("--")
                and not LOOKS_UP.isdisjoint(words)
                and not creates(call)
            ):
                return first_words(call, at, "names something that only a reader knows")
        return first_words(call, words_to_unmodelled_flag(call), NOT_MODELLED)

    def _of_program(self, command: Command) -> dict[str, str]:
        call, repository = command.call, self.repository
        if call.program in TOOLS and call.program != "ray":
            return {}  # its stand-in judges it, even in the project that ships it
        if code := code_of(command, repository):
            length = call.texts.index(code.word) + 1 if code.word in call.texts else 0
            if MANAGERS.intersection(call.unwrapped.wrappers):
                return first_words(call, length, INSTALLS)
            if not code.imports:
                return {}
            if is_heavy(code, repository):
                return first_words(call, length, "needs the project's dependencies")
            if installed := installed_for(code, self.prose, repository):
                self.rehearsal.installed += [one for one in installed if one not in self.rehearsal.installed]
                return {}
            return first_words(call, length, "needs an install") if says_to_install(self.prose) else {}
        if call.program == "make" and (targets := subcommands(call)[:1]) and self._has_target(targets[0]):
            return first_words(call, 2, "builds")
        is_missing = any(one.role == "input" and not repository.has(one.path) for one in command.mentions)
        if call.program == "ray" and says_to_install(self.prose) and _is_understood(call):
            return first_words(call, 1 + len(subcommands(call)[:1]), "needs an install")
        if "uv" in call.unwrapped.wrappers and not command.mentions:
            return with_wrappers(call, INSTALLS)
        if call.program in BUILD_TOOLS and not is_missing:
            return first_words(call, 1, "builds or tests")
        inputs = call.texts[: -1 if call.program in ("cp", "mv") else None] if call.program in READS_INPUT else []
        if length := next((at for at, text in enumerate(inputs, 1) if text in self.absent and not text.isdecimal()), 0):
            return first_words(call, length, "reads a file that only a reader has")
        if not self.installs and (asking := ASKS_ABOUT_INSTALL.match(line_of(call))):
            return first_words(call, len(asking[0].split()), "asks about an install that is not made here")
        if call.program in ("source", ".") and self._is_readers_environment(command):
            return first_words(call, 2, "enters the reader's own environment") | {"deactivate": "leaves it"}
        if call.program == "sleep" and re.fullmatch(r"\d{2,}s?|\d+[mh]", "".join(call.texts[1:])):
            return first_words(call, 2, "waits for what is not run")
        return {}

    def _is_readers_environment(self, command: Command) -> bool:
        """An environment that the prose takes to exist, and that no command of the page makes."""
        is_made = any({"venv", "virtualenv", "sync"} & set(call.texts[:4]) for call in self.calls)
        is_assumed = says_to_install(self.prose) and not is_made
        return is_assumed and command.call.texts[-1].endswith("/bin/activate")

    def _has_target(self, target: str) -> bool:
        files = self.repository.by_name.get("Makefile", [])
        rule = re.compile(rf"^(?:%|(?:[\w.-]+ +)*{re.escape(target)}(?: +[\w.-]+)*) *:", re.MULTILINE)
        return any(rule.search(self.repository.text(path)) for path in files)


def _kind_of(call: Call) -> tuple[str, int]:
    """Why it is skipped wherever it stands, and how many of its words say so."""
    found = ((why, re.match(f"(?:{pattern})(?= |$)", line_of(call))) for why, pattern in KINDS.items())
    return next(((why, len(match[0].split())) for why, match in found if match), ("", 0))


def _by_kind(call: Call) -> dict[str, str]:
    why, length = _kind_of(call)
    return first_words(call, length, why)


def _sources_in_storage(call: Call) -> list[str]:
    """The gs:// addresses that a command copies or prints."""
    verbs, addresses = set(subcommands(call)), [text for text in call.texts if text.startswith("gs://")]
    if call.program not in ("gcloud", "gsutil") or not {"cp", "rsync", "cat"} & (verbs | set(call.texts[:4])):
        return []
    target = next(text for text in reversed(call.texts) if not text.startswith("-"))
    return [text for text in addresses if text != target or "cat" in verbs]


def _written_by(call: Call) -> list[str]:
    """The words that may name what it writes. Any argument of a program that is not known may."""
    if call.program in DECLARERS:
        return []
    outputs = [word.text for word in call.outputs]
    if call.program in ("cp", "mv"):
        return [call.texts[-1], *outputs]
    return outputs if call.program in READS_INPUT | {"echo"} else [*call.texts[1:], *outputs]


def _asks_a_person(call: Call) -> bool:
    return call.program == "read" and any(re.fullmatch(r"-[a-z]*p", text) for text in call.texts)


def _submits(call: Call) -> bool:
    starts_pods = call.program == "kubectl" and not {"apply", "create", "run"}.isdisjoint(call.texts[1:4])
    return starts_pods or bool(call.invocation and call.invocation.submit)


def _pulls_outside_image(call: Call) -> bool:
    """A profile that admits workloads also takes such an image to exist."""
    image = call.texts[-1] if line_of(call).startswith(("docker pull", "docker image pull")) else ""
    return "/" in image and HOLE not in image


def _is_understood(call: Call) -> bool:
    """A tool's misspelt subcommand or flag must not be skipped."""
    return bool(call.invocation and not call.invocation.parsed.problems)
