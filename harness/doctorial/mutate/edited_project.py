"""A project with one file edited, as `check`, a run and the gate each see it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from doctorial.checks.reading.repository import Repository
from doctorial.gate.changes import Change
from doctorial.gate.dependence import Dependence
from doctorial.gate.watch import folder_of, matching
from doctorial.mutate.model import CodeEdit
from doctorial.pages import Page

NO_MODULE = 'raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)\n'


class EditedRepository(Repository):
    """The edit exists only in memory."""

    def __init__(self, unedited: Repository, edit: CodeEdit) -> None:
        super().__init__(unedited.root)
        self.unedited, self.edit = unedited, edit

    def data(self, path: str | Path) -> bytes:
        if self.root / path == self.root / (self.edit.new_path or self.edit.path):
            return self.edit.new.encode(errors="replace")
        return b"" if self.root / path == self.root / self.edit.path else self.unedited.data(path)

    @cached_property
    def _files(self) -> dict[str, None]:
        renamed = {self.edit.path: self.edit.new_path or self.edit.path}
        return {renamed.get(path, path): None for path in self.unedited.files}

    @property
    def files(self) -> dict[str, None]:
        return self._files


def apply_to_copy(edit: CodeEdit, copy: Path) -> None:
    old, new = copy / edit.path, copy / (edit.new_path or edit.path)
    mode = old.stat().st_mode
    old.unlink()  # it may be a link that leads out of the copy
    new.write_text(edit.new, errors="replace")
    new.chmod(mode)
    if edit.new_path.endswith(".py"):  # with nothing here, Python could go on to an installed copy of the project
        old.write_text(NO_MODULE)


def gate_selects(edit: CodeEdit, root: Path, chain: Sequence[Page], values: Mapping[str, str]) -> bool:
    """Whether `run --changed` would run the last of these pages for this edit."""
    paths = frozenset(root / name for name in (edit.path, edit.new_path) if name)
    for page in chain:
        for pattern in page.front_matter.watch:
            if matching(pattern, folder_of(pattern, page.path, root), paths):
                return True
    files = [root / name for name in Repository(root).files]
    return bool(Dependence(root, Change("", root, paths), files, lambda _: False, values).why(chain))
