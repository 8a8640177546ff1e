"""The steps that the holder takes, and the small layers that it makes in memory."""

from collections.abc import Callable, Iterable

from doctorial.machine.host import ancestors

Step = tuple[object, ...]


class Stage:
    """A path is a layer's name and then the absolute path within it. The first to claim one has it."""

    def __init__(self, mode_of: Callable[[str], int]) -> None:
        self.steps: list[Step] = []
        self._mode_of = mode_of
        self._made: set[str] = set()

    def folder(self, layer: str, path: str = "") -> str:
        self._add("folder", layer, path, self._mode_of(path or "/"))
        return layer + path

    def file(self, layer: str, path: str, content: bytes, mode: int) -> None:
        self._add("file", layer, path, content, mode)

    def link(self, layer: str, path: str, target: str) -> None:
        self._add("link", layer, path, target)

    def hide(self, layer: str, paths: Iterable[str], *, mode: int | None = None) -> None:
        """`mode` is for the folders on the way, if the layer does not lie at the machine's root."""
        hidden = set(paths)
        for path in sorted(hidden):
            if hidden.isdisjoint(ancestors(path)):
                for folder in reversed(list(ancestors(path))) if mode else ():
                    self._add("folder", layer, folder, mode)
                self._add("deletion", layer, path)

    def _add(self, kind: str, layer: str, path: str, *details: object) -> None:
        if layer + path not in self._made:
            if path:
                self.folder(layer, path.rpartition("/")[0])
            self._made.add(layer + path)
            self.steps.append((kind, layer + path, *details))
