"""Decides, just before a command runs, whether it needs what a skipped command would have made, or is a script."""

import re
from posixpath import basename

from doctorial.commands.programs import PYTHON
from doctorial.commands.wrappers import interpreted, unwrap
from doctorial.emulator.images.registry import ASSUMED_IMAGE
from doctorial.emulator.programs import write_script
from doctorial.emulator.rehearsal.elsewhere import is_in_clone
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.rehearsal.scripts import SCRIPT_PROGRAM, SOURCE_PROGRAM, rewritten_script
from doctorial.emulator.rehearsal.skip_rules import ASK_PROGRAM, MOVERS, SOURCES, WORK_ON_THEIR_FOLDER
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools import TOOLS

ABSENT_PROGRAM = "doctorial-absent"  # takes the words of a command that is not there
ABSENT_SOURCE = "doctorial-absent-source"  # an empty file
IN_CLONE = "it belongs to another project, whose clone was skipped"
INSTALLED = "a skipped install would have brought it"
MOVES_THE_CLONE = ("checkout", "switch", "pull", "fetch", "reset", "submodule")


def answer(record: Record, call: Call) -> str:
    """The program that is to take the command, if any."""
    use, name, *arguments = call.words
    if name in MOVERS:
        make_folder(record, call, next((word for word in arguments if not word.startswith("-")), "."))
        return ""
    if found := why_absent(record, call, [name, *arguments]):
        subject, why = found
        if "/" not in name and not is_on_path(call, name) and name not in SOURCES:
            supply(call, name)
        record.note("not run" if use == "-" else "unknown", name, f"`{subject}`", f"not run, since {why}")
        return ABSENT_SOURCE if name in SOURCES else ABSENT_PROGRAM
    if rewritten_script(record, call, [name, *arguments]):
        return SOURCE_PROGRAM if name in SOURCES else SCRIPT_PROGRAM
    return ""


def make_folder(record: Record, call: Call, name: str) -> None:
    if not call.path(name).exists() and (why := why_missing(record, call, name)):
        call.path(name).mkdir(parents=True)
        record.note("stood in", "cd", f"the folder {name}", f"assumed to exist, since {why}")


def why_absent(record: Record, call: Call, words: list[str]) -> tuple[str, str] | None:
    """What cannot be run, and why."""
    name, command = words[0], unwrap(words)
    script = interpreted(words, command)
    if "/" in name and not call.path(name).exists():
        return (name, why) if (why := why_missing(record, call, name)) else None
    if script and not (is_module := "-m" in words[: script.start]):
        file = words[script.start]
        why = "" if call.path(file).exists() else why_missing(record, call, file, is_sourced=name in SOURCES)
        if why:
            return file, why
    elif script and is_module and (why := why_no_module(record, call, words[script.start])):
        return words[script.start], why
    if name in WORK_ON_THEIR_FOLDER and words[1:2] not in (["clone"], ["config"]):
        if is_in_clone(call.path, call.folder, words[2] if words[1:2] == ["-C"] and words[2:] else "."):
            return name, IN_CLONE
        if name == "git" and record.outputs.has_own_clone and "".join(words[1:2]) in MOVES_THE_CLONE:
            return f"git {words[1]}", "the project's copy stands for every version of it"
    if asks_about_installs(record, words):
        return " ".join(words), "it asks about a skipped install"
    if "/" in name or name in SOURCES or is_on_path(call, name):
        return None
    if ASSUMED_IMAGE in call.environment:
        return name, "an assumed image may have it"
    if PYTHON.fullmatch(name):
        return (name, INSTALLED) if record.installs.names(name) else None
    return (name, INSTALLED) if record.installs.brings_program(name, record.repository) else None


def why_missing(record: Record, call: Call, name: str, *, is_sourced: bool = False) -> str:
    """Empty if a reader would miss this file or folder too."""
    if is_in_clone(call.path, call.folder, name):
        return IN_CLONE
    if record.outputs.path_in(name):
        return "a skipped command would have made it"
    if ASSUMED_IMAGE in call.environment:
        return "an assumed image may have it"
    is_a_setting = name.startswith(f"{call.environment.get('HOME')}/.") or name == "activate"
    return INSTALLED if is_sourced and is_a_setting and record.installs.is_opaque else ""


def why_no_module(record: Record, call: Call, module: str) -> str:
    """Only in another project's folder. Elsewhere Python is left to look for it."""
    is_ours = record.repository.module_file(module.partition(".")[0])
    is_theirs = is_in_clone(call.path, call.folder) and module not in ("pip", "venv") and not is_ours
    return IN_CLONE if is_theirs else ""


def asks_about_installs(record: Record, words: list[str]) -> bool:
    match [re.sub(r"^pip[\d.]+", "pip", word) for word in words if word != "uv"]:
        case ["pip", "show", package, *_]:
            return package in TOOLS or record.installs.is_opaque or record.installs.brings_module(package)
        case ["pip", "show" | "check" | "list" | "freeze", *_]:
            return bool(record.installs.packages)
    return False


def is_on_path(call: Call, name: str) -> bool:
    folders = call.environment.get("PATH", "").split(":")
    return any(call.path(f"{folder or '.'}/{name}").is_file() for folder in folders)


def supply(call: Call, name: str) -> None:
    """Put a program that does nothing beside the rehearsal's own, where `sudo` and `xargs` find it too."""
    for folder in call.environment.get("PATH", "").split(":"):
        if folder and call.path(f"{folder}/{ASK_PROGRAM}").exists():
            write_script(call.path(f"{folder}/{name}"), f'exec {ABSENT_PROGRAM} {basename(name)} "$@"')
            return
