"""A Kubernetes API that stores objects of any kind and runs nothing, with a gateway's admission in front of it."""

import copy
import itertools
import json
import threading
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from doctorial.clusters.real.address import Address, address_of
from doctorial.clusters.real.admission import Admission
from doctorial.clusters.real.forwarder import Forwarder, Request, Upstream, json_reply
from doctorial.clusters.real.journal import Journal
from doctorial.clusters.real.kinds import dig
from doctorial.clusters.real.kube import Kube
from doctorial.clusters.real.meter import Meter
from doctorial.clusters.real.run_tool import ToolError
from doctorial.clusters.real.submissions import Submissions
from doctorial.clusters.real.timers import is_timer
from doctorial.clusters.real.watch import WatchContext
from doctorial.secrets import Secrets

PROTOBUF = "application/vnd.kubernetes.protobuf"
MARK = b"k8s\0"  # here the rest of such a body is JSON, which only this server reads
TPU = "google.com/tpu"


def stamp(seconds_ago=0):
    return datetime.fromtimestamp(time.time() - seconds_ago, UTC).isoformat()


def pod_spec(chips=4, command="train", **more):
    container = {"name": "main", "command": ["sh", "-c", command], "resources": {"limits": {TPU: chips}}}
    return {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0, **more}


def manifest(api_version, kind, name="job", spec=None, **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec or {}}


def pod(name="job", chips=4, command="train", **more):
    return manifest("v1", "Pod", name, pod_spec(chips, command, **more))


def job(name="job", chips=4, **more):
    return manifest("batch/v1", "Job", name, {"template": {"spec": pod_spec(chips)}, **more})


def jobset(name="job", labels=None, **more):
    jobs = [{"name": "slice", "template": {"spec": job(parallelism=2)["spec"]}}]
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", name, {"replicatedJobs": jobs, **more}, labels=labels or {})


def deployment(name="job", chips=4, **metadata):
    return manifest("apps/v1", "Deployment", name, {"replicas": 2, "template": {"spec": pod_spec(chips)}}, **metadata)


