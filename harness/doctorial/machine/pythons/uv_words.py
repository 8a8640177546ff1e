"""A uv command line, read just enough to change a few options. uv itself judges the rest."""

from collections.abc import Sequence

GLOBAL_WITH_VALUE = ("--directory", "--project", "--cache-dir", "--config-file", "--color", "--allow-insecure-host")


class UvWords:
    def __init__(self, words: Sequence[str]) -> None:
        self.all = list(words)

    @property
    def command(self) -> list[str]:
        """Such as `pip install`."""
        return [self.all[place] for place in self._command_places()]

    def without_command(self) -> list[str]:
        places = self._command_places()
        return [word for place, word in enumerate(self.all) if place not in places]

    def has(self, *flags: str) -> bool:
        return any(word in flags for word in self.all)

    def drop(self, *flags: str) -> None:
        self.all = [word for word in self.all if word not in flags]

    def value(self, *flags: str) -> str | None:
        return UvWords(self.all).take(*flags)

    def take(self, *flags: str) -> str | None:
        """Removes an option, and returns its value."""
        for place, word in enumerate(self.all):
            flag, equals, value = word.partition("=")
            if flag in flags and (equals or place + 1 < len(self.all)):
                del self.all[place]
                return value if equals else self.all.pop(place)
        return None

    def _command_places(self) -> list[int]:
        pairs = enumerate(zip(["", *self.all], self.all, strict=False))
        return [place for place, (before, word) in pairs if word[:1] != "-" and before not in GLOBAL_WITH_VALUE][:2]
