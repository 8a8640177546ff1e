"""A run's private folder, and the state that `--keep` leaves in it for `--from`."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from doctorial.config import Project
from doctorial.errors import Refusal
from doctorial.files import read_state
from doctorial.plan import Plan
from doctorial.runner.kept_steps import KeptStep

PREFIX, OWNER, KEPT = "doctorial-run-", "owner.lock", "kept.json"
KEPT_VERSION = 1


@dataclass(frozen=True)
class Kept:
    cluster: str
    shell: str  # commands that restore the page's variables, functions and folder
    submissions: Mapping[str, tuple[str, str, int]]  # by workload: its page, its step, and the statement's place in it
    trap_step: tuple[str, str] | None = None  # the page and step that set the EXIT trap, if it can be checked later
    has_failed: bool = False
    steps: Sequence[KeptStep] = ()
    version: int = KEPT_VERSION

    @classmethod
    def from_json(cls, steps: Sequence[Sequence[Any]] = (), **fields: Any) -> "Kept":
        return cls(steps=[KeptStep(*one) for one in steps], **fields)


class Scratch:
    """Locked while in use, so that the folders of killed runs can be told from those of running ones."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
        draft = self.folder / (OWNER if folder else "owner.new")
        self._lock = draft.open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise Refusal("the kept cluster is in use", fix="End the other run or shell that has it open.") from None
        draft.replace(self.folder / OWNER)
        (self.folder / "cluster").mkdir(exist_ok=True)

    def read_kept(self) -> Kept:
        fix = "Run the page again with --keep."
        return read_state(self.folder / KEPT, KEPT_VERSION, Kept.from_json, "this kept run cannot be read", fix)

    def keep(self, project: Project, plan: Plan, kept: Kept) -> None:
        """Takes the place of what an earlier run of this page and variant kept."""
        (self.folder / KEPT).write_text(json.dumps(asdict(kept)))
        if (earlier := kept_folder(project, plan)) and earlier != self.folder:
            (earlier / KEPT).unlink()
        link = _link(project.make_state(), plan)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(self.folder)

    def forget(self) -> None:
        (self.folder / KEPT).unlink(missing_ok=True)

    def release(self) -> None:
        if not (self.folder / KEPT).exists():
            _remove(self.folder)
        self._lock.close()


def kept_folder(project: Project, plan: Plan) -> Path | None:
    link = _link(project.state, plan)
    return link.resolve() if (link / KEPT).is_file() and link.stat().st_uid == os.getuid() else None


def sweep() -> None:
    """Remove the folders that killed runs left."""
    for owner in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{OWNER}"):
        with contextlib.suppress(OSError, Refusal):
            if owner.stat().st_uid == os.getuid() and not owner.with_name(KEPT).exists():
                Scratch(owner.parent).release()


def _link(state: Path, plan: Plan) -> Path:
    return state / "kept" / hashlib.sha256(os.fsencode(f"{plan.page.path}\0{plan.variant}")).hexdigest()[:16]


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # the page left folders without write permission
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
