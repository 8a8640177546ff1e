"""The one place where output enters the event stream, and so where it is masked."""

import time

from doctorial.results.events import Output, Reporter
from doctorial.secrets import MaskedStream, Secrets
from doctorial.shell.screen import Decoder, last_lines

# Output waits this long, because the statement that prints a secret may be the one that sets it.
HOLD_SECONDS, HOLD_CHARACTERS = 0.5, 1 << 16
TAIL_CHARACTERS, TAIL_LINES, TAIL_WIDTH = 1 << 14, 15, 400


class LogStream:
    """The output of one step or one host."""

    def __init__(self, log: str, secrets: Secrets, emit: Reporter, host: str = "") -> None:
        self.log, self.emit, self.host = log, emit, host
        self._decoder, self._masker = Decoder(), MaskedStream(secrets)
        self._held, self._held_since = "", 0.0
        self._tail = self._since_mark = ""

    def write(self, data: bytes) -> str:
        """Returns the text unmasked, for matching alone."""
        text = self._decoder.feed(data)
        self._held_since = self._held_since if self._held else time.monotonic()
        self._held += text
        self.release_if_due()
        return text

    def release_if_due(self) -> None:
        if len(self._held) > HOLD_CHARACTERS or time.monotonic() - self._held_since > HOLD_SECONDS:
            self.release()

    def release(self) -> None:
        held, self._held = self._held, ""
        self._send(self._masker.feed(held) if held else "")

    def close(self) -> None:
        self._held += self._decoder.feed(b"", final=True)
        self.release()
        self._send(self._masker.flush())

    def tail(self) -> tuple[str, ...]:
        lines = last_lines(self._masker.secrets.mask(self._tail), TAIL_LINES)
        return tuple(line if len(line) <= TAIL_WIDTH else f"{line[:TAIL_WIDTH]} ..." for line in lines)

    def mark(self) -> None:
        """Say that a new statement starts."""
        self._since_mark = ""

    def since_mark(self) -> tuple[str, ...]:
        """The end of what the latest statement printed."""
        return tuple(last_lines(self._masker.secrets.mask(self._since_mark), 200))

    def _send(self, text: str) -> None:
        if text:
            self._tail = (self._tail + text[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]
            self._since_mark = (self._since_mark + text[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]
            self.emit(Output(self.log, text, self.host))
