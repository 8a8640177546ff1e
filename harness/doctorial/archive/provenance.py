"""What a run ran: its pages, values, commit and versions."""

import contextlib
import hashlib
import os
import re
import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from doctorial import __version__
from doctorial.archive import FORMAT_VERSION
from doctorial.config import Profile
from doctorial.git import git
from doctorial.pages.model import Page
from doctorial.plan import Plan
from doctorial.secrets import MASK
from doctorial.text import file_name, shown


def new_run_id(plan: Plan) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{file_name(plan.page.path.stem)}-{os.urandom(3).hex()}"


def page_hash(page: Page) -> str:
    """Covers its blocks apart from its text, since those that a MyST `include` brings are not in the text."""
    return hashlib.sha256("\0".join([page.text, *(block.text for block in page.blocks)]).encode()).hexdigest()


@cache
def project_path(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def tagged_places(page: Page) -> list[int]:
    """The place of each tagged block among all. Pages of one fingerprint have the same tagged blocks, in order."""
    return [index for index, block in enumerate(page.blocks) if block.tags]


def describe_run(plan: Plan, cluster: str, *, kind: str, updating: bool, root: Path) -> dict[str, Any]:
    """The fields of the manifest that are known before the first step, unmasked. `root` is the project's."""
    now = time.time()
    return {
        "version": FORMAT_VERSION,
        "status": "running",
        "path": shown(plan.page.path),
        "variant": plan.variant,
        "cluster": cluster,
        "started": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1e6):06}Z",
        "page_hash": plan.hash,
        "page_hashes": [page_hash(page) for page in plan.pages],
        "fingerprints": [page.fingerprint for page in plan.pages],
        "tagged": [tagged_places(page) for page in plan.pages],
        "project_paths": [project_path(page.path, root) for page in plan.pages],
        "kind": kind,
        "updating": updating,
        **_checkout(plan),
        "altered": sorted(set(_altered_values(plan))),
        "places": list(_places(plan)),
        "pages": {shown(page.path): f"pages/{i}-{file_name(page.path.name)}" for i, page in enumerate(plan.pages, 1)},
        "values": {
            name: {"value": MASK if value.secret else value.text or "", "source": value.source}
            for name, value in plan.values.items()
        },
        "versions": {
            **_installed_packages(),
            "doctorial": __version__,
            "python": sys.version.split()[0],
            "bash": "",  # known once the shell has started
            "system": f"{os.uname().sysname} {os.uname().machine}",
        },
    }


def private_names_of(profile: Profile) -> list[tuple[str, str]]:
    """The names in a real profile that are its team's own, each with its stock placeholder."""
    if not (target := profile.target):
        return []
    in_registry = target.registry.split("/")[1:2] if re.search(r"(gcr\.io|pkg\.dev)/", target.registry) else []
    projects = [*in_registry, *(source.project for source in target.secrets.values()), target.project]
    buckets = [*re.findall(r"gs://([^/]+)", profile.archive or ""), target.bucket]
    kinds = {"PROJECT_ID": projects, "BUCKET": buckets, "GKE_CLUSTER": [target.cluster]}
    return [(name, kind) for kind, names in kinds.items() for name in names if name]


def _checkout(plan: Plan) -> dict[str, Any]:
    """The commit, and whether a tracked file differs from it or a page is not in it."""
    entries = git(plan.page.path.parent, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z").entries
    commits = (entry.split()[2] for entry in entries if re.fullmatch(r"# branch\.oid \w+", entry))
    files = [str(path) for page in plan.pages for path in (page.path, *page.includes)]
    untracked = (f"/{entry[2:].rstrip('/')}/" for entry in entries if entry.startswith("? "))
    is_new = any(path in f"{file}/" for path in untracked for file in files)
    return {"commit": next(commits, None), "dirty": is_new or any(entry[:2] in ("1 ", "2 ", "u ") for entry in entries)}


def _altered_values(plan: Plan) -> Iterator[str]:
    """The names whose values a reader who types the page would not have."""
    yield from (name for name, _, old in plan.replacements if plan.values[name].text != old)
    replaced = {replacement.name for replacement in plan.replacements}
    declared = {name: variable for page in plan.pages for name, variable in page.front_matter.variables.items()}
    for name, value in plan.values.items():
        if name in declared and declared[name].default not in (None, value.text):
            yield name
        elif name in plan.exported and not value.needed_at and name not in replaced:
            yield name  # exported unasked, which hides a variable that the page forgets to set


def _places(plan: Plan) -> Iterator[tuple[int, int, int | None]]:
    """For each step: its page, its place among that page's blocks, and its line in the stored text. All from 0."""
    places: dict[int, tuple[int, int, int | None]] = {}
    for number, page in enumerate(plan.pages):
        at = 0
        for index, block in enumerate(page.blocks):
            path, line = block.opening.path, block.opening.number
            later = (i for i in range(at, len(page.lines)) if page.lines[i][2] == line and page.lines[i][1] == path)
            found = next(later, None)
            at = at if found is None else found + 1
            places[id(block)] = (number, index, found)
    return (places[id(step.block)] for step in (*plan.steps, *plan.cleanup))


def _installed_packages() -> dict[str, str]:
    """From folder names, since importlib.metadata would read a file for each package before every run."""
    names = []
    for place in filter(None, reversed(sys.path)):
        with contextlib.suppress(OSError):
            names += [name for name in os.listdir(place) if name.endswith(".dist-info") and "-" in name]  # noqa: PTH208
    pairs = (name.removesuffix(".dist-info").rpartition("-") for name in names)
    return dict(sorted({name.lower().replace("_", "-"): version for name, _, version in pairs}.items()))
