"""Finds all that a page asks its reader for, and how the page then uses each."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from posixpath import basename
from typing import NamedTuple

from doctorial.adopt.block_text import TO_REPLACE, commands_of
from doctorial.adopt.reading import SETTING, Reading, offers_of
from doctorial.adopt.survey import Survey
from doctorial.checks.reading.prose import Prose
from doctorial.commands.programs import AMBIENT, KEY
from doctorial.commands.shell import DECLARERS, Call
from doctorial.emulator.rehearsal.script_blanks import ASSIGNMENT, IS_BLANK, TELLS_TO_EDIT
from doctorial.errors import nearest
from doctorial.pages.front_matter import VALUE_KEY
from doctorial.pages.model import join_lines
from doctorial.plan.blanks import words_of
from doctorial.plan.placeholders import find_blanks, find_text_blanks
from doctorial.tools import TOOLS

# What a run leaves as it is unless it has a value, though no reader would: `gs://my-bucket`, `--zone ZONE`.
EXAMPLE_NAME = re.compile(
    r"(?<=gs://)(?:my|your|some)[-_][\w-]+(?![\w$<{.-])|(?<![\w$<{-])(?:my|your)[-_](?:gcp[-_])?project(?:[-_]id)?(?![\w-])"
    r"|(?<=\s)/?path/to/[\w./-]*\w(?=\s|\Z)"
    r"|(?:(?<=[a-z][= ])|(?<=gs://))(?:[A-Z]+_)*(?:PROJECT|ZONE|REGION|LOCATION|CLUSTER|BUCKET|TYPE|NAME|ID)(?![\w=])"
)
LEFT_OPEN = re.compile(r"\.\.\.|\*\*\*|<[^<>]*>|^(?:my|your)[-_]|^gs://(?:my|your)[-_]|^(?:TODO|FIXME|TBD)$", re.I)
WHERE_IT_RUNS = re.compile(r"(?:^|_)(?:PROJECT(?:_ID|_NAME)?|ZONE|REGION|LOCATION|CLUSTER(?:_NAME)?)$")
A_PLACE = re.compile(r"[a-z]+-[a-z]+\d+(?:-[a-z])?")
MAY_STAY_EMPTY = re.compile(r"(?:ARGS|ARGUMENTS|FLAGS|OPTS|OPTIONS|PREFIX|SUFFIX)$|^(?:EXTRA|OPTIONAL)_")
SET_UP_ELSEWHERE = re.compile(r"(?i)\b(?:follow|complete)\w*\b[^\n]{0,80}\]\(https?://[^)\s]*(?:set-?up|prerequisite)")
WHOLE_WORD = re.compile(r'(?:--[\w-]+=)?"?\$\{?(\w+)\}?"?')
SLIP = 0.9
MARK = re.compile(r"zq(\d+)qz")


class Use(NamedTuple):
    """A word that holds a value. `flag` is the option or key that takes the word, as in `zone` for `--zone`."""

    before: str
    after: str
    flag: str = ""
    call: Call | None = None


@dataclass
class Need:
    key: str  # a variable's name, or a blank's text
    labels: tuple[str, ...]  # all that the page calls it
    line: str  # where it is asked for
    is_blank: bool = False  # so the cluster's own names fill it
    literal: str = ""  # the page's own value, which is to be replaced
    uses: list[Use] = field(default_factory=list)


def needs_of(reading: Reading, from_outside: Sequence[str], prose: Prose, folder: str | None) -> list[Need]:
    survey, repository = reading.survey, reading.repository
    asked = [Need(name, (name,), "", is_blank=True) for name in from_outside]
    found = [*_blanks(survey), *_open_settings(survey), *asked]
    for script in reading.scripts:
        found += _settings_to_edit(script, repository.text(script), prose)
    needs = list({need.key: need for need in reversed(found)}.values())[::-1]
    marked = Reading(survey, repository, folder, {need.key: f"zq{at}qz" for at, need in enumerate(needs)})
    for at, use in _uses(marked):
        if at < len(needs):
            needs[at].uses.append(use)
    return needs


def variables_asked_for(survey: Survey, prose: Prose, inherited: Collection[str]) -> list[str]:
    """Those that the page reads without setting them, and has not simply forgotten. Prerequisites set `inherited`."""
    reads = (read for decision in survey.tagged for read in decision.shell.reads if not read.scope.launcher)
    own = {one.name for decision in survey.decisions for one in decision.shell.assignments}
    unset = [read.name for read in reads if not read.is_optional and read.name not in own]
    # A set-up on another site cannot be read. It is taken to name the cluster, if this page names no part of that.
    is_set_up = SET_UP_ELSEWHERE.search(prose.outside_code) and not any(map(WHERE_IT_RUNS.search, own))
    asked = (name for name in unset if name.startswith("YOUR_") or (is_set_up and WHERE_IT_RUNS.search(name)))
    blanks = _written_for_blanks(survey, unset, inherited)
    names = dict.fromkeys([*survey.variables_from_outside(prose), *asked, *_listed_above(survey), *blanks])
    return [name for name in names if name not in survey.page.front_matter.variables and name not in inherited]


def _written_for_blanks(survey: Survey, unset: Sequence[str], inherited: Collection[str]) -> Iterator[str]:
    """The variables that a reference writes for the reader's own things, as in `--zone $ZONE`.

    A page that begins by setting variables has forgotten the others, unless it says "your reservation".
    """
    set_by = [{one.name for one in decision.shell.assignments} for decision in survey.decisions]
    sets_a_place = any(WHERE_IT_RUNS.search(name) for names in (inherited, *set_by) for name in names)
    places = {name for name in unset if WHERE_IT_RUNS.search(name)}
    so_far, is_reference = set(inherited), False
    for decision, own in zip(survey.decisions, set_by, strict=True):
        so_far |= own
        calls = (call for call in decision.shell.calls if call.program in TOOLS and not call.scope.launcher)
        words = (WHOLE_WORD.fullmatch(word.spelling) for call in calls for word in call.words)
        given = [word[1] for word in words if word and word[1] in unset] if not decision.reason else []
        is_reference |= not (so_far or sets_a_place or places.isdisjoint(given))
        for name in given:
            thing = re.sub(r"_(?:ID|NAME)$", "", name)
            alike = so_far if name in places else so_far | places
            is_slip = any(thing in other for other in so_far) or nearest(name, alike, SLIP)
            is_yours = re.search(rf"\byour {re.escape(words_of(thing))}s?\b", survey.page.text, re.IGNORECASE)
            if not is_slip and (is_reference or (is_yours and name not in places)):
                yield name


def _listed_above(survey: Survey) -> Iterator[str]:
    """The variables that a list or table describes above their first use, though a later block sets them too."""
    for decision in survey.tagged:
        above = "\n".join(line.text for line in survey.page.lines if line.number < decision.line)
        listed = re.findall(r"^\s*(?:[-*|]|\d+\.) +\**`\$?([A-Z]\w+)`\** *[:|]", above, re.MULTILINE)
        unset = (read for read in decision.shell.reads if not (read.is_set or read.is_optional or read.scope.launcher))
        yield from (read.name for read in unset if read.name in listed and not AMBIENT.fullmatch(read.name))


def own_settings(survey: Survey) -> dict[str, str]:
    """The value that the page first gives each of its variables, as it is written."""
    texts = (join_lines(commands_of(decision.block)) for decision in survey.tagged)
    found = [(name, value.strip("\"'")) for text in texts for name, value in SETTING.findall(text)]
    return dict(reversed(found))


def _blanks(survey: Survey) -> Iterator[Need]:
    offers, own = offers_of(survey), own_settings(survey)
    for decision in survey.tagged:
        text = decision.block.text if decision.file else join_lines(commands_of(decision.block))
        examples = set(EXAMPLE_NAME.findall(text)) - {*own.values()}
        for line in (line for line in text.split("\n") if decision.file and re.search(r"#.*\b[Rr]eplace", line)):
            examples.update(re.findall(r"(?<![${])\{[A-Z][A-Z0-9_]+\}", line))
        offered = offers._replace(keys=examples)
        for blank in find_text_blanks(text, offered) if decision.file else find_blanks(text, offered)[1]:
            spelling = text[blank.start : blank.end].removeprefix("#")
            line = text[text.rfind("\n", 0, blank.start) + 1 :].partition("\n")[0]
            # A value under a variable's name would replace the page's own first value of that variable too.
            keys = (key for key in (*blank.names, spelling) if key not in own or _holds_blank(own[key], spelling))
            key = next((key for key in keys if re.fullmatch(VALUE_KEY, key)), "")
            if key and (not blank.is_optional or spelling in examples):
                yield Need(key, (*blank.names, spelling), line, is_blank=not blank.is_optional)


def _holds_blank(value: str, blank: str) -> bool:
    return value.removeprefix("#") in (blank, "")


def _open_settings(survey: Survey) -> Iterator[Need]:
    """Values that only stand for the reader's own, and the project, place and cluster, which are emulated."""
    seen = set()
    for decision in survey.tagged:
        text = join_lines(commands_of(decision.block))
        for match in SETTING.finditer(text):
            name, value, line = match[1], match[2].strip("\"'"), text[match.start() :].partition("\n")[0]
            if name not in seen and "<" not in value:
                is_exported = "export" in match[0].partition("=")[0]
                is_asked = not value and ("#" in line or is_exported) and not MAY_STAY_EMPTY.search(name)
                if is_asked or _is_open(name, value) or (is_exported and names_the_cluster(name, value)):
                    yield Need(name, (name,), line, literal=value)
            seen.add(name)


