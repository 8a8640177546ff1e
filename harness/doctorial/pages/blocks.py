"""Finds the code blocks of a page, wherever a renderer shows them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from markdown_it.token import Token

from doctorial import limits
from doctorial.errors import Refusal
from doctorial.pages import near_tags
from doctorial.pages.dialects import TAB, markdown
from doctorial.pages.model import CONSOLE_LANGUAGES, SHELL_LANGUAGES, Block, Line, Tab, TabSet, dedent_lines, join_lines
from doctorial.pages.snippets import IncludeFault, Includer
from doctorial.pages.tags import names_a_tag, read_tags, split_info

DIRECTIVE = re.compile(r"\{([A-Za-z][\w:-]*)\}\s*(.*)")
CODE_DIRECTIVES = frozenset({"code-block", "code", "code-cell", "sourcecode"})
TAB_DIRECTIVES = frozenset({"tab-item", "tab", "group-tab"})
OPAQUE_DIRECTIVES = frozenset({"eval-rst", "math", "mermaid", "raw", "toctree", "csv-table", "parsed-literal"})
# These show a block whose text is not the one on the page.
UNFOLLOWED_DIRECTIVES = frozenset({"literalinclude", "substitution-code-block", "parsed-literal", "prompt", "raw"})
DIRECTIVE_OPTION = re.compile(r"\s*:([\w-]+):\s*(.*)")
COMMENT = re.compile(r"<!--(.*?)-->|\{/\*(.*?)\*/\}", re.DOTALL)
LINE_RANGES = re.compile(r"\{[\d, -]+\}")  # to highlight, in MDX
Tabs = tuple[Tab, ...]


class BlockFinder:
    """Walks one page. What is wrong goes to `faults`, and the walk goes on."""

    def __init__(self, includer: Includer, faults: list[Refusal], *, is_mdx: bool = False) -> None:
        self.includer, self.faults, self.is_mdx = includer, faults, is_mdx
        self.blocks: list[Block] = []
        self.heading = ""
        self.comment_tag: Line | None = None  # the options that wait for the next block
        self.hidden_sections: list[tuple[str, Line]] = []  # comments that are near tags only on a page with tags

    def find(self, lines: Sequence[Line]) -> tuple[Block, ...]:
        self.walk(lines, (), 0)
        self.end_comment_tag()
        if self.hidden_sections and any(block.tags for block in self.blocks):
            self.refuse_hidden_sections()
        return tuple(self.blocks)

    def report(self, fault: Refusal) -> None:
        self.faults.append(fault)

    def refuse_hidden_sections(self) -> None:
        for text, where in self.hidden_sections:
            try:
                near_tags.refuse_near_comment(text, where, is_above_block=False)
            except Refusal as fault:
                self.report(fault)

    def end_comment_tag(self) -> None:
        tag, self.comment_tag = self.comment_tag, None
        if tag:
            self.report(tag.refuse("no code block follows this tag", "Move the comment to just above its block."))

    def walk(self, lines: Sequence[Line], tabs: Tabs, depth: int) -> None:
        tokens = markdown(is_mdx=self.is_mdx).parse(join_lines(lines))
        open_set: TabSet | None = None  # while the last thing seen was a tab
        after_jsx_tab = False  # a comment may stand between two of those
        for index, token in enumerate(tokens):
            depth += token.nesting * token.type.startswith(("list_item", "blockquote"))
            if not token.map:
                open_set = None
                continue
            own = lines[token.map[0] : token.map[1]]
            if depth > limits.NESTING:
                raise own[0].refuse(f"Markdown is nested past the limit of {limits.NESTING} levels", "Flatten it.")
            if label := _tab_label(token):
                after_jsx_tab = token.type == "jsx_tab"
                open_set = open_set if open_set and not _starts_new_set(token) else TabSet()
                if token.type == "jsx_tab" and label in open_set.labels:
                    label = f"{label} ({len(open_set.labels) + 1})"
                self.tab(token, own, (*tabs, Tab(open_set, label)), depth)
                continue
            open_set = open_set if token.type == "comment" and after_jsx_tab else None
            if token.type == "heading_open":
                self.end_comment_tag()
                self.heading = tokens[index + 1].content
            try:
                self.visit(token, own, tabs, depth, lines[token.map[1] : token.map[1] + 3])
            except Refusal as fault:
                self.report(fault)

    def tab(self, token: Token, own: Sequence[Line], tabs: Tabs, depth: int) -> None:
        among, label = tabs[-1]
        if label in among.labels:
            self.report(own[0].refuse(f'this set already has a tab "{label}"', "Rename it, or start a new set: ===!"))
        among.labels.append(label)
        lines = _content(token, own if token.type in ("tab", "jsx_tab") else own[1:])
        self.walk(dedent_lines(lines) if token.type == "jsx_tab" else lines, tabs, depth + 1)
        self.end_comment_tag()

    def visit(self, token: Token, own: Sequence[Line], tabs: Tabs, depth: int, below: Sequence[Line]) -> None:
        if token.type == "container":
            self.walk(_content(token, own), tabs, depth + 1)
        elif token.type == "directive" or (token.type == "fence" and DIRECTIVE.fullmatch(token.info.strip())):
            self.directive(token, own, tabs, depth)
        elif token.type == "fence":
            self.fence(token, own, tabs)
        elif token.type == "code_block":
            self.indented_code(_content(token, own), own[0], tabs, depth)
        elif token.type == "comment":
            self.comments(_content(token, own), tabs, is_above_block=self.is_above_block(below))
        elif token.type == "inline":
            lines = _content(token, own)
            if self.is_mdx:  # its comments go wrong in the same ways
                lines = tuple(line._replace(text=line.text.replace("{/*", "<!--")) for line in lines)
                lines = tuple(line._replace(text=line.text.replace("*/}", "-->")) for line in lines)
            near_tags.refuse_tags_in_prose(lines, is_above_block=self.is_above_block(below))

    def is_above_block(self, below: Sequence[Line]) -> bool:
        """Whether a fence with no tag comes next."""
        following = next((line for line in below if line.text.strip()), None)
        return bool(following and not self.comment_tag and near_tags.is_untagged_fence(following))

    def add(self, block: Block, attributes: str) -> None:
        comment, self.comment_tag = self.comment_tag, None
        block = replace(block, heading=self.heading)
        self.blocks.append(block)  # untagged first, so that a lenient walk keeps it when its tags are wrong
        if comment or attributes:
            block = replace(block, language=block.language or ("bash" if comment else ""))
            attributes = f"{comment.text} {attributes}" if comment else attributes
            where = comment or block.opening
            has_prompts = block.has_prompts or block.is_python_session
            tags = read_tags(attributes, block.language, where, commented=bool(comment), has_prompts=has_prompts)
            self.blocks[-1] = replace(block, tags=tags)

    def fence(self, token: Token, own: Sequence[Line], tabs: Tabs) -> None:
        lines = _content(token, own[1:])
        try:
            info = LINE_RANGES.sub("", token.info) if self.is_mdx else token.info
            language, attributes = split_info(info.strip(), own[0])
        except Refusal as fault:
            self.report(fault)
            language, attributes = token.info.split()[0].lower(), ""
        self.add(Block(own[0], language, lines, tabs=tabs), attributes)
        is_closed = len(own) == len(lines) + 2
        if self.blocks[-1].tags and not is_closed:
            raise own[0].refuse("this block is never closed", f"End it with {token.markup}, indented like its start.")
        near_tags.refuse_swallowed_tags(self.blocks[-1], token.markup, is_closed=is_closed)

    def indented_code(self, lines: Sequence[Line], opening: Line, tabs: Tabs, depth: int) -> None:
        # mkdocs gives every list level four columns, so it shows a fence where CommonMark sees indented code.
        margin = opening.text.expandtabs(4)
        if len(margin) - len(margin.lstrip()) < 4 * (depth + 1) and lines[0].text.lstrip().startswith(("```", "~~~")):
            self.walk(dedent_lines(lines), tabs, depth + 1)
            return
        if not self.comment_tag and (tagged := self.hidden_by_indent(lines, depth)):
            fix = "Indent it like the text that it belongs to. To show an example, put it in a longer `markdown` fence."
            self.report(tagged.refuse("this tagged block is indented too far, so readers see its tag as text", fix))
        is_console = lines[0].text.startswith("$ ")
        self.add(Block(opening, "console" if is_console else "", tuple(lines), tabs=tabs), "")

    def hidden_by_indent(self, lines: Sequence[Line], depth: int) -> Line | None:
        """The first tag, or slip for one, that these lines would have if they were not indented code."""
        if not any(line.text.lstrip().startswith(("```", "~~~", "<!-")) for line in lines):
            return None
        inner = BlockFinder(Includer(self.includer.settings, lambda _: None), [])
        inner.walk(dedent_lines(lines), (), depth + 1)
        faults = (fault for fault in inner.faults if not isinstance(fault, IncludeFault))
        numbers = {block.opening.number for block in inner.blocks if block.tags} | {fault.line for fault in faults}
        return next((line for line in lines if line.number in numbers), None)

    def directive(self, token: Token, own: Sequence[Line], tabs: Tabs, depth: int) -> None:
        lines, options = _content(token, own[1:]), {}
        name, argument = match.groups() if (match := DIRECTIVE.fullmatch(token.info.strip())) else ("", "")
        if token.type == "fence" and name in ("test", "cleanup", "expect"):
            raise own[0].refuse(f'unknown tag "{name}"', f"Did you mean ```bash {{.{name}}}?")
        while name and lines and (option := DIRECTIVE_OPTION.fullmatch(lines[0].text)):
            options[option[1]], lines = option[2].strip(), lines[1:]
        classes = " ".join(f".{word}" for word in options.get("class", "").split())
        is_tagged = bool(self.comment_tag) or names_a_tag(classes) or bool(near_tags.ANY_TAG.search(argument))
        is_literal = name == "include" and bool(options.keys() & {"literal", "code"})
        if is_tagged and (name in UNFOLLOWED_DIRECTIVES or is_literal or "substitutions" in options):
            self.comment_tag = None
            spelling = f"{{{name}}} with :substitutions:" if "substitutions" in options else f"MyST's {{{name}}}"
            raise own[0].refuse(f"{spelling} is not followed, so it cannot be a step", "Put the commands in a fence.")
        if name == "eval-rst" and any(near_tags.ANY_TAG.search(line.text) for line in lines):
            raise own[0].refuse("the tags in {eval-rst} are not read", "Write the block in Markdown.")
        if name in SHELL_LANGUAGES | CONSOLE_LANGUAGES and is_tagged:
            raise own[0].refuse(f"{{{name}}} is not a language", f"Did you mean ```{name} {{.test}}?")
        if name in CODE_DIRECTIVES:
            language, attributes = split_info(argument, own[0])
            if slip := next((key for key in ("classes", "tags", "tag") if names_a_tag(options.get(key, ""))), None):
                raise own[0].refuse(f":{slip}: does not tag a block", "Did you mean :class: test?")
            lines = lines[1:] if lines and not lines[0].text.strip() else lines
            self.add(Block(own[0], language, lines, tabs=tabs), f"{attributes} {classes}".strip())
        elif name == "include" and not is_literal:
            self.walk(self.includer.myst_include(argument, options, own[0]), tabs, depth + 1)
        elif name not in OPAQUE_DIRECTIVES:
            self.walk(lines, tabs, depth + 1)

    def comments(self, lines: Sequence[Line], tabs: Tabs, *, is_above_block: bool) -> None:
        text = "\n".join(line.text for line in lines)
        for comment in COMMENT.finditer(text):
            first, inside = text.count("\n", 0, comment.start()), comment[1] or comment[2] or ""
            if near_tags.hides_a_section(inside):
                self.hidden_sections.append((inside, lines[first]))
                continue
            if not (head := near_tags.tag_comment(inside)):
                # A slip in its end takes in all up to the next comment's.
                unclosed = re.split(r"->\n|\*/? ?\}\n", inside)[0]
                near_tags.refuse_near_comment(
                    unclosed, lines[first], is_above_block=is_above_block or unclosed != inside
                )
                continue
            _, colon, options, body = head.groups()
            self.end_comment_tag()
            if body.strip() and not (colon and options.strip()):
                texts = body.rstrip().split("\n")[1:]
                commands = [line._replace(text=text) for line, text in zip(lines[first + 1 :], texts, strict=False)]
                if body.lstrip().startswith(("```", "~~~")):
                    fix = "Close the comment with --> above the fence. A hidden step takes its commands with no fence."
                    raise lines[first].refuse("this comment holds a fence", fix)
                self.comment_tag = lines[first]._replace(text=options)
                self.add(Block(lines[first], "bash", dedent_lines(commands), tabs=tabs, hidden=True), "")
            else:
                self.comment_tag = lines[first]._replace(text=options + body)


def _tab_label(token: Token) -> str | None:
    info = token.info.strip()
    if token.type == "jsx_tab":
        return info or "(untitled)"
    if token.type == "tab" and (tab := TAB.fullmatch(info)):
        return tab[2].strip() or "(untitled)"
    if token.type in ("directive", "fence"):
        if (directive := DIRECTIVE.fullmatch(info)) and directive[1] in TAB_DIRECTIVES:
            return directive[2] or "(untitled)"
        if token.type == "directive" and (block := re.fullmatch(r"tab *\| *(.+)", info)):
            return block[1]
    return None


def _starts_new_set(token: Token) -> bool:
    if token.type == "jsx_tab":
        return bool(token.markup)
    if token.type == "tab":
        return "!" in token.info.split()[0]
    return bool(re.match(r"(?: +\w+:.*\n)* +new: *[Tt]rue|(?::[\w-]+:.*\n)*:new-set:", token.content))


def _content(token: Token, origins: Sequence[Line]) -> tuple[Line, ...]:
    texts = token.content.removesuffix("\n").split("\n") if token.content else []
    return tuple(Line(text, *origin[1:]) for text, origin in zip(texts, origins, strict=False))
