"""Runs a command that may write only in some folders, by Linux's Landlock. Where there is none, it just runs it.

Usage: write_guard.py FOLDER... -- COMMAND...
"""

import ctypes
import os
import signal
import struct
import sys
from pathlib import Path

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every architecture
ASK_VERSION, PATH_BENEATH, NO_NEW_PRIVILEGES = 1, 1, 38
WRITE_FILE, CHANGE_FOLDER, TRUNCATE = 1 << 1, 0b11_1111_1111 << 4, 1 << 14


def call(number: int, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(one) if isinstance(one, int) else one for one in (number, *arguments))
    return ctypes.CDLL(None).syscall(*words)


def version() -> int:
    """Before version 2, no file could be moved to another folder."""
    found = call(CREATE_RULESET, None, 0, ASK_VERSION) if sys.platform == "linux" else 0
    return found if found >= 2 else 0


def allow_only(paths: list[str]) -> None:
    on_files = WRITE_FILE | (TRUNCATE if version() >= 3 else 0)
    rules = call(CREATE_RULESET, struct.pack("Q", on_files | CHANGE_FOLDER), 8, 0)
    for path in map(Path, paths):
        if not path.exists():
            path.mkdir(exist_ok=True)
        rights = on_files | (CHANGE_FOLDER if path.is_dir() else 0)
        call(ADD_RULE, rules, PATH_BENEATH, struct.pack("=Qi", rights, os.open(path, os.O_RDONLY)), 0)
    ctypes.CDLL(None).prctl(*map(ctypes.c_long, (NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    if call(RESTRICT_SELF, rules, 0):
        sys.exit("Landlock: Permission denied")


def main(words: list[str]) -> None:
    paths, command = words[: words.index("--")], words[words.index("--") + 1 :]
    if version():
        allow_only([*paths, "/dev"])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and so would the command
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except FileNotFoundError:
        sys.exit(f"{command[0]}: not found")
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
