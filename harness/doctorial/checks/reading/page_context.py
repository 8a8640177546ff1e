"""What a rule about a page's links or Python is given. Such a rule needs no shell, so it sees every page, once."""

from collections.abc import Sequence
from dataclasses import dataclass

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.repository import Repository
from doctorial.pages.model import Page


@dataclass(eq=False)
class PageContext:
    page: Page
    repository: Repository
    required: Sequence[Page]
    shells: Sequence[RuleContext]  # one for each choice of tabs, and none if the page has no commands
