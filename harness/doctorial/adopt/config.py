"""Lays out the proposed `doctorial.yaml`, or what an existing one lacks."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from doctorial.adopt.needs import WHERE_IT_RUNS
from doctorial.adopt.page_settings import PageProposal
from doctorial.adopt.patch import FileChange
from doctorial.adopt.skip_lines import fewest
from doctorial.adopt.values import Proposed
from doctorial.adopt.yaml_output import Anchor, Lines, Noted, Tree, extended, to_yaml
from doctorial.config import CONFIG_PLACES, CONFIG_VERSION, Project
from doctorial.errors import Refusal
from doctorial.pages import Page
from doctorial.text import read_file, shown

REHEARSAL = "rehearsal"
ORIGINS = {"cluster": "", "example": "the page's example", "dummy": "a dummy", "guess": "a guess"}
ABOUT_VALUES = (
    "The emulated cluster's names, and dummies for secrets. Each also replaces a page's first `export NAME=literal`."
)
ABOUT_REHEARSAL = 'Reports call its pages "rehearsed", and list all that was not run as not checked.'
ABOUT_CLUSTERS = "No other profile runs these pages, until you list it for one."


def profiles_by_page(
    project: Project, pages: Mapping[Path, PageProposal], everywhere: Sequence[Page]
) -> Iterator[tuple[Path, list[str]]]:
    """The `clusters` of each page that gets a step, if only by an include. None of them can spend money."""
    emulated = [name for name, profile in project.profiles.items() if profile.kind == "emulated"]
    if any(page.is_rehearsed for page in pages.values()):
        if project.profiles.get(REHEARSAL, project.profile("emulated")).kind != "emulated":
            fix = "Rename it, since `init` needs that name for one that is."
            raise Refusal(f"the profile {REHEARSAL} is not emulated", fix=fix)
        emulated = list(dict.fromkeys([*emulated, REHEARSAL]))
    for page in everywhere:
        parts = [pages[path] for path in (page.path, *page.includes) if path in pages]
        allowed = [REHEARSAL] if any(part.is_rehearsed for part in parts) else emulated
        if parts and not (page.front_matter.clusters and set(page.front_matter.clusters) <= set(allowed)):
            yield page.path, allowed


def config_change(
    project: Project, pages: Mapping[Path, PageProposal], guarded: Mapping[Path, list[str]], shared_folder: Path | None
) -> FileChange | None:
    """`guarded` get `clusters`: through one glob, if they are all the tested pages of `shared_folder`."""
    root = project.root
    path = next((root / name for name in CONFIG_PLACES if os.path.lexists(root / name)), None)
    shared = {} if path else _shared_values(pages)
    clusters = _profiles(project, pages, shared, is_new=not path)
    usual = min(guarded.values(), key=len) if shared_folder else []
    entries: dict[str, Tree] = {}
    if shared_folder:
        glob = _literally(f"{shared_folder.relative_to(root).as_posix()}/").removeprefix("./")
        entries[f"{glob}**"] = Noted({"clusters": usual}, ABOUT_CLUSTERS)
    own = {
        page: {key: value for key, value in one.values.items() if shared.get(key) != value or key in one.pinned}
        for page, one in pages.items()
    }
    values = _value_trees(own, may_alias=not path)
    for page in dict.fromkeys([*pages, *guarded]):
        keys: dict[str, Tree] = dict(pages[page].keys) if page in pages else {}
        keys |= {"clusters": guarded[page]} if guarded.get(page, usual) != usual else {}
        keys |= {"values": values[page]} if page in values else {}
        name = page.relative_to(root).as_posix()
        written = project.config.pages[name].entry.mapping() if name in project.config.pages else {}
        if keys := {key: value for key, value in keys.items() if key not in written or key in ("values", "vars")}:
            entries[name] = keys
    tree: dict[str, Tree] = {key: value for key, value in (("clusters", clusters), ("pages", entries)) if value}
    if path:
        return _extend(path, tree) if tree else None
    text = "\n".join("".join(f"{line}\n" for line in to_yaml({key: value})) for key, value in tree.items())
    return FileChange(root / CONFIG_PLACES[0], None, f"version: {CONFIG_VERSION}\n{text}".encode())


def _literally(path: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", path)


def _shared_values(pages: Mapping[Path, PageProposal]) -> dict[str, Proposed]:
    """What belongs to a profile, so that a real one can give its own. It must not replace a value that a page keeps."""
    kept = {name for page in pages.values() for name in page.kept}
    offers = Counter((key, value) for page in pages.values() for key, value in page.values.items() if key not in kept)
    shared: dict[str, Proposed] = {}
    for (key, value), _ in offers.most_common():
        if value.origin == "dummy" or (value.origin == "cluster" and WHERE_IT_RUNS.search(key)):
            shared.setdefault(key, value)
    return dict(sorted(shared.items()))


def _profiles(
    project: Project, pages: Mapping[Path, PageProposal], shared: Mapping[str, Proposed], *, is_new: bool
) -> dict[str, Tree]:
    old = project.profiles.get(REHEARSAL)
    given = {key: value.text for key, value in shared.items()} if is_new else project.profile("emulated").values
    values: dict[str, Tree] = (
        {"values": Noted(Anchor("values", given), ABOUT_VALUES) if is_new else given} if given else {}
    )
    profiles: dict[str, Tree] = {"emulated": {"kind": "emulated", **values}} if is_new else {}
    rehearse: dict[str, Tree] = {}
    if any(page.admits or page.assumes for page in pages.values()) and not (
        old and "workloads" in _rehearse_keys(project)
    ):
        rehearse["workloads"] = Noted("true", "admitted, and not run")
    skipped = {prefix: why for page in pages.values() for prefix, why in page.skipped.items()}
    if skip := fewest(skipped, old.rehearse.skip if old and old.rehearse else ()):
        rehearse["skip"] = Lines(Noted(prefix, why) for prefix, why in skip.items())
    if rehearse and not old:
        profiles[REHEARSAL] = Noted({"kind": "emulated", **values, "rehearse": rehearse}, ABOUT_REHEARSAL)
    elif rehearse:
        profiles[REHEARSAL] = {"rehearse": rehearse}
    return profiles


def _rehearse_keys(project: Project) -> list[str]:
    entry = project.profile(REHEARSAL).entry
    rehearse = entry.mapping().get("rehearse") if entry else None
    return list(rehearse.mapping()) if rehearse else []


def _value_trees(own: Mapping[Path, Mapping[str, Proposed]], *, may_alias: bool) -> dict[Path, Tree]:
    """Pages with the very same values have them written once."""
    sets = {page: tuple(sorted(values.items())) for page, values in own.items() if values}
    repeated = [one for one, count in Counter(sets.values()).items() if count > 1 and len(one) > 1 and may_alias]
    trees: dict[Path, Tree] = {}
    for page, one in sets.items():
        tree = {key: Noted(value.text, ORIGINS[value.origin]) for key, value in one}
        trees[page] = Anchor(f"values{repeated.index(one) + 1}", tree) if one in repeated else tree
    return trees


def _extend(path: Path, tree: Mapping[str, Tree]) -> FileChange:
    file = read_file(path)
    if (text := extended(file.raw, tree)) is None:
        fix = "Write out its aliases under `pages` and `rehearsal`, or add these yourself. Then run `init` again:\n"
        raise Refusal(
            "cannot be added to safely, so no page was tagged", path=shown(path), fix=fix + "\n".join(to_yaml(tree))
        )
    return FileChange(path, file.data, file.encode(text))
