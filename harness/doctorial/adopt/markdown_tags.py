"""Puts tags into a Markdown page so that it renders as before, and changes no other byte.

The tag goes in the fence's braces, so that no line moves. Where a site might print those, or the block has no language,
a comment is used between top-level blocks. In a list, quote, admonition or tab, mkdocs would wrap a comment in a
paragraph, so there a language is added for the braces. Front matter is never added: GitHub shows it as a table.
"""

import re
from itertools import pairwise

from doctorial.adopt.decision import Decision
from doctorial.adopt.tagger import Tagger
from doctorial.pages import Block, Page
from doctorial.pages.dialects import markdown
from doctorial.pages.front_matter import front_matter_length
from doctorial.pages.model import PROMPT
from doctorial.pages.snippets import file_lines

# Only options that mkdocs reads alike inside and outside braces may be moved into them.
FENCE = re.compile(
    r"(?P<head>[^`~]*(?:`{3,}|~{3,})[ \t]*)(?P<language>[\w-]*)"
    r"""(?:(?P<gap>[ \t]*)\{(?P<inside>[^{}]*)\}|(?P<options>(?:[ \t]+(?:title|linenums|hl_lines)="[^"{}]*")*))"""
    r"(?P<tail>\s*)"
)
MKDOCS_CONFIGS = ("mkdocs.yml", "mkdocs.yaml")
# Of generators that take braces on a fence only with an extension, or not at all.
SITE_CONFIGS = (*MKDOCS_CONFIGS, "zensical.toml", "_config.yml", "hugo.toml", "hugo.yaml", "docs.json", "book.toml")
OPENING = re.compile(r"([ \t>]*)(?:`{3,}|~{3,})")
HOLDS_BLOCKS = re.compile(r"\s*(?:[-*+:] |\d+\. |!!!|\?\?\?|===|\[\^)")
BINDS_TO_NEXT = re.compile(r"\([\w-]+\)=|\{[.#:].*\}|<!--.*-->")  # a target, attributes or another tool's comment


