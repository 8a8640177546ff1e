"""Docker's daemon on one machine: the reader's, a TPU VM's worker or a Ray host."""

import contextlib
import dataclasses
import functools
import os
import posixpath
import secrets
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from doctorial.emulator.containers.run_options import REFUSED, RunOptions
from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.images.image import Image
from doctorial.emulator.machines.forwarding import pump
from doctorial.emulator.machines.gaps import require_known_command, tail_of
from doctorial.emulator.machines.guest import Guest, Order, Site, Stream, logging_in
from doctorial.emulator.machines.provisioner import Provisioner
from doctorial.emulator.serving import Acceptor
from doctorial.files import remove_tree
from doctorial.machine import Machine
from doctorial.processes import KILLED, Child

DAEMON = "Error response from daemon"


class Container:
    """It ends with its first command, and its files go then. Its status and its output stay."""

    def __init__(self, id: str, image: Image, options: RunOptions, guest: Guest, held: contextlib.ExitStack) -> None:
        self.id, self.image, self.guest, self._held = id, image, guest, held
        self.name, self.image_name, self.options = options.name or f"container_{id[:6]}", options.image, options
        entrypoint = image.entrypoint if options.entrypoint is None else options.entrypoint
        self.words = [*entrypoint, *(options.words or (image.cmd if options.entrypoint is None else []))]
        self.logs = [guest.own.with_name(f"{id[:12]}.{stream}") for stream in ("out", "err")]
        self.status: int | None = None
        self.was_stopped = False  # before its command had ended
        self.has_complained = False  # on standard error, if it failed
        self.gap: Gap | None = None  # why it might have worked for a reader, if it failed
        self.before_end: Callable[[], object] = lambda: None
        self._child: Child | None = None
        self._ending = threading.Lock()
        for log in self.logs:
            log.touch()

    def start(self, stdin: Stream) -> Child:
        """With its output in `logs`."""
        with self.logs[0].open("ab") as output, self.logs[1].open("ab") as errors:
            return self._start(self.command(self.words), [stdin, output, errors])

    def start_on(self, terminal: int) -> Child:
        return self._start(logging_in(self.command(self.words)), [terminal, subprocess.DEVNULL, subprocess.DEVNULL])

    def start_apart(self) -> None:
        """With an input that never ends, if it asked for one."""
        reading, writing = os.pipe()
        self._held.callback(os.close, reading)
        self._held.callback(os.close, writing)
        self.start(reading if self.options.keeps_input_open else subprocess.DEVNULL)

    def command(self, words: Sequence[str], folder: str = "", search_path: str = "") -> list[str]:
        """Raises what Docker does for a program that cannot be started."""
        program = self.guest.localise(words[0])
        places = [""] if "/" in program else (search_path or self.guest.environment["PATH"]).split(":")
        paths = [self.guest.outside(posixpath.join(folder, place, program)) for place in places]
        if not self.guest.machine.is_contained:  # where it also has this computer's programs
            paths += [path for place in places if (path := Path(place, program)).is_absolute()]
        if not any(path.exists() for path in paths):
            message = f'{DAEMON}: exec: "{words[0]}": executable file not found in $PATH'
            if gap := self.guest.gap(os.fsencode(f"{words[0]}: not found"), "the container"):
                raise gap
            raise Failure(message, status=127)
        if not any(path.is_file() and path.stat().st_mode & 0o111 for path in paths):
            raise Failure(f'{DAEMON}: exec: "{words[0]}": permission denied', status=126)
        return list(map(self.guest.localise, words))

    def stop(self, grace: float = 0) -> None:
        if self.status is None and self._child and self._child.poll() is None:
            self.was_stopped = True
        if grace and self._child:
            self._child.send_signal(signal.SIGTERM)
            self._child.wait(grace)
        with self._ending:
            if self.status is None:
                status = self._child.poll() if self._child else None
                self.before_end()
                if status:
                    output, errors = map(tail_of, self.logs)
                    self.gap, self.has_complained = self.guest.gap(output + errors, "the container"), bool(errors)
                self.guest.remove()
                self._held.close()
                self.status = KILLED if status is None else status

    def end(self, status: int) -> None:
        """As if its command had ended so."""
        if self.status is None:
            self.stop()
            self.status = status

    def _start(self, command: Sequence[str], streams: Sequence[Stream]) -> Child:
        child = self._child = self.guest.start(command, streams)
        threading.Thread(target=self._end_with, args=[child], daemon=True).start()
        return child

    def _end_with(self, child: Child) -> None:
        child.wait()
        self.stop()


