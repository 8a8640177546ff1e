"""Decides whether a page may submit or delete a workload, and starts the watch of each that it submits."""

import threading
import time
from collections.abc import Callable, Sequence

from doctorial.clusters.real import jobsets
from doctorial.clusters.real.intents import intent_of
from doctorial.clusters.real.journal import Record, fingerprint
from doctorial.clusters.real.kube import T
from doctorial.clusters.real.run_tool import ToolError
from doctorial.clusters.real.watch import Watch, WatchContext
from doctorial.clusters.real.wrapped_call import WrappedCall
from doctorial.clusters.real.wrapper_server import NotRun, OnExit
from doctorial.tools import TOOLS
from doctorial.tools.tool import OBJECT_NAME, Delete, Submit

WAIT_SECONDS = 0.1
OWN_NAME = "Give each run a name of its own: put {run} in the profile's value for it, or $RANDOM in the page's."


class Admission:
    def __init__(self, context: WatchContext) -> None:
        self._context, self._kube = context, context.kube
        self.watches = [Watch(record, context, is_launching=False) for record in context.journal.records]
        self.refusals: list[tuple[str, str]] = []
        self.must_wait: Callable[[str], bool] = lambda _: False  # before a command may delete the one with this id
        self._lock = threading.Lock()

    def admit(self, call: WrappedCall) -> OnExit | None:
        """Raises NotRun. Returns None for a command that touches no workload."""
        try:
            return self._admit(call)
        except NotRun as refusal:
            if not refusal.status:
                raise
            problem, fix = refusal.message, refusal.fix
        except ToolError as error:
            problem, fix = f"what it would do could not be checked: {error}", error.fix
        except OSError as error:
            problem, fix = f"a file could not be read or written: {error}", "Check the file and the disk."
        except Exception as error:  # such as a manifest of the wrong shape; it must not go through unwatched
            problem, fix = f"what it would do was not understood ({error!r})", "Check the command and its files."
        message = f"{call.tool} was not run, because {problem}"
        self.refusals.append((message, fix or "Check the cluster with `doctorial doctor`."))
        raise NotRun(message)

    def stop_admitting(self) -> None:
        """No submission is admitted after this."""
        with self._lock:
            self._context.closing.set()

    def _admit(self, call: WrappedCall) -> OnExit | None:
        if not (intent := intent_of(call)):
            return None
        self._require_target(call.tool, *intent.destination[:3])
        while True:  # since the cluster may have changed during a wait
            to_delete = [watch for delete in intent.deletes for watch in self._to_be_deleted(delete)]
            earlier = [self._require_name(submit) for submit in intent.submits]
            to_delete += filter(None, earlier)  # xpk overwrites
            # Only a launcher deletes the earlier one. `kubectl apply` changes it in place.
            if not self._wait_for(to_delete if intent.deletes or TOOLS[call.tool].launcher else []):
                break
        self._require_room(intent.submits)
        for watch in to_delete:
            watch.before_deletion()
        only_workloads = intent.deletes and not any(delete.takes_more for delete in intent.deletes)
        if only_workloads and to_delete and all(watch.was_removed for watch in to_delete):
            raise NotRun(f'workload "{to_delete[0].record.name}" has been deleted already', status=0)
        started = self._start(call.tool, intent.submits, earlier)

        def on_exit(status: int | None) -> None:
            for watch in to_delete:
                watch.after_deletion()
            for watch in started:
                watch.launched(status)

        return on_exit

    def _wait_for(self, watches: Sequence[Watch]) -> bool:
        """Waits for the end of those that a reader would wait for. Returns whether there were any."""

        def is_held() -> bool:
            return any(self.must_wait(watch.record.id) for watch in watches)

        if not is_held():
            return False
        for watch in watches:
            watch.refresh()
        while is_held():
            if self._context.closing.wait(WAIT_SECONDS):
                raise NotRun("the run is over")
        return True

    def _require_target(self, tool: str, project: str, location: str, cluster: str) -> None:
        """A part that is missing is left for the tool to refuse. xpk takes a zone for the region that it lies in."""
        target = self._kube.target
        is_there = target.location in (location, location.rpartition("-")[0]) or not location
        if not is_there or project not in ("", target.project) or cluster not in ("", target.cluster):
            named = " in ".join(filter(None, [cluster, ", ".join(filter(None, [project, location]))]))
            fix = f"Have the page take PROJECT_ID, ZONE and GKE_CLUSTER from the profile, and pass them to {tool}."
            raise NotRun(f"it is aimed at {named}, and the profile names {target}", fix)

    def _require_name(self, submit: Submit) -> Watch | None:
        """Returns the watch of this run's own workload that has the name, if one does."""
        if not OBJECT_NAME.fullmatch(submit.name):
            raise NotRun("its JobSet has no valid name, so it could not be watched", "Give it a metadata.name.")
        return self._owner(submit.namespace, submit.name, f'a workload named "{submit.name}" is already there, and')

    def _require_room(self, submits: Sequence[Submit]) -> None:
        meter = self._context.meter
        seconds = self._context.stop_seconds(max((submit.grace for submit in submits), default=0))
        if submits and not meter.has_room(chips := sum(submit.chips or 0 for submit in submits), seconds):
            problem = f"{chips} chips could not be stopped within the cap: the run has used {meter}"
            raise NotRun(problem, "Raise max_chip_hours in the profile.")

    def _to_be_deleted(self, delete: Delete) -> list[Watch]:
        if delete.in_every_namespace:
            raise NotRun("it would delete workloads in every namespace", "Delete the page's own by name.")
        kube, names = self._kube, list(delete.names)
        if not names:
            present = self._with_retries(lambda: kube.jobset_names(delete.namespace, *delete.selectors))
            names = sorted(name for name in present if delete.part_of_name in name)
        places = {(delete.namespace, name) for name in names if OBJECT_NAME.fullmatch(name)}
        if delete.label_anywhere:
            places |= self._with_retries(lambda: kube.jobsets_anywhere(delete.label_anywhere))
        found = []
        for namespace, name in sorted(places):
            where = f" in the namespace {namespace}" if namespace != "default" else ""
            owner = self._owner(namespace, name, f'it would delete the workload "{name}"{where}, and')
            found += [owner] if owner else [w for w in self._named(namespace, name)[-1:] if w.was_removed]
        return found

    def _owner(self, namespace: str, name: str, problem: str) -> Watch | None:
        """None if no JobSet has the name. Raises NotRun if it is someone else's."""
        kube, named = self._kube, self._named(namespace, name)

        def ask() -> str:
            for watch in named:
                if not watch.record.uid:  # its launcher is still running
                    watch.look()
            return jobsets.uid_of(kube.jobset(namespace, name))

        uid = self._with_retries(ask)
        owner = next((watch for watch in named if uid and watch.record.uid == uid), None)
        if uid and not owner:
            raise NotRun(f"{problem} this run did not submit it", OWN_NAME)
        return owner

    def _with_retries(self, ask: Callable[[], T]) -> T:
        is_lost = any(watch.record.is_abandoned for watch in self.watches)  # it has been waited for already
        return ask() if is_lost else self._kube.with_retries(ask)

    def _named(self, namespace: str, name: str) -> list[Watch]:
        return [watch for watch in self.watches if (watch.record.namespace, watch.record.name) == (namespace, name)]

    def _start(self, launcher: str, submits: Sequence[Submit], earlier: Sequence[Watch | None]) -> list[Watch]:
        journal = self._context.journal
        with self._lock:
            if self._context.closing.is_set():
                raise NotRun("the run is over")
            before = len(journal.records)
            for submit, holder in zip(submits, earlier, strict=True):
                identity = (f"{len(journal.records) + 1}-{submit.name}", submit.name, submit.namespace, launcher)
                uid = holder.record.uid if holder else ""
                journal.records.append(Record(*identity, time.time(), *fingerprint(submit.command), uid))
            try:
                if submits:
                    journal.save()
            except OSError:
                del journal.records[before:]
                raise
            started = [Watch(record, self._context, is_launching=True) for record in journal.records[before:]]
            self.watches = [*self.watches, *started]
        return started
