"""`kubectl apply`, `create`, `run` and `patch`."""

import json

from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke import listing
from doctorial.emulator.gke.api.client import path_of, send
from doctorial.emulator.gke.kubectl.files import Document, documents
from doctorial.emulator.gke.kubectl.selection import connect, namespace, require_names, select
from doctorial.emulator.gke.manifests import merged
from doctorial.emulator.gke.model import Json
from doctorial.emulator.gke.objects import CONFIGURATION, JOB, POD, Kind
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def apply(call: Call) -> None:
    if call.parsed.arguments:
        raise NotModelled(f"`kubectl apply {call.parsed.arguments[0]}`")
    for document in checked_documents(call):
        if not document.name:
            raise Failure(f"error: {document.place}: resource name may not be empty", "generateName needs `create`.")
        noted = {"metadata": {"annotations": {LAST_APPLIED: json.dumps(document.manifest, sort_keys=True)}}}
        if not (item := listing.find(call.service(Scheduler), document.kind, document.name)):
            post(call, document.kind, merged(document.manifest, noted), document.place)
        elif document.kind is CONFIGURATION:
            report(call, document.kind, item.name, call.service(Driver).apply(document.configuration()))
        elif item.body["metadata"].get("annotations", {}).items() >= noted["metadata"]["annotations"].items():
            report(call, document.kind, item.name, "unchanged")
        else:
            raise NotModelled(f"changing a {document.kind.title}", "Delete it, and apply it again.")


def create(call: Call) -> None:
    match call.parsed.arguments:
        case []:
            for document in checked_documents(call):
                post(call, document.kind, document.manifest, document.place)
        case ["job", name, *command]:
            connect(call)
            require_dashes(call, command)
            pod = {"containers": [container(call, name) | {"command": command}], "restartPolicy": "Never"}
            post(call, JOB, {"metadata": {"name": name}, "spec": {"template": {"spec": pod}}})
        case [what, *_]:
            raise NotModelled(f"`kubectl create {what}`")


def run(call: Call) -> None:
    connect(call)
    parsed, (name, *words) = call.parsed, call.parsed.arguments
    labels = pairs(parsed.value("--labels").split(",")) if parsed.value("--labels") else {"run": name}
    variables = [{"name": key, "value": value} for key, value in pairs(parsed.given.get("--env", [])).items()]
    main = container(call, name) | {"command" if parsed.on("--command") else "args": words, "env": variables}
    pod = {"containers": [main], "restartPolicy": parsed.value("--restart") or "Always"}
    manifest = {"metadata": {"name": name, "labels": labels}, "spec": pod}
    post(call, POD, merged(manifest, json_flag(call, "--overrides")))


def patch(call: Call) -> None:
    connect(call)
    require_names(call)
    if call.parsed.value("--type") != "merge":
        raise NotModelled("`kubectl patch` without --type=merge")
    if not (change := json_flag(call, "--patch")):
        raise Failure("error: must specify --patch or --patch-file containing the contents of the patch")
    for kind, item in select(call):
        send(call, "PATCH", path_of(kind, item.name), change)
        report(call, kind, item.name, "patched")


def checked_documents(call: Call) -> list[Document]:
    if "--filename" not in call.parsed.given:
        raise Failure("error: must specify one of -f and -k")
    if "--image" in call.parsed.given:
        raise Failure("error: unknown flag: --image")
    connect(call)
    for document in (found := documents(call)):
        if document.kind is CONFIGURATION:
            document.configuration()  # which names the line of a fault
    return found


def post(call: Call, kind: Kind, manifest: Json, place: str = "") -> None:
    own = manifest["metadata"].get("namespace")
    if own and kind.items and call.parsed.value("--namespace") not in ("", own):
        raise Failure(f'error: the namespace from the provided object "{own}" does not match "{namespace(call)}"')
    if (dry_run := call.parsed.value("--dry-run")) not in ("", "none", "client", "server", "true"):
        raise Failure(f'error: Invalid dry-run value ({dry_run}). Must be "none", "server", or "client".')
    suffix = {"": "", "none": "", "server": " (server dry run)"}.get(dry_run, " (dry run)")
    path = path_of(kind, namespace=own or namespace(call)) + "?dryRun=All" * bool(suffix)
    try:
        made = send(call, "POST", path, {"apiVersion": kind.version, "kind": kind.title} | manifest)
    except Failure as failure:
        raise Failure(failure.message + f" ({place})" * bool(place), failure.fix) from None
    report(call, kind, made["metadata"]["name"], f"created{suffix}")


def report(call: Call, kind: Kind, name: str, outcome: str) -> None:
    call.say(f"{kind.singular}/{name} {outcome}")


def container(call: Call, name: str) -> Json:
    if not call.parsed.value("--image"):
        raise Failure('error: required flag(s) "image" not set')
    return {"name": name, "image": call.parsed.value("--image")}


def require_dashes(call: Call, command: list[str]) -> None:
    if command and call.words[-len(command) - 1 :] != ["--", *command]:
        raise Failure(f"error: exactly one NAME is required, got {len(command) + 1}", "Put -- before the command.")


def pairs(words: list[str]) -> dict[str, str]:
    if bad := [word for word in words if "=" not in word]:
        raise Failure(f"error: {bad[0]!r} is not KEY=VALUE")
    return dict(word.partition("=")[::2] for word in words)


def json_flag(call: Call, flag: str) -> Json:
    try:
        found = json.loads(call.parsed.value(flag) or "{}")
    except ValueError:
        found = None
    if isinstance(found, dict):
        return found
    if flag == "--patch":  # which may be YAML too
        raise NotModelled("a --patch that is not a JSON object")
    raise Failure(f"error: Invalid JSON Patch in {flag}")
