"""Puts a plan's values into its commands, files, options and expected output."""

import re
import shlex
from collections.abc import Iterator, Sequence

from doctorial.pages.model import Block, Line, Page, Tags, join_lines
from doctorial.plan import blanks
from doctorial.plan.assignments import assignments_in, reads
from doctorial.plan.blanks import CAPITALS, Offers
from doctorial.plan.model import Replacement, Value
from doctorial.plan.placeholders import Placeholder, carrier, fill, find_blanks, find_text_blanks
from doctorial.plan.python_blanks import fill_python, find_python_blanks, named_texts
from doctorial.plan.values import Resolver
from doctorial.syntax import Node

VARIABLE = re.compile(r"\$\{?(\w+)|(?<![\w-])(\w+) ?\+?=|\b(?:for|read(?: -\w+)*|unset|export) +(\w+)")
DOCUMENT_LANGUAGES = ("markdown", "md", "rst")  # their blanks are for their own readers


class Filler:
    """Fills the blanks of one plan, and remembers what it did."""

    def __init__(self, resolver: Resolver, pages: Sequence[Page]) -> None:
        self.resolver = resolver
        self.offers = offers_for(pages)._replace(keys=resolver.given_keys)
        self.carried: set[str] = set()
        self.replacements: list[Replacement] = []
        self.literal_secrets: set[str] = set()
        self.begin_page()

    def begin_page(self) -> None:
        self._replaced: set[str] = set()
        self._met: set[str] = set()  # the variables that the page has set or read so far

    def commands(self, lines: Sequence[Line], tags: Tags) -> str:
        text = join_lines(lines)
        tree, found = find_blanks(text, self.offers)
        found = [blank for blank in found if self._takes_value(blank, text, tags)]
        replaced = list(self._replaced_assignments(text, lines, tree, found))
        found = [blank for blank in found if not any(other.start <= blank.start < other.end for other in replaced)]
        fillings = []
        for blank in [*found, *replaced]:
            where = lines[text.count("\n", 0, blank.start)]
            value = self._use(blank, text, where) if blank in found else self.resolver.use(blank.names, where)
            _refuse_code_in_arithmetic(blank, value, where)
            fillings.append((blank, value))
        text, carried = fill(text, tree, fillings)
        self.carried |= carried
        return text

    def python(self, lines: Sequence[Line], tags: Tags) -> str:
        text = join_lines(lines)
        found = [blank for blank in find_python_blanks(text, self.offers) if self._takes_value(blank, text, tags)]
        for name, value in named_texts(text):
            if not any(text[blank.start : blank.end] in value for blank in found):
                self.literal_secrets.update(self.resolver.secrets_in(name, value))
        fillings = [(blank, self._use(blank, text, lines[text.count("\n", 0, blank.start)])) for blank in found]
        text, carried = fill_python(text, fillings)
        self.carried |= carried
        return text

    def file_words(self, block: Block, tags: Tags) -> Iterator[str]:
        """The file's text as bash words."""
        text, at = block.text, 0
        found = find_text_blanks(text, self.offers)
        if block.language in DOCUMENT_LANGUAGES:
            found = [blank._replace(is_optional=True) for blank in found]
        else:
            found = [_named_by_assignment(blank, text) for blank in found]
        for blank in found:
            if self._takes_value(blank, text, tags):
                value = self._use(blank, text, block.lines[text.count("\n", 0, blank.start)])
                self.carried.add(value.name)
                yield shlex.quote(text[at : blank.start]) + f'"${{{carrier(value.name)}}}"'
                at = blank.end
        yield shlex.quote(text[at:])

    def option(self, text: str, where: Line, tags: Tags) -> str:
        found = find_text_blanks(text, self.offers)
        needed = [one._replace(is_optional=not _is_named(text[one.start : one.end])) for one in found]
        return self._plain_text(text, needed, where, tags)

    def output(self, line: Line, tags: Tags) -> str:
        """A blank with no value is left as text, which the output must then hold."""
        found = [one._replace(is_optional=True) for one in find_text_blanks(line.text, self.offers)]
        return self._plain_text(line.text, found, line, tags)

    def _plain_text(self, text: str, found: Sequence[Placeholder], where: Line, tags: Tags) -> str:
        pieces, at = [], 0
        for blank in (blank for blank in found if self._takes_value(blank, text, tags)):
            if (filling := self._use(blank, text, where).text) is not None:
                pieces += [text[at : blank.start], filling]
                at = blank.end
        return "".join([*pieces, text[at:]])

    def _use(self, blank: Placeholder, text: str, where: Line) -> Value:
        keys = _keys(blank, text)
        return self.resolver.use(keys, where, keys[-1])

    def _takes_value(self, blank: Placeholder, text: str, tags: Tags) -> bool:
        keys = _keys(blank, text)
        return not is_literal(keys[-1], tags) and (not blank.is_optional or any(map(self.resolver.is_offered, keys)))

    def _replaced_assignments(
        self, text: str, lines: Sequence[Line], tree: Node, found: Sequence[Placeholder]
    ) -> Iterator[Placeholder]:
        """The assigned values that a given one takes the place of. Notes secret literals too."""
        resolver, end = self.resolver, 0
        choices = [node for node in tree.walk() if node.kind in ("if", "case")]
        branches_end: dict[str, int] = {}  # of the `if` or `case` that holds a replaced assignment
        for name, word, program in assignments_in(tree, text):
            inside = [blank for blank in found if word.start <= blank.start < word.end]
            is_text = word.literal is not None and not inside
            if is_text and (name.isupper() or name in resolver.declared):
                self.literal_secrets.update(resolver.secrets_in(name, word.literal or ""))
            if program is None or not resolver.overrides(name) or word.start < end:
                continue
            is_own = any(name in blank.names for blank in found if blank.start < word.end)
            is_first = not (name in self._met or is_own or reads(tree, name, before=word.end))
            lacks_value = not all(resolver.has(_keys(blank, text)) for blank in inside)
            is_default = is_text and program == "export" and name not in self._replaced
            self._met.add(name)
            is_other_branch = word.start < branches_end.get(name, 0) and not reads(word, name)
            if is_default or is_other_branch or (is_first and (resolver.is_chosen(name) or lacks_value)):
                self._replaced.add(name)
                old = (word.literal or "") if is_text else " ".join(text[word.start : word.end].split())
                self.replacements.append(Replacement(name, lines[text.count("\n", 0, word.start)], old))
                end = word.end
                branches_end[name] = next((node.end for node in choices if node.start < word.start < node.end), 0)
                yield Placeholder(word.start, word.end, (name,))
        self._met |= {name for name in resolver.given_keys if name in text and reads(tree, name)}
        self._met |= {name for blank in found for name in blank.names}