def owned(found, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {k: owner["metadata"][k] for k in ("name", "uid")}
    found["metadata"]["ownerReferences"] = [reference]
    return found


def address(found):
    group, _, version = found["apiVersion"].rpartition("/")
    has_none = found["kind"] in ("Namespace", "Node", "CustomResourceDefinition")
    namespace = "" if has_none else found["metadata"].get("namespace", "default")
    return Address(group, version, namespace, found["kind"].lower() + "s", found["metadata"].get("name", ""))


def merge(into, change):
    for key, value in change.items():
        into[key] = merge(into[key], value) if isinstance(into.get(key), dict) and isinstance(value, dict) else value
    return into


class SmallApi:
    def __init__(self):
        self.objects, self._uids = {}, itertools.count(1)
        self.before = lambda request: None  # may answer in the server's place
        self.server = Forwarder(lambda request: self.before(request) or self.answer(request))

    def put(self, found):
        """As a colleague or a controller would."""
        found["metadata"] |= {"uid": f"uid-{next(self._uids)}", "creationTimestamp": stamp()}
        if address(found).namespace:
            found["metadata"]["namespace"] = address(found).namespace
        self.objects[address(found)] = found
        return found

    def __getitem__(self, found):
        return self.objects[address(found)]

    def names(self):
        return sorted(place.name for place in self.objects)

    def listed(self, resource, namespace, labelSelector="", fieldSelector=""):
        label, _, value = labelSelector.partition("=")
        path, _, text = fieldSelector.partition("=")
        here = (one for at, one in self.objects.items() if at.resource == resource and namespace in ("", at.namespace))
        labelled = (one for one in here if not label or dig(one, "metadata", "labels", label) == value)
        return [one for one in labelled if not path or dig(one, *path.split(".")) == text]

    def _collect_timers(self, gone):
        """As the garbage collector would, both ways."""
        for at, one in list(self.objects.items()):
            owners = [owner["uid"] for owner in dig(one, "metadata", "ownerReferences") or []]
            if (is_timer(one) or is_timer(gone)) and gone["metadata"]["uid"] in owners:
                del self.objects[at]

    def answer(self, request):
        at, body = address_of(request.path)._replace(part=""), json.loads(request.body.removeprefix(MARK) or "{}")
        is_apply = "apply-patch" in request.header("Content-Type")
        if request.method == "GET" and not at.name:
            return json_reply(200, {"items": self.listed(at.resource, at.namespace, **request.query)})
        if (request.method == "POST" and not at.name) or (is_apply and at not in self.objects):
            if address(body) in self.objects:
                return json_reply(409, {})
            return json_reply(201, body if "dryRun" in request.query else self.put(body))
        if not (found := self.objects.get(at)):
            return json_reply(404, {})
        if request.method == "DELETE":
            if dig(body, "preconditions", "uid") not in (None, found["metadata"]["uid"]):
                return json_reply(409, {})
            del self.objects[at]
            if body.get("propagationPolicy") != "Orphan":
                self._collect_timers(found)
        found = copy.deepcopy(found) if "dryRun" in request.query else found
        return json_reply(200, merge(found, body) if request.method in ("PUT", "PATCH") else found)


class SmallKube(Kube):
    """Answers the harness's own kubectl commands from the same objects."""

    def __init__(self, api, folder):
        super().__init__(SimpleNamespace(poll_interval=60, connection_timeout=0), {}, folder)
        self._api = api

    def logs(self, namespace, *words, sink, must_stop):
        sink(f"log of {words[0]}\n".encode())

    def run(self, namespace, verb, *words):
        flags = dict(word.split("=", 1) for word in words if word.startswith("--") and "=" in word)
        if verb == "delete":
            with open(flags["--filename"], "rb") as file:  # noqa: PTH123
                reply = self._api.answer(Request("DELETE", flags["--raw"], body=file.read()))
            if reason := {404: "NotFound", 409: "Conflict"}.get(reply.status):
                raise ToolError(["kubectl"], f"Error from server ({reason}): no")
            return ""
        if verb == "create":
            made = json.loads(Path(flags["--filename"]).read_bytes())
            if reply := self._api.before(Request("POST", address(made).path)):
                raise ToolError(["kubectl"], f"Error from server: {reply.status}")
            return json.dumps(self._api.put(made))
        if "--selector" in flags:
            return json.dumps({"items": self._api.listed(words[0], namespace, flags["--selector"])})
        named = self._api.listed(words[0], namespace, fieldSelector=f"metadata.name={words[1]}")
        return "".join(json.dumps(merge(one, json.loads(flags.get("--patch", "{}")))) for one in named)


class Page:
    """A page's client, behind the gateway of a run that has one chip-hour."""

    def __init__(self, api, folder, elsewhere=""):
        self.refusals, self.kube = [], SmallKube(api, folder)
        self.journal, self.meter = Journal(folder / "journal.json"), Meter(1)
        context = WatchContext(self.kube, self.journal, self.meter, Secrets(), folder / "logs", threading.Event())
        self.submissions = Submissions(context)
        upstream = Upstream(api.server.url, {})
        admission = Admission(upstream, self.submissions, lambda *said: self.refusals.append(said[0]), elsewhere)
        self.gateway = Forwarder(admission.answer)

    def send(self, method, target, body=None, content_type="application/json", **headers):
        data = b"" if body is None else MARK * (content_type == PROTOBUF) + json.dumps(body).encode()
        listed = [("Content-Type", content_type), *((name.replace("_", "-"), text) for name, text in headers.items())]
        return Upstream(self.gateway.url, {}).fetch(Request(method, target, listed, data))

    def create(self, found, content_type="application/json", query=""):
        return self.send("POST", address(found)._replace(name="").path + query, found, content_type)

    def apply(self, found):
        return self.send("PATCH", address(found).path, found, "application/apply-patch+yaml")

    def delete(self, found):
        return self.send("DELETE", address(found).path)

    def look(self):
        for watch in self.submissions.watches:
            watch.look()
        return [watch.report for watch in self.submissions.watches if watch.report]

    def close(self):
        self.submissions.close()
        self.gateway.close()
        for watch in self.submissions.watches:
            watch.join()
            watch.logs.close()
        self.journal.release(forget=False)
