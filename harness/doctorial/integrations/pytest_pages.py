"""Pages as pytest tests: one for each variant, with the verdict that `doctorial run` gives it."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pytest

from doctorial.errors import Refusal
from doctorial.pages import NOT_DOCS, can_have_steps
from doctorial.reports.console import Console
from doctorial.reports.text import describe_failures, describe_notes, printable
from doctorial.results.records import NOT_ARCHIVED, PageResult
from doctorial.runner import run_agenda
from doctorial.runner.agenda import Entry, entries_of, vetted, without_parts
from doctorial.runner.approval import approve
from doctorial.runner.idle_appends import idle_keys, idle_notes
from doctorial.runner.known import KnownFailures
from doctorial.runner.options import Options, RunContext, resolve
from doctorial.runner.selection import read_tutorial


class Tutorials:
    def __init__(self, config: pytest.Config) -> None:
        options = Options(
            cluster=config.getoption("tutorials_cluster"),
            assignments=config.getoption("tutorials_set"),
            env_files=[Path(name) for name in config.getoption("tutorials_env_file")],
            archive=config.getoption("tutorials_archive"),
            check_first=config.getoption("tutorials_check_first"),
            yes=config.getoption("tutorials_yes"),
        )
        try:
            self.context = resolve(options)
            KnownFailures(self.context)  # refuses a damaged baseline once, and not for each page
        except Refusal as refusal:
            raise pytest.UsageError(str(refusal)) from None
        if self.context.profile.target and config.getoption("numprocesses", None):
            raise pytest.UsageError("a real cluster takes one page at a time, under one cap. Leave out -n.")
        config.addinivalue_line("markers", "tutorial: a page that doctorial runs")
        docs = self.context.project.docs
        has_docs = any(docs.is_relative_to(Path(path).resolve()) for path in config.args)
        if config.args_source == pytest.Config.ArgsSource.TESTPATHS and not has_docs:
            config.args.append(str(docs))  # or `testpaths` would leave a green run with no page in it
        self.verdicts: list[dict[str, object]] = []  # of each test, page or not, from whichever process ran it

    def pytest_report_header(self) -> list[str]:
        return [printable(f"warning: {slip}") for slip in self.context.project.unmatched_keys()]

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """pytest passes over folders named `build` or `dist`, which under docs/ hold pages like any other."""
        is_passed_over = any(fnmatch(collection_path.name, pattern) for pattern in config.getini("norecursedirs"))
        is_ignored = any(Path(path).resolve() == collection_path for path in config.getoption("ignore") or ())
        return False if is_passed_over and not is_ignored and collection_path in self._folders_of_pages else None

    @cached_property
    def _folders_of_pages(self) -> set[Path]:
        project = self.context.project
        pages = project.pages_under(project.docs) if project.docs != project.root else ()
        return {folder for page in pages for folder in page.parents}

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> PageFile | None:
        if not can_have_steps(file_path):
            return None
        if not (parent.session.isinitpath(file_path) or self._is_in_docs(file_path, parent)):
            return None
        page = PageFile.from_parent(parent, path=file_path)
        page.context = self.context
        return page

    def _is_in_docs(self, path: Path, parent: pytest.Collector) -> bool:
        """Whether `doctorial run` would find it in the folder that pytest was given."""
        for folder in path.parents:
            if parent.session.isinitpath(folder):
                break
            if folder.name.startswith(".") or folder.name in NOT_DOCS:
                return False
        return not self.context.project.excludes(path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Leaves out the pages that run as part of another, and a page that was found again through a link."""
        variants = {
            (item.entry.path, item.entry.variant): item for item in reversed(items) if isinstance(item, Variant)
        }
        entries = without_parts(vetted(self.context, [item.entry for item in variants.values()]))
        kept = set()
        for entry in entries:
            kept.add(item := variants[entry.path, entry.variant])
            item.entry = entry
        items[:] = [item for item in items if not isinstance(item, Variant) or item in kept]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """All the chosen pages are shown before the first one spends anything."""
        config = session.config
        plans = [item.entry.ready for item in session.items if isinstance(item, Variant) and item.entry.ready]
        if config.option.collectonly or (session.testsfailed and not config.option.continue_on_collection_errors):
            return  # pytest stops by itself

        def consent(preview: str) -> None:
            _say(config, preview)
            if not self.context.options.yes:
                raise Refusal("nothing was run: a real cluster needs your consent", fix="Pass --tutorials-yes.")

        try:
            approve(self.context, plans, consent)
        except Refusal as refusal:
            pytest.exit(printable(str(refusal)), returncode=2)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self.verdicts.append(dict(report.user_properties))

    def pytest_terminal_summary(self, config: pytest.Config) -> None:
        """Not as warnings, which many projects turn into errors."""
        for verdict in self.verdicts:
            if "remark" in verdict and "archive" in verdict:
                _say(config, str(verdict["remark"]))
        idle = [cast("list[str]", verdict["idle_keys"]) for verdict in self.verdicts if "idle_keys" in verdict]
        for note in idle_notes([key for first in idle[:1] for key in first if all(key in other for other in idle)]):
            _say(config, note)
        if errors := [str(verdict["archive_error"]) for verdict in self.verdicts if "archive_error" in verdict]:
            for error in dict.fromkeys(errors):
                _say(config, f"A run did not reach its archive, {error}.")
            _say(config, "Upload it later with: doctorial runs upload")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """The two ways in which `doctorial run` is not green, though no page has failed."""
        if session.exitstatus != pytest.ExitCode.OK or not self.verdicts:
            return
        if any("archive_error" in verdict for verdict in self.verdicts):
            session.exitstatus = NOT_ARCHIVED
        elif all(verdict.get("status") == "skipped" and "archive" in verdict for verdict in self.verdicts):
            _say(session.config, "\nEvery page was skipped, so nothing has passed.")
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


