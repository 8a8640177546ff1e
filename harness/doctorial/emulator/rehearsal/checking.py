"""Reads a command that is not run by the rules of `check`."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from doctorial.checks import Finding, Rehearsed, check_command
from doctorial.checks.weighing import ABOUT_TODAYS_TREE
from doctorial.emulator.images.registry import ASSUMED_IMAGE
from doctorial.emulator.rehearsal.elsewhere import is_in_clone
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.rehearsal.skip_rules import STAND_IN_VALUE
from doctorial.emulator.stand_ins.call import Call


def errors_in(
    record: Record, command: str, root: Path, folder: str | None = "", how: Rehearsed = "admitted"
) -> list[Finding]:
    """A file or a flag that is only likely to be missing is no error, so the ledger lists it."""
    typed = (record.page_of(record.line), record.line) if record.line else None
    findings = check_command(command, root, folder, typed, how)
    for found in findings:
        if found.severity == "warning" and found.rule in ABOUT_TODAYS_TREE:
            record.cloud.ledger.note("not checked", f"a likely fault ({found.message})", "`check` only warns of it")
    return [found for found in findings if found.severity == "error"]


def refuses_skipped(record: Record, call: Call, words: Sequence[str]) -> bool:
    """Whether the expanded words of a skipped command hold an error. The caller is told of each."""
    if is_in_clone(call.path, call.folder) or ASSUMED_IMAGE in call.environment:
        return False
    # The page may have changed its copy. A VM or a container has none, though it may have installed the project.
    copy, here = call.path(record.project_copy).resolve(), call.path(".").resolve()
    root = copy if copy.is_dir() else record.project
    folder = here.relative_to(root).as_posix() if here.is_relative_to(root) else None
    errors = errors_in(record, shlex.join(words), root, folder, "skipped")
    return _refuses(record, call, [error for error in errors if not _misses_a_clones_file(call, error)])


def _misses_a_clones_file(call: Call, error: Finding) -> bool:
    """Another project's skipped clone is an empty folder. The message starts with the path."""
    return error.rule == "missing-path" and is_in_clone(call.path, call.folder, error.message.partition(" ")[0])


def refuses_on_vms(record: Record, call: Call, command: str) -> bool:
    """The same for a command that is admitted for all the workers of a TPU VM, whose files are not known."""
    errors = errors_in(record, command, record.project, None)
    return _refuses(record, call, [error for error in errors if error.rule != "missing-path"])


def _refuses(record: Record, call: Call, errors: Sequence[Finding]) -> bool:
    errors = [error for error in errors if not (record.is_meant_to_fail or _follows_from_a_skip(record, error))]
    for error in errors:
        call.complain(f"{error.message} [{error.rule}]", error.fix)
        record.note("refused", call.tool, error.rule)
    return bool(errors)


def _follows_from_a_skip(record: Record, error: Finding) -> bool:
    outputs, message = record.outputs, error.message
    may_be_made = error.rule == "missing-path" and (outputs.path_in(message) or outputs.download_in(message))
    return bool(may_be_made) or STAND_IN_VALUE in message
