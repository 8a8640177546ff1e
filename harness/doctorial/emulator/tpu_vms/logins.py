"""`gcloud compute tpus tpu-vm ssh` and `scp`."""

import contextlib
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from doctorial.emulator.compute.firewalls import admits_ssh
from doctorial.emulator.compute.resources import Resources, short
from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.gke.memory import ALWAYS_TRIED, HOST_BYTES
from doctorial.emulator.machines.gaps import Tail, report_gap
from doctorial.emulator.machines.guest import Guest, Stream
from doctorial.emulator.machines.hidden_failures import watching
from doctorial.emulator.machines.shells import ALONE, ON_VM, log_in
from doctorial.emulator.programs import writing_to
from doctorial.emulator.ray.fleet import Node
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.emulator.stand_ins.copying import copy_tree
from doctorial.emulator.stand_ins.relay import Relay, converse
from doctorial.emulator.tpu_vms.commands import find, ray_node, require_ready
from doctorial.emulator.tpu_vms.shrinking import smaller_slice, workers_as_run
from doctorial.emulator.tpu_vms.vms import Vm, Vms
from doctorial.processes.capacity import free_bytes

REMOTE = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(.*)", re.DOTALL)
MOST_INPUT = 16 << 20  # since `yes |` never ends
UNREACHABLE = 255  # ssh's own status
NO_LOGIN = f"{ALONE} Or pass the commands with --command, or in a here-document."
SEVERAL = "Invalid value for [--worker]: cannot target multiple workers without the `--command` flag."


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


def reach(call: Call, vm: Vm, chosen: list[int]) -> dict[int, Guest]:
    """The workers, each started if this is its first use."""
    if not vm.is_awaited:
        fix = "Wait for it first, with a loop on `describe` or `list`."
        raise Gap(f"the TPU VM {vm.name} takes minutes to be ready, and the page has not looked whether it is", fix)
    network, is_from_outside = vm.networks[0], not call.parsed.on("--internal-ip")
    if is_from_outside and not admits_ssh(call.service(Resources), network, vm.tags):
        fix = f"Allow it: gcloud compute firewall-rules create NAME --network {short(network)} --allow tcp:22"
        raise Failure(f"ssh: connect to host {vm.name} port 22: Connection timed out", fix, UNREACHABLE)
    if smaller := smaller_slice(vm.shape, call.service(Vms).shrinks_to):
        chosen = workers_as_run(chosen, vm.shape, smaller)
        call.ledger.note("shrunk", f"the TPU VM {vm.name}", f"asked for {vm.accelerator}, and ran on {smaller.name}")
    if len(chosen) > ALWAYS_TRIED and (wanted := len(chosen) * HOST_BYTES) > (free := free_bytes()):
        raise Gap(
            f"{len(chosen)} workers of the TPU VM {vm.name} will not fit on this machine: they need about "
            f"{wanted / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free",
            "Give the page a smaller accelerator type, or name fewer workers.",
        )
    return {worker: call.service(Vms).worker(vm, worker) for worker in chosen}


def piped_input(call: Call, workers: int) -> bytes:
    data = bytearray()
    for chunk in () if call.has_terminal else call.input():
        data += chunk
        if len(data) > MOST_INPUT:
            if data.startswith(data.partition(b"\n")[2]) and b"\n" in data:  # one line over and over, as from `yes`
                return bytes(data)
            raise NotModelled("giving ssh more than 16 MB of input", "Send it with scp.")
    if data and workers > 1:
        raise NotModelled("input for several workers, who would each get a part of it,", "Send it with scp.")
    return bytes(data)


def ssh(call: Call) -> int:
    if node := ray_node(call):
        return ssh_to_node(call, node)
    name, *extra = call.parsed.arguments
    vm, command = find(call, name.rpartition("@")[2]), call.parsed.value("--command")
    chosen = workers(call, vm.shape.hosts)
    if extra:
        raise NotModelled("passing arguments on to ssh")
    if not command and len(chosen) > 1:
        raise Failure(SEVERAL)
    guests, typed = reach(call, vm, chosen), piped_input(call, len(chosen))
    if not command and log_in(call, guests[min(guests)], ["bash", "--login"], ON_VM):
        return 0
    if not command and not 0 < len(typed) <= MOST_INPUT:
        raise NotModelled("an interactive login to a TPU VM that is opened in this way", NO_LOGIN)
    return on_workers(call, guests, command, typed)


def ssh_to_node(call: Call, node: Node) -> int:
    require_ready(node)
    chosen, command = workers(call, len(node.hosts)), call.parsed.value("--command")
    if call.parsed.arguments[1:]:
        raise NotModelled("passing arguments on to ssh")
    if not command and len(chosen) > 1:
        raise Failure(SEVERAL)
    if not command:
        vm = node.hosts[chosen[0]].vm
        words = [vm.bash, "--rcfile", f"{vm.environment['HOME']}/.profile"]
        return converse(call, lambda terminal: vm.on_terminal(words, terminal))
    return on_workers(call, {worker: node.hosts[worker].vm for worker in chosen}, command)


def as_input(stack: contextlib.ExitStack, data: bytes) -> Stream:
    if not data:
        return subprocess.DEVNULL
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def on_workers(call: Call, chosen: Mapping[int, Guest], command: str, typed: bytes = b"") -> int:
    """With no command, a login shell reads what is typed, and so may any program that it starts."""
    tail, children = Tail(), []
    with watching(call, ON_VM) as watch, Relay(call) as relay:
        call.complain(*(f"SSH: Attempting to connect to worker {worker}..." for worker in chosen))
        for vm in chosen.values():
            script = watch(vm.localise(command or os.fsdecode(typed)))
            words, data = (["-c", script], typed) if command else (["--login"], os.fsencode(script))
            streams = as_input(relay, data), subprocess.DEVNULL, subprocess.DEVNULL
            children.append(vm.start(writing_to(relay.pipes, [vm.bash, *words]), streams, linger=True))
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
    for guest in reach(call, vm, chosen).values():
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
    f"{track}compute tpus tpu-vm {verb}": handler
    for track in ("", "alpha ")
    for verb, handler in {
        "ssh": Handler(ssh, "--zone --worker --command", CONNECTION),
        "scp": Handler(scp, "--zone --worker --recurse", f"{CONNECTION} --compress"),
    }.items()
}
