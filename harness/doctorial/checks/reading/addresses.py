"""Web addresses of the repository's own files. Nothing is fetched."""

import re
from posixpath import normpath
from typing import NamedTuple
from urllib.parse import unquote

from doctorial.checks.reading.repository import Repository, canonical

FILE_ADDRESS = re.compile(
    r"https?://(?:(?:www\.)?github\.com|raw\.githubusercontent\.com|colab\.research\.google\.com/github)"
    r"/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)/(?:(?:blob|tree|raw)/)?(?:refs/heads/)?(?P<branch>[\w.-]+)/(?P<path>[^#?]+)"
)
PROJECT = re.compile(r"github\.com[/:]([\w.-]+)/([\w.-]+?)(?:\.git)?(?![\w.-])")
# GitHub sends a renamed default branch's old name on to the new one.
USUAL_BRANCHES = ("main", "master")
DECLARING_FILES = (".git/config", "pyproject.toml", "setup.py", "setup.cfg", "mkdocs.yml", "CITATION.cff")


class OwnFile(NamedTuple):
    path: str  # from the root
    is_sure: bool  # the owner is one that the project names. Another's may be a fork, or a former owner.


def own_file(address: str, repository: Repository) -> OwnFile | None:
    """The path that an address has on this repository's default branch. A tag or commit gives none."""
    found = FILE_ADDRESS.match(address)
    if not found or canonical(found["name"]) not in repository.names:
        return None
    if "homes" not in repository.memo:
        repository.memo["homes"] = _homes(repository)
    homes = repository.memo["homes"]
    if not homes or found["branch"] not in ("HEAD", *_default_branches(repository)):
        return None
    is_sure = (found["owner"].lower(), found["name"].lower()) in homes
    return OwnFile(normpath(unquote(found["path"])).lstrip("/"), is_sure)


def _homes(repository: Repository) -> set[tuple[str, str]]:
    """The owners and names that the project gives itself. One in a folder of a larger repository has none."""
    root = repository.root
    if not (root / ".git").exists() and any((parent / ".git/HEAD").exists() for parent in root.parents):
        return set()
    found = PROJECT.findall("\n".join(repository.text(path) for path in DECLARING_FILES))
    return {(owner.lower(), name.lower()) for owner, name in found if canonical(name) in repository.names}


def _default_branches(repository: Repository) -> tuple[str, ...]:
    default = repository.text(".git/refs/remotes/origin/HEAD").strip().rpartition("/")[2]
    return (default,) if default and default not in USUAL_BRANCHES else USUAL_BRANCHES
