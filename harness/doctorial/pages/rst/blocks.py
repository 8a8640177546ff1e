"""Finds the code blocks of a reStructuredText page, wherever Sphinx or GitHub shows them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from doctorial import limits
from doctorial.errors import Refusal
from doctorial.pages import blocks as markdown_blocks
from doctorial.pages.model import Block, Line, Tab, TabSet, dedent_lines
from doctorial.pages.near_tags import tag_comment
from doctorial.pages.rst import near_tags, syntax
from doctorial.pages.rst.includes import IncludedFiles, MaybeGenerated
from doctorial.pages.rst.prose import Translation, inline
from doctorial.pages.rst.substitutions import UNKNOWN, substituted
from doctorial.pages.rst.syntax import Directive, Element
from doctorial.pages.settings import ReaderSettings
from doctorial.pages.snippets import IncludeFault, Includer, file_lines
from doctorial.pages.tags import names_a_tag, read_tags

NAME_THEIR_LANGUAGE = frozenset({"code-block", "code", "sourcecode", "substitution-code-block"})
LANGUAGE_OF = {"testcode": "python", "doctest": "python", "testoutput": "text"}
AFTER_PROMPT = {"$": "console", ">>>": "python"}
CODE = NAME_THEIR_LANGUAGE | LANGUAGE_OF.keys() | {"prompt", "parsed-literal", "code-tab", "literalinclude"}
TABS = frozenset({"tab-item", "tab", "group-tab", "code-tab", "md-tab-item"})
# Their content is not reStructuredText, or is not shown.
OPAQUE = frozenset({"raw", "math", "mermaid", "graphviz", "toctree", "csv-table", "autosummary", "meta", "todo"}) | {
    "testsetup", "testcleanup", "ipython", "jupyter-execute", "plot", "codediff",
}  # fmt: skip
UNFOLLOWED_OPTIONS = ("pyobject", "diff", "prepend", "append")
LONGEST_SUBSTITUTION = 500  # each definition could double the one before
TARGET = re.compile(r"_(?:`([^`]+)`|([^:]+)):(?: +(.*))?")
REPLACEMENT = re.compile(r"\|(.+?)\| +replace:: +(.*)")
IMAGE = re.compile(r"\|.+?\| +image:: +(\S+)")
Tabs = tuple[Tab, ...]


class BlockFinder:
    """Walks one page. What is wrong goes to `faults`, and the walk goes on."""

    def __init__(self, path: Path, settings: ReaderSettings, faults: list[Refusal]) -> None:
        self.faults = faults
        self.includer = Includer(settings, faults.append)
        self.files = IncludedFiles(path, settings, self.includer)
        self.translation = Translation()
        self.blocks: list[Block] = []
        self.heading = ""
        self.levels: dict[str, int] = {}  # of titles, by their marks
        self.language = ""  # of blocks that name none
        self.comment_tag: Line | None = None  # the options that wait for the next block
        self.chain = [path]  # the page, and the files that are being included
        self.definitions: dict[str, str] = {}
        self.with_substitutions: dict[int, bool] = {}  # by a block's index, whether it is a parsed literal
        self.lost_includes: list[Refusal] = []

    def find(self) -> tuple[tuple[Line, ...], tuple[Block, ...]]:
        """The page's lines as Markdown, and its blocks."""
        lines = self.read(file_lines(self.chain[0]), (), 0)
        self.end_comment_tag()
        for index, is_parsed in self.with_substitutions.items():
            self.substitute(index, is_parsed=is_parsed)
        is_tagged = any(block.tags for block in self.blocks)
        self.faults += self.lost_includes if is_tagged else map(MaybeGenerated.of, self.lost_includes)
        return tuple(lines), tuple(self.blocks)

    def read(self, lines: Sequence[Line], tabs: Tabs, depth: int) -> list[Line]:
        lines = syntax.plain_lines(lines)
        self.translation.blank |= {line[1:] for line in lines if not line.text}
        self.walk(lines, tabs, depth)
        self.faults += near_tags.stray_tags(self.translation.prose(lines))
        return list(self.translation.write(lines))

    def end_comment_tag(self) -> None:
        tag, self.comment_tag = self.comment_tag, None
        if tag:
            self.faults.append(tag.refuse("no code block follows this tag", "Move it to just above its block."))

    def walk(self, lines: Sequence[Line], tabs: Tabs, depth: int, *, is_tab_set: bool = False) -> None:
        """In sphinx-design's `tab-set-code`, for which `is_tab_set` stands, each block is a tab."""
        if lines and depth > limits.NESTING:
            raise syntax.too_deep(lines[0])
        elements = syntax.parse(lines)
        among: TabSet | None = None  # while the last thing seen was a tab
        for index, element in enumerate(elements):
            try:
                if element.kind == "directive":
                    directive = syntax.as_directive(element)
                    if not is_tab_set and directive.name not in TABS:
                        among = None
                        self.directive(directive, tabs, depth)
                    else:
                        among = among if among and "new-set" not in directive.options else TabSet()
                        self.directive(directive, (*tabs, _new_tab(among, directive)), depth)
                elif element.kind == "comment":
                    self.comment(element, tabs, is_above_block=_starts_with_block(elements[index + 1 : index + 3]))
                else:
                    among = None
                    self.visit(element, tabs)
            except Refusal as fault:
                self.faults.append(fault)

    def visit(self, element: Element, tabs: Tabs) -> None:
        opening, lines = element.opening, element.lines
        if element.kind == "title":
            self.end_comment_tag()
            self.heading = inline(opening.text.strip())
            level = self.levels.setdefault(element.name, min(len(self.levels) + 1, 6))
            self.translation.replace((opening, *lines), [opening._replace(text=f"{'#' * level} {self.heading}")])
        elif element.kind == "definition":
            self.definition(element)
        elif element.kind in ("literal", "doctest"):
            language = "python" if element.kind == "doctest" else self.language
            above = Line("", opening.path, opening.number - 1)  # where Markdown has its fence
            self.add(Block(above if self.translation.is_free(above) else opening, language, lines, tabs=tabs), lines)

    def definition(self, element: Element) -> None:
        text = " ".join(line.text.strip() for line in element.lines)
        if image := IMAGE.match(text):
            self.translation.replace(element.lines, [element.opening._replace(text=f"![]({image[1]})")])
        elif replacement := REPLACEMENT.fullmatch(text):
            shown = substituted(replacement[2], self.definitions, is_parsed=True)
            if len(shown) <= LONGEST_SUBSTITUTION:
                self.definitions[replacement[1].lower()] = shown
        elif target := TARGET.fullmatch(text):
            name, address = target[1] or target[2], (target[3] or "").replace(" ", "")
            new = f"[{name}]: {address}" if address and not address.endswith("_") else f"({name})="
            self.translation.replace(element.lines, [element.opening._replace(text=new)])

    def add(self, block: Block, markup: Sequence[Line], classes: str = "", title: str = "") -> None:
        comment, self.comment_tag = self.comment_tag, None
        prompt = block.lines[0].text.partition(" ")[0] if block.lines else ""
        language = block.language or AFTER_PROMPT.get(prompt, "bash" if comment else "")
        block = replace(block, language=language, heading=self.heading)
        self.blocks.append(block)  # untagged first, so that a lenient walk keeps it when its tags are wrong
        if not block.hidden:
            self.translation.fence(markup, block, title)
        if comment or classes:
            attributes, where = f"{comment.text} {classes}" if comment else classes, comment or block.opening
            has_prompts = block.has_prompts or block.is_python_session
            tags = read_tags(attributes, language, where, commented=bool(comment), has_prompts=has_prompts)
            self.blocks[-1] = replace(block, tags=tags)
        near_tags.refuse_swallowed_tags(self.blocks[-1])

    def comment(self, element: Element, tabs: Tabs, *, is_above_block: bool) -> None:
        opening, text = element.opening, "\n".join(line.text for line in element.lines)
        self.translation.comment(opening, element.lines)
        if not (head := tag_comment(text)):
            is_tagged = bool(self.comment_tag)
            is_above_block = is_above_block and not is_tagged
            near_tags.refuse_near_comment(text, opening, is_above_block=is_above_block, is_tagged=is_tagged)
            return
        _, colon, options, body = head.groups()
        self.end_comment_tag()
        if body.lstrip().startswith((".. ", "```")):
            fix = "Indent the block like the tag. A hidden step takes its commands with no directive."
            raise opening.refuse("this comment holds a block, so readers do not see it", fix)
        is_hidden_step = body.strip() and not (colon and options.strip())
        self.comment_tag = opening._replace(text=options if is_hidden_step else options + body)
        if is_hidden_step:
            commands = syntax.without_blank_ends(element.lines[1:])
            self.add(Block(opening, "bash", commands, tabs=tabs, hidden=True), element.lines)

    def directive(self, directive: Directive, tabs: Tabs, depth: int) -> None:
        name, options, waiting = directive.name, directive.options, self.comment_tag
        if name in CODE or (name == "include" and options.keys() & {"literal", "code"}):
            self.translation.replace(directive.lines, [])
            self.code(directive, tabs)
            return
        if directive.option_lines:
            self.translation.replace(directive.option_lines, [])
        near_tags.refuse_on_other_directive(directive)
        if name == "highlight":
            self.language = _language(directive.argument)
            self.translation.replace([directive.opening], [])
        elif name in ("include", "mdinclude"):
            self.include(directive, tabs, depth)
        elif name in ("image", "figure"):
            self.translation.replace(
                [directive.opening], [directive.opening._replace(text=f"![]({directive.argument})")]
            )
            self.walk(directive.body, tabs, depth + 1)
        elif name in OPAQUE:
            self.faults += near_tags.stray_tags(directive.body)
            self.translation.replace(directive.lines, [])
        else:
            self.walk((*directive.arguments, *directive.body), tabs, depth + 1, is_tab_set=name == "tab-set-code")
        if name in TABS or (directive.body and waiting is self.comment_tag):  # it must not pass to a later block
            self.end_comment_tag()

    def code(self, directive: Directive, tabs: Tabs) -> None:
        name, options, opening = directive.name, directive.options, directive.opening
        classes = near_tags.class_tags(directive)
        is_tagged = bool(self.comment_tag) or names_a_tag(classes)
        try:
            language, lines = self.code_of(directive)
        except Refusal as fault:
            self.comment_tag = None
            if is_tagged:  # not as an IncludeFault, which is no sign that steps were meant
                raise opening.refuse(fault.message, fault.fix) from None
            self.lost_includes += [fault] if isinstance(fault, IncludeFault) else []
            return
        if name in ("parsed-literal", "substitution-code-block") or "substitutions" in options:
            self.with_substitutions[len(self.blocks)] = name == "parsed-literal"
        title = options.get("caption") or (directive.argument if name.endswith("include") else "")
        if title and title not in opening.text:  # as on a fence, where the name of a shown file is looked for
            opening = opening._replace(text=f'{opening.text} title="{inline(title).strip("`")}"')
        self.add(Block(opening, language, lines, tabs=tabs), directive.lines, classes, title)

    def code_of(self, directive: Directive) -> tuple[str, tuple[Line, ...]]:
        """The language and the lines that a directive shows. It raises a Refusal if they cannot be known."""
        name, options, opening = directive.name, directive.options, directive.opening
        words = directive.argument.split()
        is_run_together = len(words) > 1 if name in NAME_THEIR_LANGUAGE else False
        if not directive.is_well_formed or is_run_together:
            fix = "Give only the language after `::`, each option once, and then a blank line before the code."
            raise opening.refuse("Sphinx shows an error in place of this block", fix)
        if option := next((option for option in (*UNFOLLOWED_OPTIONS, "hide") if option in options), None):
            raise opening.refuse(f"a block with :{option}: cannot be a step", "Put the commands in a code-block.")
        if name.endswith("include"):
            language = _language(options.get("language") or options.get("code", "")) or self.language
            lines = syntax.without_blank_ends(self.files.lines(directive))
            return language, dedent_lines(lines) if "dedent" in options else lines
        if name == "prompt":
            return _prompted(directive)
        if name == "parsed-literal":
            return "", syntax.without_blank_ends((*directive.arguments, *directive.body))
        if name in LANGUAGE_OF:
            return LANGUAGE_OF[name], directive.content
        lines = dedent_lines(directive.content) if "dedent" in options else directive.content
        return _language(words[0]) if words else self.language, lines

    def include(self, directive: Directive, tabs: Tabs, depth: int) -> None:
        self.translation.replace(directive.lines, [])
        if directive.argument.startswith("<"):  # one of docutils' own lists of characters
            return
        try:
            lines = self.files.lines(directive)
        except IncludeFault as fault:
            self.lost_includes.append(fault)
            return
        if not lines:
            return
        if len(self.chain) > limits.INCLUDE_DEPTH or (lines[0].path in self.chain and not directive.options):
            raise directive.opening.refuse(f"{directive.argument} includes itself, or too deeply", "Remove this line.")
        if directive.name == "mdinclude" or "rst" not in directive.options.get("parser", "rst"):
            self.end_comment_tag()
            found = markdown_blocks.BlockFinder(self.includer, self.faults).find(lines)
            self.blocks += [replace(block, tabs=(*tabs, *block.tabs)) for block in found]
        else:
            self.chain.append(lines[0].path)
            try:
                lines = self.read(lines, tabs, depth + 1)
            finally:
                self.chain.pop()
        self.translation.replace(directive.lines, lines)

    def substitute(self, index: int, *, is_parsed: bool) -> None:
        block = self.blocks[index]
        lines = [one._replace(text=substituted(one.text, self.definitions, is_parsed=is_parsed)) for one in block.lines]
        self.blocks[index] = replace(block, lines=tuple(lines))
        for line in lines if block.is_run else ():
            if unknown := UNKNOWN.search(line.text):
                fix = f"Define it with `.. |{unknown[1]}| replace:: TEXT`. Sphinx's conf.py is not read."
                self.faults.append(line.refuse(f"|{unknown[1]}| is not defined on this page", fix))


