"""The named pipe on which a run's shells, pods and stand-ins tell it a secret, before they do anything else with it.

Each record is `NAME=VALUE` and a NUL. As a program, this copies standard input to standard output, and first tells it
to the pipe that is its argument. Run it with `python -I -S`.
"""

import contextlib
import os
import stat
import sys
from pathlib import Path

INBOX = "secrets.pipe"
TAP = (sys.executable, "-I", "-S", __file__)
# In place of a name: a value that is secret whatever its form, and the output of `declare -p`.
ISSUED, DECLARATIONS = "!", "*"
LARGEST_SECRET = 1 << 17


def find_inbox(path: str | Path) -> str:
    """That of the run in whose private folder `path` lies. Empty if there is none, as under `doctorial shell`."""
    for inbox in (folder / INBOX for folder in Path(path).parents):
        with contextlib.suppress(OSError):
            if stat.S_ISFIFO((found := inbox.lstat()).st_mode) and found.st_uid == os.getuid():
                return str(inbox)
    return ""


def tell(inbox: str, secret: bytes) -> None:
    """Does nothing if no run listens."""
    with contextlib.suppress(OSError), os.fdopen(os.open(inbox, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
        os.set_blocking(pipe.fileno(), True)
        pipe.write(b"%s=%s\0" % (ISSUED.encode(), secret[:LARGEST_SECRET].replace(b"\0", b"\n")))


def _tap(inbox: str) -> None:
    """It stands in a page's pipeline, so it ends as `cat` would, with no traceback."""
    try:
        tell(inbox, data := sys.stdin.buffer.read())
        with contextlib.suppress(BrokenPipeError), os.fdopen(1, "wb") as output:
            output.write(data)
    except OSError as error:
        sys.exit(f"write error: {error.strerror}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    _tap(sys.argv[1])
