"""The form in which a reader enters a page's values."""

import html
import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from doctorial.pages.model import Page
from doctorial.plan.blanks import CAPITALS
from doctorial.plan.filling import offers_for
from doctorial.reports.html import render
from doctorial.secrets import is_secret_name
from doctorial.site.rendered import with_slots
from doctorial.site.slots import Slot, slots_of, without_spaces


class Field(NamedTuple):
    name: str
    hint: str = ""
    default: str | None = None


def page_slots(page: Page) -> list[list[Slot]]:
    """For each block. A declared variable takes the place of the page's first literal for it, as `--set` does."""
    literals, offers = set(page.front_matter.variables), offers_for([page])
    return [[] if block.hidden else slots_of(block, literals, offers) for block in page.blocks]


def secret_names(pages: Collection[Page]) -> set[str]:
    """A name that is secret on one page is so on all, since they share one store."""
    secrets: set[str] = set()
    for page in pages:
        declared = {name: variable.secret for name, variable in page.front_matter.variables.items()}
        for names in [*((name,) for name in declared), *(slot.names for slots in page_slots(page) for slot in slots)]:
            if any(is_secret_name(name) if declared.get(name) is None else declared[name] for name in names):
                secrets.update(names)
    return secrets


def form(chain: Sequence[Page], secrets: Collection[str], more: Sequence[Field] = ()) -> str:
    """For the page and those that it requires, with `more` fields for the placeholders in its output."""
    fields: dict[str, Field] = {}
    for field in (field for page in chain for field in _fields(page)):
        fields.setdefault(field.name, field)
    declared = {name: variable for page in chain for name, variable in page.front_matter.variables.items()}
    for name, variable in declared.items():  # as in a run, the last page to declare a name gives its default
        fields[name] = Field(name, variable.help or fields[name].hint, variable.default)
    for field in more:
        fields.setdefault(field.name, field)
    return render("site/form.html", "form", fields.values(), secrets, _exports(chain[-1], secrets)) if fields else ""


def _fields(page: Page) -> Iterator[Field]:
    declared = page.front_matter.variables
    slots = [slot for slots in page_slots(page) for slot in slots if slot.quoting != "text"]
    words = {slot.names[0]: slot.text[1:-1] for slot in slots if slot.text[0] == "<" and not CAPITALS.match(slot.text)}
    for name, variable in declared.items():
        yield Field(name, variable.help or words.get(name, ""))
    for slot in slots:
        if not declared.keys() & slot.names:
            yield Field(slot.names[-1], words.get(slot.names[-1], ""))


def _exports(page: Page, secrets: Collection[str]) -> str:
    """A run exports each declared variable, so a reader must too, unless the page does."""
    text = "".join(block.text for block in page.blocks if not block.hidden)
    lines = []
    for name, variable in page.front_matter.variables.items():
        if f"export {name}=" not in text:
            shown = f"<{name}>" if variable.default is None or name in secrets else shlex.quote(variable.default)
            start = len(f"export{name}=")
            slot = Slot(start, start + len(without_spaces(shown)), (name,), shown, "bare")
            lines.append(with_slots(html.escape(f"export {name}={shown}\n"), [slot], secrets))
    return "".join(lines)
