"""The Kubernetes API's paths, for the kinds that the emulator runs."""

import contextlib
import re
from collections.abc import Iterator

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.gke import listing
from doctorial.emulator.gke.api.changes import Changes, Sender
from doctorial.emulator.gke.model import Json
from doctorial.emulator.gke.objects import KINDS, POD, Item, Kind
from doctorial.emulator.gke.pod_logs import LogReader, require_log
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.web import ApiError, Request, Response, json_response
from doctorial.results.ledger import Ledger

VERSION = "v1.33.0"
MERGE_PATCH = "application/merge-patch+json"
RESOURCE = re.compile(
    r"(?P<root>/api/v1|/apis/[^/]+/[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?P<log>/log)?"
)
# Any other, such as `watch`, would change the answer.
PARAMETERS = """labelSelector fieldSelector limit timeout pretty dryRun fieldManager fieldValidation propagationPolicy
    gracePeriodSeconds container follow tailLines"""


class Routes:
    def __init__(self, scheduler: Scheduler, ledger: Ledger) -> None:
        self._scheduler, self._changes = scheduler, Changes(scheduler, ledger)

    def answer(self, request: Request, sender: Sender) -> Response:
        """Raises ApiError, Failure or NotModelled."""
        if other := request.query.keys() - PARAMETERS.split():
            raise NotModelled(f"the Kubernetes API's parameter {min(other)}")
        if request.method == "GET" and (found := discovery().get(request.path.rstrip("/"))):
            return json_response(found)
        place = RESOURCE.fullmatch(request.path)
        kinds = [kind for kind in KINDS if place and (kind.root, f"{kind.name}s") == (place["root"], place["plural"])]
        if not place or not kinds or (place["log"] and kinds != [POD]):
            raise NotModelled(f"{request.method} {request.path} of the Kubernetes API")
        kind, name, namespace = kinds[0], place["name"], place["namespace"] or "default"
        listing.refuse_system_namespace(namespace)
        if namespace != "default" and (name or request.method == "POST"):
            raise ApiError(404, f'{kind.plural} "{name}" not found' if name else f'namespaces "{namespace}" not found')
        if place["log"]:
            return self._log(request, self._changes.require(kind, name), sender)
        if request.method in ("POST", "PATCH"):
            return self._write(request, kind, name, sender)
        if request.method not in ("GET", "DELETE"):
            raise NotModelled(f"{request.method} of a {kind.title}")
        selectors = (request.query.get(f"{part}Selector", "") for part in ("label", "field"))
        items = [self._changes.require(kind, name)] if name else listing.selected(self._scheduler, kind, *selectors)
        items = items if namespace == "default" else []
        if request.method == "DELETE":
            options = request.query | {"gracePeriodSeconds": request.number("gracePeriodSeconds")} | request.json()
            for item in items:
                self._changes.delete(kind, item, options, sender)
        whole = {"apiVersion": kind.version, "kind": f"{kind.title}List", "metadata": {}}
        return json_response(items[0].body if name else whole | {"items": [item.body for item in items]})

    def _write(self, request: Request, kind: Kind, name: str | None, sender: Sender) -> Response:
        form, is_dry_run = request.headers.get("content-type", "").partition(";")[0], "dryRun" in request.query
        if request.method == "POST" and not name and form == "application/json":
            return json_response(self._changes.create(kind, request.json(), sender, is_dry_run=is_dry_run), 201)
        if request.method == "PATCH" and name and form == MERGE_PATCH and not is_dry_run:
            return json_response(self._changes.patch(kind, name, request.json()))
        raise NotModelled(f"this {request.method} of a {kind.title}, as {form},")

    def _log(self, request: Request, item: Item, sender: Sender) -> Response:
        require_log(item, request.query.get("container", ""))
        tail, follows = request.number("tailLines"), request.query.get("follow", "").lower() == "true"

        def chunks() -> Iterator[bytes]:
            with contextlib.closing(LogReader(self._scheduler.runner, item, -1 if tail is None else tail)) as reader:
                while True:
                    yield from reader.read(is_last=not follows)
                    if reader.is_done:
                        return
                    sender.pause()

        return Response(body=chunks() if item.pod and item.pod.host else b"", headers={"Content-Type": "text/plain"})


def discovery() -> dict[str, Json]:
    """By path. A client reads these to learn the kinds."""
    groups = {kind.group: {"groupVersion": kind.version, "version": kind.version.rpartition("/")[2]} for kind in KINDS}
    listed = [{"name": name, "versions": [one], "preferredVersion": one} for name, one in groups.items() if name]
    found: dict[str, Json] = {
        "/version": {"major": "1", "minor": VERSION.split(".")[1], "gitVersion": VERSION},
        "/api": {"kind": "APIVersions", "versions": ["v1"]},
        "/apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": listed},
    }
    for kind in KINDS:
        entry = found.setdefault(kind.root, {"kind": "APIResourceList", "groupVersion": kind.version, "resources": []})
        names = {"name": f"{kind.name}s", "singularName": kind.name, "kind": kind.title}
        entry["resources"].append(
            names | {"namespaced": bool(kind.items), "verbs": ["create", "delete", "get", "list"]}
        )
    return found
