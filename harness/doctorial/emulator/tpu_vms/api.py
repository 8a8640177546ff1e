"""The Cloud TPU API for standalone TPU VMs and queued resources, on a cluster that is started apart.

Every operation is done by the time it is returned.
"""

import io
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.ray.fleet import now
from doctorial.emulator.tpu_vms.vms import PARENT, Vm, Vms, check_new
from doctorial.emulator.web import ApiError, Request, Response, json_response

Json = dict[str, Any]
Service = Callable[[Request, str, str], Response]


@dataclass
class QueuedResource:
    """There is always room, so it waits only for the time that its policy names."""

    resource: Json
    vms: list[Vm]
    due: float
    is_filled: bool = False


class TpuApi:
    def __init__(self, vms: Vms, for_ray: Service) -> None:
        """`for_ray` serves the TPUs of Ray's clusters, and all other zones."""
        self._vms, self._for_ray = vms, for_ray
        self._queue: dict[str, QueuedResource] = {}
        self._lock = threading.Lock()

    def answer(self, request: Request, service: str, path: str) -> Response:
        _, _, rest = path.partition(f"/{PARENT}/")
        body = request.json()
        request.body = io.BytesIO(json.dumps(body).encode())  # to be read again for Ray
        with self._lock:
            self._fill_queue()
            try:
                result = self._serve(request, body, [request.method, *rest.split("/")])
            except Failure as failure:
                raise ApiError(409 if "ALREADY_EXISTS" in failure.message else 400, failure.message) from None
        if result is not None:
            return json_response(result)
        response = self._for_ray(request, service, path)
        if (request.method, rest) == ("GET", "nodes") and isinstance(response.body, bytes):
            own = [vm.resource for vm in list(self._vms.by_name.values())]
            return json_response({"nodes": own + json.loads(response.body)["nodes"]})
        return response

    def _serve(self, request: Request, body: Json, call: list[str]) -> Json | None:
        match call:
            case ["POST", "nodes"] if "ray-cluster-name" not in body.get("labels", {}):
                self._vms.create(vm := _vm_from(request.query["nodeId"], body))
                return _done(vm.resource)
            case ["GET", "nodes", name] if name in self._vms.by_name:
                return self._vms.by_name[name].resource
            case ["DELETE", "nodes", name] if name in self._vms.by_name:
                self._vms.delete(self._vms.by_name[name])
                return _done({})
            case ["GET", "queuedResources"]:
                return {"queuedResources": [self._describe(queued) for queued in self._queue.values()]}
            case ["POST", "queuedResources"]:
                return _done(self._describe(self._enqueue(request.query["queuedResourceId"], body)))
            case ["GET", "queuedResources", name]:
                return self._describe(self._find(name))
            case ["DELETE", "queuedResources", name]:
                self._dequeue(name, force=request.query.get("force", "").lower() == "true")
                return _done({})
        return None

    def _enqueue(self, name: str, body: Json) -> QueuedResource:
        if name in self._queue:
            raise Failure(f"ALREADY_EXISTS: Resource '{PARENT}/queuedResources/{name}' already exists")
        policy, vms = body.get("queueingPolicy", {}), []
        if len(policy) > 1:
            raise Failure("INVALID_ARGUMENT: A queueing policy has only one timing constraint.")
        if policy.keys() - {"validAfterDuration", "validUntilDuration"}:
            raise NotModelled("a queued resource with a time of day in its policy")
        for spec in body["tpu"]["nodeSpec"]:
            several = spec.get("multisliceParams") or spec.get("multiNodeParams") or {}
            ids = [f"{several.get('nodeIdPrefix') or name}-{index}" for index in range(several.get("nodeCount", 0))]
            vms += [_vm_from(node_id, spec["node"]) for node_id in ids or [spec["nodeId"]]]
        for vm in vms:
            check_new(vm, self._vms.by_name)
        due = time.monotonic() + float(policy.get("validAfterDuration", "0s").removesuffix("s"))
        resource = body | {"name": f"{PARENT}/queuedResources/{name}", "createTime": now()}
        self._queue[name] = QueuedResource(resource, vms, due)
        self._fill_queue()
        return self._queue[name]

    def _fill_queue(self) -> None:
        for queued in self._queue.values():
            if not queued.is_filled and queued.due <= time.monotonic():
                queued.is_filled = True
                for vm in (vm for vm in queued.vms if vm.name not in self._vms.by_name):
                    self._vms.create(vm)

    def _dequeue(self, name: str, *, force: bool) -> None:
        if (running := self._running(self._find(name))) and not force:
            raise Failure("FAILED_PRECONDITION: An ACTIVE queued resource is deleted only with force.")
        for vm in running:
            self._vms.delete(vm)
        del self._queue[name]

    def _running(self, queued: QueuedResource) -> list[Vm]:
        return [vm for vm in queued.vms if self._vms.by_name.get(vm.name) is vm]

    def _describe(self, queued: QueuedResource) -> Json:
        state = "ACTIVE" if self._running(queued) else "SUSPENDED" if queued.is_filled else "WAITING_FOR_RESOURCES"
        return queued.resource | {"state": {"state": state}}

    def _find(self, name: str) -> QueuedResource:
        if name not in self._queue:
            raise ApiError(404, f"Resource '{PARENT}/queuedResources/{name}' was not found")
        return self._queue[name]


def _vm_from(name: str, node: Json) -> Vm:
    return Vm(name, node.get("acceleratorType", ""), node.get("runtimeVersion", ""), labels=node.get("labels", {}))


def _done(response: Json) -> Json:
    return {"name": f"{PARENT}/operations/operation", "done": True, "response": response}
