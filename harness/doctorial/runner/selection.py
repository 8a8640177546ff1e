"""Finds the pages that were asked for, and reads them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from doctorial.config import Project
from doctorial.errors import Refusal, nearest
from doctorial.installation import bundled
from doctorial.pages import (
    Page,
    ReaderSettings,
    is_meant_to_run,
    page_files,
    read_page,
    refuse_untaggable,
    with_required_pages,
)
from doctorial.pages.notebook import is_notebook
from doctorial.plan import Plan, Value
from doctorial.plan.values import how_to_give
from doctorial.reports.problems import Itemised, of_refusal
from doctorial.text import shown

# Counts a file's tags, to tell whether a page includes all of them.
STEP_TAG = re.compile(
    rb"\.(test|cleanup|expect)\b[^\n]*\}|(?:<!--|\{/\*|\.\. )\s*test\b|:class: .*\b(test|cleanup|expect)\b|^tutorial:",
    re.MULTILINE,
)
A_TAG = {".rst": "put `.. test:` above it", ".mdx": "put {/* test */} above it"}
Chain = tuple[Page, ...]


class Found(NamedTuple):
    """A page that is meant to run."""

    path: Path
    chain: Chain = ()  # the pages that it requires, and then itself; empty if it is refused
    refusal: Refusal | None = None
    is_named: bool = False  # and not found in a folder


class MissingValues(Itemised):
    def __init__(self, values: Sequence[Value]) -> None:
        self.values = list({value.name: value for value in values}.values())
        lines = [f"{one.needed_at.place}: {one.name}  {one.help}".rstrip() for one in self.values if one.needed_at]
        fix = "\n".join([*lines, how_to_give(self.values)])
        each = (
            one.needed_at.refuse(f"no value for {one.name}", _fix_in_ci(one)) for one in self.values if one.needed_at
        )
        super().__init__(f"no value for {', '.join(one.name for one in self.values)}", list(map(of_refusal, each)), fix)


def _fix_in_ci(value: Value) -> str:
    as_text = f' If it is text, tag its block literal="{value.blank}".' if value.blank else ""
    return f"Give it under `values` in the profile in doctorial.yaml, or with --set.{as_text}"


def require_values(plans: Sequence[Plan]) -> None:
    if missing := [value for plan in plans for value in plan.missing]:
        raise MissingValues(missing)


def find_tutorials(project: Project, names: Sequence[str]) -> list[Found]:
    """A page that cannot be read comes with its refusal. Raises one for a name that leads to no tutorial."""
    found: dict[Path, Found] = {}
    for place in _places(project, names):
        is_named = not place.is_dir()
        paths = [place] if is_named else project.pages_under(place)
        pages = [page for path in paths if (page := read_tutorial(project, path, is_named=is_named))]
        if not pages:
            fix = f"Tag a block: ```bash {{.test}}\nOr name a bundled tutorial: {', '.join(bundled.tutorial_names())}"
            raise Refusal("holds no page with a step", path=shown(place), fix=fix)
        found |= {page.path: page for page in pages if page.is_named or page.path not in found}
    return list(found.values())


def find_pages(project: Project, names: Sequence[str]) -> list[Chain]:
    """For commands that stop at a bad page. In a folder, one that another requires or includes is part of that one."""
    found = find_tutorials(project, names)
    if refusal := next((page.refusal for page in found if page.refusal), None):
        raise refusal
    parts = {part for page in found for part in parts_of(page.chain)}
    return [page.chain for page in found if page.is_named or page.path not in parts]


def candidates(project: Project, names: Sequence[str]) -> list[Path]:
    """Every page that was asked for, with steps or without. Reads none."""
    paths = (project.pages_under(place) if place.is_dir() else [place] for place in _places(project, names))
    return list(dict.fromkeys(path.resolve() for group in paths for path in group))


def read_selected(project: Project, paths: Sequence[Path], names: Sequence[str]) -> list[Found]:
    """Those of the pages that were asked for by `names` which a change selects. One with no step is no fault."""
    named = {place.resolve() for place in _places(project, names) if not place.is_dir()}
    pages = (read_tutorial(project, path) for path in paths if not project.excludes(path))
    return [page._replace(is_named=page.path in named) for page in pages if page]


def _places(project: Project, names: Sequence[str]) -> list[Path]:
    return [locate(project, name) for name in names or [str(project.docs)]]


def project_for(project: Project, names: Sequence[str]) -> Project:
    """The project that these pages run in: the user's own, unless they name bundled tutorials."""
    roots = {name: _bundled_root(project, name) for name in names}
    if len(set(roots.values())) > 1:
        name = next(name for name, root in roots.items() if root)
        raise Refusal(f'"{name}" is a bundled tutorial, which runs in a project of its own', fix="Run it by itself.")
    root = next(iter(roots.values()), None)
    return bundled.BundledProject(root, project.config, ReaderSettings(), project) if root else project


