"""Where a run is kept, and getting it there, now or later."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from doctorial.archive import PENDING
from doctorial.archive.bucket import BucketAddress
from doctorial.archive.gcs import BucketError
from doctorial.archive.uploading import files_of, send
from doctorial.config import Profile, Project
from doctorial.errors import Refusal

DEFAULT_URL = "gs://doctorial-archive/runs"  # the one address that is emulated
IN_OWN_BUCKET = "doctorial/runs"  # for a real profile whose `archive` names no bucket
Destination = BucketAddress | Path


class NotArchived(Exception):
    """A run did not reach its destination, and is still marked as pending."""


class Archive(NamedTuple):
    folder: Path  # where runs are written
    destination: Destination | None = None  # where they go from there

    @property
    def bucket(self) -> BucketAddress | None:
        return self.destination if isinstance(self.destination, BucketAddress) else None

    def pending_note(self) -> dict[str, str]:
        """The file that marks a run as not uploaded yet. It is there from the start, in case the run is killed."""
        if not self.destination:
            return {}
        is_emulated = bool(self.bucket and self.bucket.emulated_at)
        return {PENDING: json.dumps({"version": 1, "url": name_of(self.destination), "emulated": is_emulated})}


def choose_archive(project: Project, profile: Profile, wanted: str | None) -> Archive:
    place = wanted or profile.archive or (DEFAULT_URL if profile.kind == "emulated" else None)
    destination = _destination(project, place) if place else None
    return Archive(destination) if isinstance(destination, Path) else Archive(project.state / "runs", destination)


def writable(project: Project, archive: Archive) -> Archive:
    """A folder that cannot be written is like a bucket that is down: the run waits for it in the state folder."""
    if archive.folder.is_relative_to(project.state):
        return archive
    try:
        archive.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryDirectory(dir=archive.folder, prefix=".").cleanup()
    except OSError:
        return Archive(project.state / "runs", archive.folder)
    return archive


def shared_bucket(project: Project, profile: Profile) -> BucketAddress | None:
    """Where a team keeps this profile's runs."""
    bucket = choose_archive(project, profile, None).bucket
    if bucket and not bucket.emulated_at:
        return bucket
    return BucketAddress(f"gs://{profile.target.bucket}/{IN_OWN_BUCKET}") if profile.target else None


def pending_destination(project: Project, run: Path) -> Destination | None:
    try:
        return _destination(project, json.loads((run / PENDING).read_text())["url"])
    except (OSError, ValueError, KeyError, TypeError, Refusal):
        return None


def name_of(destination: Destination) -> str:
    return str(destination) if isinstance(destination, Path) else destination.url


def upload(run: Path, destination: Destination) -> str:
    """Bring a run to its destination, and return its address there. Raises NotArchived."""
    try:
        address = _copy(run, destination) if isinstance(destination, Path) else send(run, destination)
        (run / PENDING).unlink(missing_ok=True)
    except BucketError as error:
        raise NotArchived(str(error)) from error
    except OSError as error:
        raise NotArchived(error.strerror or str(error)) from error
    return address


def _copy(run: Path, folder: Path) -> str:
    """The run appears there whole or not at all."""
    if not (target := folder / run.name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as draft:
            for name, path in files_of(run).items():
                (copy := Path(draft, run.name, name)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
            Path(draft, run.name).rename(target)
    return str(target)


def _destination(project: Project, place: str) -> Destination:
    if "://" not in place:
        return Path(os.path.expanduser(place)).absolute()  # noqa: PTH111 (pathlib raises for an unknown user)
    if not re.fullmatch(r"gs://[a-z0-9][a-z0-9._-]{1,61}[a-z0-9](/.*)?", place):
        raise Refusal(f'"{place}" is not a bucket address', fix="Write gs://BUCKET/PREFIX, or give a folder.")
    url = "gs://" + "/".join(filter(None, place.removeprefix("gs://").split("/")))
    return BucketAddress(url, project.state / "buckets" if url == DEFAULT_URL else None)
