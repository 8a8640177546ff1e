"""How a stand-in changes the cluster: by a request to the server that the caller's kubeconfig names.

When that is the emulator's own address, the request goes straight to its routes, with no connection.
"""

import io
import json
from collections.abc import Sequence

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.changes import Sender
from doctorial.emulator.gke.api.routes import MERGE_PATCH
from doctorial.emulator.gke.api.server import ControlPlane, reason_for
from doctorial.emulator.gke.kubeconfig import Context, chosen_context
from doctorial.emulator.gke.model import JobSet, Json
from doctorial.emulator.gke.objects import KINDS, Kind
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.remote import JSON, exchange
from doctorial.emulator.web import ApiError, Request

IN_BACKGROUND = {"propagationPolicy": "Background"}


class NotFound(Failure):
    pass


def require_context(call: Call) -> Context:
    context = chosen_context(call)
    if not call.cloud.is_apart and not call.service(ControlPlane).is_at(context.server):
        raise NotModelled(f"another cluster, that of the context {context.name},")
    return context


def path_of(kind: Kind, name: str = "", namespace: str = "default") -> str:
    return f"{kind.root}{f'/namespaces/{namespace}' if kind.items else ''}/{kind.name}s/{name}".rstrip("/")


def send(call: Call, method: str, path: str, body: Json, image_flag: str = "") -> Json:
    context, own = require_context(call), call.service(ControlPlane)
    form = MERGE_PATCH if method == "PATCH" else JSON
    try:
        if not own.is_at(context.server):
            return exchange(call, method, context.server + path, body, authority=context.authority, content_type=form)
        request = Request(method, path, {"content-type": form}, io.BytesIO(json.dumps(body).encode()))
        answer = own.routes.answer(request, Sender(call.pause, call.tool, image_flag)).body
        assert isinstance(answer, bytes)
        return json.loads(answer)
    except ApiError as error:
        if error.status == 401:
            raise Failure("error: You must be logged in to the server (Unauthorized)") from None
        kind = NotFound if error.status == 404 else Failure
        raise kind(f"Error from server ({reason_for(error)}): {error.message}") from None


def delete_workloads(call: Call, jobsets: Sequence[JobSet], options: Json = IN_BACKGROUND) -> None:
    """One that a reader would first wait for goes once it has ended, and last, since it may be queued behind others."""
    left, must_wait = list(jobsets), call.service(Scheduler).must_wait
    while left:
        if not (jobset := next((one for one in left if one.deleted or not must_wait(one.id)), None)):
            call.pause()
            continue
        left.remove(jobset)
        if not jobset.deleted:
            kind = next(kind for kind in KINDS if kind.title == jobset.spec.kind)
            send(call, "DELETE", path_of(kind, jobset.spec.name), options)
