"""The workloads of one session: each is in the journal before it is made, and is watched from then on."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from doctorial.clusters.real import deadlines, kinds
from doctorial.clusters.real.address import Address
from doctorial.clusters.real.forwarder import Reply, Unreachable
from doctorial.clusters.real.hidden_failures import is_watchable, watch_scripts
from doctorial.clusters.real.journal import Record, fingerprint
from doctorial.clusters.real.kinds import Json, dig
from doctorial.clusters.real.machines.records import is_machine
from doctorial.clusters.real.made_objects import MadeObjects
from doctorial.clusters.real.ownership import Refused
from doctorial.clusters.real.watch import Watch, WatchContext
from doctorial.results.ledger import LedgerEntry

WAIT_SECONDS = 0.1
NAME_LETTERS, NAME_START = "bcdfghjklmnpqrstvwxz2456789", 58  # as the cluster completes a generateName
TTL = "ttlSecondsAfterFinished"


class RunIsOver(Exception):
    """The session is closing, or the command that asked has ended."""


class Submissions:
    def __init__(self, context: WatchContext) -> None:
        self._context, self._made = context, MadeObjects(context.journal.path.parent)
        self.watches = [Watch(record, context) for record in context.journal.records if not is_machine(record)]
        self.must_wait: Callable[[str], bool] = lambda _: False  # before a command may delete the one with this id
        self.additions: list[LedgerEntry] = []
        self._lock = threading.Lock()

    def close(self) -> None:
        """Waits for a submission that is on its way. None is made after this."""
        with self._lock:
            self._context.closing.set()

    def ledger(self) -> Iterator[LedgerEntry]:
        yield from self.additions
        for watch in self.watches:
            subject = f'workload "{watch.record.name}"'
            if watch.timer_trouble:
                why = f"it got no deadline, so it would outlive a killed harness: {watch.timer_trouble}"
                yield LedgerEntry("not checked", f"the cap on {subject}", why)
            elif watch.has_timer:
                yield LedgerEntry("replaced", f"the owner of {subject}", "a Job that deletes it at its deadline")

    def is_made(self, uid: str) -> bool:
        return uid in self._made or any(watch.record.uid == uid != "" for watch in self.watches)

    def note_made(self, found: Json) -> None:
        """For an object that is no workload, which only the page deletes."""
        if uid := dig(found, "metadata", "uid"):
            self._made.add(uid)

    def watch_of(self, found: Json) -> Watch | None:
        return next((watch for watch in self.watches if watch.record.uid == found["metadata"]["uid"]), None)

    def settle(self, address: Address) -> None:
        """Looks for one whose creation got no answer, so that it is not taken for someone else's."""
        for watch in self._named(address):
            if not watch.record.uid:
                watch.refresh()

    @staticmethod
    def name(manifest: Json) -> str:
        """Completes a generateName in the manifest, since the journal needs the name before the cluster has it."""
        metadata = manifest.get("metadata") or {}
        if not metadata.get("name") and metadata.get("generateName"):
            metadata["name"] = metadata["generateName"][:NAME_START] + "".join(random.choices(NAME_LETTERS, k=5))
        return str(metadata.get("name") or "")

    def submit(
        self,
        address: Address,
        manifest: Json,
        send: Callable[[], Reply],
        *,
        may_change: bool,
        earlier_uid: str = "",
        uid: str = "",
    ) -> Reply:
        """Adds the deadline to `manifest`, if it may, before it calls `send`. Raises Refused, or what `send` does.

        `uid` is that of an object which is there already, and which the request makes a workload.
        """
        with self._lock:
            if self._context.closing.is_set():
                raise RunIsOver
            self._require_room(manifest)
            watching = watch_scripts(manifest, address.name, may_change=may_change) if is_watchable(manifest) else []
            command = max(kinds.scripts(manifest), key=len, default="")
            identity = ("", address.name, address.namespace, kinds.launcher(manifest), time.time())
            record = Record(*identity, *fingerprint(command), earlier_uid, uid, kind=address.resource)
            record.details["version"] = address.version
            additions = self._add_to(manifest, record, may_change=may_change)
            for unanswered in self._named(address):
                unanswered.give_up()
            self._context.journal.add(record)
            reply = self._send(record, send)
        if record.uid:
            self.additions += [*additions, *watching]
            if (
                not may_change
                or deadlines.needs_timer(manifest)
                or sum(not watch.is_over for watch in self.watches) > 1
            ):
                for watch in self.watches:
                    watch.refresh()  # which sets or moves its deadline
        return reply

    def ended_by_deleting(self, address: Address, found: Json) -> list[Watch]:
        """The workload itself, or those in a namespace, or those of the kind that a definition gives."""
        if address.resource == "namespaces":
            return [watch for watch in self.watches if watch.record.namespace == address.name]
        if address.plural == "customresourcedefinitions":
            return [watch for watch in self.watches if watch.record.kind == address.name]
        return list(filter(None, [self.watch_of(found)]))

    def wait_for(self, watches: Sequence[Watch], is_abandoned: Callable[[], bool]) -> bool:
        """Waits for the end of those that a reader would wait for. Returns whether there were any."""

        def is_held() -> bool:
            return any(self.must_wait(watch.record.id) for watch in watches)

        if not is_held():
            return False
        for watch in watches:
            watch.refresh()
        while is_held():
            if self._context.closing.wait(WAIT_SECONDS) or is_abandoned():
                raise RunIsOver
        return True

    def _named(self, address: Address) -> list[Watch]:
        place = (address.resource, address.namespace, address.name)
        return [one for one in self.watches if (one.record.kind, one.record.namespace, one.record.name) == place]

    def _require_room(self, manifest: Json) -> None:
        meter, chips = self._context.meter, kinds.chips(manifest)
        if chips and not meter.has_room(chips, self._context.stop_seconds(kinds.grace_seconds(manifest))):
            problem = f"{chips} chips could not be stopped within the cap: the run has used {meter}"
            raise Refused(problem, "Raise max_chip_hours in the profile.")

    def _add_to(self, manifest: Json, record: Record, *, may_change: bool) -> list[LedgerEntry]:
        """Gives it all that is left of the cap. Its watch shortens that while others hold chips too."""
        meter, subject, entries = self._context.meter, f'the manifest of workload "{record.name}"', []
        if chips := kinds.chips(manifest):
            left = meter.chip_seconds_left / chips - kinds.grace_seconds(manifest)
            seconds, own = max(1, int(min(left, deadlines.LONGEST))), deadlines.own_deadline(manifest)
            record.details |= {"deadline": str(seconds), "own_deadline": str(own)}
            added = deadlines.add_deadline(manifest, seconds)
            if added := added if may_change else [name for name in added if name == deadlines.FIELD]:  # by its watch
                what = ", ".join(added)
                entries.append(LedgerEntry("replaced", subject, f"a deadline of {seconds}s was added ({what})"))
        # The cluster must not delete it between two looks, and its verdict with it.
        ttl, least = dig(manifest, "spec", TTL), int(2 * self._context.kube.target.poll_interval) + 5
        if may_change and kinds.is_judged(manifest) and isinstance(ttl, int) and 0 <= ttl < least:
            manifest["spec"][TTL] = least
            entries.append(LedgerEntry("replaced", subject, f"{TTL} was raised to {least}, so that its end is seen"))
        return entries

    def _send(self, record: Record, send: Callable[[], Reply]) -> Reply:
        made, may_be_made = {}, True
        try:
            reply = send()
            is_made = reply.status == (200 if record.uid else 201)
            made, may_be_made = reply.json() if is_made else {}, is_made or reply.status >= 500
            return reply
        except Unreachable as error:
            may_be_made = error.was_sent
            raise
        finally:
            record.is_gone = not may_be_made
            record.uid = dig(made, "metadata", "uid") or record.uid
            record.name = dig(made, "metadata", "name") or record.name
            self._context.journal.update()
            if may_be_made:
                self.watches = [*self.watches, Watch(record, self._context, made)]
