"""Makes the copy of a project, and brings that of a kept run up to date with the project."""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import FileIO
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.files import write_atomically
from doctorial.text import plural
from doctorial.workspace.listing import CACHES, NEVER_COPIED, Listing, Original, entries_of, folders_of

MOST_NAMED = 5
CHUNK_BYTES = 1 << 16
RECORD = "copied.json"
FOLDER = "folder"  # the stamp of one, which what it holds does not change


@dataclass
class Copied:
    """How a file and its copy stood when the copy was made."""

    original: str
    copy: str
    mode: int  # of the original
    digest: str = ""  # of the original, taken only once the page has changed the copy

    def is_untouched(self, now: str) -> bool:
        """Whether this stamp of the copy shows no write. Its inode changes when a kept run's secrets are put away."""
        return now.split()[::2] == self.copy.split()[::2]


class Copy:
    def __init__(
        self, project: Path, copy: Path, scratch: Path, environment: Mapping[str, str], left_out: Sequence[str] = ()
    ) -> None:
        self._left_out = left_out
        self._project, self._copy, self._scratch, self._environment = project, copy, scratch, environment
        self._record = scratch / RECORD
        self._copied: dict[str, Copied] = {}

    @cached_property
    def listing(self) -> Listing:
        return Listing(self._project, self._scratch, self._environment, self._left_out)

    def make(self) -> None:
        files = self.listing.files
        self._copy.mkdir(parents=True, exist_ok=True)
        for name, original in files.items():
            self._bring(name, original)

    def written(self) -> list[str]:
        """The files that the page has changed or made. A folder that it made stands for all that it holds."""
        folders = folders_of(self._copied)
        names = [name for name, copied in self._copied.items() if self._is_changed(name, copied)]
        for folder in folders:
            with contextlib.suppress(OSError):
                new = (one for one in entries_of(self._copy, folder) if one not in self._copied and one not in folders)
                names += [name for name in new if Path(name).name not in NEVER_COPIED | CACHES]
        return [name for name in names if not name.endswith(".egg-info")]

    def keep(self) -> None:
        """Record what a later run needs to tell the writer's edits from the page's."""
        for name, copied in self._copied.items():
            original = self.listing.files.get(name)
            if (
                original
                and not copied.is_untouched(_stamp(self._copy / name))
                and _stamp(original.path) == copied.original
            ):
                copied.digest = _digest(original.path)
        write_atomically(self._record, json.dumps({name: vars(one) for name, one in self._copied.items()}).encode())

    def take_up_edits(self) -> list[str]:
        """Copy what was edited or added, and remove what was deleted. Returns notes that say so."""
        try:
            self._copied = {name: Copied(**one) for name, one in json.loads(self._record.read_bytes()).items()}
        except (OSError, ValueError, TypeError):
            return ["The kept run has no record of the project's files, so edits to them were not taken up."]
        files = self.listing.files
        taken, overwritten, passed_over = [], [], []
        try:
            for name in [name for name in self._copied if name not in files]:
                if self._remove(name):
                    taken.append(name)
            for name, original in files.items():
                copied, now = self._copied.get(name), _stamp(self._copy / name)
                if copied and original.info.st_mode == copied.mode and not _is_edited(original.path, copied):
                    continue
                if now and (not copied or now == FOLDER):
                    passed_over.append(name)
                    continue
                taken.append(name)
                if copied and not copied.is_untouched(now):
                    overwritten.append(name)
                self._replace(name, original)
            self.keep()
        except OSError as error:
            message = f"the project's edits could not be taken up: {error.strerror}"
            raise Refusal(message, path=error.filename, fix="Run the page from its start.") from None
        notes = {
            f"Took up {plural(len(taken), 'changed file')} of the project": taken,
            "These replaced copies that the page had changed, so go on from the step that changes them": overwritten,
            "These are new in the project, and the page's own files of the same names were left": passed_over,
        }
        return [f"{note}: {listed(names)}" for note, names in notes.items() if names]

    def _is_changed(self, name: str, copied: Copied) -> bool:
        return bool(now := _stamp(f"{self._copy}/{name}")) and not copied.is_untouched(now)

    def _bring(self, name: str, original: Original) -> None:
        bring(original, target := f"{self._copy}/{name}")
        self._copied[name] = Copied(_stamp_of(original.info), _stamp(target), original.info.st_mode)

    def _replace(self, name: str, original: Original) -> None:
        """A script stays executable if the page made it so."""
        path, copied = self._copy / name, self._copied.get(name)
        keeps_mode = copied and copied.mode == original.info.st_mode and path.is_file() and not path.is_symlink()
        mode = path.stat().st_mode if keeps_mode else 0
        path.unlink(missing_ok=True)
        self._bring(name, original)
        if mode and not path.is_symlink():
            path.chmod(mode)

    def _remove(self, name: str) -> bool:
        """Leaves a copy that the page has changed."""
        path = self._copy / name
        if not self._copied.pop(name).is_untouched(now := _stamp(path)) or now in ("", FOLDER):
            return False
        path.unlink()
        with contextlib.suppress(OSError):  # at the first that holds something
            for folder in Path(name).parents[:-1]:
                if not (self._project / folder).is_dir():
                    (self._copy / folder).rmdir()
        return True


def bring(original: Original, target: str) -> None:
    """Copies one entry of a listing, and makes the folders above it."""
    try:
        try:
            _copy_one(original, target)
        except FileNotFoundError:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            _copy_one(original, target)
    except OSError as error:
        if os.path.lexists(original.path):
            fix = "Check that you can read it, and that the temporary folder has room. TMPDIR names another."
            raise Refusal(f"cannot be copied for a run: {error.strerror}", path=Path(original.path), fix=fix) from None


def _copy_one(original: Original, target: str) -> None:
    mode = original.info.st_mode
    if original.link:
        Path(target).symlink_to(original.link)
    elif stat.S_ISDIR(mode):
        Path(target).mkdir(exist_ok=True)
    elif stat.S_ISREG(mode):
        with FileIO(original.path) as source, FileIO(target, "w") as copy:
            os.fchmod(copy.fileno(), stat.S_IMODE(mode) | stat.S_IWUSR)
            while data := source.read(CHUNK_BYTES):
                while data:
                    data = data[copy.write(data) :]


def _is_edited(path: str, copied: Copied) -> bool:
    return _stamp(path) != copied.original and (not copied.digest or _digest(path) != copied.digest)


def _stamp(path: Path | str) -> str:
    """Changes whenever the file is written or replaced. Empty where there is none."""
    try:
        return _stamp_of(os.lstat(path))
    except OSError:
        return ""


def _stamp_of(info: os.stat_result) -> str:
    return FOLDER if stat.S_ISDIR(info.st_mode) else f"{info.st_size} {info.st_ino} {info.st_mtime_ns}"


def _digest(path: str) -> str:
    if not Path(path).is_file():
        return ""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def listed(names: list[str]) -> str:
    return ", ".join(sorted(names)[:MOST_NAMED]) + (", ..." if len(names) > MOST_NAMED else "")
