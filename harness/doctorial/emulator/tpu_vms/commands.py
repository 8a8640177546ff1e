"""`gcloud compute tpus tpu-vm`."""

import posixpath
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlencode

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud.config import confirm, gcloud_project, gcloud_property
from doctorial.emulator.gcloud.output import filtered, print_listing, print_resources
from doctorial.emulator.machines.gaps import Tail, report_gap
from doctorial.emulator.machines.guest import Guest
from doctorial.emulator.machines.hidden_failures import watching
from doctorial.emulator.project_names import DEMO
from doctorial.emulator.ray.fleet import Fleet, Node
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.emulator.stand_ins.copying import copy_tree
from doctorial.emulator.stand_ins.relay import Relay, converse
from doctorial.emulator.stand_ins.remote import google_api, is_redirected
from doctorial.emulator.tpu_vms.vms import PARENT, Vm, Vms
from doctorial.errors import suggest

REMOTE = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(.*)", re.DOTALL)


def zone(call: Call) -> str:
    DEMO.require_project(gcloud_project(call))
    if not (found := call.parsed.value("--zone") or gcloud_property(call, "compute/zone")):
        fix = "Pass --zone, or run: gcloud config set compute/zone ZONE"
        raise Failure("The required property [zone] is not currently set.", fix)
    return found


def full_name(place: str, name: str) -> str:
    return f"projects/{names.PROJECT}/locations/{place}/nodes/{name}"


def find(call: Call, name: str) -> Vm:
    place, vms = zone(call), call.service(Vms).by_name
    if place != names.ZONE or name not in vms:
        fix = f"It is in {names.ZONE}." if name in vms else suggest(name, vms)
        raise Failure(f"NOT_FOUND: Resource '{full_name(place, name)}' was not found", fix)
    return vms[name]


def ray_node(call: Call) -> Node | None:
    """The TPU that the command names, if Ray's launcher made it."""
    name = call.parsed.arguments[0].rpartition("@")[2]
    if full := re.fullmatch(r"projects/([^/]+)/locations/([^/]+)/nodes/([^/]+)", name):
        call.cloud.project_names.require_project(full[1])
        return call.service(Fleet).find("tpu", full[2], full[3])
    return call.service(Fleet).find("tpu", zone(call), name)


def labels(call: Call) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in call.parsed.value("--labels").split(",") if pair]
    if bare := next((key for key, equals, _ in pairs if not equals), None):
        raise Failure(f"argument --labels: Bad syntax for dict arg: [{bare}].", "Write KEY=VALUE,KEY=VALUE.", 2)
    return {key: value for key, _, value in pairs}


def refuse_async(call: Call) -> None:
    """A VM here is ready at once, so a page that did not wait for it would pass."""
    if call.parsed.on("--async") and not is_redirected(call, "tpu"):
        raise NotModelled(f"`{call.name} --async`")


def create(call: Call) -> None:
    refuse_async(call)
    name, value = call.parsed.arguments[0], call.parsed.value
    if zone(call) != names.ZONE:
        raise NotModelled(f"a TPU VM outside {names.ZONE}")
    vm = Vm(name, value("--accelerator-type"), value("--version"), labels=labels(call))
    if is_redirected(call, "tpu"):
        node = {"acceleratorType": vm.accelerator, "runtimeVersion": vm.version, "labels": vm.labels}
        google_api(call, "tpu", "POST", f"v2/{PARENT}/nodes?{urlencode({'nodeId': name})}", node)
    else:
        call.service(Vms).create(vm)
    call.ledger.note("emulated", "a TPU VM", "a machine for each worker, with a CPU device for each chip")
    call.ledger.note("not checked", "a TPU VM's own software", "its Python and shell tools are this machine's")
    call.complain(f"Create request issued for: [{name}]", f"Created tpu [{name}].")


def describe(call: Call) -> None:
    node = ray_node(call)
    print_resources(call, node.resource if node else find(call, call.parsed.arguments[0]).resource)


def list_vms(call: Call) -> None:
    vms = list(call.service(Vms).by_name.values()) if zone(call) == names.ZONE else []
    found = [vm.resource for vm in vms] + [node.resource for node in call.service(Fleet).nodes("tpu", zone(call))]
    found = filtered(call, found, "name state health acceleratorType runtimeVersion")
    rows = [["NAME", "ZONE", "ACCELERATOR_TYPE", "STATUS"]]
    rows += [[each["name"].rpartition("/")[2], zone(call), each["acceleratorType"], each["state"]] for each in found]
    print_listing(call, found, rows)


def delete(call: Call) -> None:
    refuse_async(call)
    call.complain(f"You are about to delete tpu [{call.parsed.arguments[0]}]")
    confirm(call)
    found: Node | Vm = ray_node(call) or find(call, call.parsed.arguments[0])
    if is_redirected(call, "tpu"):
        google_api(call, "tpu", "DELETE", f"v2/{found.resource['name']}")
    elif isinstance(found, Node):
        call.service(Fleet).delete(found)
    else:
        call.service(Vms).delete(found)
    call.complain(f"Deleted tpu [{call.parsed.arguments[0]}].")


