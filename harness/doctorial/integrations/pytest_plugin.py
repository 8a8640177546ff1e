"""Adds `--tutorials` to pytest. Every pytest run imports this, so all else waits for the flag."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("doctorial").addoption
    add("--tutorials", action="store_true", help="collect pages with tagged blocks as tests")
    add("--tutorials-cluster", default="emulated", metavar="NAME", help="as `doctorial run --cluster`")
    add("--tutorials-set", action="append", default=[], metavar="NAME=VALUE", help="as `doctorial run --set`")
    add("--tutorials-env-file", action="append", default=[], metavar="FILE", help="as `doctorial run --env-file`")
    add("--tutorials-archive", metavar="PLACE", help="as `doctorial run --archive`")
    add("--tutorials-check-first", action="store_true", help="as `doctorial run --check-first`")
    add("--tutorials-yes", action="store_true", help="consent to the use of a real cluster")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tutorials"):
        import pytest

        from doctorial.errors import Refusal
        from doctorial.installation.system import require_unix

        try:
            require_unix()
        except Refusal as refusal:
            raise pytest.UsageError(str(refusal)) from None
        from doctorial.integrations.pytest_pages import Tutorials

        config.pluginmanager.register(Tutorials(config), "doctorial-tutorials")
