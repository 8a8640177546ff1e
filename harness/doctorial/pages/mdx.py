"""Reads an MDX page: Markdown with JSX, with comments spelt `{/* ... */}`, and with no indented code."""

from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages import markdown
from doctorial.pages.model import Page
from doctorial.pages.settings import ReaderSettings

SUFFIXES = (".mdx",)


def read(path: Path, settings: ReaderSettings, faults: list[Refusal] | None) -> Page:
    found: list[Refusal] = []
    page = markdown.read(path, settings, found, is_mdx=True)
    for fault in found:
        fault.fix = fault.fix.replace("<!--", "{/*").replace("-->", "*/}")
        if faults is None:
            raise fault
        faults.append(fault)
    return page
