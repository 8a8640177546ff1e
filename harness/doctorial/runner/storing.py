"""Sends the finished tries of a page to their archive, and says in its result where they are."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from doctorial.archive.destinations import Archive, NotArchived, name_of, upload
from doctorial.results.records import PageResult
from doctorial.secrets import Secrets


def store(result: PageResult, tries: Sequence[Path], archive: Archive, secrets: Secrets) -> PageResult:
    """`tries` are the folders of the runs, oldest first. `result` is that of the last."""
    if not archive.destination:
        return result
    for folder in tries:
        run = shlex.quote(folder.name)
        try:
            address = upload(folder, archive.destination)
        except NotArchived as error:
            reason = secrets.mask(f"{name_of(archive.destination)}: {error}")
            note = (
                f"{'The run' if folder == tries[-1] else 'An earlier try'} was not uploaded to {reason}. "
                f"It stays on disk. Upload it later with: doctorial runs upload {run}"
            )
            result = replace(result, archive_error=reason, notes=(*result.notes, note))
            continue
        if folder == tries[-1]:
            where = "The bucket is emulated. " if archive.bucket and archive.bucket.emulated_at else ""
            note = f"{where}Read the run with: doctorial runs show {run}"
            result = replace(result, archive=address, notes=(*result.notes, note))
    return result
