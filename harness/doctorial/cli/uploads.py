"""`doctorial runs upload`."""

import contextlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial.archive import REPORT
from doctorial.archive.bucket import BucketAddress, BucketStore
from doctorial.archive.destinations import (
    Archive,
    Destination,
    NotArchived,
    name_of,
    pending_destination,
    shared_bucket,
    upload,
)
from doctorial.archive.gcs import BucketError
from doctorial.archive.reader import read_run
from doctorial.archive.sources import open_emulated
from doctorial.archive.stored import FolderStore, stores_by_run
from doctorial.archive.uploading import add_summaries
from doctorial.cli.stored_runs import find_run, readable, write_report
from doctorial.config import Profile, Project
from doctorial.errors import Refusal
from doctorial.reports.text import complain
from doctorial.text import plural


class Uploads:
    def __init__(self, stack: contextlib.ExitStack, project: Project, archive: Archive, *, is_named: bool) -> None:
        """`is_named` says that `archive` comes from --archive. A bucket that is named so is where every run goes."""
        self.stack, self.project = stack, project
        self.elsewhere = archive.bucket if is_named else None
        state = project.state / "runs"
        folders = [FolderStore(folder) for folder in dict.fromkeys([state, archive.folder])]
        self.emulated = open_emulated(stack, project)
        self.local = stores_by_run([*folders, *self.emulated])
        self.ended = {run: store for run, store in self.local.items() if not store.is_running(run)}
        self.pending = {run: found for run in self.ended if (found := pending_destination(project, state / run))}
        if is_named and not archive.bucket:
            self.pending = {run: found for run, found in self.pending.items() if found == archive.folder}

    def send(self, names: Sequence[str], profile: Profile | None) -> int:
        """The named runs, or else all that wait. Returns the exit status."""
        bucket = shared_bucket(self.project, profile) if profile else None
        if names:
            runs = [find_run(self.local, name).id for name in names]
            if running := next((run for run in runs if run not in self.ended), None):
                raise Refusal(f"{running} is still running", fix="Upload it when it has ended.")
            return self._send({run: self.elsewhere or self.pending.get(run) or bucket for run in runs})
        if self.elsewhere:
            return self._catch_up(self.elsewhere, None, dict.fromkeys(self.pending, self.elsewhere))
        if profile and not bucket:
            print(f"The profile {profile.name} names no bucket as its `archive`.")
            return self._send(self.pending) if self.pending else 0
        return self._catch_up(bucket, profile, self.pending) if bucket else self._send(self.pending)

    def _catch_up(self, bucket: BucketAddress, profile: Profile | None, waiting: Mapping[str, Destination]) -> int:
        """Sends `waiting`, and what the bucket lacks of the profile's runs and of an emulated bucket in its place."""
        own = {run for store in self.emulated for run in store.runs() if store.address(run) == f"{bucket.url}/{run}/"}
        if not (own or profile):
            return self._send(waiting)  # which needs no permission to read
        try:
            with bucket.connect() as remote:
                lacking = {run: store for run, store in self.ended.items() if run not in remote.uploaded}
                own |= {run.id for run in readable(lacking) if run.cluster == profile.name} if profile else set()
                status = self._send({**{run: bucket for run in lacking if run in own}, **waiting})
                if count := add_summaries(remote):
                    print(f"{plural(count, 'earlier run')} in {bucket.url} got a summary, for faster reading.")
                return status
        except BucketError as error:
            complain(f"{bucket.url}: {error}\n   The runs stay on disk. Try again when that is mended.")
            return 1

    def _send(self, runs: Mapping[str, Destination | None]) -> int:
        status = 0
        for run, destination in runs.items():
            if not destination:
                print(f"{run}: not pending")
                continue
            try:
                print(f"{run}: uploaded to {upload(self._with_report(run), destination)}")
            except NotArchived as error:
                complain(f"{run}: not uploaded to {name_of(destination)}: {error}\n   It stays on disk.")
                status = 1
        if not runs:
            print("No run waits to be uploaded.")
        return status

    def _with_report(self, run: str) -> Path:
        """The run's folder. One that was killed has no report yet."""
        store = self.local[run]
        folder = self._copy_out(store, run) if isinstance(store, BucketStore) else Path(store.address(run))
        if not (folder / REPORT).exists():
            with contextlib.suppress(Refusal):  # its logs are still worth sending
                write_report(read_run(FolderStore(folder.parent), run), folder / REPORT)
        return folder

    def _copy_out(self, store: BucketStore, run: str) -> Path:
        try:
            folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()), run)
            for name in store.all_files(run):
                if source := store.open(run, name):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with source, (folder / name).open("wb") as target:
                        shutil.copyfileobj(source, target)
        except OSError as error:
            raise NotArchived(f"it could not be copied from the emulated bucket: {error.strerror}") from error
        return folder
