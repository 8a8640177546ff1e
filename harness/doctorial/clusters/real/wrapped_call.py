"""One command of a page, as its wrapper announces it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from doctorial.clusters.real.run_tool import ToolError, run_tool
from doctorial.clusters.real.wrapper import ANNOUNCED


@dataclass(frozen=True)
class WrappedCall:
    tool: str
    words: Sequence[str]
    folder: str
    environment: Mapping[str, str]
    piped: Mapping[str, str]  # what kubectl is given to read, by the descriptor's number

    def run(self, *words: str) -> str:
        """What a tool prints in the page's own folder and environment. Raises ToolError."""
        return run_tool(words, {**self.environment, ANNOUNCED: "1"}, folder=Path(self.folder))

    def ask(self, *words: str) -> str:
        """The value of a setting, or nothing."""
        try:
            return self.run(*words).strip().rpartition("\n")[2]
        except ToolError:
            return ""
