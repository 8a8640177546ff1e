"""Watches one submission: finds its JobSet, meters it, judges it, keeps its logs and deletes it."""

import contextlib
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from doctorial.clusters.real import jobsets
from doctorial.clusters.real.journal import Journal, Record
from doctorial.clusters.real.kube import Json, Kube
from doctorial.clusters.real.logs import Logs
from doctorial.clusters.real.meter import Meter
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
    def __init__(self, record: Record, context: WatchContext, *, is_launching: bool) -> None:
        self.record, self._context = record, context
        self.logs = Logs(context.kube, record.namespace, context.folder / record.id, context.secrets)
        self.is_launching = is_launching
        self.page_is_deleting = False
        # And so holds no chips. A kept run may have failed to delete one that had not.
        self.has_ended = record.state != "running" and not record.is_abandoned
        self.was_removed = False  # by the harness
        self.mismatch = ""  # why a JobSet of this name was taken for someone else's
        self._launcher_passed = False
        self._grace = 0
        self._looked_at, self._reached_at = context.meter.clock(), time.monotonic()
        self._containers: list[jobsets.Container] = []
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._keep_watch, daemon=True)
        self._publish()
        self._thread.start()

    def launched(self, status: int | None) -> None:
        """The launcher has ended, with no status if it was killed."""
        with self._lock:
            self.is_launching, self._launcher_passed = False, status == 0
        with contextlib.suppress(ToolError):  # the watch goes on trying
            self.look()

    def look(self) -> None:
        with self._lock:
            if jobset := self._find():
                self._judge(jobset)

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

    def after_deletion(self) -> None:
        """Looks again, since the page's command may have failed, or been declined."""
        with contextlib.suppress(ToolError):
            self.look()
            self.page_is_deleting = False

    def remove(self) -> None:
        """Delete its JobSet, and no other of that name. Raises ToolError."""
        with self._lock:
            if (jobset := self._find()) and not self.has_ended:
                with contextlib.suppress(ToolError):  # nothing may keep it from being deleted
                    self._judge(jobset)
                if not self.has_ended:
                    self._fetch_logs()
                jobset = self._find()  # since that took time
            if jobset:
                self._context.kube.delete(self.record.namespace, self.record.name)
                self.was_removed = True
                self._note_gone()

    def join(self) -> None:
        """Waits for its thread, which ends once the session is closing."""
        self._thread.join()

    def _keep_watch(self) -> None:
        context, record, target = self._context, self.record, self._context.kube.target
        while not self.has_ended and not record.is_gone and not context.closing.wait(target.poll_interval):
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
        meter = self._context.meter
        with self._lock:
            if not self.has_ended and not self.record.is_gone and meter.is_spent():
                fix = "Shorten the run, or raise max_chip_hours in the profile."
                self._abandon(f"was stopped at the cap of {meter.cap_hours:g} chip-hours", fix)
        return self.record.is_abandoned

    def _find(self) -> Json | None:
        """Its JobSet, if it has one now."""
        record, asked_at = self.record, self._context.meter.clock()
        if record.is_gone:
            return None
        jobset = self._context.kube.jobset(record.namespace, record.name)
        uid = jobsets.uid_of(jobset)
        is_new = uid not in ("", record.earlier_uid)
        # The name was free, but someone else may have taken it since.
        if not record.uid and is_new and (self._launcher_passed or record.is_run_by(jobsets.scripts(jobset or {}))):
            record.uid = uid
            self._context.journal.update()
        if jobset and record.uid and uid == record.uid:
            self._meter(jobset)
            self._looked_at = asked_at
            return jobset
        self._looked_at, self._reached_at = asked_at, time.monotonic()
        if record.uid and not (self.page_is_deleting or self.has_ended or record.state != "running"):
            self._abandon("was deleted from outside the page before it was seen to end", "Run the page again.")
        elif not record.uid and self._launcher_passed and not uid:
            fix = "If it went to another cluster or namespace, it is not watched: delete it there."
            self._abandon(f"was not found on the cluster, though {record.launcher} ended with status 0", fix)
        elif not record.uid and is_new:
            self.mismatch = "it has another command than the page's, so it was taken for someone else's and left alone"
        if record.uid or not self.is_launching:
            self._note_gone()
        return None

    def _meter(self, jobset: Json) -> None:
        """Counts its chips as held for all the time since the last look."""
        meter, self._grace = self._context.meter, jobsets.grace_seconds(jobset)
        is_over = jobsets.is_over(jobset)
        chips, is_queued = jobsets.chips(jobset), jobset["spec"].get("suspend")
        if not is_queued and not self.has_ended:
            meter.hold(self, chips, self._looked_at)
        if is_over or is_queued:
            meter.release(self, after=0 if is_over else self._grace)
        if not is_over and not self.has_ended:
            meter.reserve(self, chips, self._context.stop_seconds(self._grace))

    def _judge(self, jobset: Json) -> None:
        if self.has_ended:
            return
        record, kube = self.record, self._context.kube
        # The pods of an earlier JobSet of this name may still be ending.
        made = jobsets.created(jobset)
        pods = [pod for pod in kube.pods(record.namespace, record.name) if jobsets.created(pod) >= made]
        self._containers = found = jobsets.containers(pods)
        self._reached_at = time.monotonic()
        failure = jobsets.first_failure(jobsets.containers(jobsets.of_this_attempt(jobset, pods)))
        failed = jobsets.condition(jobset, "Failed")
        if jobsets.is_over(jobset):
            self._fetch_logs()
            self.logs.close()
            if failed:
                host, how = failure or ("", failed.get("message") or "its JobSet failed")
                self._decide("failed", how, host=host)
            else:
                self._decide("succeeded")
            self.has_ended = True
            return
        self.logs.follow(found)
        if self.page_is_deleting:  # so its pods are being killed
            return
        if problem := jobsets.bad_image(found):
            self._decide("failed", problem, IMAGE_FIX)
        elif jobset["spec"].get("suspend"):
            entries: list[Json] = []
            with contextlib.suppress(ToolError):  # they only explain
                entries = kube.queue_entries(record.namespace, record.uid)
            self._decide("running", jobsets.why_queued(entries), QUEUE_FIX)
        elif failure and not jobsets.may_restart(jobset):  # the JobSet's controller has yet to say so
            self._decide("running", failure[1], host=failure[0])
        else:
            self._decide("running", jobsets.why_pending(pods, found))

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
        was_made = record.uid or record.is_abandoned or not record.is_gone
        # One that the cluster has no room for says nothing about the page.
        is_waiting = record.state == "running" and record.reason and not record.failed_host
        cause: Cause = "page" if record.fix == IMAGE_FIX else "gap" if is_waiting else "workload"
        self.report = (
            Workload(record.id, record.name, record.launcher, *about, record.is_abandoned, cause) if was_made else None
        )
