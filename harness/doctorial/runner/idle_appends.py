"""Tells of the keys of `shrink.append` that matched no program in a whole run."""

from collections.abc import Sequence

from doctorial.config import Profile
from doctorial.results.records import PageResult


def idle_appends(profile: Profile, pages: Sequence[PageResult]) -> list[str]:
    if not (profile.shrink and any(page.run for page in pages)):
        return []
    used = {entry.subject for page in pages for entry in page.ledger if entry.fidelity == "shrunk"}
    return [
        f"Nothing was appended to `{key}`: no Python program or bash script of this run started so."
        for key in profile.shrink.append
        if f"`{key}`" not in used
    ]
