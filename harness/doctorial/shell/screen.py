"""Turns a terminal's bytes into the text that a reader sees."""

import codecs
import re

TO_LINE_START = re.compile(r"\x1b\[[01]?G|\x1b\[\d{3,}D")
ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[ -/]*[0-~])?")
UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?|[ -/]*)|\r{1,8})\Z")
RUBBED_OUT = re.compile(r"[^\x08]\x08")
IGNORED_EXCEPTION = re.compile(r"^Exception ignored .*\nTraceback .*\n(?:[ \t].*\n)+\S.*\n?", re.MULTILINE)
LONGEST_ESCAPE = 2048


class Decoder:
    """Takes bytes in any pieces. Gives text without colour codes, and with plain line ends."""

    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes, *, final: bool = False) -> str:
        text, self._held = self._held + self._utf8.decode(data, final), ""
        may_be_cut = text.endswith("\r") or "\x1b" in text
        if may_be_cut and not final and (tail := UNFINISHED.search(text, max(0, len(text) - LONGEST_ESCAPE))):
            text, self._held = text[: tail.start()], tail[0]
        if "\x1b" in text:
            text = ESCAPE.sub("", TO_LINE_START.sub("\r", text))
        return text.replace("\r\n", "\n")


def visible(line: str) -> str:
    """What is left of a line after progress bars have overwritten it."""
    line = line.rstrip("\r").rpartition("\r")[2]
    for _ in range(100):
        if "\x08" not in line:
            break
        line = RUBBED_OUT.sub("", line).lstrip("\x08")
    return line.rstrip()


def without_ignored_exceptions(text: str) -> str:
    """Python prints these as it ends, below the error that ended it. They stay if there is nothing else."""
    rest = IGNORED_EXCEPTION.sub("", text)
    return rest if rest.strip() else text


def last_lines(text: str, count: int) -> list[str]:
    return [line for line in map(visible, text.split("\n")) if line][-count:]
