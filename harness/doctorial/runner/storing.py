"""Sends a finished run to its archive, and says in its result where it is."""

import shlex
from dataclasses import replace
from pathlib import Path

from doctorial.archive.destinations import Archive, NotArchived, name_of, upload
from doctorial.results.records import PageResult
from doctorial.secrets import Secrets


def store(result: PageResult, folder: Path, archive: Archive, secrets: Secrets) -> PageResult:
    if not archive.destination:
        return replace(result, archive=str(folder))
    try:
        address = upload(folder, archive.destination)
    except NotArchived as error:
        reason = secrets.mask(f"{name_of(archive.destination)}: {error}")
        note = (
            f"The run was not uploaded to {reason}. "
            f"It stays on disk. Upload it later with: doctorial runs upload {shlex.quote(folder.name)}"
        )
        return replace(result, archive=str(folder), archive_error=reason, notes=(*result.notes, note))
    where = "The bucket is emulated. " if archive.bucket and archive.bucket.emulated_at else ""
    note = f"{where}Read the run with: doctorial runs show {shlex.quote(folder.name)}"
    return replace(result, archive=address, notes=(*result.notes, note))
