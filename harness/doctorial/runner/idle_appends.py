"""Tells of the keys of `shrink.append` that matched no program in a whole run."""

from collections.abc import Sequence

from doctorial.config import Profile
from doctorial.results.records import PageResult


def idle_keys(profile: Profile, pages: Sequence[PageResult]) -> list[str]:
    if not (profile.shrink and any(page.run for page in pages)):
        return []
    used = {entry.subject for page in pages for entry in page.ledger if entry.fidelity == "shrunk"}
    return [key for key in profile.shrink.append if f"`{key}`" not in used]


def idle_notes(keys: Sequence[str]) -> list[str]:
    listed = ", ".join(f"`{key}`" for key in keys)
    return (
        [f"No Python program or bash script of this run matched these keys of shrink.append: {listed}"] if keys else []
    )
