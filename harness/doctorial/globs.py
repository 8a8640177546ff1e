"""Globs over paths, for ignore files, `watch`, `pages` and `exclude`. pathspec translates them."""

import re
from collections.abc import Iterable


class Glob:
    """A pattern that is read from the top folder. `*` stays within a name, and `**` stands for any folders.

    Paths are relative, with no slash at either end. A malformed pattern, such as `[a`, raises ValueError.
    """

    def __init__(self, pattern: str) -> None:
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern  # takes 5% of a short run to import

        try:  # a long row of stars would make the regular expression backtrack for minutes
            self._pattern = GitIgnoreSpecPattern("/" + re.sub(r"\*{3,}", "**", pattern).strip("/"))
        except re.error as error:
            raise ValueError(error) from None
        if self._pattern.include is None:
            raise ValueError("it is empty, or a [ is not closed")

    def covers(self, path: str) -> bool:
        """Whether it matches the path, or a folder that holds it."""
        return bool(self._pattern.match_file(path))

    def names(self, path: str) -> bool:
        """Whether it matches the path itself."""
        found = self._pattern.match_file(path)
        return found is not None and found.match.lastgroup is None  # pathspec's one group marks a match of a folder


class IgnoreList:
    """Patterns as in `.gitignore`: one with no slash holds at any depth, and a later `!pattern` takes paths back."""

    def __init__(self, patterns: Iterable[str]) -> None:
        from pathspec import GitIgnoreSpec

        lines = (re.sub(r"^(!?)\./", r"\1/", re.sub(r"\*{3,}", "**", pattern)) for pattern in patterns)
        try:
            self._spec = GitIgnoreSpec.from_lines(lines, backend="simple")
        except re.error as error:
            raise ValueError(error) from None

    def covers(self, path: str) -> bool:
        return self._spec.match_file(path)
