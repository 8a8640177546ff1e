"""Runs a command if, and only if, its owner is killed. Until then it is only an idle `sh`, which costs no time."""

import contextlib
import subprocess
from collections.abc import Sequence

# The pause lets the keepers end the owner's processes first.
SCRIPT = """
told=
while IFS= read -r line; do
  [ -n "$line" ] || exit 0
  told="$told$line
"
done
sleep 2
printf %s "$told" | "$@"
"""


class Janitor:
    def __init__(self, command: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", SCRIPT, "doctorial-janitor", *command],
            bufsize=0,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def tell(self, line: str) -> None:
        """The command gets these lines as its input. They are held in memory alone. An empty one dismisses it."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # it has been killed, or dismissed
            self._process.stdin.write(f"{line}\n".encode())

    def dismiss(self) -> None:
        self.tell("")
        self._process.communicate()