class MarkdownTagger(Tagger):
    def __init__(self, page: Page, *, is_included: bool) -> None:
        super().__init__(page)
        self.is_included = is_included  # then it may stand at any depth, or be taken by line numbers
        self.body = front_matter_length(file_lines(page.path))
        text = "\n" * self.body + "".join(f"{line.rstrip()}\n" for line in self.lines[self.body :])
        tokens = markdown().parse(text)
        self.top_level = [token for token in tokens if token.level == 0 and token.map]
        self.code = {token.map[0]: token for token in tokens if token.map and token.type in ("fence", "code_block")}
        self.sites = {name for folder in page.path.parents for name in SITE_CONFIGS if (folder / name).is_file()}
        self.is_mkdocs = not self.sites.isdisjoint(MKDOCS_CONFIGS)

    def obstacle(self, decision: Decision, after: int) -> str:
        block = decision.block
        if decision.exits and self._place_for_exit(block)[0] < after:
            return "it is typed in another terminal, and no hidden `exit` fits above it"
        if self._takes_comment(block) or self._braced(decision, ".test") or self._nested_margin(block):
            return ""
        return "no tag here is invisible in every renderer: write it as a ```bash fence, evenly indented"

    def tag(self, decision: Decision) -> None:
        block, index, tags = decision.block, decision.line - 1, decision.tags
        if decision.exits:
            place, margin = self._place_for_exit(block)
            hidden = ["<!-- test only=emulated", *["exit"] * decision.exits, "-->"]
            self._add(place, [*(margin + line for line in hidden), ""])
        options = tags.removeprefix(".test").strip()
        comment = f"<!-- test: {options} -->" if options else "<!-- test -->"
        braced = self._braced(decision, tags)
        if self._takes_comment(block) and (self.sites or not braced or not block.language):
            self._add(index, [comment, ""])
        elif braced:
            self.lines[index] = braced
        else:
            self._add(index, [self._nested_margin(block) + comment, ""])

    def has_room_above(self, decision: Decision) -> bool:
        return self._place_before(decision.line - 1) is not None

    def hide_above(self, decision: Decision, command: str) -> None:
        self._add(self._place_before(decision.line - 1) or 0, ["<!-- test", command, "-->", ""])

    def _is_gap(self, index: int) -> bool:
        """Whether a comment before this line would stand alone, at the margin."""
        if self.is_included or (index > self.body and self.lines[index - 1].strip()):
            return False
        above = next((text for line in reversed(self.lines[self.body : index]) if (text := line.strip())), "")
        return not BINDS_TO_NEXT.fullmatch(above)

    def _takes_comment(self, block: Block) -> bool:
        index = block.opening.number - 1
        if not self._is_gap(index):
            return False
        if self.lines[index].startswith(("```", "~~~", ":::")):
            return True
        # mkdocs keeps indented text in a list that CommonMark has ended, so indented code must follow plain prose.
        for above, token in pairwise(self.top_level):
            if token.type == "code_block" and token.map and above.map and token.map[0] == index:
                return above.type in ("paragraph_open", "heading_open") and self.lines[above.map[0]][0] not in " \t"
        return False

    def _place_for_exit(self, block: Block) -> tuple[int, str]:
        """The index of a line above which a hidden step can stand, and its indentation. 0 if there is none."""
        index = block.opening.number - 1
        margin = self.lines[index].removesuffix(self.lines[index].lstrip(" "))
        is_apart = self.lines[index].startswith(f"{margin}```") and not self.lines[index - 1].strip()
        if margin and is_apart and not self.is_included and self._is_a_fence_to_others(block):
            return index, margin
        return self._place_before(index) or 0, ""

    def _nested_margin(self, block: Block) -> str:
        """The indentation of a comment above indented code in a list. Only mkdocs would show that as a paragraph."""
        index = block.opening.number - 1
        token = self.code.get(index)
        if self.is_mkdocs or self.is_included or not token or token.type != "code_block" or not token.level:
            return ""
        line, first = self.lines[index].expandtabs(4).rstrip(), token.content.partition("\n")[0].rstrip()
        margin = line[: len(line) - len(first) - 4]
        return "" if margin.strip() or self.lines[index - 1].strip() or first.lstrip()[:3] in ("```", "~~~") else margin

    def _braced(self, decision: Decision, tags: str) -> str:
        block = decision.block
        fence = FENCE.fullmatch(self.lines[block.opening.number - 1])
        if not fence or not (self._is_a_fence_to_mkdocs(block) or self._is_a_fence_to_others(block)):
            return ""
        start = fence["head"] + fence["language"]
        if fence["inside"] is None:
            if not fence["language"]:  # MyST would take braces alone for a directive, and drop the block
                start += "text" if decision.file else "console" if PROMPT.match(block.text) else "bash"
            return f"{start} {{{tags}{fence['options']}}}{fence['tail']}"
        is_directive = not fence["language"] and not fence["inside"].lstrip().startswith(".")
        if is_directive or not block.language:
            return ""
        return f"{start}{fence['gap']}{{{fence['inside'].rstrip()} {tags}}}{fence['tail']}"

    def _is_a_fence_to_others(self, block: Block) -> bool:
        """Whether it is a closed fence to CommonMark, on a site that mkdocs does not build."""
        token = self.code.get(block.opening.number - 1)
        if self.is_mkdocs or not token or not token.map or token.type != "fence":
            return False
        return token.map[1] - token.map[0] == len(block.lines) + 2

    def _is_a_fence_to_mkdocs(self, block: Block) -> bool:
        """It is stricter than CommonMark about indentation. What it does not take, it prints, tag and all."""
        first = block.opening.number - 1
        opening = OPENING.match(self.lines[first])
        if not opening:
            return False
        margin = opening[1]
        for line in self.lines[first + 1 :]:
            if line.rstrip() == opening[0]:
                break
            if line.strip(" \t>\r\n") and not line.startswith(margin):
                return False
        else:
            return False
        depth = len(margin.expandtabs(4)) // 4 * 4
        if ">" in margin or not depth or self.lines[first - 1].strip():
            return True
        # After a blank line, four columns must be owed to a list item, tab or admonition, or they make indented code.
        above = (index for index in reversed(range(first)) if self.lines[index].expandtabs(4)[:depth].strip())
        last = next(above, 0)
        while last and not HOLDS_BLOCKS.match(self.lines[last]) and self.lines[last - 1].strip():
            last -= 1
        return bool(HOLDS_BLOCKS.match(self.lines[last]))

    def _place_before(self, limit: int) -> int | None:
        """Never within a set of tabs, which it would split, nor above the title, which mkdocs wants first."""
        for above, token in reversed(list(zip([None, *self.top_level], self.top_level, strict=False))):
            index = token.map[0] if token.map else 0
            is_plain = token.type in ("fence", "paragraph_open", "heading_open") and self.lines[index][0] not in " \t"
            opens_section = above.type == "heading_open" if above else token.type != "heading_open"
            if not index and re.match(r"[\w-]+:", self.lines[0]):  # mkdocs reads such a first line as metadata
                continue
            is_tab = above is not None and "tab" in token.info
            if index <= limit and ((is_plain and above and not is_tab) or opens_section) and self._is_gap(index):
                return index
        return None
