"""`kubectl delete`."""

import contextlib
import json

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke import listing
from doctorial.emulator.gke.api.client import NotFound, delete_workloads, path_of, send
from doctorial.emulator.gke.kubectl.files import documents, read_file, require_real_run
from doctorial.emulator.gke.kubectl.selection import Found, connect, every, not_found, require_names, select, targets
from doctorial.emulator.gke.model import Json
from doctorial.emulator.gke.objects import CONFIGURATION, JOB, JOBSET, NODE, POD, Item
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.web import json_object

POLICIES = {"background": "Background", "true": "Background", "foreground": "Foreground"}


def delete(call: Call) -> None:
    connect(call)
    if path := call.parsed.value("--raw"):
        body = read_file(call, name) if (name := call.parsed.value("--filename")) else b""
        call.say(json.dumps(send(call, "DELETE", path, json_object(body))))
        return
    options, scheduler = delete_options(call), call.service(Scheduler)
    if not (found := to_delete(call)) and not call.parsed.on("--ignore-not-found"):
        call.say("No resources found")
    nodes = {item.name for kind, item in found if kind is NODE}
    ending = [item for _, item in found if item.pod]
    ending += [item for item in listing.existing(scheduler, POD) if item.body["spec"].get("nodeName") in nodes]
    delete_workloads(call, jobsets := [item.workload for _, item in found if item.workload], options)
    for kind, item in found:
        if not item.workload:
            with contextlib.suppress(NotFound):  # the loss of one pod may have taken the next
                send(call, "DELETE", path_of(kind, item.name), options)
        call.say(f'{kind.singular} "{item.name}" deleted')
    if options["propagationPolicy"] == "Foreground":
        ending += [item for item in listing.existing(scheduler, POD) if item.jobset in jobsets]
    while call.parsed.value("--wait") != "false" and any(map(is_alive, ending)):
        call.pause()


def to_delete(call: Call) -> Found:
    if "--filename" not in call.parsed.given:
        require_names(call)
        deletable = (JOBSET, JOB, POD, NODE, CONFIGURATION)
        if other := next((kind for kind, _ in targets(call) if kind not in deletable), None):
            raise NotModelled(f"`kubectl delete {other.name}`")
        if any(not kind.items for kind, _ in targets(call)):
            require_real_run(call, "deleting one of the cluster's own objects")
        return select(call)
    if call.parsed.arguments:
        raise Failure("error: when paths, URLs, or stdin is provided as input, you may not specify resource arguments")
    found: Found = []
    for kind, name in dict.fromkeys((document.kind, document.name) for document in documents(call)):
        present = every(call, kind)
        if not any(item.name == name for item in present) and not call.parsed.on("--ignore-not-found"):
            if not kind.items:
                require_real_run(call, "deleting one of the cluster's own objects")
            raise not_found(kind, name, present)
        found += [(kind, item) for item in present if item.name == name]
    return found


def delete_options(call: Call) -> Json:
    asked, is_forced = int(call.parsed.value("--grace-period") or -1), call.parsed.on("--force")
    if call.parsed.on("--now") and asked != -1:
        raise Failure("error: --now and --grace-period cannot be specified together")
    if is_forced and asked > 0:
        raise Failure("error: --force and --grace-period greater than 0 cannot be specified together")
    if (cascade := call.parsed.value("--cascade")) not in POLICIES:
        raise NotModelled(f"`kubectl delete --cascade={cascade}`")
    grace = {"gracePeriodSeconds": max(asked, 0)} if asked >= 0 or is_forced or call.parsed.on("--now") else {}
    return {"propagationPolicy": POLICIES[cascade], **grace}


def is_alive(item: Item) -> bool:
    assert item.jobset and item.pod
    return bool(item.pod.host) and item.pod.ended is None and item.jobset.phase == "running"
