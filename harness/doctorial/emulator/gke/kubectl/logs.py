"""`kubectl logs`."""

import contextlib
import os
from collections import deque

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.kubectl.selection import connect, every, find_kind, namespace, not_found
from doctorial.emulator.gke.objects import JOB, POD, Item
from doctorial.emulator.gke.pods import PodRunner
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.web import CHUNK

SELECTOR_TAIL = 10
PATHWAYS_SIDECARS = ("pathways-proxy", "pathways-rm")


class Stream:
    """One pod's log, read as it grows and passed on to one of the caller's two outputs."""

    def __init__(self, call: Call, item: Item, files: contextlib.ExitStack, tail: int, output: bytes = b"1") -> None:
        assert item.jobset and item.pod
        self.call, self.jobset, self.pod, self.output = call, item.jobset, item.pod, output
        self.file = file = files.enter_context(call.service(PodRunner).log(self.jobset, self.pod.host).open("rb"))
        self.is_empty = not file.peek(1)
        self.root = os.fsencode(call.service(PodRunner).root(self.jobset, self.pod))
        self.prefix = f"[pod/{item.name}/{self.jobset.spec.container}] ".encode() * call.parsed.on("--prefix")
        self.held = b""
        file.seek(self.pod.log_start)
        if tail >= 0:
            file.seek(-sum(deque(map(len, file), tail)), os.SEEK_CUR)

    def pump(self, *, is_last: bool) -> bool:
        """Pass on the whole lines so far, and say whether more can come."""
        ended = self.pod.ended is not None or self.jobset.finished
        successor = next((pod for pod in self.jobset.pods if pod.host == self.pod.host and pod is not self.pod), None)
        stop = successor.log_start if successor else os.fstat(self.file.fileno()).st_size
        while chunk := self.file.read(min(CHUNK, max(stop - self.file.tell(), 0))):
            text = self.held + chunk
            cut = text.rfind(b"\n") + 1 or (len(text) if len(text) > CHUNK else 0)
            self.held = text[cut:]
            self.write(text[:cut])
        if ended or is_last:
            self.write(self.held)
        return not (ended or is_last)

    def write(self, text: bytes) -> None:
        text = text.replace(self.root, b"")  # paths as the container would see them
        if self.prefix:
            text = b"".join(self.prefix + line for line in text.splitlines(True))
        if text:
            self.call.send(self.output, text)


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
            check_container(call, item)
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
    found = [pod for pod in pods if name == (pod.name if kind == POD else pod.body["metadata"]["labels"]["job-name"])]
    if not found:
        raise not_found(kind, name, every(call, kind))
    return found if call.parsed.on("--all-pods") else found[:1]


def check_container(call: Call, item: Item) -> None:
    assert item.jobset and item.pod
    actual = item.body["spec"]["containers"][0]["name"]
    wanted = call.parsed.value("--container") or "".join(call.parsed.arguments[1:]) or actual
    if item.jobset.spec.pathways and wanted in PATHWAYS_SIDECARS:
        raise NotModelled(f"the log of {wanted}")
    if wanted != actual:
        raise Failure(f"error: container {wanted} is not valid for pod {item.name}", f"Its container is {actual}.")
    if item.body["status"]["phase"] == "Pending":
        why = "ContainerCreating" if item.jobset.image_id else "trying and failing to pull image"
        waiting = f'container "{actual}" in pod "{item.name}" is waiting to start: {why}'
        raise Failure(f"Error from server (BadRequest): {waiting}", item.jobset.fix)
