"""A run's private folder, and the state that `--keep` leaves in it for `--from`."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from doctorial.config import Project
from doctorial.errors import Refusal
from doctorial.files import read_state, remove_tree
from doctorial.plan import Plan
from doctorial.processes.janitor import Janitor
from doctorial.runner.kept_steps import KeptStep
from doctorial.runner.sealing import is_left_open, prepare, seal, unseal, was_only_prepared
from doctorial.secrets import Secrets

PREFIX, OWNER, KEPT = "doctorial-run-", "owner.lock", "kept.json"
KEPT_VERSION = 1
AFTER_KILL = f"from {__name__} import tidy_after_kill; tidy_after_kill()"


@dataclass(frozen=True)
class Kept:
    cluster: str
    shell: str  # commands that restore the page's variables, functions and folder
    submissions: Mapping[str, tuple[str, str, int]]  # by workload: its page, its step, and the statement's place in it
    trap_step: tuple[str, str] | None = None  # the page and step that set the EXIT trap, if it can be checked later
    has_failed: bool = False
    steps: Sequence[KeptStep] = ()
    secrets: Sequence[str] = ()  # those that the page made or read, which a later run would not see being made
    version: int = KEPT_VERSION

    @classmethod
    def from_json(cls, steps: Sequence[Sequence[Any]] = (), **fields: Any) -> "Kept":
        return cls(steps=[KeptStep(*one) for one in steps], **fields)


class Scratch:
    """Locked while in use, so that the folders of killed runs can be told from those of running ones.

    It holds what the page and its pods wrote, unmasked. So it is removed or sealed at the end, even after SIGKILL.
    """

    def __init__(self, folder: Path | None = None, secrets: Secrets | None = None, *, guarded: bool = True) -> None:
        self.secrets = secrets or Secrets()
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
        self._told: set[str] = set()
        self._janitor = Janitor([sys.executable, "-c", AFTER_KILL, str(self.folder)]) if guarded else None
        self.secrets.when_added(self._tell_janitor)
        self._tell_janitor()

    def read_kept(self) -> Kept:
        """Also unseals the folder, and adds the kept run's secrets to this one's."""
        problem, fix = "this kept run cannot be read", "Run the page again with --keep."
        try:
            unseal(self.folder)
        except (OSError, ValueError) as error:
            raise Refusal(f"{problem}: {getattr(error, 'strerror', error)}", path=self.folder, fix=fix) from None
        kept = read_state(self.folder / KEPT, KEPT_VERSION, Kept.from_json, problem, fix)
        self.secrets.add(kept.secrets)
        return kept

    def keep(self, project: Project, plan: Plan, kept: Kept) -> None:
        """Takes the place of what an earlier run of this page and variant kept."""
        if self.secrets.values:  # a run that cannot be sealed is not kept, and so is still cleaned up
            prepare(self.folder)
        (self.folder / KEPT).write_text(json.dumps(asdict(kept)))
        if (earlier := kept_folder(project, plan)) and earlier != self.folder:
            (earlier / KEPT).unlink()
        link = _link(project.make_state(), plan)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(self.folder)

    def forget(self) -> None:
        (self.folder / KEPT).unlink(missing_ok=True)

    def release(self) -> list[str]:
        """Returns notes on what went wrong."""
        notes = self._seal() if (self.folder / KEPT).exists() else []
        if not (self.folder / KEPT).exists():
            remove_tree(self.folder)
        self._lock.close()
        if self._janitor:
            self._janitor.dismiss()
        return notes

    def _seal(self) -> list[str]:
        shutil.rmtree(self.folder / "statements", ignore_errors=True)  # a later run writes its own
        try:
            seal(self.folder, self.secrets)
        except ValueError:  # another release sealed it, so it was never opened
            pass
        except OSError as error:
            self.forget()
            return [f"The run is not kept after all, so clean up by hand. It cannot be encrypted: {error.strerror}"]
        return []

    def _tell_janitor(self) -> None:
        if self._janitor and (new := self.secrets.values - self._told):
            self._told |= new
            self._janitor.tell(json.dumps(sorted(new)))


def kept_folder(project: Project, plan: Plan) -> Path | None:
    link = _link(project.state, plan)
    return link.resolve() if (link / KEPT).is_file() and link.stat().st_uid == os.getuid() else None


def sweep() -> None:
    """Remove or seal the folders of runs that were killed together with their janitor."""
    for owner in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{OWNER}"):
        with contextlib.suppress(OSError, ValueError, Refusal):
            if owner.stat().st_uid != os.getuid():
                continue
            if owner.with_name(KEPT).exists() and not (was_only_prepared(owner.parent) or is_left_open(owner.parent)):
                continue
            scratch = Scratch(owner.parent, guarded=False)
            if was_only_prepared(owner.parent):  # nobody knows all its secrets now
                scratch.forget()
            with contextlib.suppress(OSError, ValueError, KeyError):  # to find them in the files written since
                scratch.secrets.add(json.loads(owner.with_name(KEPT).read_bytes())["secrets"])
            scratch.release()


def tidy_after_kill() -> None:
    """What the janitor runs, with the folder as its argument and the run's secrets as its input."""
    secrets = Secrets(value for line in sys.stdin if line.endswith("]\n") for value in json.loads(line))
    Scratch(Path(sys.argv[1]), secrets, guarded=False).release()


def _link(state: Path, plan: Plan) -> Path:
    return state / "kept" / hashlib.sha256(os.fsencode(f"{plan.page.path}\0{plan.variant}")).hexdigest()[:16]
