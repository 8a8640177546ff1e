"""Live progress: one status line on a terminal, and whole lines at a calm pace in a CI log."""

from __future__ import annotations

import os
import threading
import time
from typing import TYPE_CHECKING, TextIO

from doctorial.reports import text
from doctorial.results import events
from doctorial.results.records import PageResult, RunResult
from doctorial.shell.screen import last_lines
from doctorial.text import plural

if TYPE_CHECKING:
    from rich.live import Live

FIRST_BEAT_SECONDS, BEAT_SECONDS = 3.0, 10.0
STYLES = {
    "passed": "green",
    "failed": "bold red",
    "interrupted": "bold yellow",
    "skipped": "yellow",
    "rehearsed": "cyan",
    "kept": "cyan",
    "known": "yellow",
    "flaky": "yellow",
    "refused": "bold red",
    "warning": "bold yellow",
}


class Console:
    """Shared by the pages of a run. A reader that goes away, as in `| head`, never stops the run."""

    def __init__(self, stream: TextIO, *, verbose: bool = False, side_by_side: bool = False) -> None:
        self.stream, self.verbose, self.side_by_side = stream, verbose, side_by_side
        self.statuses: dict[int, str] = {}
        self._lock = threading.RLock()
        self._live: Live | None = None
        if stream.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI"):
            from rich.console import Console as RichConsole
            from rich.live import Live

            screen = RichConsole(file=stream, highlight=False, markup=False, emoji=False)
            self._live = Live(console=screen, auto_refresh=False, transient=True)

    @property
    def is_live(self) -> bool:
        return self._live is not None

    def say(self, words: str, status: str = "") -> None:
        with self._lock:
            try:
                if self._live:
                    self._live.console.print(text.printable(words), style=STYLES.get(status), soft_wrap=True)
                else:
                    self.stream.write(f"{text.printable(words)}\n")
                    self.stream.flush()
            except (OSError, SystemExit):  # rich exits on a closed pipe
                return

    def show_status(self, owner: object, words: str) -> None:
        from rich.text import Text

        with self._lock:
            if not words and id(owner) not in self.statuses:
                return
            self.statuses = {key: line for key, line in (self.statuses | {id(owner): words}).items() if line}
            try:
                if self._live and self.statuses:
                    self._live.start()
                    lines = text.printable("\n".join(self.statuses.values()))
                    self._live.update(Text(lines, style="dim", no_wrap=True, overflow="ellipsis"), refresh=True)
                elif self._live:
                    self._live.update("")
                    self._live.stop()
            except OSError:
                return

    def page_reporter(self) -> events.Reporter:
        return PageProgress(self)

    def summarise(self, result: RunResult) -> None:
        if len(result.pages) > 1:
            width = max(12, *(len(page.outcome) for page in result.pages))
            for page in result.pages:
                blocks = text.describe_blocks([page])
                self.say(f"{page.outcome:{width}} {page.title}" + (f"  ({blocks})" if blocks else ""), page.status)
        for note in result.notes:
            self.say(note)
        if unarchived := [page for page in result.pages if page.archive_error]:
            for page in unarchived:
                self.say(f"A run of {page.title} did not reach its archive: {page.archive_error}", "failed")
            self.say("Upload it later with: doctorial runs upload")
        for warning in dict.fromkeys(filter(text.WARNING.fullmatch, (n for page in result.pages for n in page.notes))):
            self.say(warning, "warning")
        if result.pages:
            self.say(f"Pages: {text.count_pages(result.pages)}", result.status)
        failed = (page for page in result.pages if page.status == "failed" and page.failures)
        if gaps := sum(page.failures[0].cause == "gap" for page in failed):
            self.say(f"Of those that failed, {gaps} stopped at a gap of Doctorial's, and may work for a reader.")


class PageProgress:
    def __init__(self, console: Console) -> None:
        self.console = console
        self.prefix = "  "
        self.total = 0
        self.recent: dict[str, str] = {}  # the end of each log
        self.latest = events.Output("", "")
        self.next_beat = 0.0

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PageStarted(title, cluster, steps):
                self.total = steps
                self.prefix = f"{title}  " if self.console.side_by_side else "  "
                self.console.say(f"{title}: {plural(steps, 'step')} on the {cluster} cluster")
            case events.StepStarted():
                self.next_beat = time.monotonic() + FIRST_BEAT_SECONDS
                self.latest = self.latest if self.latest.host else events.Output("", "")
            case events.Output():
                self.remember(event)
            case events.Waiting(on, seconds):
                self.show_waiting(f"{on}  {text.clock(seconds)}")
            case events.StepFinished(step) if step.status != "not-run":
                if self.console.is_live:
                    self.console.show_status(self, "")
                place = f"{step.number:{len(str(self.total))}}/{self.total}"
                line = f"{self.prefix}{text.MARKS[step.status]:4} {place} {text.describe_step(step)}"
                self.console.say(line, step.status if step.status != "passed" else "")
            case events.TryFailed(page):
                self.show_result(page)
                self.console.say(f"{page.title}: starting try {page.attempt + 1}")
                self.recent, self.latest = {}, events.Output("", "")
            case events.PageFinished(page):
                self.show_result(page)

    def remember(self, output: events.Output) -> None:
        recent = self.recent.get(output.log, "")
        if self.console.verbose and "\n" in output.text:
            whole = recent.rpartition("\n")[2] + output.text.rpartition("\n")[0]
            source = f"{self.prefix}     {output.host}| "
            self.console.say("\n".join(source + line for line in last_lines(whole, len(whole))))
        self.recent[output.log] = (recent + output.text[-2000:])[-2000:]
        if output.text.strip():
            self.latest = output

    def show_waiting(self, what: str) -> None:
        latest = "".join(last_lines(self.recent.get(self.latest.log, ""), 1))[:160]
        line = f"{self.prefix}...  {what}" + (f"  {self.latest.host}| {latest}" if latest else "")
        if self.console.is_live:
            self.console.show_status(self, line)
        elif time.monotonic() >= self.next_beat:
            self.next_beat = time.monotonic() + BEAT_SECONDS
            self.console.say(line)

    def show_result(self, page: PageResult) -> None:
        if self.console.is_live:
            self.console.show_status(self, "")
        lines = [f"  {line}" for line in text.describe_ledger(page)]
        lines += ["", text.describe_failures(page)] if page.failures else []
        lines += [f"   {note}" for note in (*text.describe_tries(page), *page.notes)]
        lines += [f"   Logs: {page.archive}"] if page.archive else []
        lines += [f"   Report: {page.report}"] if page.report else []
        lines = lines if page.run else [f"{page.title}:", *lines]  # it never started, so it has no heading yet
        self.console.say("\n".join(lines))
        self.console.say(f"{text.describe_outcome(page)}\n", page.status)
