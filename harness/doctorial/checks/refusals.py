"""Weighs what a page's reader refused. Steps need their includes now, while people read a site that is built."""

from os.path import relpath

from doctorial.checks.findings import Severity
from doctorial.checks.reading.repository import Repository
from doctorial.checks.reading.sites import sites_of
from doctorial.errors import Refusal
from doctorial.pages.model import Page, Unread
from doctorial.pages.snippets import MissingInclude


def weighed_refusal(refusal: Refusal, page: Page | None, repository: Repository) -> Severity | None:
    """How a refusal is reported, if it is."""
    if isinstance(refusal, MissingInclude) and page and not page.has_steps:
        sought = (relpath(path, repository.root) for path in refusal.sought)
        if any(not path.startswith("..") and repository.is_ignored(path) for path in sought):
            return None
        site = sites_of(repository).of(relpath(page.path, repository.root))
        if not refusal.sought or (site and site.makes_pages):
            return "warning"
    return "warning" if isinstance(refusal, Unread) else "error"
