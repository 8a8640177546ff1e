"""Finds the pages that were asked for, and plans them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.config import Project
from doctorial.errors import Refusal, nearest
from doctorial.installation import bundled
from doctorial.pages import Page, SnippetSettings, page_files, read_page, with_required_pages
from doctorial.plan import Plan, Value
from doctorial.text import shown

# Whether a page that cannot be read was meant to have steps. A folder may hold any Markdown.
STEP_TAG = re.compile(rb"\.(test|cleanup|expect)\b[^\n]*\}|<!--\s*test|^tutorial:", re.MULTILINE)
Chain = tuple[Page, ...]


class MissingValues(Refusal):
    def __init__(self, values: Sequence[Value]) -> None:
        self.values = list({value.name: value for value in values}.values())
        lines = [f"{one.needed_at.place}: {one.name}  {one.help}".rstrip() for one in self.values if one.needed_at]
        fix = "\n".join([*lines, "Give each with --set NAME=VALUE, in an --env-file, or in the environment."])
        super().__init__(f"no value for {', '.join(value.name for value in self.values)}", fix=fix)


def require_values(plans: Sequence[Plan]) -> None:
    if missing := [value for plan in plans for value in plan.missing]:
        raise MissingValues(missing)


def find_pages(project: Project, names: Sequence[str]) -> list[Chain]:
    """Each page, after the pages that it requires."""
    chains: dict[Path, Chain] = {}
    for name in names or [str(project.docs)]:
        path = locate(project, name)
        for chain in tutorials_under(project, path) if path.is_dir() else [_named(project, path)]:
            chains.setdefault(chain[-1].path, chain)
    return list(chains.values())


def project_for(project: Project, names: Sequence[str]) -> Project:
    """The project that these pages run in: the user's own, unless they name bundled tutorials."""
    roots = {name: _bundled_root(project, name) for name in names}
    if len(set(roots.values())) > 1:
        name = next(name for name, root in roots.items() if root)
        raise Refusal(f'"{name}" is a bundled tutorial, which runs in a project of its own', fix="Run it by itself.")
    root = next(iter(roots.values()), None)
    return bundled.BundledProject(root, project.config, SnippetSettings(), project) if root else project


def _bundled_root(project: Project, name: str) -> Path | None:
    if name.startswith(bundled.PREFIX):
        return bundled.unpack(project)
    stem = name.removesuffix(".md")
    if stem not in bundled.tutorial_names() or _matches(project, name):
        return bundled.copy_that_holds(project, Path(name))
    if project.docs != project.root and any(_is_tagged(project, path) for path in page_files(project.docs)):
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
    return [path for path in matches if "tutorials" in path.parts[len(project.root.parts) :]] or matches


def read_if_tutorial(project: Project, path: Path) -> Chain | None:
    try:
        page = read_page(path, project.snippets)
    except Refusal:
        if _is_tagged(project, path):
            raise
        return None
    return with_required_pages(page, project.snippets) if page.has_steps else None


def tutorials_under(project: Project, folder: Path) -> Iterator[Chain]:
    """The pages with steps. One that another requires or includes runs as part of that one."""
    chains = [chain for path in page_files(folder) if (chain := read_if_tutorial(project, path))]
    if not chains:
        fix = f"Tag a block: ```bash {{.test}}\nOr name a bundled tutorial: {', '.join(bundled.tutorial_names())}"
        raise Refusal("holds no page with a step", path=shown(folder), fix=fix)
    shared = {part for chain in chains for part in parts_of(chain)}
    return (chain for chain in chains if chain[-1].path not in shared)


def parts_of(chain: Chain) -> set[Path]:
    """The other pages all of whose steps this one runs."""
    included = {block.opening.path for page in chain for block in page.blocks if block.tags}
    whole = {path for path in included if _tagged_count(chain, path) >= len(STEP_TAG.findall(path.read_bytes()))}
    return ({page.path for page in chain} | whole) - {chain[-1].path}


def _tagged_count(chain: Chain, path: Path) -> int:
    return len({b.opening.number for page in chain for b in page.blocks if b.tags and b.opening.path == path})


def _is_tagged(project: Project, path: Path) -> bool:
    faults: list[Refusal] = []
    try:
        page = read_page(path, project.snippets, faults)
    except Refusal:
        try:
            with path.open("rb") as file:
                return bool(STEP_TAG.search(file.read(64 << 20).replace(b"\0", b"")))
        except OSError:
            return False
    return page.has_steps or any("includ" not in fault.message for fault in faults)


def _named(project: Project, path: Path) -> Chain:
    page = read_page(path, project.snippets)
    if not page.has_steps:
        raise Refusal("has no step, so it cannot pass", path=shown(page.path), fix="Tag a block: ```bash {.test}")
    return with_required_pages(page, project.snippets)