def _bundled_root(project: Project, name: str) -> Path | None:
    if name.startswith(bundled.PREFIX):
        return bundled.unpack(project)
    stem = name.removesuffix(".md")
    if stem not in bundled.tutorial_names() or _matches(project, name):
        return bundled.copy_that_holds(project, Path(name))
    if project.docs != project.root and any(
        is_meant_to_run(path, project.reading) for path in page_files(project.docs)
    ):
        # Their own page may have been renamed, and a pass of ours would hide that it no longer runs.
        fix = f"For the tutorial of that name that comes with Doctorial, write {bundled.PREFIX}{stem}."
        raise Refusal(f'no page of this project is named "{name}"', fix=fix)
    return bundled.unpack(project)


def locate(project: Project, name: str) -> Path:
    matches = _matches(project, name)
    if len(matches) > 1:
        raise Refusal(f'several pages are named "{name}"', fix=f"Give a path: {', '.join(map(shown, matches))}")
    if not matches:
        known = [*bundled.tutorial_names(), *(path.stem for path in page_files(project.docs))]
        near = nearest(Path(name.removeprefix(bundled.PREFIX)).stem, known)
        fix = f"Did you mean {near}?" if near else f"Give a path, or the name of a page under {shown(project.docs)}/"
        raise Refusal(f'no page is found at or named "{name}"', fix=fix)
    return matches[0]


def _matches(project: Project, name: str) -> list[Path]:
    """A path wins over a page's name, and a tutorial over another page of its name."""
    try:
        if Path(name).exists() and (Path(name).is_file() or any(page_files(Path(name)))):
            return [Path(name)]
    except OSError as error:
        raise Refusal(f"cannot be read: {error.strerror}", path=name) from None
    ending = f"/{name.removeprefix(bundled.PREFIX)}"
    pages = page_files(project.docs)
    matches = [path for path in pages if str(path).endswith(ending) or str(path.with_suffix("")).endswith(ending)]
    matches = [path for path in matches if not project.excludes(path)] or matches
    matches = [path for path in matches if not is_notebook(path)] or matches  # Jupytext pairs one with a page
    return [path for path in matches if "tutorials" in path.parts[len(project.root.parts) :]] or matches


def read_if_tutorial(project: Project, path: Path) -> Chain | None:
    if is_notebook(path):
        return None
    try:
        page = read_page(path, project.reading)
    except Refusal:
        if is_meant_to_run(path, project.reading):
            raise
        return None
    return with_required_pages(page, project.reading) if page.has_steps else None


def read_tutorial(project: Project, path: Path, *, is_named: bool = False) -> Found | None:
    """None for a page that has nothing to run, unless it was named."""
    try:
        chain = _named(project, path) if is_named else read_if_tutorial(project, path)
    except Refusal as refusal:
        return Found(path.resolve(), refusal=refusal, is_named=is_named)
    return Found(chain[-1].path, chain, is_named=is_named) if chain else None


def parts_of(chain: Chain) -> set[Path]:
    """The other pages all of whose steps this one runs."""
    included = {block.opening.path for page in chain for block in page.blocks if block.tags}
    whole = {path for path in included if _tagged_count(chain, path) >= len(STEP_TAG.findall(path.read_bytes()))}
    return ({page.path for page in chain} | whole) - {chain[-1].path}


def _tagged_count(chain: Chain, path: Path) -> int:
    return len({b.opening.number for page in chain for b in page.blocks if b.tags and b.opening.path == path})


def _named(project: Project, path: Path) -> Chain:
    project.refuse_excluded(path)
    refuse_untaggable(path)
    page = read_page(path, project.reading)
    if not page.has_steps:
        tag = A_TAG.get(page.path.suffix.lower(), "```bash {.test}")
        raise Refusal("has no step, so it cannot pass", path=shown(page.path), fix=f"Tag a block: {tag}")
    return with_required_pages(page, project.reading)
