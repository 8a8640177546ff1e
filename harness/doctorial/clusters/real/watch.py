"""Watches one submission: finds it, meters it, judges it, keeps its logs and deletes it."""

import contextlib
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from doctorial.clusters.real import deadlines, kinds, status, timers
from doctorial.clusters.real.hidden_failures import hidden_failure
from doctorial.clusters.real.journal import Journal, Record
from doctorial.clusters.real.kinds import Json
from doctorial.clusters.real.kube import Kube
from doctorial.clusters.real.logs import Logs
from doctorial.clusters.real.meter import CAP_FIX, Meter
from doctorial.clusters.real.run_tool import ToolError
from doctorial.results.records import Cause
from doctorial.results.workloads import Workload, WorkloadState
from doctorial.secrets import Secrets
from doctorial.text import clock
from doctorial.tools import TOOLS

FETCH_SECONDS, HURRIED_FETCH_SECONDS = 120.0, 3.0
DELETE_SECONDS = 10.0  # allowed for a last look, the hurried fetch and the deletion
IMAGE_FIX = "Check its name, that it was pushed, and that the cluster's nodes may read the registry."
QUEUE_FIX = "See what holds the quota with `kubectl get workloads`, and check the slice that the page asks for."


@dataclass(frozen=True)
class WatchContext:
    """What the watches of one session share."""

    kube: Kube
    journal: Journal
    meter: Meter
    secrets: Secrets
    folder: Path
    closing: threading.Event

    def stop_seconds(self, grace: float) -> float:
        return self.kube.target.poll_interval + DELETE_SECONDS + grace


