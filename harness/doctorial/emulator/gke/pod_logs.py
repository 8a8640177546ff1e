"""A pod's log, as the cluster gives it out."""

import os
from collections import deque
from collections.abc import Iterator

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.objects import Item
from doctorial.emulator.gke.pods import PodRunner
from doctorial.emulator.web import CHUNK

PATHWAYS_SIDECARS = ("pathways-proxy", "pathways-rm")


class LogReader:
    """Reads it as it grows. A `tail` below 0 starts from its first line."""

    def __init__(self, runner: PodRunner, item: Item, tail: int) -> None:
        assert item.jobset and item.pod
        self._jobset, self._pod = item.jobset, item.pod
        self._file = file = runner.log(self._jobset, self._pod.host).open("rb")
        self._held = b""
        self.is_empty, self.is_done = not file.peek(1), False
        file.seek(self._pod.log_start)
        if tail >= 0:
            file.seek(-sum(deque(map(len, file), tail)), os.SEEK_CUR)

    def read(self, *, is_last: bool) -> Iterator[bytes]:
        """The whole lines so far, with paths as the container would see them."""
        jobset, pod = self._jobset, self._pod
        self.is_done = is_last or pod.ended is not None or jobset.finished
        successor = next((other for other in jobset.pods if other.host == pod.host and other is not pod), None)
        stop = successor.log_start if successor else os.fstat(self._file.fileno()).st_size
        while chunk := self._file.read(min(CHUNK, max(stop - self._file.tell(), 0))):
            text = self._held + chunk
            cut = text.rfind(b"\n") + 1 or (len(text) if len(text) > CHUNK else 0)
            self._held = text[cut:]
            yield text[:cut].replace(os.fsencode(pod.root), b"")
        if self.is_done:
            yield self._held.replace(os.fsencode(pod.root), b"")

    def close(self) -> None:
        self._file.close()


def require_log(item: Item, container: str) -> None:
    assert item.jobset and item.pod
    actual = item.body["spec"]["containers"][0]["name"]
    if item.jobset.spec.pathways and container in PATHWAYS_SIDECARS:
        raise NotModelled(f"the log of {container}")
    if container not in ("", actual):
        raise Failure(f"error: container {container} is not valid for pod {item.name}", f"Its container is {actual}.")
    if item.body["status"]["phase"] == "Pending":
        why = "ContainerCreating" if item.jobset.image_id else "trying and failing to pull image"
        waiting = f'container "{actual}" in pod "{item.name}" is waiting to start: {why}'
        raise Failure(f"Error from server (BadRequest): {waiting}", item.jobset.fix)
