"""The program refuses a key that only the profile's `shrink` gave it."""

import shlex
from collections.abc import Iterable

from doctorial.runner.causes.config_lines import for_profile
from doctorial.runner.causes.evidence import Evidence, names

SHORTEST_KEY = 3


def gap(evidence: Evidence) -> str | None:
    shrink, said = evidence.profile.shrink, evidence.error.partition("\n")[2]
    appends = shrink.append if shrink else {}
    for program in sorted(appends, key=lambda one: one.split()[-1] not in evidence.typed):
        words = shlex.split(appends[program])
        if refused := [word for word in words if _is_refused(word, said, evidence.typed, appends.values())]:
            why = f"The error names {' '.join(refused)}, which the profile's `shrink` appends and the page does not."
            mended = [f"{word.partition('=')[0]}=VALUE" if word in refused else word for word in words]
            purpose = "To append another value, unless the key must go"
            return f"{why}\n{for_profile(evidence, purpose, shrink={'append': {program: ' '.join(mended)}})}"
    return None


def _is_refused(word: str, said: str, typed: str, appended: Iterable[str]) -> bool:
    """An error that lists every valid key names ours too, so one that names a key of the page's alone is the page's."""
    key, _, value = word.partition("=")
    if len(key) < SHORTEST_KEY or not (value or key.startswith("-")) or not names(key, said):
        return False
    ours = {one.partition("=")[0] for text in appended for one in shlex.split(text)}
    written = [one.strip("\"'") for one in typed.split()]
    keys = {one.partition("=")[0] for one in written if "=" in one or one.startswith("--")}
    if any(len(one) >= SHORTEST_KEY and names(one, said) for one in keys - ours):
        return False
    return key not in keys or (bool(value) and word not in written and names(value, said))