def offers_for(pages: Sequence[Page]) -> Offers:
    """What the pages' own commands say about their blanks."""
    blocks = (block for page in pages for block in page.blocks if block.tags and block.tags.role != "expect")
    text = "".join(block.text for block in blocks if not block.is_python)
    variables = {name for names in VARIABLE.findall(text) for name in names if name}
    declared = {name for page in pages for name in page.front_matter.variables}
    return Offers((), variables | declared, blanks.templated(text))


def is_literal(spelling: str, tags: Tags | None) -> bool:
    return bool(tags and (spelling in tags.literal or spelling[1:-1] in tags.literal))


def _keys(blank: Placeholder, text: str) -> tuple[str, ...]:
    """All that its value may be given under: its names, and last its text."""
    return (*blank.names, text[blank.start : blank.end].removeprefix("#"))


def _named_by_assignment(blank: Placeholder, text: str) -> Placeholder:
    """`ZONE=<your zone>` takes ZONE in a script or an env file, as it does in a command."""
    line_start = text.rfind("\n", 0, blank.start) + 1
    target = re.fullmatch(r"""\s*(?:export +)?([A-Z_][A-Z0-9_]*)=["']?""", text[line_start : blank.start])
    is_whole = re.match(r"""["']?\s""", text[blank.end : blank.end + 2])
    is_nameless = not blank.is_optional and blank.names[0] == text[blank.start : blank.end]
    return blank._replace(names=(target[1],)) if target and is_whole and is_nameless else blank


def _is_named(spelling: str) -> bool:
    return bool(CAPITALS.fullmatch(spelling)) and spelling not in blanks.CAPITAL_TOKENS


def _refuse_code_in_arithmetic(placeholder: Placeholder, value: Value, where: Line) -> None:
    """Bash evaluates any text that reaches arithmetic, however it is quoted."""
    in_arithmetic = placeholder.context and placeholder.context.kind == "arithmetic"
    if in_arithmetic and value.text is not None and not re.fullmatch(r"-?[0-9]+", value.text):
        raise where.refuse(f"{value.name} is used in arithmetic and is not a whole number", "Give it a whole number.")
