"""Changes to a text, given by its original offsets."""


class Edits:
    """Edits at the same offset apply in the order in which they were made, with `late` ones after the others."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._edits: list[tuple[int, bool, int, str]] = []

    def insert(self, offset: int, new: str, *, late: bool = False) -> None:
        self._edits.append((offset, late, offset, new))

    def replace(self, start: int, end: int, new: str) -> None:
        self._edits.append((start, False, end, new))

    def apply(self) -> str:
        pieces, done = [], 0
        for start, _, end, new in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += [self.text[done:start], new]
            done = max(done, end)
        return "".join([*pieces, self.text[done:]])
