"""Where a page turns to another version of the project, of which today's tree says nothing for sure."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from posixpath import join

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.page_kinds import opening_sentences
from doctorial.checks.reading.paths import page_folders
from doctorial.checks.reading.repository import Repository
from doctorial.commands.shell import Call
from doctorial.pages.model import Page

# A tag or a commit.
REVISION = re.compile(r"(?:tags/)?(?:[\w-]*[-_/])?[vr]?\d+\.\d[\w.-]*|[0-9a-f]{7,40}", re.ASCII)
RELEASE = re.compile(r"([\w.-]+)(?:\[.*\])? *(?:==|<=?|~=) *(\d[\w.*]*)|.*/([\w.-]+?)(?:\.git)?@([^#\s]+).*")

BRANCH = re.compile(r"\w[\w/-]*", re.ASCII)
USUAL_BRANCHES = ("main", "master", "HEAD")
# The address of a whole version, and not of one of its files.
VERSION_ADDRESS = re.compile(r"github\.com/[\w.-]+/([\w.-]+)/(?:tree|commit)/([\w.-]*\w)(?![\w.-]*/\w)")
SENDS_THERE = re.compile(r"(?i)\b(?:re(?:produc|plicat)\w+|check ?out|switch to|refer to|please use)\b")
TO_A_TAG = re.compile(
    r"(?i)\b(?:check(?:ing)? ?out|(?:switch|rewind|revert)(?:ing)?(?: back)? to) (?:the )?(?:git )?"
    r"(?:`+([\w./-]+)`+ (?:git )?tag\b|tag `+([\w./-]+)`)"
)
OTHER_TAGS = re.compile(r"(?i)docker|image|container|\bhub\b|\bissues?\b|\bposts?\b|overflow|forum")


@lru_cache(maxsize=8)  # each fault of a page asks
def pinned_from(context: RuleContext) -> int | None:
    """The offset of the first command that checks out another version of the project, or pins a release of it."""
    repository, is_in_ours = context.repository, True
    for call in context.calls:
        if call.program == "git" and "clone" in call.texts[:3]:
            is_in_ours = any(repository.is_named(text) for text in call.texts if "/" in text)
        versions = _revisions(repository, call) if call.program == "git" and is_in_ours else _releases(repository, call)
        if _has_another(repository, versions):
            return call.at
    return None


def is_for_another_version(page: Page, repository: Repository) -> bool:
    """Whether the page opens by sending its reader to a tag or a commit, or its folder's requirements pin a release."""
    opening = (line.text for line in page.lines[:20] if SENDS_THERE.search(line.text))
    linked = (found for text in opening for found in VERSION_ADDRESS.findall(text))
    versions = [version for name, version in linked if repository.is_named(name) and REVISION.fullmatch(version)]
    sentences = (one for one in opening_sentences(page) if not OTHER_TAGS.search(one))
    versions += [before or after for one in sentences for before, after in TO_A_TAG.findall(one)]
    for folder in page_folders(page.path, repository):
        versions += _pins(repository, repository.text(join(folder, "requirements.txt")).split())
    return _has_another(repository, versions)


def _has_another(repository: Repository, versions: list[str]) -> bool:
    today = str(repository.manifests.get("pyproject.toml", {}).get("version")) if versions else ""
    return any(version.removeprefix("v") != today for version in versions)


def _revisions(repository: Repository, call: Call) -> list[str]:
    texts = [part for text in call.texts for part in text.split("=")]
    if "clone" in texts[:3]:
        named = [value for flag, value in pairwise(texts) if flag in ("-b", "--branch")]
    else:
        named = texts[2:] if {"checkout", "switch", "reset"} & set(texts[:4]) else []
    is_branch = len(named) == 1 and "reset" not in texts and _is_another_branch(repository, named[0])
    return [text for text in named if is_branch or REVISION.fullmatch(text)]


def _is_another_branch(repository: Repository, name: str) -> bool:
    is_todays = name.rpartition("/")[2] in USUAL_BRANCHES or repository.works_on(name)
    return bool(BRANCH.fullmatch(name)) and not is_todays and not repository.holds(name)


def _releases(repository: Repository, call: Call) -> list[str]:
    return _pins(repository, call.texts) if {"install", "add"} & set(call.texts[:5]) else []


def _pins(repository: Repository, requirements: Iterable[str]) -> list[str]:
    found = filter(None, map(RELEASE.fullmatch, requirements))
    return [
        one[2] or one[4]
        for one in found
        if repository.is_named(one[1] or one[3]) and (one[2] or REVISION.fullmatch(one[4]))
    ]
