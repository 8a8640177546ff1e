"""Finds the code blocks of a page, wherever a renderer shows them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from markdown_it.token import Token

from doctorial import limits
from doctorial.errors import Refusal
from doctorial.pages.dialects import TAB, markdown
from doctorial.pages.model import Block, Line, Tab, TabSet, dedent_lines, join_lines
from doctorial.pages.snippets import Includer
from doctorial.pages.tags import OPTIONS, read_tags, split_info

DIRECTIVE = re.compile(r"\{([A-Za-z][\w:-]*)\}\s*(.*)")
CODE_DIRECTIVES = frozenset({"code-block", "code", "code-cell", "sourcecode"})
TAB_DIRECTIVES = frozenset({"tab-item", "tab", "group-tab"})
OPAQUE_DIRECTIVES = frozenset({"eval-rst", "math", "mermaid", "raw", "toctree", "csv-table", "parsed-literal"})
DIRECTIVE_OPTION = re.compile(r"\s*:([\w-]+):\s*(.*)")
TAGGED_FENCE = re.compile(r"([ \t>]*)(`{3,}|~{3,})[^`]*\{.*\.(?:test|cleanup|expect)\b")
STRAY_TAG = re.compile(r"<!--\s*test(?::|\s*$|\s*-->)|^\s*\{:? *\.(?:test|cleanup|expect)\b")
COMMENT = re.compile(r"<!--(.*?)-->", re.DOTALL)
COMMENT_HEAD = re.compile(r"[ \t]*([\w.]+)[ \t]*(:?)([^\n]*)(.*)", re.DOTALL)
Tabs = tuple[Tab, ...]


class BlockFinder:
    """Walks one page. With `faults` given, what is wrong goes there and the walk goes on."""

    def __init__(self, includer: Includer, faults: list[Refusal] | None) -> None:
        self.includer, self.faults = includer, faults
        self.blocks: list[Block] = []
        self.heading = ""
        self.comment_tag: Line | None = None  # the options that wait for the next block

    def find(self, lines: Sequence[Line]) -> tuple[Block, ...]:
        self.walk(lines, (), 0)
        self.end_comment_tag()
        return tuple(self.blocks)

    def report(self, fault: Refusal) -> None:
        if self.faults is None:
            raise fault
        self.faults.append(fault)

    def end_comment_tag(self) -> None:
        tag, self.comment_tag = self.comment_tag, None
        if tag:
            self.report(tag.refuse("no code block follows this tag", "Move the comment to just above its block."))

    def walk(self, lines: Sequence[Line], tabs: Tabs, depth: int) -> None:
        tokens = markdown().parse(join_lines(lines))
        open_set: TabSet | None = None  # while the last thing seen was a tab
        for index, token in enumerate(tokens):
            depth += token.nesting * token.type.startswith(("list_item", "blockquote"))
            if not token.map:
                open_set = None
                continue
            own = lines[token.map[0] : token.map[1]]
            if depth > limits.NESTING:
                raise own[0].refuse(f"Markdown is nested past the limit of {limits.NESTING} levels", "Flatten it.")
            if label := _tab_label(token):
                open_set = open_set if open_set and not _starts_new_set(token) else TabSet()
                self.tab(token, own, (*tabs, Tab(open_set, label)), depth)
                continue
            open_set = None
            if token.type == "heading_open":
                self.end_comment_tag()
                self.heading = tokens[index + 1].content
            try:
                self.visit(token, own, tabs, depth)
            except Refusal as fault:
                self.report(fault)

    def tab(self, token: Token, own: Sequence[Line], tabs: Tabs, depth: int) -> None:
        among, label = tabs[-1]
        if label in among.labels:
            self.report(own[0].refuse(f'this set already has a tab "{label}"', "Rename it, or start a new set: ===!"))
        among.labels.append(label)
        self.walk(_content(token, own if token.type == "tab" else own[1:]), tabs, depth + 1)
        self.end_comment_tag()

    def visit(self, token: Token, own: Sequence[Line], tabs: Tabs, depth: int) -> None:
        if token.type == "container":
            self.walk(_content(token, own), tabs, depth + 1)
        elif token.type == "directive" or (token.type == "fence" and DIRECTIVE.fullmatch(token.info.strip())):
            self.directive(token, own, tabs, depth)
        elif token.type == "fence":
            self.fence(token, own, tabs)
        elif token.type == "code_block":
            self.indented_code(_content(token, own), own[0], tabs, depth)
        elif token.type == "comment":
            self.comments(_content(token, own), tabs)
        elif token.type == "inline":
            _refuse_tags_in_prose(_content(token, own))

    def add(self, block: Block, attributes: str) -> None:
        comment, self.comment_tag = self.comment_tag, None
        block = replace(block, heading=self.heading)
        self.blocks.append(block)  # untagged first, so that a lenient walk keeps it when its tags are wrong
        if comment or attributes:
            language = block.language or ("bash" if comment else "")
            attributes = f"{comment.text} {attributes}" if comment else attributes
            tags = read_tags(attributes, language, comment or block.opening, commented=bool(comment))
            self.blocks[-1] = replace(block, language=language, tags=tags)

    def fence(self, token: Token, own: Sequence[Line], tabs: Tabs) -> None:
        lines = _content(token, own[1:])
        try:
            language, attributes = split_info(token.info.strip(), own[0])
        except Refusal as fault:
            self.report(fault)
            language, attributes = token.info.split()[0].lower(), ""
        self.add(Block(own[0], language, lines, tabs=tabs), attributes)
        is_closed = len(own) == len(lines) + 2
        if self.blocks[-1].tags and not is_closed:
            raise own[0].refuse("this block is never closed", f"End it with {token.markup}, indented like its start.")
        for line in lines:
            inner = TAGGED_FENCE.match(line.text)
            if inner and (not is_closed or (inner[2].startswith(token.markup) and len(inner[1]) < 4)):
                message = f"this block swallows the tagged block on line {line.number}"
                raise own[0].refuse(message, "Close it before that line. To show an example, use a longer fence.")

    def indented_code(self, lines: Sequence[Line], opening: Line, tabs: Tabs, depth: int) -> None:
        # mkdocs gives every list level four columns, so it shows a fence where CommonMark sees indented code.
        margin = opening.text.expandtabs(4)
        if len(margin) - len(margin.lstrip()) < 4 * (depth + 1) and lines[0].text.lstrip().startswith(("```", "~~~")):
            self.walk(dedent_lines(lines), tabs, depth + 1)
            return
        is_console = lines[0].text.startswith("$ ")
        self.add(Block(opening, "console" if is_console else "", tuple(lines), tabs=tabs), "")

    def directive(self, token: Token, own: Sequence[Line], tabs: Tabs, depth: int) -> None:
        lines, options = _content(token, own[1:]), {}
        name, argument = match.groups() if (match := DIRECTIVE.fullmatch(token.info.strip())) else ("", "")
        if token.type == "fence" and name in ("test", "cleanup", "expect"):
            raise own[0].refuse(f'unknown tag "{name}"', f"Did you mean ```bash {{.{name}}}?")
        while name and lines and (option := DIRECTIVE_OPTION.fullmatch(lines[0].text)):
            options[option[1]], lines = option[2].strip(), lines[1:]
        if name in CODE_DIRECTIVES:
            language, attributes = split_info(argument, own[0])
            classes = " ".join(f".{word}" for word in options.get("class", "").split())
            lines = lines[1:] if lines and not lines[0].text.strip() else lines
            self.add(Block(own[0], language, lines, tabs=tabs), f"{attributes} {classes}".strip())
        elif name == "include" and not options.keys() & {"literal", "code"}:
            self.walk(self.includer.myst_include(argument, options, own[0]), tabs, depth + 1)
        elif name not in OPAQUE_DIRECTIVES:
            self.walk(lines, tabs, depth + 1)

    def comments(self, lines: Sequence[Line], tabs: Tabs) -> None:
        text = "\n".join(line.text for line in lines)
        for comment in COMMENT.finditer(text):
            first = text.count("\n", 0, comment.start())
            if not (head := COMMENT_HEAD.fullmatch(comment[1])) or not _is_our_comment(head, lines[first]):
                continue
            _, colon, options, body = head.groups()
            self.end_comment_tag()
            if body.strip() and not (colon and options.strip()):
                texts = body.rstrip().split("\n")[1:]
                commands = [line._replace(text=text) for line, text in zip(lines[first + 1 :], texts, strict=False)]
                self.comment_tag = lines[first]._replace(text=options)
                self.add(Block(lines[first], "bash", dedent_lines(commands), tabs=tabs, hidden=True), "")
            else:
                self.comment_tag = lines[first]._replace(text=options + body)


def _is_our_comment(head: re.Match[str], where: Line) -> bool:
    """Tell a tag from a remark such as `<!-- test this later -->`, and refuse a near miss of a tag."""
    word, colon, options, body = head.groups()
    first = options.split()[0] if options.strip() else ""
    has_options = first.startswith((".", "#")) or ("=" in first and first.partition("=")[0] in OPTIONS)
    if word == "test":
        return bool(colon) or has_options or not first
    is_slip = word.lower().strip(".") in ("test", "tests") or sorted(word.lower()) == sorted("test")
    if is_slip and (has_options or (not first and (colon or body.strip()))):
        raise where.refuse(f'unknown comment tag "{word}"', "Did you mean <!-- test: ... -->?")
    return False


def _refuse_tags_in_prose(lines: Sequence[Line]) -> None:
    for line in lines:
        if TAGGED_FENCE.match(line.text) and line.text.count("```") < 2:
            fix = "Put a blank line before it, and indent it like the text that it belongs to."
            raise line.refuse("not every renderer shows this tagged block as a block", fix)
        if STRAY_TAG.search(re.sub(r"`[^`]*`", "", line.text)):
            fix = "Put tags in the fence's braces, or in a closed comment that starts its own line."
            raise line.refuse("this tag belongs to no block", fix)


def _tab_label(token: Token) -> str | None:
    info = token.info.strip()
    if token.type == "tab" and (tab := TAB.fullmatch(info)):
        return tab[2].strip() or "(untitled)"
    if token.type in ("directive", "fence"):
        if (directive := DIRECTIVE.fullmatch(info)) and directive[1] in TAB_DIRECTIVES:
            return directive[2] or "(untitled)"
        if token.type == "directive" and (block := re.fullmatch(r"tab *\| *(.+)", info)):
            return block[1]
    return None


def _starts_new_set(token: Token) -> bool:
    if token.type == "tab":
        return "!" in token.info.split()[0]
    return bool(re.match(r"(?: +\w+:.*\n)* +new: *[Tt]rue|(?::[\w-]+:.*\n)*:new-set:", token.content))


def _content(token: Token, origins: Sequence[Line]) -> tuple[Line, ...]:
    texts = token.content.removesuffix("\n").split("\n") if token.content else []
    return tuple(Line(text, origin.path, origin.number) for text, origin in zip(texts, origins, strict=False))
