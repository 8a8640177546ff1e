"""What puts tags into a page, in any format: it adds lines so that the page renders as before."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from doctorial.adopt.decision import Decision
from doctorial.pages import Page
from doctorial.text import read_file


class Tagger(ABC):
    def __init__(self, page: Page) -> None:
        self.file = read_file(page.path)
        self.lines = self.file.raw_lines()
        self.added: dict[int, str] = {}  # by the index of the line that it goes before

    @abstractmethod
    def obstacle(self, decision: Decision, after: int) -> str:
        """Why the block cannot be tagged unseen. `after` is the line of the last block that is tagged before it."""

    @abstractmethod
    def tag(self, decision: Decision) -> None: ...

    @abstractmethod
    def has_room_above(self, decision: Decision) -> bool:
        """Whether a hidden step, which every choice of tabs would run, can stand above the block."""

    @abstractmethod
    def hide_above(self, decision: Decision, command: str) -> None:
        """Before that block is tagged, and only if there is room."""

    def result(self) -> bytes:
        return self.file.encode("".join(self.added.get(index, "") + line for index, line in enumerate(self.lines)))

    def _add(self, index: int, texts: Sequence[str]) -> None:
        ending = next(iter(re.findall(r"\r\n|\r|\n", self.lines[index - 1] + self.lines[index])), "\n")
        self.added[index] = self.added.get(index, "") + "".join(text + ending for text in texts)
