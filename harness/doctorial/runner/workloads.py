"""Follows the workloads that a page submits, and judges each at the command that submitted it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from doctorial.clusters.protocol import Session
from doctorial.pages.model import Line
from doctorial.plan import Statement, Step
from doctorial.results.events import Output, Reporter
from doctorial.results.ledger import LedgerEntry
from doctorial.results.records import WorkloadResult
from doctorial.results.workloads import Workload
from doctorial.runner.divergence import Divergence
from doctorial.runner.output import LogStream
from doctorial.runner.secret_watch import SecretWatch
from doctorial.shell.verdict import Fault
from doctorial.text import clock, file_name

READ_BYTES, READS_A_TICK = 1 << 16, 64
UNJUDGED = {"deleted": "deleted before it ended", "admitted": "admitted, and not run"}
# A workload that the page stops gets this long first, so that one which fails as it starts cannot slip through.
START_SECONDS = 5.0
IF_STOPPED = "If the page ends it on purpose, as with a server, give the step that submits it workload=stopped."


class Submission(NamedTuple):
    step: Step
    statement: Statement

    def line(self, workload: Workload) -> Line:
        """The launcher's command, or within it the flag at fault."""
        from doctorial.commands.shell import Shell
        from doctorial.tools.verbs import creates

        calls = [call for call in Shell().calls_in(self.statement.text) if call.program == workload.launcher]
        for call in [call for call in calls if creates(call.program, call.texts[1:])] or calls:
            flags = (word.at for word in call.words if word.text.partition("=")[0] == workload.blamed_flag != "")
            return self.statement.line_at(next(flags, call.scope.script.at(call.node.start)))
        return self.statement.line_at(0)


class HostLog:
    def __init__(self, path: Path, stream: LogStream) -> None:
        self.path, self.stream, self.offset = path, stream, 0
        self.divergence = Divergence()

    def follow(self, most_reads: float) -> None:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                while (most_reads := most_reads - 1) >= 0 and (data := file.read(READ_BYTES)):
                    self.offset += len(data)
                    self.divergence.feed(self.stream.write(data))
        except FileNotFoundError:  # the host has not started
            return
        self.stream.release()


