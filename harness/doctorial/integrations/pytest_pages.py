"""Pages as pytest tests: one for each variant, failing with the page's line."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from doctorial.errors import Refusal
from doctorial.pages import is_page
from doctorial.plan import Plan
from doctorial.reports.console import Console
from doctorial.reports.text import describe_failures, printable
from doctorial.runner import run_plans
from doctorial.runner.approval import approve
from doctorial.runner.options import Options, RunContext, resolve
from doctorial.runner.selection import Chain, parts_of, read_if_tutorial, require_values


class Tutorials:
    def __init__(self, config: pytest.Config) -> None:
        options = Options(
            cluster=config.getoption("tutorials_cluster"),
            assignments=config.getoption("tutorials_set"),
            env_files=[Path(name) for name in config.getoption("tutorials_env_file")],
            archive=config.getoption("tutorials_archive"),
        )
        try:
            self.context = resolve(options)
        except Refusal as refusal:
            raise pytest.UsageError(str(refusal)) from None
        if self.context.profile.target and config.getoption("numprocesses", None):
            raise pytest.UsageError("a real cluster takes one page at a time, under one cap. Leave out -n.")
        config.addinivalue_line("markers", "tutorial: a page that doctorial runs")

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> PageFile | None:
        if not is_page(file_path):
            return None
        page = PageFile.from_parent(parent, path=file_path)
        page.context = self.context
        return page

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """A page that another requires runs as part of that one, unless it was named."""
        shared = {part for item in items if isinstance(item, Variant) for part in parts_of(item.plan.pages)}
        items[:] = [
            item
            for item in items
            if not isinstance(item, Variant) or item.plan.page.path not in shared or session.isinitpath(item.path)
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """All the chosen pages are checked and shown before the first one spends anything."""
        config, plans = session.config, [item.plan for item in session.items if isinstance(item, Variant)]
        if not self.context.profile.target or not plans or config.option.collectonly:
            return
        if session.testsfailed and not config.option.continue_on_collection_errors:
            return  # pytest stops by itself

        def consent(preview: str) -> None:
            if terminal := config.pluginmanager.get_plugin("terminalreporter"):
                terminal.write_line(printable(preview))
            if not config.getoption("tutorials_yes"):
                raise Refusal("nothing was run: a real cluster needs your consent", fix="Pass --tutorials-yes.")

        try:
            require_values(plans)
            approve(self.context, plans, consent)
        except Refusal as refusal:
            pytest.exit(printable(str(refusal)), returncode=2)


class PageFile(pytest.File):
    context: RunContext

    def collect(self) -> Iterator[pytest.Item]:
        try:
            chain: Chain | None = read_if_tutorial(self.context.project, self.path)
            if not chain and self.session.isinitpath(self.path):
                raise Refusal("has no step, so it cannot pass", path=self.nodeid, fix="Tag a block: ```bash {.test}")
            plans = self.context.plans_for(chain) if chain else []
        except Refusal as refusal:
            raise self.CollectError(str(refusal)) from None
        for plan in plans:
            name = self.path.stem + (f"[{plan.variant}]" if plan.variant else "")
            yield Variant.from_parent(self, name=name, plan=plan, context=self.context)


class PageFailed(Exception):
    pass


class Variant(pytest.Item):
    def __init__(self, *, plan: Plan, context: RunContext, **node: Any) -> None:
        super().__init__(**node)
        self.plan, self.context = plan, context
        self.add_marker("tutorial")

    def runtest(self) -> None:
        if self.config.getoption("tutorials_check_first"):
            from doctorial.runner.precheck import check_first

            check_first(self.context, [self.plan])
        progress = io.StringIO()
        result = run_plans(self.context, [self.plan], Console(progress).page_reporter)
        self.add_report_section("call", "doctorial", progress.getvalue())
        if result.status == "interrupted":
            for note in (note for page in result.pages for note in page.notes):  # such as what is left running
                print(printable(note), file=sys.__stderr__)
            raise KeyboardInterrupt
        if not result.pages:
            raise PageFailed(result.refusal)
        page = result.pages[0]
        self.user_properties.append(("archive", page.archive))
        if page.status == "skipped":
            raise pytest.skip.Exception(result.refusal, _use_item_location=True)
        if page.status == "rehearsed":
            raise pytest.skip.Exception("rehearsed: no fault was found, but not all was run", _use_item_location=True)
        if page.status == "failed":
            raise PageFailed("\n   ".join([describe_failures(page), *page.notes, f"Logs: {page.archive}"]))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, PageFailed | Refusal):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
