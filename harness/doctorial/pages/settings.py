"""What a project says about how its pages are read."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from doctorial.globs import Glob, IgnoreList
from doctorial.pages.model import Line

CONFIG_NAMES = ("doctorial.yaml", "doctorial.yml")


@dataclass(frozen=True)
class PageRule:
    """One key of `pages:` in the config, and the fields of the front matter that it gives."""

    key: Line  # its text is a path or a glob, from `root`
    glob: Glob
    root: Path
    fields: Mapping[str, Any]

    def matches(self, page: Path) -> bool:
        name = str(page).removeprefix(f"{self.root}/")  # every key is tried on every page, and pathlib is slow
        if not name.startswith("/") and self._holds(name):
            return True
        return f"{page}/".startswith(self._real_path)  # through a link, or with [ in its name

    @cached_property
    def _real_path(self) -> str:
        return f"{os.path.realpath(self.root / self.key.text)}/"

    def holds(self, other: "PageRule") -> bool:
        return self._holds(other.key.text)

    def _holds(self, name: str) -> bool:
        # `docs/*` would cover `docs/a/b.md` through its folder, which is not what a shell's glob does.
        return self.glob.names(name) or (not self.key.text.endswith("*") and self.glob.covers(name))

    def fields_for(self, page: Path) -> dict[str, Any]:
        """The fields as the page itself would write them, with paths from its own folder."""

        def from_page(name: str) -> str:
            return os.path.relpath(self.root / name, page.parent)

        fields = dict(self.fields)
        if "requires" in fields:
            wanted = [line._replace(text=from_page(line.text)) for line in fields["requires"]]
            # A glob may match the very pages that it requires. Each of those needs only the ones before it.
            own = (index for index, line in enumerate(wanted) if line.text in (page.name, page.stem))
            fields["requires"] = tuple(wanted[: next(own, None)])
        if "watch" in fields:
            fields["watch"] = tuple(from_page(name) if name.startswith("../") else name for name in fields["watch"])
        return fields


@dataclass(frozen=True)
class IncludeMarkdown:
    """The options of mkdocs-include-markdown-plugin."""

    docs: Path
    opening_tag: str = "{%"
    closing_tag: str = "%}"
    markdown_directive: str = "include-markdown"
    text_directive: str = "include"
    exclude: tuple[Line, ...] = ()  # globs from `docs`
    defaults: Mapping[str, str] = field(default_factory=dict)  # of a directive's arguments


@dataclass(frozen=True)
class Templating:
    """A template language that the site runs over its pages, code blocks included."""

    name: str
    folder: Path
    switch: str  # the key of a page's front matter that turns it on or off
    is_default: bool = True
    forced: str = ""  # patterns of the pages that it renders though it is not the default
    statement: tuple[str, str] = ("{%", "%}")
    expression: tuple[str, str] = ("{{", "}}")

    def renders(self, page: Path, front_matter: str) -> bool:
        if own := re.search(rf"^{self.switch}: *(?i:(true|yes)|false|no)\b", front_matter, re.MULTILINE):
            return bool(own[1])
        if not page.is_relative_to(self.folder):
            return False
        return self.is_default or IgnoreList(self.forced.split("\n")).covers(page.relative_to(self.folder).as_posix())

    @property
    def raw_marks(self) -> re.Pattern[str]:
        """What starts and ends text that is left as it is. The group is empty at a start."""
        return re.compile(rf"{re.escape(self.statement[0])}-?\s*(end)?raw\s*-?{re.escape(self.statement[1])}")


@dataclass(frozen=True)
class ReaderSettings:
    """All that reading a page takes from its project: the site's includes, and the config's `pages:` and profiles."""

    folders: tuple[Path, ...] = ()  # where `pymdownx.snippets` looks
    dedent_sections: bool = False
    include_markdown: IncludeMarkdown | None = None
    templating: Templating | None = None
    has_inline_includes: bool = False  # whether the site expands {!FILE!}
    include_folders: tuple[Path, ...] = ()  # where the includes that are not followed may find their files
    macro_files: tuple[Path, ...] = ()  # where macros and substitutions may be defined
    rules: Sequence[PageRule] = ()
    root: Path | None = None  # of the project
    profiles: tuple[str, ...] = ()  # what `clusters` may name; empty if that is not known

    def unread_config(self, page: Path) -> Path | None:
        """A config file that lies nearer to the page than the project's own, and so is not read."""
        if not self.root or not page.is_relative_to(self.root):
            return None
        names = (folder / name for folder in page.relative_to(self.root).parents[:-1] for name in CONFIG_NAMES)
        paths = (self.root / name for name in names if name.parent != Path("docs"))
        return next((path for path in paths if path.is_file()), None)

    def fields_for(self, page: Path) -> list[dict[str, Any]]:
        """What `pages:` gives this page, weakest first: a narrower key wins over a wider one, and else the later."""
        rules = [rule for rule in self.rules if rule.matches(page)]
        ranked = sorted(rules, key=lambda rule: sum(other.holds(rule) for other in rules if other is not rule))
        return [rule.fields_for(page) for rule in ranked]