class WorkloadWatch:
    def __init__(
        self,
        session: Session,
        secret_watch: SecretWatch,
        emit: Reporter,
        earlier: Mapping[str, Submission | None],
        blame: Callable[[Fault, Sequence[str]], Fault],
    ) -> None:
        """`earlier` has the workloads of a kept run, with None for those whose steps now run again."""
        self.session, self.secret_watch, self.emit = session, secret_watch, emit
        self.submissions = dict(earlier)
        self._blame = blame
        self._fails_for_a_gap: dict[str, bool] = {}  # by the id of a workload that was meant to fail, and has
        self.overdue: dict[str, float] = {}
        self.page_variables: frozenset[str] = frozenset()
        self._running: dict[int, Submission] = {}  # the latest statement of each shell
        self._hosts: dict[tuple[str, str], HostLog] = {}
        # When each was first seen out of the queue, by its id and its failures so far: a restart is a new start.
        self._started: dict[tuple[str, int], float] = {}
        self._lock = threading.RLock()

    def note_statement(self, step: Step, statement: Statement) -> None:
        with self._lock:
            self._running[id(step) if step.tags.background else 0] = Submission(step, statement)

    def current(self) -> list[tuple[Workload, Submission]]:
        """The workloads to judge. A new one belongs to the running statement that names its launcher."""
        with self._lock:
            workloads = self.session.workloads()
            for workload in workloads:
                if not workload.is_queued:
                    self._started.setdefault((workload.id, workload.failures), time.monotonic())
                if workload.id not in self.submissions and self._running:
                    running = [self._running[key] for key in sorted(self._running)]
                    naming = (found for found in running if workload.launcher in found.statement.text)
                    self.submissions[workload.id] = next(naming, running[0])
            pairs = ((workload, self.submissions.get(workload.id)) for workload in workloads)
            return [(_as_meant(workload, found.step), found) for workload, found in pairs if found]

    def follow_logs(self, *, to_the_end: bool = False) -> None:
        most_reads = float("inf") if to_the_end else READS_A_TICK
        with self._lock:
            for workload, _ in self.current():
                for host, path in workload.logs.items():
                    if (workload.id, host) not in self._hosts:
                        stream = LogStream(
                            _log(workload, host), self.secret_watch, self.emit, f"{workload.name} {host}"
                        )
                        self._hosts[workload.id, host] = HostLog(path, stream)
                        self.emit(Output(stream.log, "", stream.host))
                    self._hosts[workload.id, host].follow(most_reads)
            for host, path in self.session.machine_logs().items():
                if ("", host) not in self._hosts:
                    stream = LogStream(f"machines/{file_name(host)}.log", self.secret_watch, self.emit, host)
                    self._hosts["", host] = HostLog(path, stream)
                self._hosts["", host].follow(most_reads)

    def close(self) -> None:
        self.follow_logs(to_the_end=True)
        for host in self._hosts.values():
            host.stream.close()
            host.divergence.feed("", final=True)

    def unfinished(self) -> list[Workload]:
        return [workload for workload, _ in self.current() if workload.state == "running"]

    def awaited(self) -> list[Workload]:
        """Those whose end a reader would wait for, and those that the page stops but that have yet to start."""
        now = time.monotonic()
        running = [(workload, found.step) for workload, found in self.current() if workload.state == "running"]
        stopped = [
            one for one, step in running if (step.tags.workload_stopped or one.is_server) and not one.failed_host
        ]
        left = {one.id for one in stopped if now - self._started.get((one.id, one.failures), now) > START_SECONDS}
        if left:  # which hold the slice, so that nothing in the queue will start
            left |= {one.id for one in stopped if one.is_queued}
        return [workload for workload, _ in running if workload.id not in left]

    def faults(self) -> Iterator[tuple[Workload, Step, Fault]]:
        for workload, submission in self.current():
            must_fail = submission.step.tags.workload_fails and not self._is_a_gap(workload, submission)
            if problem := self._problem(workload, must_fail):
                message, fix = f'workload "{workload.name}" {problem[0]}', problem[1]
                is_pages = workload.state == "succeeded" or self._not_passed(workload)
                cause = "gap" if workload.is_abandoned else "page" if is_pages else workload.cause
                fault = Fault("cluster", submission.line(workload), message, fix)
                yield workload, submission.step, replace(fault, is_gap=cause == "gap", in_workload=cause == "workload")

    def with_cause(self, workload: Workload, fault: Fault) -> Fault:
        """One of `faults`, in the light of its host's log."""
        return self._blame(fault, self.log_end(workload)[0])

    def missing_from(self, step: Step) -> Fault | None:
        if step.tags.workload_fails and not any(found.step is step for _, found in self.current()):
            fix = "Put the option on the step that submits. On the local cluster, add only=emulated."
            return Fault("cluster", step.block.opening, "the step says workload=fails but submitted no workload", fix)
        return None

    def log_end(self, workload: Workload) -> tuple[tuple[str, ...], str]:
        """The end of the log that best explains the workload's fate, and whose it is."""
        self.follow_logs(to_the_end=True)
        hosts = sorted(workload.logs, key=lambda host: host != workload.failed_host)
        return (self._hosts[workload.id, hosts[0]].stream.tail(), hosts[0]) if hosts else ((), "")

    def results(self) -> Iterator[WorkloadResult]:
        failed = {workload.id for workload, _, _ in self.faults()}
        for workload, submission in self.current():
            ended = workload.state in ("succeeded", "failed")
            verdict = "failed" if workload.id in failed else "passed" if ended else "not checked"
            logs = tuple(_log(workload, host) for host in workload.logs)
            yield WorkloadResult(workload.name, workload.launcher, workload.state, verdict, submission.step.id, logs)

    def ledger(self) -> Iterator[LedgerEntry]:
        for result in self.results():
            if result.verdict == "not checked":
                why = UNJUDGED.get(result.state, "still running when the page stopped")
                yield LedgerEntry("not checked", f'workload "{result.name}"', why)

    def notes(self) -> Iterator[str]:
        """A run that has diverged often still ends with 0."""
        names = {workload.id: workload.name for workload, _ in self.current()}
        for (workload_id, host), log in self._hosts.items():
            if (quote := log.divergence.quote) and (name := names.pop(workload_id, None)):
                yield f'Workload "{name}" logged `{quote}` on {host}, so its training may have diverged.'

    def _is_a_gap(self, workload: Workload, submission: Submission) -> bool:
        """Whether it has failed for a lack of ours, which is not the failure that the page means."""
        if workload.state != "failed" or workload.cause != "workload":
            return workload.state == "failed" and workload.cause == "gap"
        if workload.id not in self._fails_for_a_gap:
            fault = Fault("cluster", submission.line(workload), workload.reason, in_workload=True)
            self._fails_for_a_gap[workload.id] = self.with_cause(workload, fault).is_gap
        return self._fails_for_a_gap[workload.id]

    def _not_passed(self, workload: Workload) -> str | None:
        """A variable of the page that a pod read and lacked. A real pod may have any other."""
        return min(self.page_variables.intersection(workload.unset_variables), default=None)

    def _problem(self, workload: Workload, must_fail: bool) -> tuple[str, str] | None:
        if workload.is_abandoned:
            return workload.reason, workload.fix
        if workload.id in self.overdue and workload.is_blocked:
            return f"can never start: {workload.reason}", workload.fix
        if workload.id in self.overdue:
            problem = ": ".join(
                filter(None, [f"had not ended after {clock(self.overdue[workload.id])}", workload.reason])
            )
            return problem, workload.fix or f"Shorten it, or raise the page's timeout. {IF_STOPPED}"
        if (name := self._not_passed(workload)) and not must_fail:
            fix = f"Put the command in double quotes, so that the page's shell fills in ${name}, or pass it with --env."
            return f"reads {name}, which the page sets but its pods do not have", fix
        if workload.state == "failed" and not must_fail:
            return f"failed: {workload.reason}", workload.fix or "Mend it, or give the step workload=fails."
        if workload.state == "succeeded" and must_fail:
            return "succeeded, but the step says workload=fails", "Make it fail as the page says, or drop the option."
        return None


def _as_meant(workload: Workload, step: Step) -> Workload:
    """Deleting all its pods is one way to stop a workload, though its cluster calls that a failure."""
    if workload.state == "failed" and workload.lost_every_pod and step.tags.workload_stopped:
        return replace(workload, state="deleted", reason="", failed_host="")
    return workload


def _log(workload: Workload, host: str) -> str:
    return f"workloads/{file_name(workload.id)}/{file_name(host)}.log"
