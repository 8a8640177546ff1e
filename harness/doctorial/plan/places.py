"""Looks in the project for the paths that a page's `folder` and `installed` name."""

import os
from collections.abc import Iterator
from pathlib import Path

from doctorial.errors import Refusal, nearest
from doctorial.pages.model import Line, Page
from doctorial.pages.requirements import ARCHIVES, parse_requirement

BUILD_FILES = ("pyproject.toml", "setup.py")


def declared_paths(page: Page) -> Iterator[str]:
    """From the project's root, whether they exist or not."""
    front = page.front_matter
    if front.folder:
        yield front.folder.text
    for found in (parse_requirement(line.text) for line in front.installed):
        if found.kind in ("path", "file"):
            names = ("", *BUILD_FILES) if found.kind == "path" else ("",)
            yield from (os.path.normpath(Path(found.target, name)) for name in names)


def missing_places(page: Page, root: Path) -> Iterator[Refusal]:
    """A wheel is not looked for, since a job may build it after the check and before the run."""
    front = page.front_matter
    if folder := front.folder:
        if not os.path.isdir(root / folder.text):  # noqa: PTH112 (pathlib raises for a long name)
            yield folder.refuse(f'the project has no folder "{folder.text}"', _fix(folder.text, page, root))
        elif not (root / folder.text).resolve().is_relative_to(root.resolve()):
            yield folder.refuse(f'folder "{folder.text}" leads out of the project', "Name one that a clone has.")
    for line in front.installed:
        yield from _missing_for(line, page, root)


def _missing_for(line: Line, page: Page, root: Path) -> Iterator[Refusal]:
    kind, name, _ = parse_requirement(line.text)
    if kind not in ("path", "file") or name.endswith(ARCHIVES):
        return
    if not os.path.exists(root / name):  # noqa: PTH110 (pathlib raises for a long name)
        yield line.refuse(f'"{name}" under installed is not in the project', _fix(name, page, root))
    elif kind == "file" and not (root / name).is_file():
        yield line.refuse(f'"{name}" under installed is not a file', "Name the file that lists the requirements.")
    elif kind == "path" and not any((root / name / build).is_file() for build in BUILD_FILES):
        message = f'"{name}" under installed is no folder with a {" or ".join(BUILD_FILES)}'
        yield line.refuse(message, 'Name the folder that has one, or a list of requirements as "-r FILE".')


def _fix(name: str, page: Page, root: Path) -> str:
    folder = page.front_matter.folder
    for start in (page.path.parent, *([root / folder.text] if folder else ())):
        if os.path.exists(start / name):  # noqa: PTH110
            return f"Give its path from the project's root: {os.path.relpath(start / name, root)}"
    try:
        near = nearest(Path(name).name, (path.name for path in (root / name).parent.iterdir()))
    except OSError:
        near = None
    return f"Did you mean {Path(name).parent / near}?" if near else "Give its path from the project's root."
