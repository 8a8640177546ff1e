"""Collects a workload's logs by host. They are followed, because a pod that is replaced takes its log with it."""

import codecs
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from doctorial.clusters.real.kube import Kube
from doctorial.clusters.real.run_tool import ToolError
from doctorial.clusters.real.status import Container
from doctorial.secrets import MaskedStream, Secrets
from doctorial.text import file_name

MOST_FOLLOWED, MOST_FETCHED = 32, 8  # kubectl processes at once
OPENING_BYTES = 4096
DRAIN_SECONDS = 1.0
RESTART_NOTICE = b"\n[doctorial: the cluster has rotated or restarted this log, so lines may be missing or repeated]\n"


class ContainerLog:
    """Each read starts from the log's first byte, and passes on only what is new."""

    def __init__(self, path: Path, secrets: Secrets) -> None:
        self.path = path
        self.is_whole = False
        self._decoder, self._masker = codecs.getincrementaldecoder("utf-8")("replace"), MaskedStream(secrets)
        self._opening, self._size = b"", 0  # of what has been passed on
        self._place = 0  # in this read

    def rewind(self) -> None:
        self._place = 0

    def take(self, data: bytes) -> None:
        known = self._opening[self._place : self._place + len(data)]
        if not data.startswith(known):
            self._write(RESTART_NOTICE)
            data, self._opening, self._size, self._place = self._opening[: self._place] + data, b"", 0, 0
        new = data[self._size - self._place :]
        self._write(new)
        self._opening += new[: OPENING_BYTES - len(self._opening)]
        self._size, self._place = self._size + len(new), self._place + len(data)

    def flush(self) -> None:
        self._append(self._masker.flush())

    def _write(self, data: bytes) -> None:
        self._append(self._masker.feed(self._decoder.decode(data)))

    def _append(self, text: str) -> None:
        with self.path.open("ab") as file:
            file.write(text.encode())


class Logs:
    """One workload's logs. Only `paths` is safe to use from two threads at once."""

    def __init__(self, kube: Kube, namespace: str, folder: Path, secrets: Secrets) -> None:
        self._kube, self._namespace, self._folder, self._secrets = kube, namespace, folder, secrets
        self.paths = {path.stem: path for path in sorted(folder.glob("*.log"))}
        self.trouble = ""  # why some may not be whole
        self._logs: dict[tuple[str, str], ContainerLog] = {}
        self._followers: dict[ContainerLog, threading.Thread] = {}
        self._stopping = threading.Event()

    def follow(self, containers: Sequence[Container]) -> None:
        self._followers = {log: thread for log, thread in self._followers.items() if thread.is_alive()}
        for container, log in self._wanted(containers):
            if log not in self._followers and len(self._followers) < MOST_FOLLOWED:
                arguments = (container, log, self._stopping.is_set, "--follow")
                self._followers[log] = threading.Thread(target=self._read, args=arguments, daemon=True)
                self._followers[log].start()

    def fetch(self, containers: Sequence[Container], must_stop: Callable[[], bool]) -> None:
        """Read all that there is now."""
        present = {(container.pod, container.name) for container in containers}
        self._stop([log for key, log in self._logs.items() if key not in present])
        with ThreadPoolExecutor(MOST_FETCHED) as pool:
            problems = list(pool.map(lambda pair: self._read(pair[0], pair[1], must_stop), self._wanted(containers)))
        self.trouble = next(filter(None, problems), "")

    def close(self) -> None:
        self._stop(list(self._followers))
        for log in self._logs.values():
            try:
                log.flush()
            except OSError as error:
                self.trouble = str(error)

    def _stop(self, ending: Sequence[ContainerLog]) -> None:
        """Those that are `ending` have lost their pods, so their followers hold the only copy of the last lines."""
        deadline = time.monotonic() + DRAIN_SECONDS
        for thread in filter(None, map(self._followers.get, ending)):
            thread.join(max(0, deadline - time.monotonic()))
        self._stopping.set()
        while self._followers:
            self._followers.popitem()[1].join()
        self._stopping.clear()

    def _wanted(self, containers: Sequence[Container]) -> list[tuple[Container, ContainerLog]]:
        found = []
        for container in (container for container in containers if container.state != "waiting"):
            if (key := (container.pod, container.name)) not in self._logs:
                self._logs[key] = ContainerLog(self._folder / f"{file_name(container.host)}.log", self._secrets)
                self.paths = {**self.paths, container.host: self._logs[key].path}
            found.append((container, self._logs[key]))
        return [(container, log) for container, log in found if not log.is_whole]

    def _read(self, container: Container, log: ContainerLog, must_stop: Callable[[], bool], *flags: str) -> str:
        """Returns what went wrong."""
        log.rewind()
        words = (container.pod, f"--container={container.name}", *flags)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._kube.logs(self._namespace, *words, sink=log.take, must_stop=must_stop)
        except (ToolError, OSError) as error:
            return f"{container.host}: {error}"
        log.is_whole = container.state == "terminated"
        return ""
