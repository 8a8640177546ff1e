"""Cuts reStructuredText into the elements that matter here, with docutils' own state machine.

docutils is given no directive to run and no inline text to read, so it opens no file and knows no URL.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser, states
from docutils.statemachine import StringList

from doctorial import limits
from doctorial.errors import Refusal
from doctorial.pages.model import Line

Kind = Literal["title", "paragraph", "literal", "doctest", "directive", "comment", "definition"]
DIRECTIVE = re.compile(rf"\.\. +({states.Inliner.simplename}) ?::(?: +|$)")
DEFINITION = re.compile(r"\.\. +[_|]\S")  # a target or a substitution
FOOTNOTE = re.compile(r"\.\. +\[[^\]\s]+\](?: +|$)")
OPTION = re.compile(r":([^:\s`][^:`]*):(?: +(.*)|$)")


class Element(NamedTuple):
    kind: Kind
    opening: Line
    lines: tuple[Line, ...]  # without their indentation, and without `..` or a directive's name
    name: str = ""  # of a directive, or the marks that give a title its level


class Directive(NamedTuple):
    name: str
    opening: Line
    arguments: tuple[Line, ...]  # or the start of the content, if it takes none
    options: Mapping[str, str]
    option_lines: tuple[Line, ...]
    body: tuple[Line, ...]  # from the first blank line
    is_well_formed: bool  # if not, a renderer shows an error in its place

    @property
    def argument(self) -> str:
        return " ".join(line.text.strip() for line in self.arguments)

    @property
    def content(self) -> tuple[Line, ...]:
        return without_blank_ends(self.body)

    @property
    def lines(self) -> tuple[Line, ...]:
        return (self.opening, *self.arguments, *self.option_lines, *self.body)


def plain_lines(lines: Sequence[Line]) -> list[Line]:
    """As docutils reads them: a tab is spaces, and no line ends with a space."""
    return [line._replace(text=re.sub("[\v\f]", " ", line.text).expandtabs(8).rstrip()) for line in lines]


def without_blank_ends(lines: Sequence[Line]) -> tuple[Line, ...]:
    filled = [index for index, line in enumerate(lines) if line.text.strip()]
    return tuple(lines[filled[0] : filled[-1] + 1]) if filled else ()


def too_deep(where: Line) -> Refusal:
    return where.refuse(f"reStructuredText is nested past the limit of {limits.NESTING} levels", "Flatten it.")


def parse(lines: Sequence[Line]) -> list[Element]:
    """The elements in order, through lists, quotes and tables. A directive's content is left for the caller."""
    if not lines:
        return []
    document: Any = utils.new_document("page", _settings())
    document.reading = reading = _Reading(lines)
    text = StringList([line.text for line in lines], items=[("page", index) for index in range(len(lines))])
    machine: Any = _Machine(STATES, "Body")
    try:
        machine.run(text, document, inliner=_NoInliner())
    except (AssertionError, IndexError, ValueError, RecursionError):  # docutils trips on some broken tables
        last = reading.elements[-1].opening if reading.elements else lines[0]
        raise last.refuse("docutils cannot read the page past this line", "Check the markup below it.") from None
    return reading.elements


def as_directive(element: Element) -> Directive:
    lines = element.lines if element.lines and element.lines[0].text else element.lines[1:]
    end = next((index for index, line in enumerate(lines) if not line.text), len(lines))
    start = next((index for index in range(end) if OPTION.match(lines[index].text)), end)
    options: dict[str, str] = {}
    name, is_well_formed = "", True
    for line in lines[start:end]:
        if option := OPTION.match(line.text):
            name = option[1].lower()
            is_well_formed &= name not in options
            options[name] = option[2] or ""
        else:
            is_well_formed &= line.text.startswith(" ")
            options[name] = f"{options[name]} {line.text.strip()}".strip()
    name = element.name.lower()
    return Directive(name, element.opening, lines[:start], options, lines[start:end], lines[end:], is_well_formed)


@cache
def _settings() -> Any:
    settings = frontend.get_default_settings(Parser)
    settings.report_level = settings.halt_level = 5  # above every message
    settings.warning_stream = False
    return settings


class _NoInliner:
    def init_customizations(self, settings: object) -> None:
        pass


class _Reading:
    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines, self.depth = lines, 0
        self.elements: list[Element] = []

    def own(self, text: Any) -> tuple[Line, ...]:
        """docutils keeps each line's index through all its slicing."""
        return tuple(self.lines[index]._replace(text=one) for one, (_, index) in zip(text, text.items, strict=True))

    def add(self, kind: Kind, lines: tuple[Line, ...]) -> None:
        if lines:
            self.elements.append(Element(kind, lines[0], lines))