def _language(name: str) -> str:
    return "" if name.lower() in ("default", "guess") else name.lower()


def _new_tab(among: TabSet, directive: Directive) -> Tab:
    label = directive.argument
    if directive.name == "code-tab":
        label = label.partition(" ")[2] or label
    label = directive.options.get("language", label) or "(untitled)"
    among.labels.append(f"{label} ({len(among.labels) + 1})" if label in among.labels else label)
    return Tab(among, among.labels[-1])


def _starts_with_block(elements: Sequence[Element]) -> bool:
    """Whether a block with no tag comes first, or right after the words that lead to it."""
    if elements and elements[0].name.lower() in CODE:
        return not any(near_tags.is_tag(line.text) for line in elements[0].lines)
    return [element.kind for element in elements] == ["paragraph", "literal"]


def _prompted(directive: Directive) -> tuple[str, tuple[Line, ...]]:
    """sphinx-prompt draws the prompts. With `auto` they are in the text, and lines without one are output."""
    given = dict(zip(("language", "prompts", "modifiers"), directive.argument.split(), strict=False))
    options = given | dict(directive.options)
    language = _language(options.get("language", ""))
    if "auto" not in options.get("modifiers", "") or language != "bash":
        return language, directive.content
    prompt = re.compile(f"^(?:{'|'.join(map(re.escape, options.get('prompts', '$').split(',')))}) ?")
    return "console", tuple(line._replace(text=prompt.sub("$ ", line.text)) for line in directive.content)
