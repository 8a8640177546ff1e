"""Keeps a page on `local` or a real cluster out of the author's files, and says what follows from that."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from doctorial.clusters.protocol import Session
from doctorial.runner.execution import Execution
from doctorial.runner.options import RunContext
from doctorial.runner.scratch import KEPT
from doctorial.secrets import Secrets
from doctorial.workspace import Workspace
from doctorial.workspace.copy import listed
from doctorial.workspace.editable import move_installs, pointer_files
from doctorial.workspace.listing import NEVER_COPIED
from doctorial.workspace.repository import copy_repository, top_of

COPY = "cluster/copy"  # within a run's scratch folder
PATH_IN_TEXT = re.compile(r"[\w.@+/-]+")
LONGEST_PATH = 255
READ_UNASKED = ".env"  # by python-dotenv and docker compose, which do not say that they missed it


class ProjectCopy:
    def __init__(self, context: RunContext, scratch: Path) -> None:
        self._context, self._scratch, self._root = context, scratch, context.project.root.resolve()
        self._top = top_of(self._root, context.environment)
        # Folders keep their names, which `cd ../NAME` and docker compose go by.
        top = self._top or self._root
        self._part, self._top_copy = self._root.relative_to(top), scratch / COPY / top.name
        self.folder = self._top_copy / self._part
        self._workspace = Workspace(self._root, self.folder, scratch / "cluster", context.environment)
        self._installs = scratch / "cluster" / "editable.json"
        self.opening_notes: list[str] = []

    def make(self) -> None:
        self._workspace.make()
        environment, errors = self._context.environment, []
        if self._top:
            errors.append(copy_repository(self._top, self._top_copy, environment, self._part))
        for name in self._workspace.listing.submodules:
            errors.append(copy_repository(self._root / name, self.folder / name, environment))
        self.opening_notes = [f"The copy of the project lacks a git repository: {error}" for error in errors if error]

    def go_on(self) -> None:
        self.opening_notes = self._workspace.take_up_edits()
        with contextlib.suppress(OSError, ValueError):
            move_installs(map(Path, json.loads(self._installs.read_bytes())), self._root, self.folder)

    def close(self) -> None:
        moved = move_installs(pointer_files(self._context.environment), self.folder, self._root)
        if self._is_kept:
            with contextlib.suppress(OSError):  # on a full disk, --from says that it took up no edits
                self._installs.write_text(json.dumps(list(map(str, moved))))
                self._workspace.keep()

    def notes(self, execution: Execution) -> Iterator[str]:
        yield from self.opening_notes
        in_place = f"`in_place: true` in the profile {self._context.profile.name} of doctorial.yaml"
        if missed := sorted(set(self._missed(execution))):
            yield (
                f"The page ran in a copy of the project, which lacks {listed(missed)}, as a reader's clone would. "
                f"Have the page make what it needs, or work in your own folder with {in_place}."
            )
        if self._is_kept:
            yield f"The page's files are in {self.folder}"
        elif not execution.board.has_failed and (written := self._workspace.written()):
            yield (
                f"The page ran in a copy of the project, and what it left there is not kept: {listed(written)}. "
                f"To keep it, use --keep, or {in_place}."
            )

    @property
    def _is_kept(self) -> bool:
        return (self._scratch / KEPT).exists()

    def _missed(self, execution: Execution) -> Iterator[str]:
        """What a failure names that the project has, and that was not copied."""
        board, listing = execution.board, self._workspace.listing
        failures = [(step, one.failure) for step, one in zip(board.steps, board.results, strict=True) if one.failure]
        copied = {path for name in listing.files for path in (Path(name), *Path(name).parents)} if failures else set()
        for step, failure in failures:
            text = "\n".join([failure.message, *(line.text for line in failure.command), *failure.output])
            words = {READ_UNASKED, *PATH_IN_TEXT.findall(text.replace(str(self.folder), "."))}
            for start in {self.folder, Path(execution.folders.get(id(step)) or self.folder)}:
                for word in (word.rstrip(".") for word in words if len(word) < LONGEST_PATH):
                    path = Path(os.path.relpath(start / word, self.folder))
                    lacking = next((one for one in (*reversed(path.parents), path) if one not in copied), None)
                    is_near = not word.startswith("/") and not NEVER_COPIED.intersection(path.parts)
                    if lacking and is_near and not os.path.lexists(start / word) and os.path.lexists(self._root / path):
                        yield str(path if lacking == Path("..") else lacking)


def open_copy(stack: contextlib.ExitStack, context: RunContext, scratch: Path, *, is_kept: bool) -> ProjectCopy | None:
    """None where the page works in place, and on the emulated cluster, whose machine has its own.

    A kept run goes on where it began, since its files and its shell's variables lead there.
    """
    if context.profile.kind == "emulated" or (not (scratch / COPY).exists() if is_kept else context.profile.in_place):
        return None
    copy = ProjectCopy(context, scratch)
    if is_kept:
        copy.go_on()
    else:
        copy.make()
    stack.callback(copy.close)
    return copy


def open_session(context: RunContext, scratch: Path, copy: ProjectCopy | None, secrets: Secrets) -> Session:
    folder, environment = context.project.root, dict(context.environment)
    if copy:
        folder = copy.folder
    if copy or context.profile.kind == "emulated":
        environment["GIT_CEILING_DIRECTORIES"] = str(scratch)  # TMPDIR may lie within the author's repository
    return context.cluster.open(folder, scratch / "cluster", environment, secrets)
