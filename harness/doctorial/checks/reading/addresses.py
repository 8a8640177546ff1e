"""Web addresses of the repository's own files. Nothing is fetched."""

import re
from posixpath import normpath
from urllib.parse import unquote

from doctorial.checks.reading.repository import Repository

FILE_ADDRESS = re.compile(
    r"https?://(?:(?:www\.)?github\.com|raw\.githubusercontent\.com|colab\.research\.google\.com/github)"
    r"/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)/(?:(?:blob|tree|raw)/)?(?:refs/heads/)?(?P<branch>[\w.-]+)/(?P<path>[^#?]+)"
)
PROJECT = re.compile(r"github\.com[/:]([\w.-]+)/([\w.-]+?)(?:\.git)?(?![\w.-])")
# A README also links to other projects, but its badges and its address for cloning are its own.
OWN_IN_README = re.compile(r"github\.com[/:]([\w.-]+)/([\w.-]+?)(?:\.git\b|/actions\b)")
# GitHub sends a renamed default branch's old name on to the new one.
USUAL_BRANCHES = ("main", "master")
DECLARING_FILES = (".git/config", "pyproject.toml", "setup.py", "setup.cfg", "mkdocs.yml", "CITATION.cff")


def own_file(address: str, repository: Repository) -> str | None:
    """The path that an address has on this repository's default branch. A tag, a commit or a fork gives none."""
    found = FILE_ADDRESS.match(address)
    if not found or found["branch"] not in ("HEAD", *_default_branches(repository)):
        return None
    if "homes" not in repository.memo:
        repository.memo["homes"] = _homes(repository)
    is_own = (found["owner"].lower(), found["name"].lower()) in repository.memo["homes"]
    return normpath(unquote(found["path"])).lstrip("/") if is_own else None


def may_name_an_old_branch(address: str, repository: Repository) -> bool:
    """A project that works on `main` may have kept its `master`, with the files of that time."""
    found = FILE_ADDRESS.match(address)
    return bool(found and found["branch"] == "master") and repository.works_on("main")


def _homes(repository: Repository) -> set[tuple[str, str]]:
    """The owners and names that the project gives itself. One in a folder of a larger repository has none."""
    root = repository.root
    if not (root / ".git").exists() and any((parent / ".git/HEAD").exists() for parent in root.parents):
        return set()
    found = PROJECT.findall("\n".join(repository.text(path) for path in DECLARING_FILES))
    found += OWN_IN_README.findall(repository.text("README.md"))
    return {(owner.lower(), name.lower()) for owner, name in found if repository.is_named(name)}


def _default_branches(repository: Repository) -> tuple[str, ...]:
    default = repository.text(".git/refs/remotes/origin/HEAD").strip().rpartition("/")[2]
    return (default,) if default and default not in USUAL_BRANCHES else USUAL_BRANCHES
