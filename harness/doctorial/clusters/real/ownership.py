"""Tells what a run has made from what is someone else's, by uid. It asks the cluster as the page's own tool would."""

from collections.abc import Callable
from urllib.parse import urlencode

from doctorial.clusters.real import kinds
from doctorial.clusters.real.address import Address, owner_address
from doctorial.clusters.real.forwarder import Reply, Request, Upstream
from doctorial.clusters.real.kinds import Json, dig

OWN_NAME = "Give each run a name of its own: put {run} in the profile's value for it, or $RANDOM in the page's."
OWN_THINGS = f"Have the page touch only what it makes. If an earlier run left this, delete it yourself. {OWN_NAME}"
MOST_OWNERS = 8  # above one object
ALL_PODS = Address("", "v1", "", "pods")
WORKLOAD_KINDS = (Address("jobset.x-k8s.io", "v1alpha2", "", "jobsets"), Address("batch", "v1", "", "jobs"), ALL_PODS)


class Refused(Exception):
    """The request must not reach the cluster, and the page fails."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.problem, self.fix = problem, fix


class Answered(Exception):
    """The cluster's reply to a look-up is the one that the request itself would get, as when a token has expired."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.status)
        self.reply = reply


class Ownership:
    """For one request, whose credentials it uses."""

    def __init__(self, upstream: Upstream, request: Request, is_made: Callable[[str], bool]) -> None:
        self._upstream, self._is_made = upstream, is_made
        signs_in = ("authorization", "impersonate-")
        self._headers = [(name, value) for name, value in request.headers if name.lower().startswith(signs_in)]

    def get(self, address: Address, **query: str) -> Json | None:
        target = f"{address.path}?{urlencode(query)}".rstrip("?")
        reply = self._upstream.fetch(Request("GET", target, [*self._headers, ("Accept", "application/json")]))
        if reply.status not in (200, 404):
            raise Answered(reply)
        return reply.json() if reply.status == 200 else None

    def items(self, address: Address, **query: str) -> list[Json]:
        listed = self.get(address, **query) or {}
        kind = listed.get("kind", "").removesuffix("List")  # which the items of a built-in kind lack
        return [{"kind": kind, **one} for one in listed.get("items") or []]

    def foreign_root(self, found: Json) -> Json | None:
        """The topmost owner of an object that is someone else's. One whose owner has gone is nobody's."""
        namespace = dig(found, "metadata", "namespace") or ""
        for _ in range(MOST_OWNERS):
            references = dig(found, "metadata", "ownerReferences") or []
            if any(self._is_made(one["uid"]) for one in (found["metadata"], *references)):
                return None
            if not references:
                break
            owner = self.get(owner_address(references[0], namespace))
            if not owner and references[0]["kind"] in kinds.PLAIN:
                return None
            if not owner:  # of a kind whose plural is not regular, or that has no namespace
                break
            found = owner
        return found

    def is_foreign(self, address: Address, found: Json) -> bool:
        return bool(self.foreign_root(found)) and not self._is_in_own_namespace(address)

    @staticmethod
    def refusal(found: Json, doing: str) -> Refused:
        problem = f"it would {doing} the {found.get('kind')} {_named(found)}, and this run did not make it"
        return Refused(problem, OWN_THINGS)

    def require_no_foreign_workload(self, found: Json, doing: str) -> None:
        namespace = dig(found, "metadata", "namespace") or ""
        if (root := self.foreign_root(found)) and kinds.is_workload(root, namespace):
            raise Refused(f"it would {doing} the workload {_named(root)}, and this run did not submit it", OWN_NAME)

    def require_deletable(self, address: Address, found: Json) -> None:
        if address.resource == "nodes":
            self.require_free_node(address.name, "delete")
            return
        if address.may_run_pods or address.group == "kueue.x-k8s.io":
            self.require_no_foreign_workload(found, "delete")
        if self.is_foreign(address, found):
            raise self.refusal(found, "delete")
        if address.resource == "namespaces":
            for one in (one for kind in WORKLOAD_KINDS for one in self.items(kind._replace(namespace=address.name))):
                self.require_no_foreign_workload(one, "delete")

    def require_free_node(self, name: str, doing: str) -> None:
        for pod in self.items(ALL_PODS, fieldSelector=f"spec.nodeName={name}"):
            if dig(pod, "status", "phase") not in ("Succeeded", "Failed") and not _is_daemon(pod):
                self.require_no_foreign_workload(pod, f'{doing} the node "{name}" under')

    def _is_in_own_namespace(self, address: Address) -> bool:
        namespace = address.namespace and self.get(Address("", "v1", "", "namespaces", address.namespace))
        return bool(namespace) and self._is_made(dig(namespace, "metadata", "uid"))


def _is_daemon(pod: Json) -> bool:
    return any(one["kind"] in ("DaemonSet", "Node") for one in dig(pod, "metadata", "ownerReferences") or [])


def _named(found: Json) -> str:
    namespace = found["metadata"].get("namespace")
    where = "" if namespace in (None, "default") else f" in the namespace {namespace}"
    return f'"{found["metadata"]["name"]}"{where}'
