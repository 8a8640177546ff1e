"""A named pipe to or from bash. Unlike a file, it keeps secrets off the disk and works on a full one."""

import os
from pathlib import Path

READ_BYTES = 1 << 16


class Pipe:
    def __init__(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
        self.path = path
        # Open both ways, so that it never reads as ended between two writers.
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.unread = b""
        self.unsent = b""

    def fileno(self) -> int:
        return self.descriptor

    def receive(self) -> None:
        try:
            while True:
                self.unread += (data := os.read(self.descriptor, READ_BYTES))
                if len(data) < READ_BYTES:  # a pipe gives all that it holds
                    return
        except BlockingIOError:
            return

    def take(self, separator: bytes, count: int) -> list[str] | None:
        """The next `count` fields, once they have all arrived."""
        if self.unread.count(separator) < count:
            return None
        *fields, self.unread = self.unread.split(separator, count)
        return [field.decode(errors="surrogateescape") for field in fields]

    def send(self, text: str = "") -> None:
        """Write as much as fits. The rest stays in `unsent` for the next call."""
        self.unsent += text.encode(errors="surrogateescape")
        try:
            self.unsent = self.unsent[os.write(self.descriptor, self.unsent) :]
        except BlockingIOError:
            return

    def close(self) -> None:
        os.close(self.descriptor)
