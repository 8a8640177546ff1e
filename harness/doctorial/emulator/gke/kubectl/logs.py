"""`kubectl logs`."""

import contextlib

from doctorial.emulator.failures import Failure
from doctorial.emulator.gke.kubectl.selection import connect, every, find_kind, namespace, not_found
from doctorial.emulator.gke.objects import JOB, POD, Item
from doctorial.emulator.gke.pod_logs import LogReader, require_log
from doctorial.emulator.gke.pods import PodRunner
from doctorial.emulator.stand_ins.call import Call

SELECTOR_TAIL = 10


class Stream:
    """One pod's log, passed on to one of the caller's two outputs."""

    def __init__(self, call: Call, item: Item, files: contextlib.ExitStack, tail: int, output: bytes = b"1") -> None:
        self.call, self.output = call, output
        self.reader = files.enter_context(contextlib.closing(LogReader(call.service(PodRunner), item, tail)))
        container = item.body["spec"]["containers"][0]["name"]
        self.prefix = f"[pod/{item.name}/{container}] ".encode() * call.parsed.on("--prefix")

    def pump(self, *, is_last: bool) -> bool:
        """Pass on the whole lines so far, and say whether more can come."""
        for text in filter(None, self.reader.read(is_last=is_last)):
            lines = (self.prefix + line for line in text.splitlines(True))
            self.call.send(self.output, b"".join(lines) if self.prefix else text)
        return not self.reader.is_done


def logs(call: Call) -> None:
    connect(call)
    parsed = call.parsed
    tail = int(parsed.value("--tail") or (SELECTOR_TAIL if parsed.value("--selector") else -1))
    if tail < -1:
        raise Failure("error: --tail must be greater than or equal to -1")
    if not (items := choose_pods(call)):
        call.complain(f"No resources found in {namespace(call)} namespace.")
    if parsed.on("--follow") and len(items) > int(parsed.value("--max-log-requests")):
        raise Failure(f"error: you are attempting to follow {len(items)} log streams, use --max-log-requests")
    with contextlib.ExitStack() as files:
        streams = []
        for item in items:
            assert item.jobset and item.pod
            require_log(item, parsed.value("--container") or "".join(parsed.arguments[1:]))
            if item.pod.host:
                streams.append(Stream(call, item, files, tail))
            else:
                call.ledger.note("replaced", "the logs of Pathways workers", "they are empty")
        while streams := [stream for stream in streams if stream.pump(is_last=not parsed.on("--follow"))]:
            call.pause()


def choose_pods(call: Call) -> list[Item]:
    words, has_selector = call.parsed.arguments, bool(call.parsed.value("--selector"))
    if bool(words) == has_selector:
        raise Failure("error: expected either a selector (-l) or one POD or TYPE/NAME")
    pods = every(call, POD)
    if has_selector:
        return pods
    word, _, name = words[0].rpartition("/")
    if (kind := find_kind(word or "pod")) not in (POD, JOB):
        fix = "Select its pods: kubectl logs -l jobset.sigs.k8s.io/jobset-name=NAME"
        raise Failure(f"error: cannot get the logs from a {kind.name}", fix)
    found = [pod for pod in pods if name == (pod.name if kind is POD else job_of(pod))]
    if not found:
        raise not_found(kind, name, every(call, kind))
    return found if call.parsed.on("--all-pods") else found[:1]


def job_of(pod: Item) -> str | None:
    return pod.body["metadata"]["labels"].get("job-name")
