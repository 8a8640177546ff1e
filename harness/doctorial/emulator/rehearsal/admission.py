"""Judges a workload by reading its command, in place of running it."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from doctorial.checks import Finding, check_command
from doctorial.emulator.gke.model import JobSet
from doctorial.emulator.gke.pods import script_of
from doctorial.emulator.images.files import Context
from doctorial.emulator.rehearsal.record import Record
from doctorial.machine import flatten

ABOUT_FILES = ("missing-path", "missing-module")


def admit(record: Record, jobset: JobSet) -> None:
    """Ends the workload at once: as completed, or as failed if `check` finds an error in its command."""
    spec = jobset.spec
    command = script_of(spec, record.cloud.images.by_id[jobset.image_id], spec.variables)
    errors = find_errors(record, jobset, command)
    for pod in jobset.pods:
        pod.status, pod.ended = int(bool(errors)), time.time()
    jobset.is_rehearsed = True
    if errors:
        jobset.reason = "; ".join(f"{error.message} [{error.rule}]" for error in errors)
        jobset.fix = "\n".join(error.fix for error in errors if error.fix)
    else:
        record.outputs.add_addresses(" ".join([command, *spec.variables.values()]))
    record.note("not run", spec.launcher, f'workload "{spec.name}"')
    jobset.enter("failed" if errors else "completed")


def find_errors(record: Record, jobset: JobSet, command: str) -> Sequence[Finding]:
    """The image is taken to hold the project. Where the page really built it, a file may come from there too."""
    errors = [found for found in check_command(command, record.project_copy) if found.severity == "error"]
    image = record.cloud.images.by_id[jobset.image_id]
    if not (image.layers and any(error.rule in ABOUT_FILES for error in errors)):
        return errors
    with tempfile.TemporaryDirectory(dir=record.cloud.folder) as root:
        flatten(record.cloud.images.layers(image)[-len(image.layers) :], Path(root))
        folder = Context(Path(root)).real(image.workdir)
        if not (folder.is_dir() and any(folder.iterdir())):
            return errors
        in_image = {(found.rule, found.line) for found in check_command(command, folder)}
    return [error for error in errors if error.rule not in ABOUT_FILES or (error.rule, error.line) in in_image]
