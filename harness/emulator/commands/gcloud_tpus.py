"""`gcloud compute tpus tpu-vm`."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from harness.emulator import names
from harness.emulator.cloud import require_project
from harness.emulator.commands.call import Call, Handler
from harness.emulator.commands.relay import Relay
from harness.emulator.commands.settings import confirm, gcloud_project, gcloud_property, print_resources
from harness.emulator.failures import Failure, NotModelled
from harness.emulator.images.files import absolute, inside
from harness.emulator.vms import HOME, Vm
from harness.errors import suggest
from harness.tools.tpus import find_slice

MOST_WORKERS = 2
VERSIONS = ("v2-alpha-tpuv5", "tpu-ubuntu2204-base")
REMOTE = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(.*)", re.DOTALL)


def zone(call: Call) -> str:
    require_project(gcloud_project(call))
    if not (found := call.parsed.value("--zone") or gcloud_property(call, "compute/zone")):
        fix = "Pass --zone, or run: gcloud config set compute/zone ZONE"
        raise Failure("The required property [zone] is not currently set.", fix)
    return found


def full_name(place: str, name: str) -> str:
    return f"projects/{names.PROJECT}/locations/{place}/nodes/{name}"


def find(call: Call, name: str) -> Vm:
    place, vms = zone(call), call.cloud.vms.by_name
    if place != names.ZONE or name not in vms:
        fix = f"It is in {names.ZONE}." if name in vms else suggest(name, vms)
        raise Failure(f"NOT_FOUND: Resource '{full_name(place, name)}' was not found", fix)
    return vms[name]


def resource(vm: Vm) -> dict[str, object]:
    return {
        "name": full_name(names.ZONE, vm.name),
        "acceleratorType": vm.accelerator,
        "runtimeVersion": vm.version,
        "state": "READY",
        "health": "HEALTHY",
        "networkEndpoints": [{"ipAddress": "127.0.0.1"}] * vm.shape.hosts,
    }


def create(call: Call) -> None:
    name, version = call.parsed.arguments[0], call.parsed.value("--version")
    accelerator = call.parsed.value("--accelerator-type")
    if zone(call) != names.ZONE:
        raise NotModelled(f"a TPU VM outside {names.ZONE}")
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise Failure(f"INVALID_ARGUMENT: {name!r} is not a valid node id.", "Use lower-case letters, digits and '-'.")
    shape = find_slice(accelerator)
    if not shape or shape.name != accelerator or shape.family.name != "v5p" or shape.hosts > MOST_WORKERS:
        raise NotModelled(f"a TPU VM of type {accelerator}", "Use --accelerator-type v5p-8 or v5p-16.")
    if version not in VERSIONS:
        raise NotModelled(f"the runtime version {version}", suggest(version, VERSIONS))
    if name in call.cloud.vms.by_name:
        raise Failure(f"ALREADY_EXISTS: Resource '{full_name(names.ZONE, name)}' already exists")
    call.cloud.vms.by_name[name] = Vm(name, accelerator, version)
    call.cloud.ledger.note("emulated", "a TPU VM", "a folder for each worker, with a CPU device for each chip")
    call.cloud.ledger.note("not checked", "a TPU VM's own software", "its Python and shell tools are this machine's")
    call.complain(f"Create request issued for: [{name}]", f"Created tpu [{name}].")


def describe(call: Call) -> None:
    print_resources(call, resource(find(call, call.parsed.arguments[0])))


def list_vms(call: Call) -> None:
    vms = list(call.cloud.vms.by_name.values()) if zone(call) == names.ZONE else []
    rows = [
        ["NAME", "ZONE", "ACCELERATOR_TYPE", "STATUS"],
        *([v.name, names.ZONE, v.accelerator, "READY"] for v in vms),
    ]
    print_resources(
        call, list(map(resource, vms)), lambda: call.table(rows) if vms else call.complain("Listed 0 items.")
    )


def delete(call: Call) -> None:
    call.complain(f"You are about to delete tpu [{call.parsed.arguments[0]}]")
    confirm(call)
    call.cloud.vms.delete(vm := find(call, call.parsed.arguments[0]))
    call.complain(f"Deleted tpu [{vm.name}].")


def workers(call: Call, vm: Vm) -> list[int]:
    if (text := call.parsed.value("--worker")).lower() == "all":
        return list(range(vm.shape.hosts))
    chosen: set[int] = set()
    for part in text.split(","):
        if not (span := re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part)) or int(span[2] or 1e4) <= int(span[1]):
            raise Failure(f"Invalid value for [--worker]: unable to parse {part!r}.", "Write 0, 0-1, 0,1 or all.")
        chosen.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    if max(chosen) >= vm.shape.hosts:
        raise Failure(f"Invalid value for [--worker]: only use indexes in the range [0, {vm.shape.hosts - 1}].")
    return sorted(chosen)


def ssh(call: Call) -> int:
    name, *extra = call.parsed.arguments
    vm, command = find(call, name.rpartition("@")[2]), call.parsed.value("--command")
    chosen = workers(call, vm)
    if extra or not command:
        raise NotModelled("a login to a TPU VM without --command")
    if re.search(r"\bpip3? +install\b", command):
        vm.installed = sorted({*vm.installed, *chosen})
        call.cloud.ledger.note("not checked", "what pip installs on a TPU VM", "it then sees the harness's packages")
    with Relay(call) as relay:
        call.complain(*(f"SSH: Attempting to connect to worker {worker}..." for worker in chosen))
        statuses = relay.until_done([call.cloud.vms.run(vm, worker, command, relay.pipes) for worker in chosen])
    for worker, status in zip(chosen, statuses, strict=True):
        if status and len(chosen) > 1:
            call.complain(f"##### Command execution on worker {worker} failed with exit status {status}. Continuing.")
    return next(filter(None, statuses), 0)


def scp(call: Call) -> None:
    *sources, destination = words = call.parsed.arguments
    remotes = [found for word in words if (found := REMOTE.fullmatch(word))]
    is_upload = bool(REMOTE.fullmatch(destination))
    if len(remotes) != (1 if is_upload else len(sources)) or len({found[1] for found in remotes}) != 1:
        raise Failure("Either all sources or the destination must be on one TPU VM.", "Write it as NAME:PATH.")
    vm = find(call, remotes[0][1])
    if len(chosen := workers(call, vm)) > 1 and not is_upload:
        raise Failure("Invalid value for [--worker]: cannot target multiple workers while copying files to client.")
    for worker in chosen:
        root = call.cloud.vms.root(vm, worker)
        target = locate(call, root, destination)
        if not target.is_dir() and (len(sources) > 1 or destination.endswith("/") or not target.parent.is_dir()):
            raise Failure(f"scp: {destination}: No such directory")
        for word in sources:
            if REMOTE.fullmatch(word) and re.search(r"[*?\[{$]", word):
                raise NotModelled(f"the remote pattern {word}")
            if not (source := locate(call, root, word)).exists():
                raise Failure(f"scp: {word}: No such file or directory")
            if source.is_dir() and not call.parsed.on("--recurse"):
                raise Failure(f"scp: {word}: not a regular file", "Pass --recurse to copy a folder.")
            end = target / source.name if target.is_dir() and word != "." else target
            shutil.copytree(source, end, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, end)


def locate(call: Call, root: Path, word: str) -> Path:
    if not (remote := REMOTE.fullmatch(word)):
        return call.folder / word
    return inside(root, absolute(re.sub(r"^~(/|$)", "", remote[2]), HOME))


CONNECTION = "--internal-ip --ssh-key-file --strict-host-key-checking"
HANDLERS = {
    f"compute tpus tpu-vm {verb}": handler
    for verb, handler in {
        "create": Handler(
            create,
            "--zone --accelerator-type --version",
            "--spot --preemptible --reserved --network --subnetwork --service-account --scopes --labels --description",
        ),
        "describe": Handler(describe, "--zone --format"),
        "list": Handler(list_vms, "--zone --format"),
        "delete": Handler(delete, "--zone"),
        "ssh": Handler(ssh, "--zone --worker --command", CONNECTION),
        "scp": Handler(scp, "--zone --worker --recurse", f"{CONNECTION} --compress"),
    }.items()
}
