"""kubectl: get, describe and wait, and the table of what is modelled."""

import json
import re
import time
from collections.abc import Callable

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.output import as_yaml
from doctorial.emulator.gke import listing
from doctorial.emulator.gke.api.routes import VERSION
from doctorial.emulator.gke.kubectl.create import apply, create, patch, run
from doctorial.emulator.gke.kubectl.delete import delete
from doctorial.emulator.gke.kubectl.jsonpath import as_text, lookup, render
from doctorial.emulator.gke.kubectl.logs import logs
from doctorial.emulator.gke.kubectl.selection import (
    Found,
    connect,
    find_kind,
    namespace,
    require_names,
    select,
    targets,
)
from doctorial.emulator.gke.model import Json
from doctorial.emulator.gke.objects import Item
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.tools.grammar import seconds

WEEK = 7 * 24 * 3600
# xpk's script checks on its command every 5 seconds, so a real pod is ready for at least that long.
SHORTEST_POD_SECONDS = 5


def get(call: Call) -> None:
    connect(call)
    parsed, found = call.parsed, select(call)
    if key := parsed.value("--sort-by"):
        found.sort(key=lambda pair: field(key, pair[1].body))
    form, _, template = parsed.value("--output").partition("=")
    named = [name for _, name in targets(call)]
    whole: Json = {"apiVersion": "v1", "kind": "List", "items": [item.body for _, item in found]}
    if len(named) == 1 and named[0]:
        if not found:
            return
        whole = found[0][1].body
    match form:
        case "json":
            call.say(json.dumps(whole, indent=4, sort_keys=True))
        case "yaml":
            call.say(as_yaml(whole))
        case "name":
            call.write("".join(f"{kind.singular}/{item.name}\n" for kind, item in found).encode())
        case "jsonpath" if template:
            call.write(render(template, whole).encode(errors="surrogateescape"))
        case "custom-columns" if template:
            headers, paths = zip(*(column.partition(":")[::2] for column in template.split(",")), strict=True)
            print_table(call, list(headers), [[field(path, item.body) for path in paths] for _, item in found])
        case "" | "wide":
            print_kinds(call, found)
        case _ if re.match(r"(go-)?template|jsonpath-|custom-columns-|kyaml", form):
            raise NotModelled(f"`kubectl get --output={form}`")
        case _:
            raise Failure(f'error: unable to match a printer suitable for the output format "{form}"')


def field(path: str, body: Json) -> str:
    return ",".join(map(as_text, lookup("." + path.strip("{}").lstrip("."), body))) or "<none>"


def print_table(call: Call, headers: list[str], rows: list[list[object]]) -> None:
    if not call.parsed.on("--no-headers"):
        call.table([headers, *rows])
    elif rows:
        call.table(rows)


def print_kinds(call: Call, found: Found) -> None:
    kinds = list(dict.fromkeys(kind for kind, _ in found))
    if not kinds and not call.parsed.on("--ignore-not-found"):
        call.complain(f"No resources found in {namespace(call)} namespace.")
    for kind in kinds:
        rows: list[dict[str, object]] = []
        for item in (item for own, item in found if own == kind):
            row: Json = {"NAMESPACE": "default"} if call.parsed.on("--all-namespaces") and item.jobset else {}
            row |= {"NAME": f"{kind.singular}/{item.name}" if len(kinds) > 1 else item.name, **item.columns}
            if item.pod and call.parsed.value("--output") == "wide":
                row |= {"IP": "127.0.0.1", "NODE": item.pod.node}
            if call.parsed.on("--show-labels"):
                row["LABELS"] = ",".join(map("=".join, sorted(item.body["metadata"]["labels"].items()))) or "<none>"
            rows.append(row)
        print_table(call, list(rows[0]), [list(row.values()) for row in rows])


def describe(call: Call) -> None:
    connect(call)
    if not (found := select(call, by_prefix=True)):
        call.complain(f"No resources found in {namespace(call)} namespace.")
    for _, item in found:
        metadata = item.body["metadata"]
        labels = [f"{name}={value}" for name, value in sorted(metadata["labels"].items())] or ["<none>"]
        lines = [f"Name:         {item.name}", *(["Namespace:    default"] if "namespace" in metadata else [])]
        lines.append("Labels:       " + "\n              ".join(labels))
        lines += describe_pod(item) if item.pod else outline({key: item.body[key] for key in ("spec", "status")})
        call.say("\n".join([*lines, ""]))


def describe_pod(item: Item) -> list[str]:
    spec, status = item.body["spec"], item.body["status"]
    if "nodeName" not in spec:
        return ["Node:         <none>", "Status:       Pending", *outline({"conditions": status["conditions"]})]
    container = spec["containers"][0]
    ((state, details),) = status["containerStatuses"][0]["state"].items()
    lines = [f"Node:         {spec['nodeName']}", f"Status:       {status['phase']}", "Containers:"]
    lines += [f"  {container['name']}:", f"    Image:  {container['image']}", f"    State:  {state.title()}"]
    lines += [*outline(details, "      "), "    Environment:"]
    lines += [f"      {variable['name']}:  {variable.get('value', '')}" for variable in container.get("env", [])]
    if state != "waiting":
        return [*lines, "Events:       <none>"]
    if details["reason"] == "ContainerCreating":
        return [*lines, "Events:", f"  Warning  FailedMount  kubelet  {details['message']}"]
    pull = f'  Warning  Failed  kubelet  Failed to pull image "{container["image"]}": {details["message"]}'
    return [*lines, "Events:", pull, "  Warning  Failed  kubelet  Error: ErrImagePull"]