class Watch:
    def __init__(self, record: Record, context: WatchContext, made: Json | None = None) -> None:
        """`made` is the cluster's answer to its creation: empty if that was lost, and None for one of a kept run."""
        self.record, self._context = record, context
        self.logs = Logs(context.kube, record.namespace, context.folder / record.id, context.secrets)
        self.page_is_deleting = False
        # And so holds no chips. A kept run may have failed to delete one that had not.
        self.has_ended = record.state != "running" and not record.is_abandoned
        self.was_removed = False  # by the harness
        self.mismatch = ""  # why an object of this name was taken for someone else's
        self.has_timer, self.timer_trouble = False, ""
        self._may_yet_appear = made is not None and not record.uid
        self._chips = self._grace = 0
        self._is_server = self._is_queued = self._has_started = self._has_shared = False
        self._looked_at = context.meter.clock() if made is None else record.announced
        self._reached_at = time.monotonic()
        self._containers: list[status.Container] = []
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._keep_watch, daemon=True)
        if made:
            self._meter(made)
        self._publish()
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return self.has_ended or self.record.is_gone

    def give_up(self) -> None:
        """Stops looking for one whose creation got no answer, since the page is making another of its name."""
        with self._lock:
            if not self.record.uid:
                self._note_gone()

    def look(self) -> None:
        with self._lock:
            if found := self._find():
                self._judge(found)
                self._share_cap(found)

    def refresh(self) -> None:
        """Looks now, and not at the next poll."""
        if not self.has_ended:
            with contextlib.suppress(ToolError):  # the watch goes on trying
                self.look()

    def before_deletion(self) -> None:
        """Judges it and fetches its logs, which the page's deletion would lose."""
        if self.record.is_abandoned:
            self.remove()  # as its watch is about to, which would make the page's command fail
        elif not self.has_ended:
            try:
                self._context.kube.with_retries(self.look)
            except ToolError as error:
                self._abandon(f"could not be judged before the page deleted it: {error}", error.fix)
            with self._lock:
                if not self.has_ended:
                    self._fetch_logs()
        self.page_is_deleting = True

    def after_deletion(self, *, is_accepted: bool) -> None:
        """One in a namespace that is being deleted goes only later."""
        with contextlib.suppress(ToolError):
            self.look()
            self.page_is_deleting = is_accepted

    def remove(self) -> None:
        """Delete its object, and no other of that name. Raises ToolError."""
        with self._lock:
            self._may_yet_appear = False
            if not (found := self._find()):
                return
            with contextlib.suppress(ToolError):  # nothing may keep it from being deleted
                self._judge(found)
            if not self.has_ended:
                self._fetch_logs()
            self._context.kube.delete(self.record, self.record.uid)
            self.was_removed = True
            self._note_gone()

    def join(self) -> None:
        """Waits for its thread, which ends once the session is closing."""
        self._thread.join()

    def _keep_watch(self) -> None:
        context, target = self._context, self._context.kube.target
        while not self.is_over and not context.closing.wait(target.poll_interval):
            context.journal.heartbeat()
            try:
                if not self._must_be_removed():
                    self.look()
                if self._must_be_removed():
                    self.remove()
            except ToolError as error:
                if time.monotonic() - self._reached_at > target.connection_timeout:
                    self._abandon(f"could not be watched for {clock(target.connection_timeout)}: {error}", error.fix)
            except Exception as error:  # nobody would see it in this thread, and the page must not pass
                self._abandon(f"could not be watched: the cluster's answer was not understood ({error!r})", "")

    def _must_be_removed(self) -> bool:
        with self._lock:
            if self._chips and not self.is_over and self._context.meter.is_spent():
                self._abandon(f"was stopped at the cap of {self._context.meter.cap_hours:g} chip-hours", CAP_FIX)
                return True  # even one that has succeeded, and kept its chips
        return self.record.is_abandoned

    def _find(self) -> Json | None:
        """Its object, if it has one now."""
        record, asked_at = self.record, self._context.meter.clock()
        if record.is_gone:
            return None
        found = self._context.kube.find(record)
        uid = status.uid_of(found)
        if found and not record.uid and uid not in ("", record.earlier_uid):
            # The name was free, but someone else may have taken it since.
            if record.is_run_by(kinds.scripts(found) or [""]):
                record.uid = uid
                self._context.journal.update()
            else:
                self.mismatch = "it has another command than the page's, so it was taken for someone else's"
                self._may_yet_appear = False
        if found and record.uid and uid == record.uid:
            self._meter(found)
            self._looked_at = asked_at
            return found
        self._looked_at, self._reached_at = asked_at, time.monotonic()
        if record.uid and not (self.page_is_deleting or self.has_ended or record.state != "running"):
            self._abandon("was deleted from outside the page before it was seen to end", "Run the page again.")
        if record.uid or not self._may_yet_appear:
            self._note_gone()
        return None

    def _meter(self, found: Json) -> None:
        """Counts its chips as held for all the time since the last look."""
        meter, is_over = self._context.meter, bool(status.outcome(found)) and not kinds.keeps_chips(found)
        self._chips, self._grace = kinds.chips(found), kinds.grace_seconds(found)
        self._is_server, self._is_queued = kinds.is_server(found), status.is_queued(found)
        if not self._is_queued and not self.has_ended:
            meter.hold(self, self._chips, self._looked_at)
        if is_over or self._is_queued:
            meter.release(self, after=0 if is_over else self._grace)
        if not is_over and not self.has_ended:
            meter.reserve(self, self._chips, self._context.stop_seconds(self._grace))

    def _share_cap(self, found: Json) -> None:
        """Keeps the deadlines of all that hold chips such that together they would end within the cap."""
        record, meter, kube, kind = self.record, self._context.meter, self._context.kube, found.get("kind")
        if self.has_ended or self.page_is_deleting:
            return
        if self._chips and deadlines.needs_timer(found):
            self._set_timer(found)
        if kind not in kinds.PLAIN or "deadline" not in record.details:
            return
        self._has_shared |= meter.seconds_left() * self._chips < meter.chip_seconds_left * 0.99
        if kind == "JobSet" and not self._has_shared:
            return
        most = int(record.details["deadline"])
        if kind != "JobSet":  # whose Jobs each have their own in its templates
            most = min(most, int(record.details["own_deadline"]) or most)
        with contextlib.suppress(ToolError):  # the next look tries again
            runners = [found] if kind != "JobSet" else self._parts(found, kinds.JOBS)
            for runner in runners:
                share = meter.seconds_left() - self._grace
                if seconds := deadlines.moved_deadline(runner, found, share=share, most=most, now=meter.clock()):
                    resource = kinds.PODS if kind == "Pod" else kinds.JOBS
                    kube.patch(
                        record.namespace, resource, runner["metadata"]["name"], {"spec": {deadlines.FIELD: seconds}}
                    )

    def _set_timer(self, found: Json) -> None:
        meter, kube = self._context.meter, self._context.kube
        share = max(1, int(min(meter.seconds_left(), deadlines.LONGEST)) - self._grace)
        try:
            timer = timers.timer_of(kube, self.record.kind, found, share)
            self.has_timer, self.timer_trouble = True, ""
            if seconds := deadlines.moved_deadline(timer, {}, share=share, most=deadlines.LONGEST, now=meter.clock()):
                change = {"spec": {deadlines.FIELD: seconds}}
                kube.patch(self.record.namespace, kinds.JOBS, timer["metadata"]["name"], change)
        except ToolError as error:  # the next look tries again
            self.timer_trouble = "" if self.has_timer else self._context.secrets.mask(str(error))

    def _parts(self, found: Json, kind: str) -> list[Json]:
        """Its pods or Jobs. Those of an earlier workload of its name may still be ending."""
        if not (selector := kinds.selector(found)):
            return [found] if found.get("kind") == "Pod" else []
        named = self._context.kube.labelled(self.record.namespace, kind, selector)
        return [one for one in named if status.created(one) >= status.created(found)]

    def _judge(self, found: Json) -> None:
        if self.has_ended:
            return
        pods = self._parts(found, kinds.PODS)
        self._containers = containers = status.containers(pods)
        self._reached_at = time.monotonic()
        has_no_pods = found.get("kind") != "Pod" and (not kinds.selector(found) or found["spec"].get("replicas") == 0)
        self._has_started |= has_no_pods or status.has_started(pods)
        attempt = status.containers(status.of_this_attempt(found, pods))
        failure = status.first_failure(attempt)
        if outcome := status.outcome(found):
            self._fetch_logs()
            self.logs.close()
            if not outcome["has_failed"] and (hidden := hidden_failure(attempt, self.logs.paths)):
                self._decide("failed", hidden.reason, hidden.fix, hidden.host)
            else:
                self._judge_end(found, outcome, failure)
            self.has_ended = not kinds.keeps_chips(found)
            return
        self.logs.follow(containers)
        if self.page_is_deleting:  # so its pods are being killed
            return
        restarts_for_ever = found.get("kind") == "Pod" or not kinds.is_judged(found)
        if problem := status.bad_image(containers):
            self._decide("failed", problem, IMAGE_FIX)
        elif self._is_queued:
            entries: list[Json] = []
            with contextlib.suppress(ToolError):  # they only explain
                selector = f"{status.QUEUE_ENTRY_LABEL}={self.record.uid}"
                entries = self._context.kube.labelled(self.record.namespace, status.QUEUE_ENTRIES, selector)
            self._decide("running", status.why_queued(entries), QUEUE_FIX)
        elif has_no_pods or kinds.is_attached(found):
            self._decide("running")
        elif loop := next(filter(None, map(status.crash_loop, pods if restarts_for_ever else [])), ""):
            self._decide("failed", loop)
        elif failure and not status.may_restart(found):  # its controller has yet to say so
            self._decide("running", failure[1], host=failure[0])
        else:
            self._decide("running", status.why_pending(pods, containers))

    def _judge_end(self, found: Json, outcome: Json, failure: tuple[str, str] | None) -> None:
        details = self.record.details
        is_deadline_ours = "deadline" in details and str(deadlines.own_deadline(found)) != details["own_deadline"]
        if outcome.get("reason") == "DeadlineExceeded" and is_deadline_ours:
            self._abandon("was stopped by the cluster, once it had used its share of max_chip_hours", CAP_FIX)
        elif not outcome["has_failed"]:
            self._decide("succeeded")
        elif kinds.is_attached(found):
            self._decide("deleted")
        else:
            host, how = failure or ("", outcome.get("message") or f"its {found.get('kind')} failed")
            self._decide("failed", how, host=host)

    def _fetch_logs(self) -> None:
        started, meter = time.monotonic(), self._context.meter

        def must_stop() -> bool:
            return time.monotonic() - started > (FETCH_SECONDS if meter.has_room() else HURRIED_FETCH_SECONDS)

        self.logs.fetch(self._containers, must_stop)
        self._publish()

    def _note_gone(self) -> None:
        record = self.record
        self._context.meter.release(self, after=self._grace)
        self.logs.close()
        record.is_gone = True
        self._decide("failed" if record.failed_host else "deleted", record.reason, record.fix, record.failed_host)
        self._context.journal.update()

    def _decide(self, state: WorkloadState, reason: str = "", fix: str = "", host: str = "") -> None:
        """Records its state, unless it has a verdict already."""
        record = self.record
        with self._lock:
            if record.state == "running":
                record.state, record.fix, record.failed_host = state, fix, host
                record.reason = self._context.secrets.mask(reason)
            self._publish()

    def _abandon(self, reason: str, fix: str) -> None:
        with self._lock:
            if not self.record.is_abandoned and self.record.state != "succeeded":
                self.record.state, self.record.is_abandoned = "running", True
                self._decide("failed", reason, fix or "Check the cluster with `doctorial doctor`.")

    def _publish(self) -> None:
        """`report` is replaced whole, so the runner reads it without a lock. It is None if nothing was made."""
        record = self.record
        launcher = TOOLS[record.launcher].launcher
        flag = launcher.image.split()[0] if launcher and record.fix == IMAGE_FIX else ""
        about = (record.state, record.reason, record.fix, flag, self.logs.paths, record.failed_host)
        # One that the cluster has no room for says nothing about the page.
        is_waiting = record.state == "running" and record.reason and not record.failed_host
        cause: Cause = "page" if record.fix == IMAGE_FIX else "gap" if is_waiting else "workload"
        report = Workload(record.id, record.name, record.launcher, *about, record.is_abandoned, cause=cause)
        # While its image is pulled, a server has had no more chance to fail than in the queue.
        report = replace(report, is_server=self._is_server, is_queued=self._is_queued or not self._has_started)
        self.report = report if record.uid or record.is_abandoned else None