def _say(config: pytest.Config, words: str) -> None:
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        terminal.write_line(printable(words))


class PageFile(pytest.File):
    context: RunContext

    def collect(self) -> Iterator[pytest.Item]:
        """A page that is refused is a test that fails, since an error here would keep all others from running."""
        page = read_tutorial(self.context.project, self.path, is_named=self.session.isinitpath(self.path))
        for entry in entries_of(self.context, page) if page else ():
            name = self.path.stem + (f"[{entry.variant}]" if entry.variant else "")
            yield Variant.from_parent(self, name=name, entry=entry, context=self.context)


class PageFailed(Exception):
    pass


class Variant(pytest.Item):
    def __init__(self, *, entry: Entry, context: RunContext, **node: Any) -> None:
        super().__init__(**node)
        self.entry, self.context = entry, context
        self.add_marker("tutorial")

    def runtest(self) -> None:
        progress = io.StringIO()
        result = run_agenda(self.context, [self.entry], Console(progress).page_reporter)
        self.add_report_section("call", "doctorial", progress.getvalue())
        page = result.pages[0]
        if result.status == "interrupted":
            for note in page.notes:  # such as what is left running
                print(printable(note), file=sys.__stderr__)
            raise KeyboardInterrupt
        self.user_properties += [("archive", page.archive), ("status", page.status)]
        self.user_properties += [("shrunk", True)] if page.shrunk else []
        self.user_properties += [("archive_error", page.archive_error)] if page.archive_error else []
        if page.run and self.context.profile.shrink:
            self.user_properties.append(("idle_keys", idle_keys(self.context.profile, [page])))
        self._give_verdict(page)

    def _give_verdict(self, page: PageResult) -> None:
        if page.status == "refused":
            raise PageFailed("\n".join(page.notes))
        if page.status == "failed":
            raise PageFailed("\n   ".join([describe_failures(page), *page.notes, f"Logs: {page.archive}"]))
        if page.status == "known":
            first = page.failures[0]
            pytest.xfail(printable(f"known failure at {first.path}:{first.line}: {first.message}"))
        if page.status == "skipped":
            raise pytest.skip.Exception(printable(" ".join(page.notes) or page.status), _use_item_location=True)
        if page.status == "rehearsed":
            why = f"{page.outcome}: no fault was found, but not all was run"
            raise pytest.skip.Exception(why, _use_item_location=True)
        if (remarks := describe_notes(page)) or page.shrunk:
            heading = f"{page.title}: {page.outcome}" if page.shrunk else f"{page.title}:"
            self.user_properties.append(("remark", "\n   ".join([heading, *remarks])))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, PageFailed | Refusal):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
