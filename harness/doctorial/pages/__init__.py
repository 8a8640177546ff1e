"""A file to a Page, by the reader of its format: blocks, tags, front matter and true line numbers. Runs nothing."""

import os
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

from doctorial import limits
from doctorial.errors import Refusal
from doctorial.pages.model import Block, Line, Page
from doctorial.pages.near_tags import ANY_TAG
from doctorial.pages.notebook import NOT_RUN, is_notebook
from doctorial.pages.settings import ReaderSettings
from doctorial.pages.snippets import IncludeFault, find_file
from doctorial.text import read_file, shown

__all__ = [
    "Block",
    "Line",
    "Page",
    "ReaderSettings",
    "can_have_steps",
    "is_meant_to_run",
    "is_page",
    "page_files",
    "read_page",
    "refuse_unknown_format",
    "refuse_untaggable",
    "with_required_pages",
]

FORMATS = ("markdown", "mdx", "notebook", "rst")  # each is a file here with SUFFIXES and a function `read`
READERS: dict[str, Callable[[Path, ReaderSettings, list[Refusal] | None], Page]] = {
    suffix: module.read
    for module in (import_module(f"{__name__}.{name}") for name in FORMATS)
    for suffix in module.SUFFIXES
}
TAGGED_SUFFIXES = tuple(suffix for suffix in READERS if suffix != ".ipynb")  # of the pages that can have steps
RARE_MARKDOWN = (".mdown", ".mkdn", ".mkd")  # read when they are named
NOT_DOCS = frozenset({"node_modules", "site-packages", "__pycache__", "_build"})


def read_page(path: Path, settings: ReaderSettings | None = None, faults: list[Refusal] | None = None) -> Page:
    """Read a page, raising a Refusal at its first fault. Given a list of `faults`, add them to it and go on."""
    page = READERS.get(path.suffix.lower(), READERS[".md"])(path.resolve(), settings or ReaderSettings(), faults)
    for fault in _faults_in_any_format(page, settings or ReaderSettings()):
        if faults is None:
            raise fault
        faults.append(fault)
    return page


def _faults_in_any_format(page: Page, settings: ReaderSettings) -> Iterator[Refusal]:
    if page.has_steps and (config := settings.unread_config(page.path)):
        fix = "Move its settings to the project's own doctorial.yaml. Or exclude that folder, and run from inside it."
        yield page.lines[0].refuse(f"{shown(config)} is not read, since it is not the project's config", fix)
    by_id: dict[str, Block] = {}
    for block in page.blocks:
        if block.tags and block.tags.id and (first := by_id.setdefault(block.tags.id, block)) is not block:
            message = f"#{block.tags.id} is already the id of the step on line {first.opening.number}"
            yield block.opening.refuse(message, "Rename one of the two.")


def is_meant_to_run(path: Path, settings: ReaderSettings | None = None) -> bool:
    """Whether a page has steps, or a fault that may hide some. A folder may hold any other Markdown, however broken."""
    if is_notebook(path):
        return False
    faults: list[Refusal] = []
    try:
        page = read_page(path, settings, faults)
    except Refusal:
        try:
            with path.open("rb") as file:
                text = file.read(64 << 20).replace(b"\0", b"").decode(errors="replace").replace("\r", "")
        except OSError:
            return False
        return bool(ANY_TAG.search(text)) or "\ntutorial:" in text
    return page.has_steps or any(not isinstance(fault, IncludeFault) for fault in faults)


def can_have_steps(path: Path) -> bool:
    return path.suffix.lower() in TAGGED_SUFFIXES


def is_page(path: Path) -> bool:
    return path.suffix.lower() in READERS


def refuse_unknown_format(path: Path) -> None:
    """For a file that is named. Read as Markdown, another format would show no blocks, and so no faults."""
    suffix = path.suffix.lower()
    if suffix in (*READERS, *RARE_MARKDOWN) or (suffix in ("", ".txt") and "\n```" in f"\n{read_file(path).text}"):
        return
    raise Refusal("is not in a format that is read", path=shown(path), fix=f"Name a page: {', '.join(READERS)}.")


def refuse_untaggable(path: Path) -> None:
    if is_notebook(path):
        raise Refusal("is a notebook, which cannot be tagged or run", path=shown(path), fix=NOT_RUN)
    refuse_unknown_format(path)


def page_files(folder: Path) -> Iterator[Path]:
    """The pages under a folder, in order, leaving out hidden folders and installed packages."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in NOT_DOCS)
        yield from (Path(parent, name) for name in sorted(files) if name.lower().endswith(tuple(READERS)))


def required_names(wanted: Line) -> list[str]:
    """What an item of `requires` may stand for, since it may leave out the suffix."""
    return [wanted.text, *(wanted.text + suffix for suffix in TAGGED_SUFFIXES)]


def required_page(wanted: Line, page: Path) -> Path | None:
    return next(filter(None, (find_file(name, [page.parent]) for name in required_names(wanted))), None)


def with_required_pages(page: Page, settings: ReaderSettings | None = None) -> tuple[Page, ...]:
    """All that `page` requires, each once and after what it requires in turn, and then `page`."""
    ordered: dict[Path, Page] = {}

    def visit(current: Page, chain: tuple[Path, ...]) -> None:
        for wanted in current.front_matter.requires:
            path = required_page(wanted, current.path)
            if path is None:
                raise _not_found(wanted, current)
            if is_notebook(path):
                raise wanted.refuse(f"{wanted.text} is a notebook, so it cannot be required", NOT_RUN)
            if path in chain:
                circle = " -> ".join(link.name for link in (*chain[chain.index(path) :], path))
                raise wanted.refuse(f"pages require each other: {circle}", "Remove one of these requirements.")
            if len(chain) > limits.INCLUDE_DEPTH:
                raise wanted.refuse(f"requires is nested past the limit of {limits.INCLUDE_DEPTH}", "Flatten it.")
            if path not in ordered:
                visit(read_page(path, settings), (*chain, path))
        ordered[current.path] = current

    visit(page, (page.path,))
    return tuple(ordered.values())


def _not_found(wanted: Line, page: Page) -> Refusal:
    name, start = wanted.text, shown(page.path.parent)
    if wanted.path != page.path:  # the config gave it
        name, start = shown((page.path.parent / name).resolve()), "the project's root"
    return wanted.refuse(f'the required page "{name}" was not found', f"Give its path from {start}.")
