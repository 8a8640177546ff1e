"""Renders the Jinja2 templates of the run's report, the site and the CI summary. All text is escaped."""

from __future__ import annotations

import contextlib
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from doctorial.reports.text import CONTROL, counts, step_outcome
from doctorial.text import clock

if TYPE_CHECKING:
    import jinja2


def render(template: str, macro: str, *arguments: object, **named: object) -> str:
    """Call a macro of a template, which is named from the package's top, as in `site/marks.html`."""
    html = getattr(_environment().get_template(template).module, macro)(*arguments, **named)
    return CONTROL.sub("\ufffd", str(html))


def package_text(name: str) -> str:
    return (Path(__file__).parents[1] / name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    import jinja2  # not before a run's first step, which it would delay

    from doctorial.reports.template_cache import CompiledTemplates

    # A template's line breaks and indentation are dropped, since white space shows in code blocks and logs.
    loader = jinja2.FunctionLoader(lambda name: "".join(map(str.lstrip, package_text(name).split("\n"))))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(astuple=astuple, clock=clock, counts=counts, outcome=step_outcome)
    with contextlib.suppress(OSError, RuntimeError, AttributeError):  # no private folder, no home, or Windows
        environment.bytecode_cache = CompiledTemplates()
    return environment
