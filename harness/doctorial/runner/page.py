"""One try of one plan: open the cluster, execute, report and record."""

import contextlib
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from doctorial.errors import Refusal
from doctorial.machine.peaks import page_key, remember_peak
from doctorial.plan import Plan
from doctorial.results import events
from doctorial.results.ledger import LedgerEntry
from doctorial.results.records import Failure, PageResult, StepResult
from doctorial.runner import resume
from doctorial.runner.coverage import count_blocks, runs_a_shown_step
from doctorial.runner.execution import Execution
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.known import KnownFailures
from doctorial.runner.opening import Start, open_execution
from doctorial.runner.options import RunContext
from doctorial.runner.recording import private_names, start_record
from doctorial.runner.scratch import Scratch, kept_folder
from doctorial.runner.update import Updates
from doctorial.runner.watchdog import Watchdog
from doctorial.secrets import MASK, Secrets
from doctorial.text import shown


class PageRun:
    def __init__(
        self,
        plan: Plan,
        context: RunContext,
        reporter: events.Reporter,
        interrupts: Interrupts,
        known: KnownFailures,
        vanished: Sequence[Failure] = (),
        earlier: PageResult | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        """`earlier` is the result of the try before this one, and `secrets` are that try's."""
        self.plan, self.context, self.interrupts = context.cluster.prepare(plan), context, interrupts
        self.reporters, self.secrets = [reporter], secrets or context.secrets_for([plan])
        self.result = PageResult(shown(plan.page.path), plan.variant, "not-run")
        self.notes: list[str] = []
        self.known, self.vanished, self.may_retry, self.owes_cleanup = known, vanished, False, False
        if earlier:
            failures = (*earlier.earlier_failures, *earlier.failures[:1])
            self.result = replace(self.result, attempt=earlier.attempt + 1, earlier_failures=failures)
        resume_from = context.options.resume_from
        self.first = (resume.find_step(plan, resume_from) or 0) if resume_from else 0
        self._lock = threading.RLock()

    def emit(self, event: events.Event) -> None:
        with self._lock:
            for reporter in self.reporters:
                reporter(event)

    def run(self, updates: Updates | None) -> PageResult:
        """Raises a Refusal if the page could not be started."""
        started = time.monotonic()
        if updates:
            updates.keep_out(self.secrets)
        with contextlib.ExitStack() as stack:
            try:
                execution = self.open(stack, updates)
            except OSError as error:
                fix = "Check that the disk has room, and that the folder can be written."
                raise Refusal(f"the run could not start: {error.strerror}", path=error.filename, fix=fix) from None
            self.emit(events.PageStarted(self.result.title, self.context.profile.name, len(execution.board.steps)))
            self.execute(execution)
        self.recorder.close_logs()
        self.remember_memory(execution)
        if "private_names" in self.recorder.manifest:
            found = execution.around.session.private_names  # it may have found more since the start
            self.recorder.manifest["private_names"] = private_names(self.context, found)
        result = self.secrets.mask_fields(self.conclude(execution, time.monotonic() - started))
        result = self.recorder.finish(with_vanished(self.judge(result, execution), self.vanished))
        return replace(result, archive=str(self.recorder.folder))

    def open(self, stack: contextlib.ExitStack, updates: Updates | None) -> Execution:
        """Start everything, leaving on `stack` what ends it."""
        plan, context = self.plan, self.context
        folder = kept_folder(context.project, plan) if context.options.resume_from else None
        self.scratch = scratch = Scratch(folder, self.secrets)
        stack.callback(lambda: self.notes.extend(scratch.release()))
        kept = scratch.read_kept() if context.options.resume_from else None
        if kept and kept.cluster != context.profile.name:
            raise Refusal(f"the kept run was on the {kept.cluster} cluster", fix=f"Add --cluster {kept.cluster}.")
        watchdog = Watchdog(self.interrupts, lambda: self.recorder.trouble, self.emit)
        start = Start(scratch.folder, kept, self.first)
        execution = open_execution(stack, context, plan, self.secrets, start, watchdog, updates)
        version = execution.bash.snapshot.values(["BASH_VERSION"]).get("BASH_VERSION", "")
        names = execution.around.session.private_names if context.cluster.kind == "real" else {}
        self.recorder = start_record(context, plan, self.secrets, bash_version=version, found_names=names)
        self.reporters.insert(0, self.recorder)
        return execution

    def execute(self, execution: Execution) -> None:
        plan, keep = self.plan, self.context.options.keep
        done, rest = execution.board.steps[: self.first], execution.board.steps[self.first :]
        steps = [step for step in rest if step.tags.role == "test"]
        again = [step for step in done if step.tags.background and steps]  # they ended with the kept run
        for step in done:
            if step not in again:
                execution.board.skip(step, "before --from")
        try:
            execution.run_steps([*again, *steps])
            keep = keep and self.keep(execution)
        finally:
            if not keep:
                self.scratch.forget()
                execution.run_cleanup(plan.cleanup[max(0, self.first - len(plan.steps)) :])

    def keep(self, execution: Execution) -> bool:
        kept, board = resume.save(execution, self.context.profile.name), execution.board
        found = sorted(self.secrets.values - self.context.secrets_for([self.plan]).values)
        try:
            self.scratch.keep(self.context.project, self.plan, replace(kept, secrets=found))
        except OSError as error:
            self.notes.append(f"The run could not be kept, so it was cleaned up: {error.strerror}")
            return False
        execution.around.session.keep()
        has_trap = bool(execution.bash.exit_trap and execution.bash.is_alive)
        self.owes_cleanup = has_trap or any(not step.skipped for step in self.plan.cleanup)
        failed = (step for step, result in zip(board.steps, board.results, strict=True) if result.failure)
        self.notes.append(resume.how_to_go_on(self.plan, self.result.path, next(failed, None)))
        if execution.bash.exit_trap and not execution.bash.is_alive:
            self.notes.append("The page's shell ended, so its EXIT trap has already run.")
        return True

    def remember_memory(self, execution: Execution) -> None:
        """Workloads mostly run one after another, so the largest counts."""
        hosts = max((one.peak_bytes for one in execution.around.session.workloads()), default=0)
        is_whole = not (execution.has_failed or self.first)
        key = page_key(self.plan.page.path, self.plan.variant, self.context.profile.name)
        remember_peak(key, execution.bash.memory.peak + hosts, is_whole=is_whole)

    def conclude(self, execution: Execution, seconds: float) -> PageResult:
        status, steps, session = execution.board.status, execution.board.results, execution.around.session
        if self.first >= len(self.plan.steps) and status == "skipped":
            status = "passed"  # only cleanup was asked for
        if status == "passed" and not runs_a_shown_step(self.plan):
            status = "skipped"
            self.notes.append("Only hidden steps ran, and none that a reader sees.")
        if status == "passed" and session.is_rehearsed:
            status = "rehearsed"
        if status == "passed" and self.owes_cleanup:
            status = "kept"
        if trouble := self.recorder.trouble:
            status = "failed"
            self.notes.append(f"The logs are not whole: {trouble}")
        if session.has_left_running:
            status = "failed"
        self.notes += execution.notes
        self.notes += [*session.notes, *execution.workloads.notes(), *execution.around.statements.given.notes]
        blocks, blocks_run = count_blocks(self.plan, steps)
        return replace(
            self.result,
            status="interrupted" if self.interrupts.count else status,
            steps=steps,
            seconds=round(seconds, 3),
            workloads=tuple(execution.workloads.results()),
            ledger=(
                *session.ledger(),
                *execution.workloads.ledger(),
                *execution.exit_trap.ledger,
                *skipped_in_ledger(self.plan),
            ),
            replacements=tuple(describe_replacements(self.plan)),
            resumed_from=self.context.options.resume_from,
            notes=tuple(self.notes),
            run=self.recorder.folder.name,
            blocks=blocks,
            blocks_run=blocks_run,
            chip_hours=round(session.chip_hours, 6),
        )

    def judge(self, result: PageResult, execution: Execution) -> PageResult:
        """The verdict in the light of the baseline and of earlier tries."""
        if self.recorder.trouble or execution.around.session.has_left_running:
            return result  # no baseline excuses these, and another try would add to them
        is_last_try = result.attempt > self.context.options.retries
        result = self.known.judge(
            self.plan, result, execution.board.printed, self.recorder.folder, is_last_try=is_last_try
        )
        self.may_retry = result.status == "failed" and not is_last_try
        return replace(result, status="flaky") if result.status == "passed" and result.attempt > 1 else result


def with_vanished(result: PageResult, vanished: Sequence[Failure]) -> PageResult:
    """A test that a change took away fails the page, whatever the baseline or another try says."""
    if not vanished:
        return result
    steps = (StepResult(f"line-{one.line}", one.path, one.line, "failed", failure=one) for one in vanished)
    status = result.status if result.status in ("interrupted", "not-run") else "failed"
    return replace(result, status=status, steps=(*result.steps, *steps))


def skipped_in_ledger(plan: Plan) -> tuple[LedgerEntry, ...]:
    skipped = (step for step in (*plan.steps, *plan.cleanup) if step.skipped)
    return tuple(LedgerEntry("not checked", f"step {step.id}", step.skipped) for step in skipped)


def describe_replacements(plan: Plan) -> Sequence[str]:
    lines = []
    for name, line, old in plan.replacements:
        value = plan.values[name]
        before, after = (MASK, MASK) if value.secret else (old, value.text)
        lines.append(f"{name}={after} from {value.source} replaced {name}={before} at {line.place}")
    return lines
