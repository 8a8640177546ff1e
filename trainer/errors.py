"""The failures that a command reports without a traceback, and its warnings."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterable


class Failure(Exception):
    """The command ran and did not get its result. The message is all that the user sees."""

    status = 1


class InputError(Failure):
    """A setting, path or file is wrong. The message says which, and what to do."""

    status = 2


class Stopped(Failure):
    """SIGTERM came, and the work so far is saved. The status is the signal's, on which launchers restart a workload."""

    status = 143


def warn(message: str) -> None:
    print(f"warning: {message}\n", end="", file=sys.stderr, flush=True)


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice most like `word`. A dotted choice also matches by its last part."""

    def likeness(choice: str) -> float:
        return max(difflib.SequenceMatcher(None, word.lower(), c).ratio() for c in (choice, choice.split(".")[-1]))

    return max(choices, key=likeness)
