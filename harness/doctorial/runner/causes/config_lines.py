"""The line of doctorial.yaml that closes a gap, for this page and this profile. It ends the fix."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from doctorial.runner.causes.above import Passage
from doctorial.runner.causes.evidence import Evidence, names

MERGE = "merge this into doctorial.yaml:"
SHELLS_OWN = frozenset({"", "export", "echo", "printf", "test", "[", "set", "true", "false", "read", "local", "exit"})
BLANK, PROMPT = re.compile(r"<[\w][^<>\n]*>"), re.compile(r"^\s*\$ ", re.MULTILINE)
FILLED, LONGEST_SUBCOMMAND = "__blank__", 4


def for_page(evidence: Evidence, purpose: str, **keys: object) -> str:
    """`purpose` starts the sentence, as in "To start there"."""
    page = evidence.plan.page
    front = page.front_matter
    variables = [variable.where for variable in front.variables.values()]
    declared = {"installed": front.installed, "folder": [front.folder] if front.folder else [], "vars": variables}
    if any(line.path == page.path for key in keys for line in declared.get(key, ())):  # the page's own would win
        return f"{purpose}, merge this into the page's front matter:\n{_one_line({'tutorial': keys})}"
    return _merge(purpose, {"pages": {page_name(evidence): keys}})


def for_profile(evidence: Evidence, purpose: str, **keys: object) -> str:
    return _merge(purpose, {"clusters": {evidence.profile.name: keys}})


def leave_out(evidence: Evidence) -> str:
    """The least that keeps this profile from what failed: its command, its workloads, or else the page."""
    profile, profiles = evidence.profile, evidence.project.profiles
    is_workload = evidence.fault.in_workload or evidence.fault.message.startswith("workload ")
    if evidence.is_emulated and is_workload and not (profile.rehearse and profile.rehearse.workloads):
        admitting = [name for name, one in profiles.items() if one.rehearse and one.rehearse.workloads]
        name = next(iter(admitting), "admitted")
        new = {} if admitting else {"clusters": {name: {"kind": "emulated", "rehearse": {"workloads": True}}}}
        config = {**new, "pages": {page_name(evidence): {"clusters": [name, *_real(evidence)]}}}
        return _merge(f"To admit its workloads without running them, on --cluster {name}", config)
    if evidence.is_emulated and (start := _command_start(evidence)):
        return for_profile(evidence, "To rehearse the page without this command", rehearse={"skip": [start]})
    if others := [name for name in _real(evidence) if name != profile.name]:
        return for_page(evidence, "To run the page only on a real cluster", clusters=others)
    return _merge("To leave the page out", {"exclude": [f"/{page_name(evidence)}"]})


def not_run(block: Passage, deed: str) -> str:
    return f"The block at {block.line.place} {deed}, and was not run. Tag it, if it can run here."


def page_name(evidence: Evidence) -> str:
    return Path(os.path.relpath(evidence.plan.page.path, evidence.project.root)).as_posix()


def _real(evidence: Evidence) -> list[str]:
    own = evidence.plan.page.front_matter.clusters
    return [name for name, one in evidence.project.profiles.items() if one.kind == "real" and (name in own or not own)]


def _command_start(evidence: Evidence) -> str:
    """The first words of the statement's command that most likely failed."""
    from doctorial.commands.shell import Shell
    from doctorial.commands.words import as_written

    if not (statement := evidence.statement) or statement.error:
        return ""
    text = BLANK.sub(FILLED, PROMPT.sub("", evidence.typed))  # a rehearsal has rewritten the statement's own text
    calls = [call for call in Shell().calls_in(text) if not call.scope.launcher and call.program not in SHELLS_OWN]
    if not calls:
        return ""
    said = evidence.error or evidence.fault.message
    blamed = statement.lines.index(evidence.fault.line) if evidence.fault.line in statement.lines else 0
    call = max(calls, key=lambda one: (names(one.program, said), text.count("\n", 0, one.at) == blamed))
    words = _first_words([as_written(word, text) for word in call.node.of_kind("word")])
    return shlex.join(takewhile(lambda word: FILLED not in word, words))


def _first_words(words: Sequence[str]) -> Sequence[str]:
    """A program with its subcommand, or an interpreter with what it runs."""
    from doctorial.commands.wrappers import interpreted, unwrap
    from doctorial.tools import TOOLS

    command = unwrap(words)
    start = next((at for name, at in command.layers if name.startswith("python")), command.start)
    program, rest = words[start : command.start + 1], words[command.start + 1 :]
    if rest[:1] == ["-c"]:
        return [*program, "-c"]
    if script := interpreted(words, command):
        return words[start : script.start + 1]
    if command.program in TOOLS and (path := TOOLS[command.program].read(rest).parsed.path):
        plain = list(takewhile(lambda word: not word.startswith("-"), rest))
        if path[-1] in plain:
            return [*program, *plain[: plain.index(path[-1]) + 1]]
    if command.program in ("cd", "cat", "cp", "mv", "ls", "chmod"):  # too common to skip everywhere
        return words[start:]
    most = LONGEST_SUBCOMMAND if command.program in TOOLS else 1 + (command.program == "uv")
    return [*program, *takewhile(re.compile(r"[a-z][a-z-]*").fullmatch, rest[:most])]


def _merge(purpose: str, config: dict[str, object]) -> str:
    return f"{purpose}, {MERGE}\n{_one_line(config)}"


def _one_line(config: dict[str, object]) -> str:
    """A line for each of its keys."""
    import yaml

    def flow(value: object) -> str:
        return yaml.safe_dump(value, default_flow_style=True, width=1 << 20, sort_keys=False, allow_unicode=True)

    return "\n".join(f"{key}: {flow(value).strip()}" for key, value in config.items())