class _States(dict[str, Any]):
    """Makes each state when it is first entered. docutils makes all for each list, which is most of its work."""

    def __init__(self, machine: Any, classes: Sequence[type]) -> None:
        self.machine, self.classes = machine, classes

    def __missing__(self, name: str) -> Any:
        state = self[name] = next(one for one in self.classes if one.__name__ == name)(self.machine)
        if self.machine.input_lines is not None:  # it has started, and has told only the states that it had then
            state.runtime_init()
        return state


class _OnDemand:
    def add_states(self, state_classes: Any) -> None:
        self.states: Any = _States(self, state_classes)


class _Machine(_OnDemand, states.RSTStateMachine):
    pass


class _NestedMachine(_OnDemand, states.NestedStateMachine):
    pass


class _Recording:
    """Mixed into each of docutils' states, to note elements in place of building a tree."""

    nested_sm = _NestedMachine
    nested_sm_cache: list[Any] = []  # noqa: RUF012 (docutils shares it so; ours must not mix with its own)
    state_machine: Any
    document: Any

    def __init__(self, state_machine: Any, debug: bool = False) -> None:
        super().__init__(state_machine, debug)  # type: ignore[call-arg]
        self.nested_sm_kwargs = {"state_classes": STATES, "initial_state": "Body"}

    @property
    def reading(self) -> _Reading:
        return self.document.reading

    def lines_at(self, number: int, count: int) -> tuple[Line, ...]:
        start = number - 1 - self.state_machine.input_offset
        return self.reading.own(self.state_machine.input_lines[start : start + count])

    def nested_parse(self, block: Any, *arguments: Any, **options: Any) -> Any:
        reading = self.reading
        reading.depth += 1
        if reading.depth > limits.NESTING and block:
            raise too_deep(reading.own(block)[0])
        offset = super().nested_parse(block, *arguments, **options)  # type: ignore[misc]
        reading.depth -= 1
        return offset

    def inline_text(self, text: str, lineno: int) -> tuple[list[Any], list[Any]]:
        return [nodes.Text(text)], []

    def section(self, title: str, source: str, style: Any, lineno: int, messages: Any) -> None:
        has_overline = not isinstance(style, str)
        lines = self.lines_at(lineno - has_overline, 2 + has_overline)
        self.reading.elements.append(Element("title", lines[-2], lines, "".join(style)))

    def paragraph(self, lines: list[str], lineno: int) -> Any:
        self.reading.add("paragraph", self.lines_at(lineno, len(lines)))
        return super().paragraph(lines, lineno)  # type: ignore[misc]

    def literal_block(self) -> list[Any]:
        indented = self.state_machine.get_indented()[0]
        lines = without_blank_ends(self.reading.own(indented))
        if not lines:  # the lines may instead all start with one mark, such as `$`
            start = self.state_machine.line_offset
            found = self.quoted_literal_block()  # type: ignore[attr-defined]
            if found and isinstance(found[0], nodes.literal_block):
                taken = self.state_machine.input_lines[start : self.state_machine.line_offset + 1]
                lines = without_blank_ends(self.reading.own(taken))
        self.reading.add("literal", lines)
        return []

    def doctest(self, match: re.Match[str], context: Any, next_state: str) -> Any:
        self.reading.add("doctest", self.reading.own(self.state_machine.get_text_block()))
        return [], next_state, []

    def explicit_markup(self, match: re.Match[str], context: Any, next_state: str) -> Any:
        machine = self.state_machine
        opening = self.lines_at(machine.abs_line_number(), 1)[0]
        if opening.text == ".." and machine.is_next_line_blank():  # an empty comment takes in nothing
            self.reading.elements.append(Element("comment", opening, ()))
            return [], next_state, []
        if footnote := FOOTNOTE.match(opening.text):
            content, _, offset, _ = machine.get_first_known_indented(footnote.end())
            self.nested_parse(content, input_offset=offset, node=nodes.Element())
            return [], next_state, []
        directive = DIRECTIVE.match(opening.text)
        lines = self.reading.own(machine.get_first_known_indented((directive or match).end(), strip_top=False)[0])
        while len(lines) > 1 and not lines[-1].text:
            lines = lines[:-1]
        kind: Kind = "directive" if directive else "definition" if DEFINITION.match(opening.text) else "comment"
        self.reading.elements.append(Element(kind, opening, lines, directive[1] if directive else ""))
        return [], next_state, []


def _recording(state: type) -> type:
    """A list's state ends the list at anything but an item, and must go on doing so."""
    ends = {name: getattr(state, name) for name in ("doctest", "explicit_markup") if hasattr(state, "invalid_input")
            and hasattr(state, name)}  # fmt: skip
    return type(state.__name__, (_Recording, state), ends)


STATES = [_recording(state) for state in states.state_classes]