def names_the_cluster(name: str, value: str) -> bool:
    """A LOCATION may as well be a bucket's or a checkpoint's, and a WANDB_PROJECT is not the cloud's."""
    if not WHERE_IT_RUNS.search(name) or not re.fullmatch(r"[\w-]+", value) or name.startswith(("WANDB", "UV")):
        return False
    return bool(A_PLACE.fullmatch(value)) or not name.endswith(("LOCATION", "REGION", "ZONE"))


def _is_open(name: str, value: str) -> bool:
    is_mine = value.lower().startswith("my") and not WHERE_IT_RUNS.search(name)  # `my-run` serves as it is
    is_label = re.fullmatch(rf"{re.escape(words_of(name))} (?:id|name)", words_of(value))  # RESERVATION=reservation_id
    return bool((LEFT_OPEN.search(value) and not is_mine) or TO_REPLACE.search(value) or is_label) and "$(" not in value


def _settings_to_edit(script: str, text: str, prose: Prose) -> Iterator[Need]:
    """The blanks that a rehearsal fills in a script, if the page has the reader edit it."""
    paragraphs = re.split(r"\n\s*\n", prose.text)
    if any(basename(script) in paragraph and TELLS_TO_EDIT.search(paragraph) for paragraph in paragraphs):
        firsts = {match[2]: match for match in reversed(list(ASSIGNMENT.finditer(text)))}
        for name, match in reversed(firsts.items()):
            if IS_BLANK.search(match[3]) and ":-" not in match[3] and not MAY_STAY_EMPTY.search(name):
                yield Need(name, (name,), match[0], literal=match[3].strip("\"'"))


def _uses(marked: Reading) -> Iterator[tuple[int, Use]]:
    for call in (command.call for command in marked.walk() if command.call.program not in DECLARERS):
        for previous, word in zip(["", *call.texts], call.texts, strict=False):
            named = re.match(r"--?([\w.-]+)=", word) or KEY.match(word)
            flag = named[1] if named else previous.lstrip("-") if re.fullmatch(r"-[\w-]+", previous) else ""
            yield from _uses_in(word[named.end() if named else 0 :], flag, call)
    for assignment in marked.shell.assignments:
        yield from _uses_in(assignment.value.text, "", None)


def _uses_in(text: str, flag: str, call: Call | None) -> Iterator[tuple[int, Use]]:
    words: Sequence[str] = text.split()
    for word in words:
        for mark in MARK.finditer(word):
            is_whole = len(words) == 1  # and not a script, whose own commands are read too
            use = Use(word[: mark.start()], word[mark.end() :], flag.replace("_", "-").lower() * is_whole, call)
            yield int(mark[1]), use if is_whole else use._replace(call=None)