def simulate_maintenance(call: Call) -> None:
    if not (node := ray_node(call)):
        find(call, call.parsed.arguments[0])
    if not (node and node.is_preemptible):
        raise NotModelled("maintenance of any TPU but a preemptible one that Ray made")
    require_ready(node)
    if not re.fullmatch(r"\d+(,\d+)*", chosen := call.parsed.value("--workers") or "0"):
        raise NotModelled(f"`{call.name} --workers={chosen}`", "List their numbers, or leave the flag out.")
    if max(map(int, chosen.split(","))) >= len(node.hosts):
        raise Failure(f"INVALID_ARGUMENT: The TPU's workers are 0 to {len(node.hosts) - 1}.")
    call.service(Fleet).preempt(node)
    call.ledger.note("emulated", "a preemption", "all of the slice's processes are killed at once")
    call.complain(f"Request issued for: [{node.name}]")


def require_ready(node: Node) -> None:
    if not node.is_up:
        raise Failure(f'This TPU has terminal state "{node.resource["state"]}", so it cannot be used anymore.')


def workers(call: Call, count: int) -> list[int]:
    if (text := call.parsed.value("--worker")).lower() == "all":
        return list(range(count))
    chosen: set[int] = set()
    for part in text.split(","):
        if not (span := re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part)) or int(span[2] or 1e4) <= int(span[1]):
            raise Failure(f"Invalid value for [--worker]: unable to parse {part!r}.", "Write 0, 0-1, 0,1 or all.")
        chosen.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    if max(chosen) >= count:
        raise Failure(f"Invalid value for [--worker]: only use indexes in the range [0, {count - 1}].")
    return sorted(chosen)


def ssh(call: Call) -> int:
    if node := ray_node(call):
        return ssh_to_node(call, node)
    name, *extra = call.parsed.arguments
    vm, command = find(call, name.rpartition("@")[2]), call.parsed.value("--command")
    chosen = workers(call, vm.shape.hosts)
    if extra or not command:
        raise NotModelled("a login to a TPU VM without --command")
    return on_workers(call, {worker: call.service(Vms).worker(vm, worker) for worker in chosen}, command)


def ssh_to_node(call: Call, node: Node) -> int:
    require_ready(node)
    chosen, command = workers(call, len(node.hosts)), call.parsed.value("--command")
    if call.parsed.arguments[1:]:
        raise NotModelled("passing arguments on to ssh")
    if not command and len(chosen) > 1:
        raise Failure("Invalid value for [--worker]: cannot target multiple workers without the `--command` flag.")
    if not command:
        vm = node.hosts[chosen[0]].vm
        words = [vm.bash, "--rcfile", f"{vm.environment['HOME']}/.profile"]
        return converse(call, lambda terminal: vm.on_terminal(words, terminal))
    return on_workers(call, {worker: node.hosts[worker].vm for worker in chosen}, command)


def on_workers(call: Call, chosen: Mapping[int, Guest], command: str) -> int:
    tail = Tail()
    with watching(call, "on the TPU VM") as watch, Relay(call) as relay:
        call.complain(*(f"SSH: Attempting to connect to worker {worker}..." for worker in chosen))
        children = [vm.on_pipes([vm.bash, "-c", watch(vm.localise(command))], relay.pipes) for vm in chosen.values()]
        statuses = relay.until_done(children, tail.add)
    for (worker, vm), status in zip(chosen.items(), statuses, strict=True):
        report_gap(call, vm, status, tail, f"worker {worker}")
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
    if len(chosen := workers(call, vm.shape.hosts)) > 1 and not is_upload:
        raise Failure("Invalid value for [--worker]: cannot target multiple workers while copying files to client.")
    for worker in chosen:
        guest = call.service(Vms).worker(vm, worker)
        find_target, target = locate(call, guest, destination)
        is_folder, parent = find_target(target).is_dir(), find_target(posixpath.dirname(target) or ".")
        if not is_folder and (len(sources) > 1 or destination.endswith("/") or not parent.is_dir()):
            raise Failure(f"scp: {destination}: No such directory")
        for word in sources:
            if REMOTE.fullmatch(word) and re.search(r"[*?\[{$]", word):
                raise NotModelled(f"the remote pattern {word}")
            find_source, source = locate(call, guest, word)
            if not find_source(source).exists():
                raise Failure(f"scp: {word}: No such file or directory")
            if find_source(source).is_dir() and not call.parsed.on("--recurse"):
                raise Failure(f"scp: {word}: not a regular file", "Pass --recurse to copy a folder.")
            end = posixpath.join(target, Path(source).name) if is_folder else target
            copy_tree(find_source, source, find_target, end)


def locate(call: Call, guest: Guest, word: str) -> tuple[Callable[[str], Path], str]:
    """How to reach the files of the side that `word` names, and its path there."""
    if not (remote := REMOTE.fullmatch(word)):
        return call.path, word
    return guest.outside, posixpath.join(guest.home, re.sub(r"^~(/|$)", "", remote[2]))


CONNECTION = "--internal-ip --ssh-key-file --strict-host-key-checking"
HANDLERS = {
    f"compute tpus tpu-vm {verb}": handler
    for verb, handler in {
        "create": Handler(
            create,
            "--zone --accelerator-type --version --labels --async",
            "--spot --preemptible --reserved --network --subnetwork --service-account --scopes --description",
        ),
        "describe": Handler(describe, "--zone --format"),
        "list": Handler(list_vms, "--zone --filter --format"),
        "delete": Handler(delete, "--zone --async"),
        "ssh": Handler(ssh, "--zone --worker --command", CONNECTION),
        "scp": Handler(scp, "--zone --worker --recurse", f"{CONNECTION} --compress"),
    }.items()
}
HANDLERS |= {f"alpha {name}": handler for name, handler in HANDLERS.items()}
HANDLERS["alpha compute tpus tpu-vm simulate-maintenance-event"] = Handler(simulate_maintenance, "--zone --workers")
