"""`kubectl apply` and `kubectl delete`."""

from doctorial.emulator.checkpointing.configuration import Configuration, read_manifests
from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.kubectl.selection import Found, connect, every, not_found, require_names, select, targets
from doctorial.emulator.gke.objects import CONFIGURATION, JOBSET, NODE, POD, Item
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call

SHORTEST_GRACE_SECONDS = 2  # the kubelet allows this much, whatever is asked


def manifests(call: Call, *, names_only: bool = False) -> list[Configuration]:
    found = []
    for name in call.parsed.given.get("--filename", []):
        path = call.folder / name
        if "://" in name or path.is_dir():
            raise NotModelled(f"`{call.name}` of a URL or a folder")
        if name != "-" and not path.exists():
            require_real_run(call, f"{name}, which a skipped command may have written,")
            raise Failure(f'error: the path "{name}" does not exist')
        text = b"".join(call.input()) if name == "-" else path.read_bytes()
        found += read_manifests(text, "STDIN" if name == "-" else name, names_only=names_only)
    return found


def require_real_run(call: Call, subject: str) -> None:
    """A rehearsal does not know the cluster's nodes and configurations, so it must not call them missing."""
    if call.cloud.only_admits:
        raise NotModelled(subject)


def apply(call: Call) -> None:
    if "--filename" not in call.parsed.given:
        raise Failure("error: must specify one of -f and -k")
    connect(call)
    for configuration in manifests(call):
        outcome = call.service(Driver).apply(configuration)
        call.say(f"{CONFIGURATION.singular}/{configuration.name} {outcome}")
    call.service(Scheduler).retry_mounts()


def delete(call: Call) -> None:
    connect(call)
    grace = grace_period(call)
    if (cascade := call.parsed.value("--cascade")) not in ("", "background", "foreground", "true"):
        raise NotModelled(f"`kubectl delete --cascade={cascade}`")
    if not (found := to_delete(call)) and not call.parsed.on("--ignore-not-found"):
        call.say("No resources found")
    jobsets = [item.jobset for kind, item in found if kind == JOBSET and item.jobset]
    call.service(Scheduler).delete(jobsets, call.pause)
    ending: list[Item] = []
    if cascade == "foreground":
        terminating = [jobset for jobset in call.service(Scheduler).terminating() if jobset in jobsets]
        ending += [item for item in POD.items(terminating) if item.pod and item.pod.host]
    for kind, item in found:
        if kind == CONFIGURATION:
            call.service(Driver).delete(item.name)
        elif kind == NODE:
            ending += delete_node(call, item.name)
        elif item.pod:
            require_process(item)
            item.pod.grace_seconds, item.pod.deleted = grace, True
            ending.append(item)
        call.say(f'{kind.singular} "{item.name}" deleted')
    while call.parsed.value("--wait") != "false" and any(map(is_alive, ending)):
        call.pause()


def to_delete(call: Call) -> Found:
    if "--filename" not in call.parsed.given:
        require_names(call)
        if other := next((kind for kind, _ in targets(call) if kind not in (JOBSET, POD, NODE, CONFIGURATION)), None):
            raise NotModelled(f"`kubectl delete {other.name}`")
        if any(kind in (NODE, CONFIGURATION) for kind, _ in targets(call)):
            require_real_run(call, "deleting one of the cluster's own objects")
        return select(call)
    if call.parsed.arguments:
        raise Failure("error: when paths, URLs, or stdin is provided as input, you may not specify resource arguments")
    present = {item.name: item for item in every(call, CONFIGURATION)}
    names = dict.fromkeys(configuration.name for configuration in manifests(call, names_only=True))
    if (missing := names.keys() - present.keys()) and not call.parsed.on("--ignore-not-found"):
        require_real_run(call, "deleting one of the cluster's own objects")
        raise not_found(CONFIGURATION, min(missing), list(present.values()))
    return [(CONFIGURATION, present[name]) for name in names if name in present]


def grace_period(call: Call) -> int | None:
    """None leaves each pod its own."""
    asked, is_forced = int(call.parsed.value("--grace-period") or -1), call.parsed.on("--force")
    if call.parsed.on("--now") and asked != -1:
        raise Failure("error: --now and --grace-period cannot be specified together")
    if is_forced and asked > 0:
        raise Failure("error: --force and --grace-period greater than 0 cannot be specified together")
    return max(asked, SHORTEST_GRACE_SECONDS) if asked >= 0 or is_forced or call.parsed.on("--now") else None


def delete_node(call: Call, node: str) -> list[Item]:
    """The machine is lost at once, and an empty one takes its name. Returns the pods that were on it."""
    if node not in call.service(Scheduler).pool.nodes:
        raise NotModelled("deleting a node that has no TPUs")
    driver = call.service(Driver)
    with driver.lock:  # so that the workload cannot restart before the disk is gone
        pods = [item for item in POD.items(call.service(Scheduler).listed()) if item.pod and item.pod.node == node]
        for item in pods:
            require_process(item)
        for pod in filter(None, (item.pod for item in pods)):
            pod.lost = pod.deleted = True
        driver.erase(node)
    call.ledger.note("emulated", "the loss of a node", "its pods are killed, and it is replaced at once")
    return pods


def require_process(item: Item) -> None:
    assert item.jobset and item.pod
    if not item.jobset.finished and (item.jobset.phase == "stuck" or not item.pod.host):
        raise NotModelled("losing a Pathways worker, or a pod that has not started,")


def is_alive(item: Item) -> bool:
    assert item.jobset and item.pod
    return item.pod.ended is None and not item.jobset.finished
