"""Brings one entry of the agenda to its result: by as many tries as it takes, or without running it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from doctorial.archive.destinations import writable
from doctorial.errors import Refusal
from doctorial.plan import Plan
from doctorial.results import events
from doctorial.results.records import Failure, PageResult, Refused
from doctorial.runner.agenda import Entry
from doctorial.runner.coverage import count_blocks
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.known import KnownFailures
from doctorial.runner.options import RunContext
from doctorial.runner.page import PageRun, skipped_in_ledger, with_vanished
from doctorial.runner.refusals import archive_refusal
from doctorial.runner.scoreboard import Scoreboard
from doctorial.runner.storing import store
from doctorial.runner.update import Updates
from doctorial.text import shown


@dataclass
class Tries:
    context: RunContext
    new_reporter: Callable[[], events.Reporter]
    known: KnownFailures
    updates: Updates | None
    interrupts: Interrupts
    refused: list[Refused] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.context = self.context._replace(archive=writable(self.context.project, self.context.archive))

    def result_of(self, entry: Entry) -> PageResult:
        report = self.new_reporter()
        if entry.refusal:
            result = self._refuse(entry, entry.refusal)
        elif not entry.ready:
            result = self._skip(entry)
        elif self.interrupts.count:
            result = PageResult(shown(entry.path), entry.variant, "not-run")
        else:
            try:
                result = self._run(entry.ready, entry.vanished, report)
            except Refusal as refusal:
                mask = self.context.secrets_for([entry.ready]).mask
                message, fix = mask(refusal.message), mask(refusal.fix)
                result = self._refuse(entry, Refusal(message, path=refusal.path, line=refusal.line, fix=fix))
        if not result.run:  # or else they are in its archived run already
            result = with_vanished(result, entry.vanished)
        if result.status not in ("refused", "not-run"):  # the run's summary has those
            report(events.PageFinished(result))
        return result

    def _run(self, plan: Plan, vanished: Sequence[Failure], report: events.Reporter) -> PageResult:
        """Raises a Refusal if the first try could not be started."""
        run = PageRun(plan, self.context, report, self.interrupts, self.known, vanished)
        result, folders = run.run(self.updates), [run.recorder.folder]
        while run.may_retry and not self.interrupts.count:
            report(events.TryFailed(result))
            try:
                run = PageRun(plan, self.context, report, self.interrupts, self.known, vanished, result, run.secrets)
                result = run.run(self.updates)
            except Refusal as refusal:  # such as the cap of a real cluster
                result = replace(result, notes=(*result.notes, f"It could not be tried again: {refusal}"))
                result = run.secrets.mask_fields(result)
                break
            folders.append(run.recorder.folder)
        # Only now, since a later try may find a secret that an earlier one printed, and an upload is never changed.
        return store(result, folders, self.context.archive, run.secrets)

    def _skip(self, entry: Entry) -> PageResult:
        notes = (f"Not run: {entry.skipped}.",) if entry.skipped else ()
        result = PageResult(shown(entry.path), entry.variant, "skipped", notes=notes)
        if not (plan := entry.plan):
            return result
        secrets = self.context.secrets_for([plan])
        board = Scoreboard(plan, secrets, lambda _: None)
        for step in board.steps:
            board.skip(step, step.skipped or "the page is skipped")
        blocks, _ = count_blocks(plan, board.results)
        return secrets.mask_fields(replace(result, steps=board.results, blocks=blocks, ledger=skipped_in_ledger(plan)))

    def _refuse(self, entry: Entry, refusal: Refusal) -> PageResult:
        result = PageResult(shown(entry.path), entry.variant, "refused", notes=(str(refusal),))
        self.refused.append(Refused(refusal, result.path))
        if entry.plan and self.context.options.yes:  # by hand, a forgotten --set should not cost a page its mark
            return archive_refusal(self.context, entry.plan, result)
        return result
