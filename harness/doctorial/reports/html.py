"""Renders the Jinja2 templates of the run's report, the site and the CI summary. All text is escaped."""

import contextlib
import os
from dataclasses import astuple
from functools import cache
from pathlib import Path

import jinja2

from doctorial import __version__
from doctorial.reports.text import CONTROL, counts, step_outcome
from doctorial.text import clock


def render(template: str, macro: str, *arguments: object, **named: object) -> str:
    """Call a macro of a template, which is named from the package's top, as in `site/marks.html`."""
    html = getattr(_environment().get_template(template).module, macro)(*arguments, **named)
    return CONTROL.sub("\ufffd", str(html))


def package_text(name: str) -> str:
    return (Path(__file__).parents[1] / name).read_text(encoding="utf-8")


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Kept in the user's cache folder, since compiling would add a fifth to a short run."""

    def __init__(self) -> None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "doctorial", "templates")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (found := folder.stat()).st_uid != os.getuid() or found.st_mode & 0o022:
            raise PermissionError("others could put code there")
        super().__init__(str(folder), pattern=f"{__version__}-jinja-{jinja2.__version__}-%s")

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(Exception):  # a damaged file is compiled and written again
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only time
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    # A template's line breaks and indentation are dropped, since white space shows in code blocks and logs.
    loader = jinja2.FunctionLoader(lambda name: "".join(map(str.lstrip, package_text(name).split("\n"))))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(astuple=astuple, clock=clock, counts=counts, outcome=step_outcome)
    with contextlib.suppress(OSError, RuntimeError, AttributeError):  # no private folder, no home, or Windows
        environment.bytecode_cache = _CompiledTemplates()
    return environment
