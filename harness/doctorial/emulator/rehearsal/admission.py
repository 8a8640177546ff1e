"""Judges a pod by reading its commands, in place of running them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from doctorial.checks import Finding, check_command
from doctorial.emulator.gke.kubelet.plans import Plan
from doctorial.emulator.gke.submissions import Submission, Trouble
from doctorial.emulator.images.files import Context
from doctorial.emulator.rehearsal.checking import errors_in
from doctorial.emulator.rehearsal.record import Record
from doctorial.machine import flatten

ABOUT_FILES = ("missing-path", "missing-module")


def admit(record: Record, submission: Submission, plans: Sequence[Plan]) -> Trouble | None:
    """The errors that `check` finds in them, if any."""
    record.note("not run", submission.launcher, f'workload "{submission.name}"')
    if errors := [error for plan in plans for error in find_errors(record, plan)]:
        reason = "; ".join(f"{error.message} [{error.rule}]" for error in errors)
        return Trouble(reason, "\n".join(error.fix for error in errors if error.fix), flag="command")
    for plan in plans:
        record.outputs.add_addresses(" ".join([plan.script, *plan.variables.values()]))
    return None


def may_be_in_image(record: Record, error: Finding) -> bool:
    """Whether it misses a file that a skipped download or another project's clone may have supplied.

    A module is missed only in the project's own packages, so neither explains that.
    """
    outputs = record.outputs
    if is_excused := error.rule == "missing-path" and (outputs.has_other_project or outputs.download_in(error.message)):
        record.cloud.ledger.note(
            "not checked", f"a workload's file ({error.message})", "it may come from what was skipped"
        )
    return is_excused


def find_errors(record: Record, plan: Plan) -> Sequence[Finding]:
    """The image is taken to hold the project. Where the page really built it, a file may come from there too."""
    image = plan.image
    errors = [one for one in errors_in(record, plan.script, record.project_copy) if not may_be_in_image(record, one)]
    if not (image.layers and any(error.rule in ABOUT_FILES for error in errors)):
        return errors
    with tempfile.TemporaryDirectory(dir=record.cloud.folder) as root:
        flatten(record.cloud.images.layers(image)[-len(image.layers) :], Path(root))
        folder = Context(Path(root)).real(plan.folder)
        if not (folder.is_dir() and any(folder.iterdir())):
            return errors
        in_image = {found.source for found in check_command(plan.script, folder) if found.rule in ABOUT_FILES}
    return [error for error in errors if error.rule not in ABOUT_FILES or error.source in in_image]
