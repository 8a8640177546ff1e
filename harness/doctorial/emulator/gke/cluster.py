"""One GKE cluster: its pools, its objects, and the loop in which its controllers act on each change."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.gke.events import events
from doctorial.emulator.gke.kinds import EVENT, KINDS, NODE, POD, Addon, Json, Kind
from doctorial.emulator.gke.objects import is_bound_to, owner_uids, uid_of
from doctorial.emulator.gke.pools import NodePool
from doctorial.emulator.gke.profile import ClusterProfile
from doctorial.emulator.gke.store import ObjectStore
from doctorial.emulator.gke.submissions import Submission, Submissions
from doctorial.results.ledger import Ledger

MOST_ROUNDS = 1000  # of the controllers, for one change. A rehearsal's pods end at once, so some would never rest


@dataclass
class ClusterSpec:
    """Change it only within `Cluster.changing`, so that what waits for a pool is started."""

    name: str
    location: str  # a zone, or the region of a regional cluster
    zone: str  # of its nodes
    pools: list[NodePool] = field(default_factory=list)
    addons: set[Addon] = field(default_factory=set)
    autoprovisions: bool = False  # it makes the pools of accelerators that a workload asks for
    gke_addons: set[str] = field(default_factory=set)  # as gcloud's --addons names them, such as GcsFuseCsiDriver
    workload_pool: str = ""  # of Workload Identity
    is_unused: bool = False  # it is the profile's, and no command has looked it up yet
    details: Json = field(default_factory=dict)  # the rest of what gcloud describes
    key: str = field(default_factory=lambda: secrets.token_hex(16))  # in its API server's address


class Cluster:
    def __init__(self, spec: ClusterSpec, objects: Sequence[Json], submissions: Submissions, ledger: Ledger) -> None:
        self.spec, self.submissions, self.ledger = spec, submissions, ledger
        self.store = ObjectStore(objects)
        self.store.derived[NODE] = lambda: (pool.as_object(node) for pool in spec.pools for node in pool.nodes)
        self.store.derived[EVENT] = lambda: events(self.store)
        self.controllers: list[Callable[[], None]] = []  # each brings the objects a step nearer to what they ask for
        self.has_any_nodes = False  # it stands in for a cluster whose pools are not known
        self.allows_fewer_replicas = False  # than a Deployment asks for, since the page has its reader choose
        self.shrinks_to: ClusterProfile | None = None  # whose slices stand for larger ones
        self._depth, self._alarm_at = 0, float("inf")
        self._alarm: threading.Timer | None = None

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if kind.addon is None or kind.addon in self.spec.addons]

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Every change is made within this. The controllers have acted on it by the time that anyone else can look."""
        with self.store.lock:
            self._depth += 1
            try:
                yield
            finally:
                try:
                    if self._depth == 1:
                        self._reconcile()
                finally:
                    self._depth -= 1

    def is_due(self, moment: float) -> bool:
        """If not, the controllers run again when it is."""
        if (left := moment - time.time()) <= 0:
            return True
        if moment < self._alarm_at:
            self._cancel_alarm()
            self._alarm, self._alarm_at = threading.Timer(min(left, threading.TIMEOUT_MAX), self._ring), moment
            self._alarm.daemon = True
            self._alarm.start()
        return False

    def stop_controllers(self) -> None:
        with self.store.lock:
            self.controllers = []
            self._cancel_alarm()

    def pool_of(self, node: str) -> NodePool | None:
        return next((pool for pool in self.spec.pools if pool.has(node)), None)

    def own_submissions(self) -> list[Submission]:
        """Those that have not been deleted."""
        return [one for one in self.submissions if one.cluster == self.spec.key and not one.deleted]

    def submission_of(self, body: Json) -> Submission | None:
        """The workload that this is, or is a part of."""
        if found := self.submissions.with_uid(uid_of(body)):
            return found
        if found := self._holder(uid_of(body)):
            return found
        for uid in owner_uids(body):
            owner = self.store.with_uid(uid)
            if found := self.submission_of(owner) if owner else self.submissions.with_uid(uid):
                return found
        return None

    def pods_of(self, uid: str) -> list[Json]:
        """Of the object with this uid, which may be a pod itself."""
        if (body := self.store.with_uid(uid)) and body["kind"] == POD.title:
            return [body]
        parts = (part for part in self.store.owned_by(uid) if is_bound_to(part, uid, "controller"))
        return [pod for part in parts for pod in self.pods_of(uid_of(part))]

    def _holder(self, pod: str) -> Submission | None:
        """A pod that is ending may have lost its owners."""
        return next((one for one in self.submissions if pod in one.hosts.values()), None)

    def _reconcile(self) -> None:
        for _ in range(MOST_ROUNDS):
            version = self.store.version
            for controller in self.controllers:
                controller()
            if version == self.store.version:
                return
        if (gap := str(NotModelled("a workload whose pods are made again and again"))) not in self.ledger.unmodelled:
            self.ledger.unmodelled.append(gap)

    def _ring(self) -> None:
        with self.changing():
            self._cancel_alarm()

    def _cancel_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm, self._alarm_at = None, float("inf")
