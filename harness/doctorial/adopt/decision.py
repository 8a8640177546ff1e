"""What becomes of one block."""

from dataclasses import dataclass, field

from doctorial.commands.shell import DECLARERS, Call, Shell
from doctorial.pages import Block

ONLY_PREPARE = DECLARERS | {"cd", "unset", "set", "source", ".", "exit", "logout"}


@dataclass
class Decision:
    block: Block
    shell: Shell  # what this block alone runs, sets and reads
    reason: str = ""  # why it is left alone
    is_missed: bool = False  # it is left alone, though every reader types it
    role: str = "test"
    options: list[str] = field(default_factory=list)  # of its tag, such as only=emulated
    file: str = ""  # the path at which the reader saves its text
    skips: list[tuple[Call, str]] = field(default_factory=list)  # what a rehearsal must skip, and why
    is_remote: bool = False  # it is typed after a login, on a TPU VM or in a container
    exits: int = 0  # how many such shells the reader has left since the last block, by taking another terminal

    @property
    def calls(self) -> list[Call]:
        return [call for call in self.shell.calls if call.words and call.scope.place == "here"]

    @property
    def acting_calls(self) -> list[Call]:
        """Those that do more than prepare the shell."""
        return [call for call in self.calls if call.program not in ONLY_PREPARE]

    @property
    def line(self) -> int:
        return self.block.opening.number

    @property
    def tags(self) -> str:
        return " ".join([f".{self.role}", *self.options])

    def shows_with(self, other: "Decision") -> bool:
        """Whether a reader can see both, which is not so in two tabs of one set."""
        labels = dict(self.block.tabs)
        return all(labels.get(among, label) == label for among, label in other.block.tabs)
