"""The one place where output enters the event stream, and so where it is masked."""

import re
import time

from doctorial.results.events import Output, Reporter
from doctorial.runner.secret_watch import SecretWatch
from doctorial.secrets import MaskedStream
from doctorial.shell.screen import Decoder, last_lines, without_ignored_exceptions

# Output waits at least this long, because `set -x` and `tee` print a secret just before it is told or in its file.
HOLD_SECONDS, HOLD_CHARACTERS = 0.25, 1 << 16
TAIL_CHARACTERS, TAIL_LINES, TAIL_WIDTH = 1 << 14, 15, 400
# An error that lists every valid choice says what is wrong at its start. More is kept than is shown, so that a secret
# which is learnt later is still whole when it is masked.
LONG_LINE = re.compile(r"(?<![^\r\n])([^\r\n]{8192})[^\r\n]+")


class LogStream:
    """The output of one step or one host."""

    def __init__(self, log: str, secret_watch: SecretWatch, emit: Reporter, host: str = "") -> None:
        self.log, self.emit, self.host = log, emit, host
        self._decoder, self._masker = Decoder(), MaskedStream(secret_watch.secrets)
        self._learn_secrets = secret_watch.before_output
        self._older, self._held, self._held_since = "", "", 0.0
        self._tail = self._since_mark = ""

    def write(self, data: bytes) -> str:
        """Returns the text unmasked, for matching alone."""
        text = self._decoder.feed(data)
        self._held_since = self._held_since if self._held or self._older else time.monotonic()
        self._held += text
        self.release_if_due()
        return text

    def release_if_due(self) -> None:
        if len(self._held) > HOLD_CHARACTERS:
            self.release()
        elif (now := time.monotonic()) - self._held_since > HOLD_SECONDS:
            due, self._older, self._held, self._held_since = self._older, self._held, "", now
            self._mask_and_send(due)

    def release(self) -> None:
        due, self._older, self._held = self._older + self._held, "", ""
        self._mask_and_send(due)

    def close(self) -> None:
        self._held += self._decoder.feed(b"", final=True)
        self.release()
        self._send(self._masker.flush())

    def tail(self) -> tuple[str, ...]:
        lines = last_lines(without_ignored_exceptions(self._masker.secrets.mask(self._tail)), TAIL_LINES)
        return tuple(line if len(line) <= TAIL_WIDTH else f"{line[:TAIL_WIDTH]} ..." for line in lines)

    def mark(self) -> None:
        """Say that a new statement starts."""
        self._since_mark = ""

    def since_mark(self) -> tuple[str, ...]:
        """The end of what the latest statement printed."""
        return tuple(last_lines(self._masker.secrets.mask(self._since_mark), 200))

    def _mask_and_send(self, text: str) -> None:
        if text:
            self._learn_secrets(text)
            self._send(self._masker.feed(text))

    def _send(self, text: str) -> None:
        if text:
            self._tail = LONG_LINE.sub(r"\1", self._tail + text)[-TAIL_CHARACTERS:]
            self._since_mark = (self._since_mark + text[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]
            self.emit(Output(self.log, text, self.host))
