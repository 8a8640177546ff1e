"""`gcloud compute tpus queued-resources`, on a cluster that is started apart. A default one does not keep a queue."""

from typing import Any

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.config import confirm
from doctorial.emulator.gcloud.output import print_listing, print_resources
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.emulator.stand_ins.remote import google_api, is_redirected
from doctorial.emulator.tpu_vms.commands import labels, zone
from doctorial.emulator.tpu_vms.vms import PARENT
from doctorial.tools.gcloud import duration_seconds

POLICIES = {"--valid-after-duration": "validAfterDuration", "--valid-until-duration": "validUntilDuration"}


def ask(call: Call, method: str, rest: str = "", body: object = None) -> dict[str, Any]:
    if zone(call) != names.ZONE:
        raise NotModelled(f"a queued resource outside {names.ZONE}")
    return google_api(call, "tpu", method, f"v2/{PARENT}/queuedResources{rest}", body)


def create(call: Call) -> None:
    value, name = call.parsed.value, call.parsed.arguments[0]
    node = {"acceleratorType": value("--accelerator-type"), "runtimeVersion": value("--runtime-version")}
    spec: dict[str, Any] = {"parent": PARENT, "node": node | {"labels": labels(call)}}
    if count := value("--node-count"):
        spec["multisliceParams"] = {"nodeCount": int(count), "nodeIdPrefix": value("--node-prefix")}
    elif not spec.setdefault("nodeId", value("--node-id")):
        raise Failure("Exactly one of (--node-id | [--node-count : --node-prefix]) must be specified.", status=2)
    body: dict[str, Any] = {"tpu": {"nodeSpec": [spec]}}
    for flag, key in POLICIES.items():
        if value(flag):
            if "queueingPolicy" in body:
                raise NotModelled("a queued resource with both a start and an end")
            body["queueingPolicy"] = {key: f"{duration_seconds(value(flag)):.0f}s"}
    ask(call, "POST", f"?queuedResourceId={name}", body)
    call.complain(f"Create request issued for: [{name}]", f"Created queued resource [{name}].")


def describe(call: Call) -> None:
    print_resources(call, ask(call, "GET", f"/{call.parsed.arguments[0]}"))


def list_queue(call: Call) -> None:
    found = ask(call, "GET")["queuedResources"]
    rows = [[each["name"].rpartition("/")[2], names.ZONE, each["state"]["state"]] for each in found]
    print_listing(call, found, [["NAME", "ZONE", "STATE"], *rows])


def delete(call: Call) -> None:
    call.complain(f"You are about to delete queued resource [{(name := call.parsed.arguments[0])}]")
    confirm(call)
    ask(call, "DELETE", f"/{name}?force={call.parsed.on('--force')}")
    call.complain(f"Deleted queued resource [{name}].")


def only_apart(handler: Handler) -> Handler:
    def run(call: Call) -> int | None:
        if not is_redirected(call, "tpu"):
            raise NotModelled(f"`{call.name}`")
        return handler.function(call)

    return Handler(run, handler.modelled, handler.ignored)


CREATE = """--zone --accelerator-type --runtime-version --node-id --node-count --node-prefix --labels --async
    --valid-after-duration --valid-until-duration"""
HANDLERS = {
    f"{track}compute tpus queued-resources {verb}": only_apart(handler)
    for track in ("", "alpha ")
    for verb, handler in {
        "create": Handler(create, CREATE, "--spot"),
        "describe": Handler(describe, "--zone --format"),
        "list": Handler(list_queue, "--zone --format"),
        "delete": Handler(delete, "--zone --force --async"),
    }.items()
}