def outline(value: Json, indent: str = "") -> list[str]:
    """Fields as `describe` shows those of a custom resource: `exitCode` becomes `Exit Code`."""
    lines = []
    for key, inner in value.items():
        label = key if "/" in key else re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key[0].upper() + key[1:])
        children = [inner] if isinstance(inner, dict) else inner if isinstance(inner, list) else [inner]
        if all(isinstance(child, dict) for child in children):
            lines += [f"{indent}{label}:", *(line for child in children for line in outline(child, indent + "  "))]
        else:
            lines.append(f"{indent}{label}:  {' '.join(as_text(inner).split())}")
    return lines


def awaited(text: str) -> Callable[[Item], bool]:
    if match := re.fullmatch(r"(?i)condition=(\w+)(?:=(\w+))?", text):
        wanted = (match[1].lower(), (match[2] or "true").lower())

        def holds(item: Item) -> bool:
            is_wrapped = item.jobset and item.jobset.spec.launcher != "kubectl"
            if wanted == ("ready", "true") and item.pod and item.pod.ended and is_wrapped:
                return time.time() - item.pod.started < SHORTEST_POD_SECONDS
            conditions = item.body["status"].get("conditions", [])
            return any((c["type"].lower(), c["status"].lower()) == wanted for c in conditions)

        return holds
    if match := re.fullmatch(r"""jsonpath=['"]?(\{.*\}|[^=]*)['"]?(?:=['"]?(.*?)['"]?)?""", text):
        path, value = match.groups()
        return lambda item: field(path, item.body) == value if value else field(path, item.body) != "<none>"
    if text.lower() in ("create", "delete"):
        return lambda _: text.lower() == "create"
    raise Failure(f'error: unrecognized condition: "{text}"')


def wait(call: Call) -> None:
    connect(call)
    require_names(call)
    goal, limit = call.parsed.value("--for"), seconds(call.parsed.value("--timeout") or "30s")
    holds, deadline = awaited(goal), time.monotonic() + (WEEK if limit < 0 else limit)
    while goal == "create" and not select(call, missing_is_fine=True) and time.monotonic() < deadline:
        call.pause()
    if not (found := select(call, missing_is_fine=goal == "delete")) and goal != "delete":
        raise Failure("error: no matching resources found")
    for kind, first in found:
        timed_out = f"error: timed out waiting for the condition on {kind.name}s/{first.name}"
        while True:
            jobset = first.jobset
            is_settled = jobset and (jobset.finished or call.service(Scheduler).blocker(jobset))
            item = listing.find(call.service(Scheduler), kind, first.name)
            if holds(item) if item else goal == "delete":
                break
            if jobset and (is_settled or not item) and goal != "delete":  # nothing will change, so spare the wait
                conditions = ", ".join(c["type"] for c in (item or first).body["status"]["conditions"])
                raise Failure(timed_out, jobset.reason or f"It has ended, with the conditions: {conditions}.")
            if time.monotonic() >= deadline:
                raise Failure(timed_out)
            call.pause()
        call.say(f"{kind.singular}/{first.name} condition met")


def current_context(call: Call) -> None:
    call.say(connect(call))


def set_context(call: Call) -> None:
    context = connect(call)
    if namespace(call) != "default" or call.parsed.arguments not in ([], [context]):
        raise NotModelled("a context other than the cluster's default namespace")
    call.say(f'Context "{context}" modified.')


def can_i(call: Call) -> None:
    connect(call)
    if len(call.parsed.arguments) != 2:
        raise Failure("error: you must specify two arguments: verb resource or verb resource/resourceName.")
    verb, resource = call.parsed.arguments
    find_kind(resource.partition("/")[0])
    if verb not in ("get", "list", "watch", "create", "update", "patch", "delete"):
        raise NotModelled(f"`kubectl auth can-i {verb}`")
    call.say("yes")  # the reader may do anything


def version(call: Call) -> None:
    call.say(f"Client Version: {VERSION}")
    if not call.parsed.on("--client"):
        connect(call)
        call.say(f"Server Version: {VERSION}")


SELECT = "--selector --field-selector --all-namespaces"
LOGS = "--selector --follow --tail --container --prefix --all-containers --all-pods --max-log-requests"
HANDLERS = {
    "get": Handler(get, f"{SELECT} --output --no-headers --show-labels --sort-by --ignore-not-found"),
    "describe": Handler(describe, SELECT),
    "logs": Handler(logs, LOGS, ignored="--pod-running-timeout --ignore-errors"),
    "wait": Handler(wait, f"{SELECT} --for --timeout --all"),
    "apply": Handler(apply, "--filename --dry-run"),
    "create": Handler(create, "--filename --dry-run --image"),
    "run": Handler(run, "--image --restart --command --env --labels --overrides --dry-run"),
    "patch": Handler(patch, "--type --patch"),
    "delete": Handler(
        delete,
        f"{SELECT} --filename --all --ignore-not-found --wait --force --grace-period --now --cascade --raw",
        "--timeout",
    ),
    "config current-context": Handler(current_context),
    "config set-context": Handler(set_context, "--current"),
    "auth can-i": Handler(can_i),
    "version": Handler(version, "--client"),
}
STAND_IN = StandIn(HANDLERS, "", "--namespace --context --kubeconfig", ignored="--request-timeout")
