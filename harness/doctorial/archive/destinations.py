"""Where a run is kept, and getting it there, now or later."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from doctorial.archive import PENDING
from doctorial.archive.bucket import DEFAULT_URL, BucketAddress, BucketError
from doctorial.config import Profile, Project
from doctorial.errors import Refusal

IN_OWN_BUCKET = "doctorial/runs"  # for a real profile whose `archive` names no bucket


class Archive(NamedTuple):
    folder: Path  # where runs are written
    bucket: BucketAddress | None = None  # where they go from there

    def pending_note(self) -> dict[str, str]:
        """The file that marks a run as not uploaded yet. It is there from the start, in case the run is killed."""
        if not self.bucket:
            return {}
        return {PENDING: json.dumps({"version": 1, "url": self.bucket.url, "emulated": bool(self.bucket.emulated_at)})}


def choose_archive(project: Project, profile: Profile, wanted: str | None) -> Archive:
    """A bucket is as real as the cluster, unless STORAGE_EMULATOR_HOST names a server for it."""
    is_emulated = profile.kind == "emulated"
    place = wanted or profile.archive or (DEFAULT_URL if is_emulated else None)
    if place and "://" not in place:
        return Archive(Path(os.path.expanduser(place)).absolute())  # noqa: PTH111 (pathlib raises for an unknown user)
    is_ours = is_emulated and (place == DEFAULT_URL or not os.environ.get("STORAGE_EMULATOR_HOST"))
    return Archive(project.state / "runs", _bucket(project, place, is_ours) if place else None)


def shared_bucket(project: Project, profile: Profile) -> BucketAddress | None:
    """Where a team keeps this profile's runs. It is never an emulated bucket, so `run` alone may not reach it."""
    if profile.archive and "://" in profile.archive and profile.archive != DEFAULT_URL:
        return _bucket(project, profile.archive, is_emulated=False)
    if profile.target:
        return _bucket(project, f"gs://{profile.target.bucket}/{IN_OWN_BUCKET}", is_emulated=False)
    return None


def pending_bucket(project: Project, run: Path) -> BucketAddress | None:
    try:
        note = json.loads((run / PENDING).read_text())
        return _bucket(project, note["url"], note["emulated"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def upload(run: Path, bucket: BucketAddress) -> str:
    """Upload a run and return its address. Raises BucketError, and then the run stays marked as pending."""
    with bucket.connect() as store:
        store.upload(run)
        try:
            (run / PENDING).unlink(missing_ok=True)
        except OSError as error:
            raise BucketError(str(error)) from error
        return store.address(run.name)


def _bucket(project: Project, url: str, is_emulated: bool) -> BucketAddress:
    if not re.fullmatch(r"gs://[a-z0-9][a-z0-9._-]{1,61}[a-z0-9](/.*)?", url):
        raise Refusal(f'"{url}" is not a bucket address', fix="Write gs://BUCKET/PREFIX, or give a folder.")
    return BucketAddress(url, project.state / "buckets" if is_emulated else None)
