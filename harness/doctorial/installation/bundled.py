"""The tutorials that come with the package.

They are written for a clone of the repository, from which they build a wheel and an image. So the wheel carries the
rest of such a clone in `project/`, and the first use puts the whole together in the user's state folder.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from doctorial.config import Project
from doctorial.errors import Refusal

PREFIX = "bundled:"
COPY_PREFIX = "bundled-"
PACKAGE = Path(__file__).resolve().parents[1]
CARRIED = Path(__file__).resolve().with_name("project")
TUTORIALS = "docs/tutorials"
BESIDE_THE_PACKAGES = (TUTORIALS, "pyproject.toml", "README.md", "LICENSE", ".dockerignore", ".gitignore")


@dataclass(frozen=True)
class BundledProject(Project):
    """A copy of Doctorial's own project, with the profiles and the archive of the user's."""

    host: Project

    @property
    def state(self) -> Path:
        return self.host.state


def tutorial_names() -> list[str]:
    return sorted(path.stem for path in (_source() / TUTORIALS).glob("*.md"))


def copy_that_holds(project: Project, path: Path) -> Path | None:
    """The unpacked copy that a path leads into, as those in reports do."""
    state = project.state.resolve()
    folders = (path.resolve(), *path.resolve().parents) if COPY_PREFIX in str(path) else ()
    return next((folder for folder in folders if folder.parent == state and folder.name.startswith(COPY_PREFIX)), None)


def unpack(project: Project) -> Path:
    """The folder is named for its contents, so an upgrade writes over nothing that a run or a person left there."""
    files = dict(_files())
    digest = hashlib.sha256()
    for name, path in files.items():
        digest.update(bytes(name) + hashlib.sha256(path.read_bytes()).digest())
    root = project.make_state().resolve() / f"{COPY_PREFIX}{digest.hexdigest()[:8]}"
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
            draft = Path(scratch, "project")
            for name, path in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, draft / name)
            try:
                draft.rename(root)
            except OSError:
                if not root.is_dir():  # or else another run was quicker
                    raise
    return root


def _files() -> Iterator[tuple[Path, Path]]:
    """Each file's place in a clone, and where it is now."""
    places = {name: _source() / name for name in BESIDE_THE_PACKAGES}
    places["harness/doctorial"] = PACKAGE
    places |= _installed_trainer() if CARRIED.is_dir() else {"trainer": _source() / "trainer"}
    for name, top in places.items():
        for path in (top, *sorted(top.rglob("*"))):
            is_carried = top == PACKAGE and path.is_relative_to(CARRIED)
            if path.is_file() and path.parent.name != "__pycache__" and not is_carried:
                yield name / path.relative_to(top), path


def _installed_trainer() -> dict[str, Path]:
    """The files that our wheel put in `trainer/`. Other distributions may share that folder."""
    from importlib import metadata

    installed = metadata.distributions(name="doctorial", path=[str(PACKAGE.parent)])
    names = sorted(str(file) for each in installed for file in each.files or () if file.parts[0] == "trainer")
    if not names:
        message = f"the bundled tutorials need the list of Doctorial's files, and {PACKAGE.parent} has none"
        raise Refusal(message, fix="Install Doctorial again, with pip or uv.")
    return {name: PACKAGE.parent / name for name in names}


def _source() -> Path:
    """An editable install is a clone."""
    return CARRIED if CARRIED.is_dir() else PACKAGE.parents[1]
