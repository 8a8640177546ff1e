"""As much of Compute Engine, Cloud TPU, IAM and Resource Manager as Ray's `gcp` provider calls.

Every operation is done by the time it is returned.
"""

import re
import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.ray import catalog
from doctorial.emulator.ray.fleet import COMPUTE, Fleet, Kind, Node
from doctorial.emulator.web import ApiError, Request, Response, json_response

SERVICES = [f"{name}.googleapis.com" for name in ("compute", "tpu", "iam", "cloudresourcemanager")]
Json = dict[str, Any]


class ProviderApi:
    def __init__(self, fleet: Fleet, projects: Callable[[], tuple[str, ...]]) -> None:
        self._fleet, self._projects = fleet, projects
        self._project_metadata: Json = {"items": []}

    def answer(self, request: Request, service: str, path: str) -> Response:
        parts = unquote(path).split("/")
        parts = parts[parts.index("projects") + 1 :]
        project = parts[0].partition(":")[0] if parts else request.json().get("projectId")
        if project not in (projects := self._projects()):
            raise ApiError(
                403, f"Project '{project}' was not found, or access is denied. The project is {projects[0]}."
            )
        serve = {"compute": self._compute, "tpu": self._tpu}.get(service.partition(".")[0], self._access)
        if (result := serve(request, project, [request.method, *parts[1:]])) is None:
            raise NotModelled(f"{request.method} {service}/{path}")
        return json_response(result)

    def _access(self, request: Request, project: str, call: list[str]) -> Json | None:
        match call:
            case ["GET"]:
                return {"projectId": project, "lifecycleState": "ACTIVE"}
            case ["GET", "serviceAccounts", email]:
                return {"projectId": project, "email": email}
            case ["POST"] if request.path.endswith("IamPolicy"):
                return {"bindings": []}
        return None

    def _compute(self, request: Request, project: str, call: list[str]) -> Json | None:
        done = {"name": "operation", "status": "DONE"}
        if call[1:2] == ["zones"]:
            catalog.require_zone(call[2])
        match call:
            case ["GET"]:
                return {"name": project, "commonInstanceMetadata": self._project_metadata}
            case ["POST", "setCommonInstanceMetadata"]:
                self._project_metadata = request.json()
            case ["GET", "regions", region, "subnetworks"]:
                catalog.require_zone(f"{region}-b")
                return {"items": [{"selfLink": f"{COMPUTE}/projects/{project}/regions/{region}/subnetworks/default"}]}
            case ["GET", *_, "operations", _]:
                pass
            case ["GET", "zones", zone, "instances"]:
                found = (node.resource for node in self._fleet.nodes("instance", zone))
                return {"items": [each for each in found if passes(each, request.query.get("filter", ""))]}
            case ["POST", "zones", zone, "instances"] if "sourceInstanceTemplate" not in request.query:
                self._fleet.create_instance(project, zone, request.json())
            case ["GET", "zones", zone, "instances", name]:
                return self._find("instance", zone, name).resource
            case ["DELETE", "zones", zone, "instances", name]:
                self._fleet.delete(self._find("instance", zone, name))
            case ["POST", "zones", zone, "instances", name, "setLabels"]:
                relabel(node := self._find("instance", zone, name), request)
                node.resource["labelFingerprint"] = secrets.token_hex(6)
            case _:
                return None
        return done

    def _tpu(self, request: Request, project: str, call: list[str]) -> Json | None:
        catalog.require_zone(zone := call[2])
        match [call[0], *call[3:]]:
            case ["GET", "operations", _]:
                pass
            case ["GET", "nodes"]:
                return {"nodes": [node.resource for node in self._fleet.nodes("tpu", zone)]}
            case ["POST", "nodes"]:
                self._fleet.create_tpu(project, zone, request.query["nodeId"], request.json())
            case ["GET", "nodes", name]:
                return self._find("tpu", zone, name).resource
            case ["DELETE", "nodes", name]:
                self._fleet.delete(self._find("tpu", zone, name))
            case ["PATCH", "nodes", name]:
                relabel(self._find("tpu", zone, name), request)
            case _:
                return None
        return {"name": f"projects/{project}/locations/{zone}/operations/operation", "done": True, "response": {}}

    def _find(self, kind: Kind, zone: str, name: str) -> Node:
        if not (node := self._fleet.find(kind, zone, name)):
            raise ApiError(404, f"The resource '{name}' was not found in {zone}.")
        return node


def relabel(node: Node, request: Request) -> None:
    catalog.check_labels(labels := request.json()["labels"])
    node.resource["labels"] = labels


def passes(instance: Json, text: str) -> bool:
    """Ray's filters ask for all of some labels, and one of some statuses."""
    labels, statuses = re.findall(r"\(labels\.(\S+) = (.*?)\)", text), re.findall(r"\(status = (\w+)\)", text)
    has_labels = all(instance.get("labels", {}).get(key) == value for key, value in labels)
    return has_labels and (not statuses or instance["status"] in statuses)
