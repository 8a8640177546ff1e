"""Keeps a page on `local` or a real cluster out of the author's files, and says what follows from that."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from doctorial.clusters.protocol import Session
from doctorial.errors import Refusal
from doctorial.machine.setup import Setup
from doctorial.processes.janitor import Janitor
from doctorial.runner.execution import Execution
from doctorial.runner.options import RunContext
from doctorial.runner.scratch import KEPT, PREFIX
from doctorial.secrets import Secrets
from doctorial.workspace import editable
from doctorial.workspace.copy import Copy, listed
from doctorial.workspace.listing import NEVER_COPIED, folders_of, is_rest_small
from doctorial.workspace.readers_project import READERS_COPY, require_folder, starting_folder
from doctorial.workspace.repository import Repositories, top_of
from doctorial.workspace.search_paths import lead_commands, lead_imports

COPY = "cluster/copy"  # within a run's scratch folder
WHOLE = "whole-repository"  # a file that says that the copy is of more than the project
PATH_IN_TEXT = re.compile(r"[\w.@+/-]+")
LONGEST_PATH = 255
READ_UNASKED = ".env"  # by python-dotenv and docker compose, which do not say that they missed it


class ProjectCopy:
    def __init__(self, context: RunContext, scratch: Path, setup: Setup, *, is_kept: bool) -> None:
        self._context, self._scratch = context, scratch
        root, state = context.project.root.resolve(), scratch / "cluster"
        self._top = top_of(root, context.environment)
        top = self._top or root
        if not is_kept and top != root and is_rest_small(top, root, state, context.environment):
            (state / WHOLE).touch()
        self.original = top if (state / WHOLE).exists() else root
        # Folders keep their names, which `cd ../NAME` and docker compose go by.
        self._top_copy, self._part = scratch / COPY / top.name, self.original.relative_to(top)
        self.copy = self._top_copy / self._part
        self.root = self._top_copy / root.relative_to(top)  # the project's own folder in the copy
        self.folder = starting_folder(self.root, state, setup)
        self._files = Copy(self.original, self.copy, state, context.environment)
        self._installs = state / "editable.json"
        self.opening_notes: list[str] = []

    def make(self) -> None:
        self._files.make()
        self.root.mkdir(parents=True, exist_ok=True)
        repositories, errors = Repositories(self._context.environment), []
        if self._top:
            errors.append(repositories.copy(self._top, self._top_copy, self._part))
        for name in self._files.listing.submodules:
            errors.append(repositories.copy(self.original / name, self.copy / name))
        self.opening_notes = [f"The copy of the project lacks a git repository: {error}" for error in errors if error]
        self._mend_lost_installs()

    def go_on(self) -> None:
        self.opening_notes = self._files.take_up_edits()
        with contextlib.suppress(OSError, ValueError):
            editable.move_installs(map(Path, json.loads(self._installs.read_bytes())), self.original, self.copy)

    def close(self) -> None:
        moved = editable.move_installs(self._pointers_at_end, self.copy, self.original)
        if self._is_kept:
            with contextlib.suppress(OSError):  # on a full disk, --from says that it took up no edits
                self._installs.write_text(json.dumps(list(map(str, moved))))
                self._files.keep()

    @cached_property
    def pointers_at_start(self) -> list[Path]:
        return list(editable.pointer_files(self._context.environment))

    @cached_property
    def _pointers_at_end(self) -> list[Path]:
        return list(editable.pointer_files(self._context.environment))

    def _mend_lost_installs(self) -> None:
        """Those that lead to the copy of a run that was killed together with its janitor."""
        before, after = self._scratch.parent / PREFIX, self.copy.relative_to(self._scratch)
        files = self.pointers_at_start
        for lost in editable.lost_folders(files, rf"{re.escape(str(before))}\w+/{re.escape(str(after))}(?![\w.-])"):
            editable.move_installs(files, lost, self.original)

    def notes(self, execution: Execution) -> Iterator[str]:
        yield from self.opening_notes
        in_place = f"`in_place: true` in the profile {self._context.profile.name} of doctorial.yaml"
        if missed := sorted(set(self._missed(execution))):
            why = "" if any(name.startswith("..") for name in missed) else ", as a reader's clone would"
            yield (
                f"The page ran in a copy of the project, which lacks {listed(missed)}{why}. "
                f"Have the page make what it needs, or work in your own folder with {in_place}."
            )
        if self._is_kept:
            yield f"The page's files are in {self.folder}"
            return
        sources = set(editable.installed_from(self._pointers_at_end, self.copy))
        if lost := [str(source) for source in sources if not (self.original / source).exists()]:
            yield (
                f"The page installed {listed(lost)} in your Python as editable, and that folder went with the copy. "
                "Install it again if you use it."
            )
        if not execution.board.has_failed and (written := self._files.written()):
            yield (
                f"The page ran in a copy of the project, and what it left there is not kept: {listed(written)}. "
                f"To keep it, use --keep, or {in_place}."
            )

    @property
    def _is_kept(self) -> bool:
        return (self._scratch / KEPT).exists()

    def _missed(self, execution: Execution) -> Iterator[str]:
        """What a failure names that the project has, and that was not copied."""
        board, listing = execution.board, self._files.listing
        failures = [(step, one.failure) for step, one in zip(board.steps, board.results, strict=True) if one.failure]
        copied = set(map(Path, [*listing.files, *folders_of(listing.files)])) if failures else set()
        for step, failure in failures:
            text = "\n".join([failure.message, *(line.text for line in failure.command), *failure.output])
            words = {READ_UNASKED, *PATH_IN_TEXT.findall(text.replace(str(self.folder), "."))}
            for start in {self.folder, Path(execution.folders.get(id(step)) or self.folder)}:
                for word in (word.rstrip(".") for word in words if len(word) < LONGEST_PATH):
                    path = Path(os.path.relpath(start / word, self.copy))
                    lacking = next((one for one in (*reversed(path.parents), path) if one not in copied), None)
                    is_near = not word.startswith("/") and not NEVER_COPIED.intersection(path.parts)
                    is_absent = is_near and not os.path.lexists(start / word)
                    if lacking and is_absent and os.path.lexists(self.original / path):
                        yield str(path if lacking == Path("..") else lacking)


def open_copy(
    stack: contextlib.ExitStack, context: RunContext, scratch: Path, setup: Setup, *, is_kept: bool
) -> ProjectCopy | None:
    """None where the page works in place, and on the emulated cluster, whose machine has its own.

    A kept run goes on where it began, since its files and its shell's variables lead there.
    """
    if context.profile.kind == "emulated" or (not (scratch / COPY).exists() if is_kept else context.profile.in_place):
        return None
    copy = ProjectCopy(context, scratch, setup, is_kept=is_kept)
    janitor = Janitor([sys.executable, "-c", editable.AFTER_KILL, str(copy.copy), str(copy.original)])
    stack.callback(janitor.dismiss)
    if is_kept:
        copy.go_on()
    else:
        copy.make()
    stack.callback(copy.close)
    return copy


def open_session(
    context: RunContext, scratch: Path, copy: ProjectCopy | None, secrets: Secrets, setup: Setup
) -> Session:
    root, state, environment = context.project.root, scratch / "cluster", dict(context.environment)
    is_emulated = context.profile.kind == "emulated"
    if copy or is_emulated or setup.start == "empty":
        environment["GIT_CEILING_DIRECTORIES"] = str(scratch)  # TMPDIR may lie within the author's repository
    session = context.cluster.open(copy.root if copy else root, state, environment, secrets, setup)
    try:
        if not is_emulated:
            session.folder = _enter(copy.root if copy else root, state, setup)
        if copy or is_emulated:
            folders = (copy.original, copy.copy) if copy else (root.resolve(), state / READERS_COPY)
            session.environment |= lead_commands(session.environment, *folders)
            if editable.is_installed(folders[0], _authors_pointers(context, copy, setup)):
                session.environment |= lead_imports(session.environment, *folders, scratch / "imports")
    except (OSError, Refusal):
        session.close()
        raise
    return session


def _enter(root: Path, state: Path, setup: Setup) -> Path:
    folder = starting_folder(root, state, setup)
    if setup.start == "empty":
        folder.mkdir(exist_ok=True)
    require_folder(folder, setup)
    return folder


def _authors_pointers(context: RunContext, copy: ProjectCopy | None, setup: Setup) -> Iterable[Path]:
    """The files that may lead the page's Python to the true project. One that was made for the page has none."""
    if setup.python:
        return editable.pointers_in([setup.python])
    return copy.pointers_at_start if copy and context.profile.kind == "local" else ()
