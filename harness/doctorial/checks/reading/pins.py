"""Where a page turns to another version of the project, of which today's tree says nothing for sure."""

import re
from functools import lru_cache
from itertools import pairwise
from posixpath import basename

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.shell import Call

# A tag or a commit. A branch may well be the one that is being checked.
REVISION = re.compile(r"(?:tags/)?(?:[\w-]*[-_/])?[vr]?\d+\.\d[\w.-]*|[0-9a-f]{7,40}", re.ASCII)
RELEASE = re.compile(r"([\w.-]+)(?:\[.*\])? *(?:==|<=?|~=) *(\d[\w.*]*)|.*/([\w.-]+?)(?:\.git)?@([^#\s]+).*")


@lru_cache(maxsize=8)  # each fault of a page asks
def pinned_from(context: RuleContext) -> int | None:
    """The offset of the first command that checks out a tag or a commit of the project, or pins a release of it."""
    repository, is_in_ours = context.repository, True
    for call in context.calls:
        if call.program == "git" and "clone" in call.texts[:3]:
            is_in_ours = any(_is_ours(repository, text) for text in call.texts if "/" in text)
        versions = _revisions(call) if call.program == "git" and is_in_ours else _releases(repository, call)
        today = str(repository.manifests.get("pyproject.toml", {}).get("version")) if versions else ""
        if any(version.removeprefix("v") != today for version in versions):
            return call.at
    return None


def _is_ours(repository: Repository, name: str) -> bool:
    return canonical(basename(name.rstrip("/")).removesuffix(".git")) in repository.names


def _revisions(call: Call) -> list[str]:
    texts = [part for text in call.texts for part in text.split("=")]
    if "clone" in texts[:3]:
        named = [value for flag, value in pairwise(texts) if flag in ("-b", "--branch")]
    else:
        named = texts[2:] if {"checkout", "switch", "reset"} & set(texts[:4]) else []
    return [text for text in named if REVISION.fullmatch(text)]


def _releases(repository: Repository, call: Call) -> list[str]:
    found = filter(None, map(RELEASE.fullmatch, call.texts)) if {"install", "add"} & set(call.texts[:5]) else ()
    return [
        one[2] or one[4]
        for one in found
        if _is_ours(repository, one[1] or one[3]) and (one[2] or REVISION.fullmatch(one[4]))
    ]
