"""Follows the machines that a page has asked for: meters them, and deletes them at the cap and at the end."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from doctorial.clusters.real.journal import Journal, Record
from doctorial.clusters.real.machines.kinds import KINDS, Machine, Place
from doctorial.clusters.real.machines.records import is_machine, place_of, title
from doctorial.clusters.real.machines.removal import remove
from doctorial.clusters.real.machines.survey import Survey
from doctorial.clusters.real.meter import CAP_FIX, Meter
from doctorial.clusters.real.run_tool import ToolError
from doctorial.config import Target
from doctorial.text import clock

DELETE_SECONDS = 30.0  # allowed for a last list, and for the deletion to begin
APPEAR_SECONDS = 30.0  # for a machine to be listed, once its request has been answered


@dataclass(eq=False)
class Followed:
    """One record, and what this run has seen of it."""

    record: Record
    looked_at: float  # by the meter's clock
    appears_by: float = 0.0  # until then, its absence does not show that it was never made
    may_exist: bool = True  # its request was not turned down
    was_accepted: bool = False
    has_namesake: bool = False  # it was never seen, but a machine without its label was
    machines: Sequence[Machine] = ()
    deleted: list[Machine] = field(default_factory=list)  # by the harness
    problem: str = ""  # why it may still be there

    def find(self, survey: Survey) -> list[Machine]:
        if found := survey.made_by(self.record):
            self.appears_by = min(self.appears_by, time.monotonic())
        return found


class MachineWatch:
    def __init__(
        self,
        target: Target,
        journal: Journal,
        meter: Meter,
        environment: Mapping[str, str],
        fail: Callable[[str, str], None],
    ) -> None:
        """`fail` takes a message and a fix, and fails the page."""
        self._target, self._journal, self._meter = target, journal, meter
        self._environment, self._fail = environment, fail
        self.stop_seconds = target.poll_interval + DELETE_SECONDS
        # A kept run may have failed to delete some.
        self.followed = [Followed(one, meter.clock()) for one in journal.records if is_machine(one) and not one.is_gone]
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_watch, daemon=True)
        self._thread.start()

    def add(self, record: Record, asked: Machine) -> Followed:
        """Raises OSError if it cannot be journalled."""
        self._journal.add(record)
        followed = Followed(record, self._meter.clock(), appears_by=math.inf)
        self._count(followed, [asked])
        self.followed = [*self.followed, followed]
        return followed

    def answered(self, followed: Followed, *, may_exist: bool) -> None:
        followed.appears_by = min(followed.appears_by, time.monotonic() + APPEAR_SECONDS)
        followed.may_exist = may_exist
        if not may_exist:
            self._note_gone(followed)

    def expect_tpus(self, place: Place) -> None:
        """From now on, the Ray clusters there may have TPU workers."""
        for record in (followed.record for followed in self.present()):
            if place_of(record) == place and not record.details["has_tpus"]:
                record.details["has_tpus"] = "yes"
                self._journal.update()

    def present(self) -> list[Followed]:
        return [followed for followed in self.followed if not followed.record.is_gone]

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._recall_latecomers()
        self._remove_all()

    def _recall_latecomers(self) -> None:
        """Those that were given up as never made, and have been listed since."""
        survey = Survey(self._environment)
        for followed in self.followed:
            if followed.record.is_gone and followed.may_exist and not followed.record.details["created"]:
                with contextlib.suppress(ToolError):
                    followed.record.is_gone = not followed.find(survey)

    def _keep_watch(self) -> None:
        target, reached_at = self._target, time.monotonic()
        while not self._closing.wait(target.poll_interval):
            if not (present := self.present()):
                reached_at = time.monotonic()
                continue
            try:
                survey = Survey(self._environment)
                for followed in present:
                    if not self._meter.is_spent():
                        self._look(followed, survey)
                reached_at = time.monotonic()
            except ToolError as error:
                if time.monotonic() - reached_at > target.connection_timeout:
                    why = f"could not be watched for {clock(target.connection_timeout)}: {error}"
                    self._stop_all(why, error.fix or "Check that you may list and delete it.")
            if self._meter.is_spent():
                self._stop_all(f"was stopped at the cap of {self._meter.cap_hours:g} chip-hours", CAP_FIX)

    def _stop_all(self, why: str, fix: str) -> None:
        present = self.present()
        for followed in sorted(present, key=lambda one: -sum(machine.chips for machine in one.machines)):
            if not followed.record.is_abandoned:
                followed.record.is_abandoned = True
                self._fail(f"{title(followed.record)} {why}", fix)
        self._remove_all()

    def _look(self, followed: Followed, survey: Survey) -> Sequence[Machine]:
        record, before = followed.record, dict(followed.record.details)
        if record.is_gone:
            return ()
        may_appear = survey.started < followed.appears_by  # its lists may have been fetched for an earlier record
        followed.machines = found = followed.find(survey)
        if found:
            self._count(followed, found)
        elif not may_appear:
            is_unseen = followed.was_accepted and not record.details["created"]
            followed.has_namesake = is_unseen and bool(survey.named(KINDS[record.kind], place_of(record), record.name))
            self._note_gone(followed)
        followed.looked_at = self._meter.clock() - (time.monotonic() - survey.started)
        if record.details != before:
            self._journal.update()
        return found

    def _count(self, followed: Followed, machines: Sequence[Machine]) -> None:
        """As held for all the time since the last look."""
        self._meter.hold(followed, sum(one.chips for one in machines if one.uses_chips), followed.looked_at)
        self._meter.reserve(followed, sum(one.chips for one in machines if one.may_use_chips), self.stop_seconds)

    def _note_gone(self, followed: Followed) -> None:
        self._meter.release(followed)
        followed.record.is_gone, followed.problem = True, ""
        self._journal.update()

    def _remove_all(self) -> None:
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(self._remove, self.present()))

    def _remove(self, followed: Followed) -> None:
        def find() -> Sequence[Machine]:
            while not (found := self._look(followed, Survey(self._environment))) and not followed.record.is_gone:
                time.sleep(min(self._target.poll_interval, 2))
            # A deletion takes minutes, which are not billed. If it fails, the next look counts them after all.
            self._meter.release(followed)
            return found

        try:
            remove(find, self._environment, self._target, followed.deleted.append)
        except Exception as error:  # whatever it is, the others must be deleted and this one reported
            followed.problem = str(error)
            self._count(followed, followed.machines)
