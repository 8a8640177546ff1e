"""Refuses by name the includes and macros that are not followed, where they would change what runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.model import Block, Line, join_lines
from doctorial.pages.near_tags import ANY_TAG, LONE_TAG, without_code_spans
from doctorial.pages.settings import ReaderSettings, Templating
from doctorial.pages.snippets import find_file, include_fault
from doctorial.text import read_file, shown

FOLLOWED = "Put the blocks on the page, or include them with pymdownx.snippets, include-markdown or MyST's include."
INCLUDES = {
    "include-markdown, which mkdocs.yml does not turn on": r"\{%-?\s*include-markdown\s[^%]*%\}",
    "a snippet, whose line may hold nothing else, not even a last space": r"-8<-+[ \t]*[\"'][^\"'\n]+[\"']",
    "a Jinja or Liquid include": r"\{%-?\s*(?:include\w*|render|import|from|extends|partial)\s[^%]*%\}",
    "markdown-include or mdx_include": r"(?<![\\$])\{![^!{}\n]+![^{}\n]*\}",
    "a Hugo or Quarto shortcode": r"\{\{[<%]\s*[\w/-]*(?:include|readfile|read-file|import|embed)[^{}]*[>%]\}\}",
    "mdBook's include": r"(?<!\\)\{\{\s*#(?:rustdoc_)?include\s[^{}]*\}\}",
    "VitePress's include": r"<!--\s*@include:.*?-->",
    "DocFX's include": r"\[!(?i:include) ?\[[^\]\n]*\]\([^)\n]*\)\]",
    "an import in MDX": r"""(?m:^import \w+ from ["'][^"'\n]+\.mdx?["'])""",
    "docsify's include": r"\]\([^()\n]*['\"]:include[^()\n]*\)",
}
# These make a block of a file's text, so they matter only under a tag.
CODE_INCLUDES = {
    "codeinclude": r"<!--codeinclude-->",
    "a code include": r"(?m:^[ \t]*(?:\{\* .+ \*\}|<<< [@.]\S+.*)$)",
}
NAMES = (*INCLUDES, *CODE_INCLUDES)
DIRECTIVE = re.compile("|".join(f"({pattern})" for pattern in (INCLUDES | CODE_INCLUDES).values()))
ANY_MARK = re.compile(r"\{[%{!*#]|[@:!](?i:include)|codeinclude|<<< |-8<-|\.mdx?['\"]")
FILE_NAME = re.compile(r"""["']([^"'\n]+)["']|([\w~@./-]*[\w-]\.[A-Za-z]\w*)""")
SHORTCODE = re.compile(r"\{\{[<%]\s*[\w/][^{}]*[>%]\}\}")
BRANCHES = "if|ifversion|unless|for|case|macro|call|comment|capture"
# Go's templates, as in `docker inspect -f`, are neither Jinja nor Liquid: {{.Id}}, {{json .}}, {{end}}.
EXPRESSION = re.compile(
    r"""-?\s*(?!(?:end|else|println|break|continue)\b)(?:["']\{|[A-Za-z_][\w.]*\s*(?:[(\[|~+*/-]|if |or |$))"""
)


@dataclass
class Unfollowed:
    settings: ReaderSettings
    templating: Templating | None  # what the site runs this page through
    lines: Sequence[Line]  # the page, with its front matter and all that it includes
    blocks: Sequence[Block]

    def faults(self) -> Iterator[Refusal]:
        if not self.templating and not self._may_matter(join_lines(self.lines)):
            return
        prose = self._prose()
        yield from self._includes(prose)
        yield from self._branches(prose)
        yield from self._macros(prose)
        live = self._outside_raw()
        for block in (block for block in self.blocks if block.is_run and not block.hidden):
            yield from self._in_step(block, live)

    def _may_matter(self, text: str) -> bool:
        """With no tag of its own, a page can only lose those of an include or a macro."""
        marked = "\n".join(paragraph for paragraph in text.split("\n\n") if ANY_MARK.search(paragraph))
        return bool(marked and (self.tagged or "{{" in marked or "{%" in marked or DIRECTIVE.search(marked)))

    @cached_property
    def tagged(self) -> set[tuple[Path, int]]:
        return {_place(line) for block in self.blocks if block.tags for line in (block.opening, *block.lines)}

    def _prose(self) -> str:
        """The page's text, line for line, with code blanked out."""
        code = {_place(line) for block in self.blocks for line in (block.opening, *block.lines)}
        lines = (line._replace(text="") if _place(line) in code else line for line in self.lines)
        paragraphs = (list(group) for _, group in groupby(lines, lambda line: not line.text.strip()))
        return "\n".join(text for paragraph in paragraphs for text in without_code_spans(paragraph))

    def _line(self, text: str, at: int) -> Line:
        return self.lines[text.count("\n", 0, at)]

    def _includes(self, prose: str) -> Iterator[Refusal]:
        for match in DIRECTIVE.finditer(prose):
            name, where = NAMES[(match.lastindex or 1) - 1], self._line(prose, match.start())
            said = f"{_brief(match[0])} is not followed ({name})"
            above = prose[: match.start()].rstrip().rpartition("\n")[2]
            if LONE_TAG.match(above) and "-->" in above and self._is_next(prose, match.start()):
                yield where.refuse(f"{said}, so the tag above it has no block", FOLLOWED)
            elif name in CODE_INCLUDES:
                continue
            elif not (files := self._files(match[0], where)):
                if self.tagged and not re.search(r"\.html?\b", match[0]):
                    yield include_fault(where, f"{said}, and it may hold steps", FOLLOWED)
            elif holder := next((path for path in files if self._holds_tags(path, set())), None):
                yield where.refuse(f"{said}, and {shown(holder)} has tagged blocks", FOLLOWED)

    def _is_next(self, prose: str, at: int) -> bool:
        """Whether only blank lines, and no blanked block, lie between this place and the prose before it."""
        first, last = prose[:at].rstrip().count("\n") + 1, prose.count("\n", 0, at)
        return not any(line.text.strip() for line in self.lines[first:last])

    def _files(self, directive: str, where: Line) -> list[Path]:
        names = (match[1] or match[2] for match in FILE_NAME.finditer(directive))
        folders = (where.path.parent, *self.settings.include_folders, *self.settings.folders)
        spellings = (name.removeprefix("@site").lstrip("/~@") + ending for name in names for ending in ("", ".md"))
        return [path for name in spellings for folder in folders if (path := find_file(name, [folder]))]

    def _holds_tags(self, path: Path, seen: set[Path]) -> bool:
        seen.add(path)
        text = _text_of(path)
        inner = (file for match in DIRECTIVE.finditer(text) for file in self._files(match[0], Line("", path, 1)))
        return bool(ANY_TAG.search(text)) or any(self._holds_tags(file, seen) for file in inner if file not in seen)

    def _branches(self, prose: str) -> Iterator[Refusal]:
        """A step under a condition or a loop, or in a template's comment."""
        opening, closing = map(re.escape, self.templating.statement if self.templating else ("{%", "%}"))
        statement = rf"{opening}[-+]?\s*(?:(end(?:{BRANCHES}))|{BRANCHES})\b.*?{closing}"
        if self.templating:  # {#id} is a heading's attribute, and ${#list} is bash
            statement += r"|^[ \t]*\{#(?=\s)|(?<!\S)(#\})"
        open_ones: list[re.Match[str]] = []
        for match in re.finditer(statement, prose, re.MULTILINE):
            if not match.lastindex:
                open_ones.append(match)
            elif open_ones:
                start = open_ones.pop()
                inside = self.lines[prose.count("\n", 0, start.start()) : prose.count("\n", 0, match.start())]
                if step := next((line for line in inside if _place(line) in self.tagged), None):
                    message = f"{_brief(start[0])} is not followed, and decides whether readers see {step.place}"
                    yield inside[0].refuse(message, "Move the tagged block out of it. For alternatives, use tabs.")

    def _macros(self, prose: str) -> Iterator[Refusal]:
        """A line that is one macro or MyST substitution, when its file or the definitions hold a tag."""
        opening, closing = map(re.escape, self.templating.expression if self.templating else ("{{", "}}"))
        for match in re.finditer(rf"^[ \t]*{opening}[-<% ]*([A-Za-z_][\w-]*).*{closing}[ \t]*$", prose, re.MULTILINE):
            where = self._line(prose, match.start())
            definers = (path for path in self.settings.macro_files if _defines_tags(_text_of(path), match[1]))
            holders = (path for path in self._files(match[0], where) if self._holds_tags(path, set()))
            own = [where.path] if _defines_tags(_front_matter_of(self.lines), match[1]) else []
            if not DIRECTIVE.search(match[0]) and (holder := next(iter((*own, *definers, *holders)), None)):
                message = f"the macro or substitution {_brief(match[0])} is not followed"
                yield where.refuse(f"{message}, and {shown(holder)} gives it tagged blocks", FOLLOWED)

    def _outside_raw(self) -> set[tuple[Path, int]]:
        """The lines that the site's template language renders."""
        if not self.templating:
            return set()
        live, is_raw, raw_marks = set(), False, self.templating.raw_marks
        for line in self.lines:
            marks = raw_marks.findall(line.text)
            if not is_raw and not marks:
                live.add(_place(line))
            is_raw = not marks[-1] if marks else is_raw
        return live

    def _in_step(self, block: Block, live: set[tuple[Path, int]]) -> Iterator[Refusal]:
        # A template that the step writes is its own text, unless the site is known to render it.
        is_commands = block.tags and block.tags.role != "expect" and not block.tags.file and "<<" not in block.text
        for line in (block.opening, *block.lines):
            found = DIRECTIVE.search(line.text)
            name = NAMES[(found.lastindex or 1) - 1] if found else "a Hugo or Quarto shortcode"
            found = found or SHORTCODE.search(line.text)
            is_on = self.settings.has_inline_includes and found and found[0].startswith("{!")
            if found and (
                is_on or found[0].startswith("{{") or (is_commands and found[0].strip() == line.text.strip())
            ):
                yield line.refuse(f"{_brief(found[0])} is not followed ({name}), and is part of a step", FOLLOWED)
            elif self.templating and _place(line) in live and (found := _template_in(line.text, self.templating)):
                message = f"{_brief(found[0])} is not followed ({self.templating.name}), so readers see another text"
                opening, closing = self.templating.statement
                raw = f"{opening} raw {closing} and {opening} endraw {closing}"
                yield line.refuse(
                    message, f"Write its value, or a placeholder. If it is text, put the block between {raw}."
                )


def _template_in(text: str, templating: Templating) -> re.Match[str] | None:
    statement = re.search(r"[-+]?\s*[a-z]+\b.*?".join(map(re.escape, templating.statement)), text)
    expressions = re.finditer("(.+?)".join(map(re.escape, templating.expression)), text)
    return statement or next((found for found in expressions if EXPRESSION.match(found[1])), None)


def _defines_tags(definitions: str, name: str) -> bool:
    """Whether the function or key of this name, with the lines that are indented under it, holds a tag."""
    start = rf"""^([ \t]*)(?:def |env\.variables\[)?["']?{re.escape(name)}\b"""
    found = re.finditer(rf"{start}.*\n(?:(?:\1[ \t].*|[`~<].*|)\n)*", definitions + "\n", re.MULTILINE)
    return any(ANY_TAG.search(definition[0]) for definition in found)


def _front_matter_of(lines: Sequence[Line]) -> str:
    found = re.match(r"---\n.*?\n---\n", join_lines(lines), re.DOTALL)
    return found[0] if found else ""


def _text_of(path: Path) -> str:
    try:
        return read_file(path).text
    except Refusal:  # such as a picture
        return ""


def _place(line: Line) -> tuple[Path, int]:
    return line.path, line.number


def _brief(directive: str) -> str:
    words = " ".join(directive.split())
    return words if len(words) <= 70 else f"{words[:67]}..."