class Engine:
    def __init__(self, provisioner: Provisioner, site: Site, vm: Guest | None = None) -> None:
        self._provisioner, self._site = provisioner, site
        self.as_written: Callable[[str], str] = vm.as_written if vm else str
        self._volumes = provisioner.roots / f"{site.name}.volumes"
        self._containers: list[Container] = []
        self._lock, self._is_open, self._is_vms = threading.Lock(), True, bool(vm)

    def listed(self) -> list[Container]:
        """The newest first."""
        return [one for one in self._containers[::-1] if one.status is None or not one.options.is_removed]

    def find(self, name: str) -> Container:
        named = [one for one in self.listed() if one.name == name]
        if not (found := named or [one for one in self.listed() if name and one.id.startswith(name)]):
            raise Failure(f"{DAEMON}: No such container: {name}")
        return found[0]

    def create(
        self, image: Image, options: RunOptions, parent: Machine | None, *, is_assumed: bool = False
    ) -> Container:
        """Its machine is open, and its command is still to be started. An assumed image may have any program."""
        if self._is_vms and not any(one.startswith("linux/amd64") for one in image.platform.split(",")):
            message = f'image "{options.image}" is for {image.platform}'
            raise Failure(message, "Build it with --platform linux/amd64.", REFUSED)
        if not image.python:
            raise NotModelled("a container of an image from scratch")
        if options.entrypoint is None:
            require_known_command(image, options.words)
        with self._lock, contextlib.ExitStack() as held:
            if not self._is_open:
                raise ConnectionError
            if any(one.name == options.name for one in self.listed()):
                message = f'{DAEMON}: Conflict. The container name "/{options.name}" is already in use'
                raise Failure(message, f"Remove that one first: docker rm --force {options.name}", REFUSED)
            for outer, inner in options.ports.items():
                if outer != inner:
                    held.enter_context(contextlib.closing(_publish(outer, inner)))
            id = secrets.token_hex(32)
            guest = self._provisioner.open(self._order(id, image, options, parent))
            container = Container(id, image, options, guest, held.pop_all())
            try:
                if not container.words:
                    raise Failure(f"{DAEMON}: no command specified", status=REFUSED)
                if not is_assumed:
                    container.command(container.words)
            except (Failure, Gap):
                container.stop()
                raise
            self._containers.append(container)
        return container

    def remove(self, container: Container) -> None:
        container.stop()
        with self._lock:
            self._containers = [one for one in self._containers if one is not container]

    def close(self) -> None:
        with self._lock:
            self._is_open = False
            for container in self._containers:
                container.stop()
        if self._is_vms:
            remove_tree(self._volumes)

    def _order(self, id: str, image: Image, options: RunOptions, parent: Machine | None) -> Order:
        site, variables, mounts = self._site, options.variables, {}
        for index, (target, source) in enumerate(options.mounts.items()):
            if isinstance(source, str):
                (source := self._volumes / (source or f"{id}-{index}")).mkdir(parents=True, exist_ok=True)
            mounts[target] = source
        is_alone = site.chips.get("DOCTORIAL_TPU_WORKER") == "0/1"
        if site.chips and not (options.is_privileged and (options.has_host_network or is_alone)):
            site = dataclasses.replace(site, chips={})
            variables = {"DOCTORIAL_NO_CHIPS": "`docker run` needs --privileged and --network host"} | variables
        hostname = options.hostname or (site.name if options.has_host_network else id[:12])
        name = f"container-{id[:12]}"
        return Order(name, hostname, site, image, variables, options.folder, mounts, parent, options.read_only)


def _publish(outer: int, inner: int) -> Acceptor:
    try:
        listener = socket.create_server(("127.0.0.1", outer))
    except OSError as error:
        raise Failure(f"{DAEMON}: Bind for 0.0.0.0:{outer} failed: {error.strerror}", status=REFUSED) from None
    return Acceptor(listener, functools.partial(_forward, inner))


def _forward(port: int, near: socket.socket) -> None:
    with socket.create_connection(("127.0.0.1", port)) as far:
        pump(near, far)
