"""Appends a profile's words to the arguments of a Python program as it starts. Runs on Python from 3.9."""

from __future__ import annotations

import functools
import os
import re
import sys

APPENDED = "DOCTORIAL_APPENDED"  # the numbers of the rules that this process, or one above it, has had


@functools.cache  # a start-up file may be read twice, by when words have been appended
def command_words() -> list[str]:
    """`-m NAME` as one word, or else the script's path, and then the arguments."""
    first, *arguments = sys.argv
    if first == "-m":
        whole = getattr(sys, "orig_argv", None) or _own_command_line()
        first = "-m " + re.sub(r"^-[A-Za-z]*?m", "", whole[-len(sys.argv)])
    return [first, *arguments]


def _own_command_line() -> list[str]:
    import ctypes

    count, words = ctypes.c_int(), ctypes.POINTER(ctypes.c_wchar_p)()
    ctypes.pythonapi.Py_GetArgcArgv(ctypes.byref(count), ctypes.byref(words))
    return words[: count.value]


def install(rules: list[tuple[list[str], list[str], list[str]]], log: str, origin: str) -> None:
    """Each rule has a pattern for each of a command's first words, what to append, and the keys which that sets.

    `log` is told of each use, and of those keys that the command had already.
    """
    if getattr(sys, "argv", [""])[0] in ("", "-", "-c"):
        return
    words = command_words()
    for number, (patterns, added, names) in enumerate(rules):
        done = os.environ.get(APPENDED, "").split()
        if str(number) not in done and len(words) >= len(patterns) and all(map(re.fullmatch, patterns, words)):
            replaced = [name for word in words[1:] if (name := word.partition("=")[0]) in names]
            with open(log, "a") as file:  # noqa: PTH123 (pathlib would slow every start)
                file.write(" ".join([f"{number}:{origin}", *replaced]) + "\n")
            os.environ[APPENDED] = " ".join([*done, str(number)])
            sys.argv += added
