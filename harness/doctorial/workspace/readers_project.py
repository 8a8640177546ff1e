"""The project on the emulated cluster's machine, and the folder in which the page starts."""

from collections.abc import Mapping
from pathlib import Path

from doctorial.machine import View
from doctorial.machine.private import credentials
from doctorial.machine.setup import Setup
from doctorial.workspace.copy import Copy
from doctorial.workspace.listing import folders_of
from doctorial.workspace.repository import Repositories
from doctorial.workspace.view import is_small, make_view

READERS_COPY, UPPER, EMPTY = "project", "project-changes", "empty"  # within the cluster's state


class Workspace:
    """`copy` and `folder` are paths in the machine. `views`, `visible` and `hidden` are for its layout."""

    def __init__(
        self, project: Path, copy: Path, state: Path, environment: Mapping[str, str], setup: Setup, *, contain: bool
    ) -> None:
        self._project, self._upper, self._setup, self._contain = project, state / UPPER, setup, contain
        self._files = Copy(project, copy, state, environment, left_out=credentials())
        self._repositories = Repositories(environment, for_reader=True)
        self.copy = copy
        self.folder = starting_folder(copy, state, setup)
        self.views: dict[str, View] = {}
        self.visible: list[Path] = []
        self.hidden: list[Path] = []

    def make(self) -> list[str]:
        """Returns notes for the user, as `take_up_edits` does."""
        setup, errors = self._setup, []
        self.copy.mkdir(parents=True, exist_ok=True)
        if setup.start == "clone" or setup.installed or setup.python or setup.needs_copy:
            listing = self._files.listing
            if self._prefers_view() and (view := make_view(self._project, self._upper, listing)):
                self.views = {str(self.copy): view}
            else:
                self._files.make()
                require_folder(self.folder, setup)
            own = self._upper if self.views else self.copy
            if (self._project / ".git").exists():
                errors.append(self._repositories.copy(self._project, own))
            else:
                self._repositories.start(own, with_files=not self.views and is_small(listing))
            errors += [self._repositories.copy(self._project / name, own / name) for name in listing.submodules]
        self._finish()
        return [f"The copy of the project lacks a git repository: {error}" for error in errors if error]

    def take_up_edits(self) -> list[str]:
        notes = self._files.take_up_edits()
        self._finish()
        return notes

    def keep(self) -> None:
        self._files.keep()

    def _prefers_view(self) -> bool:
        listing, folder = self._files.listing, self._setup.folder
        if not self._contain or self._setup.needs_copy or is_small(listing):
            return False
        return not folder or folder in folders_of(listing.files)

    def _finish(self) -> None:
        if self._setup.start == "empty":
            self.folder.mkdir(exist_ok=True)
        if self._contain:
            self.visible, self.hidden = self._repositories.true_parts(self._project)


def starting_folder(root: Path, state: Path, setup: Setup) -> Path:
    return state / EMPTY if setup.start == "empty" else root / setup.folder


def require_folder(folder: Path, setup: Setup) -> None:
    """The project is known to have it, but its copy may not."""
    if setup.folder_line and not folder.is_dir():
        fix = "Name a folder with a file that git does not ignore, or have the page make it and `cd` there."
        raise setup.folder_line.refuse(f'a reader\'s clone has no folder "{setup.folder}"', fix)
