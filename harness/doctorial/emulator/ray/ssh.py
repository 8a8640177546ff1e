"""What Ray's launcher does on a host by ssh, rsync and Docker. `pod/_ray_launcher.py` makes the calls."""

import contextlib
import fnmatch
import json
import os
import select
import shutil
import socket
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.files import inside
from doctorial.emulator.names import HOST_VARIABLE
from doctorial.emulator.programs import BASH, capture
from doctorial.emulator.ray import on_node, required_programs
from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.ray.hosts import Host
from doctorial.emulator.ray.isolation import DASHBOARD_PORT
from doctorial.emulator.ray.run_options import read_options
from doctorial.emulator.serving import Acceptor
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.relay import converse

SSH_FAILED = 255
# Ray's own wrapping, less the login profile, which would be this machine's.
PREAMBLE = "source ~/.bashrc; export OMP_NUM_THREADS=1 PYTHONWARNINGS=ignore"


def intercept(call: Call) -> int | None:
    if call.tool != names.RAY_SSH:
        return None
    verb, address, details = call.words
    call.ledger.note("replaced", "ssh, rsync and Docker under Ray's launcher", "commands run in a host's folder")
    verbs: dict[str, Callable[..., int | None]] = {"run": run, "find": find, "start": start, "copy": copy}
    if not (host := call.service(Fleet).host_at(address)):
        call.complain(f"ssh: connect to host {address} port 22: Connection timed out")
        return SSH_FAILED
    caller = call.service(Fleet).host_at(call.environment.get(HOST_VARIABLE, ""))
    try:
        if caller and caller.container and not caller.container.has_ssh:
            raise Failure("ssh: command not found", "The head's image needs openssh-client, to set up workers.", 127)
        return verbs[verb](call, host, **json.loads(details)) or 0
    except Failure as failure:
        host.record(os.fsencode(f"{failure.message}\n{failure.fix}\n"))
        call.complain(failure.message, failure.fix)
        return failure.status


def run(call: Call, host: Host, command: str | None, in_container: bool, ports: Sequence[Sequence[int]]) -> int:
    machine = on_node.container(host).machine if in_container else host.vm
    with contextlib.ExitStack() as tunnels:
        for local, remote in ports:
            tunnels.enter_context(tunnel(call, host, local, remote))
        if command:
            host.has_docker |= not in_container and bool(required_programs.INSTALLS_DOCKER.search(command))
            script = machine.localise(command)
            script = script.replace("~/", f"{machine.home}/") if in_container else script
            words = [BASH, "--norc", "-i", "-c", f"{PREAMBLE} && ({script})"]
            status = converse(call, lambda terminal: machine.on_terminal(words, terminal), host.record)
        while not command and host.vm.is_up:
            call.pause()
    if not host.vm.is_up:
        raise Failure(f"Connection to {host.address} closed by remote host.", status=SSH_FAILED)
    return status


@contextlib.contextmanager
def tunnel(call: Call, host: Host, local: int, remote: int) -> Iterator[None]:
    ports = call.service(Fleet).ports
    real = ports.claim(names.READER_MACHINE, local) if local == DASHBOARD_PORT else local
    try:
        listener = socket.create_server(("127.0.0.1", real))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno or 0) if isinstance(error, OSError) else "Bad port"
        message = f"bind [127.0.0.1]:{local}: {reason}\nCould not request local forwarding."
        raise Failure(message, status=SSH_FAILED) from None
    if real != local:
        call.complain(f"doctorial: port {local} is emulated. A browser finds it at http://127.0.0.1:{real}/")

    def forward(near: socket.socket) -> None:
        if host.vm.is_up and (target := ports.find(host.identity.network, remote)):
            with socket.create_connection(("127.0.0.1", target)) as far:
                pump(near, far)

    with contextlib.closing(Acceptor(listener, forward)):
        yield


def pump(near: socket.socket, far: socket.socket) -> None:
    while True:
        for source in select.select([near, far], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (far if source is near else near).sendall(data)


def find(call: Call, host: Host) -> None:
    call.say(host.container.name if host.container else "")


def start(call: Call, host: Host, name: str, image: str, options: str) -> None:
    """Pull the image, and start the container unless it runs. As with Ray, one that runs keeps its old image."""
    pulled = on_node.pull(call, host, image, as_root=False)
    if host.container:
        if host.container.image != image:
            call.complain(f"A container with name {name} is running image {host.container.image} instead of {image}")
        return
    if "linux/amd64" not in pulled.platform.split(","):
        raise Failure(f'docker: image "{image}" is for {pulled.platform}', "Build it with --platform linux/amd64.", 125)
    if pulled.has_entrypoint:
        raise NotModelled("a Ray node's image with an ENTRYPOINT")
    if not required_programs.has(pulled, "rsync"):
        raise Failure("rsync: command not found", "Ray copies files into the container with it. Install it there.", 127)
    expand = f"source ~/.bashrc >/dev/null 2>&1; printf '%s\\0' '' {options}"
    status, output = capture([BASH, "-c", expand], host.vm.home, host.vm.environment, 60)
    if status != 0:
        raise Failure(f"docker run's options could not be read: {output}", status=2)
    words = output.split("\0")[1:-1]
    machine = host.start_container(
        name, image, pulled, read_options(words, host.vm.home, host.vm.environment, call.ledger)
    )
    call.service(Fleet).ports.direct_curl(host.identity.network, machine.home)


def copy(
    call: Call, host: Host, source: str, target: str, is_upload: bool, exclude: list[str], filter: list[str]
) -> None:
    def on_host(path: str) -> Path:
        if path == "~" or path.startswith("~/"):
            return (host.container.machine.home if host.container else host.waiting) / path[2:]
        machine = on_node.container(host).machine
        return inside(machine.root, path) if path.startswith("/") else machine.folder / path

    def left_out(folder: str, entries: list[str]) -> list[str]:
        patterns = [pattern.removeprefix("**/").strip("/") for pattern in exclude]
        return [entry for entry in entries if any(fnmatch.fnmatch(entry, pattern) for pattern in patterns)]

    origin, end = (call.folder / source, on_host(target)) if is_upload else (on_host(source), call.folder / target)
    if filter:
        call.ledger.note("not checked", "a Ray config's rsync_filter", "the files are copied all the same")
    if not origin.exists():
        raise Failure(f'rsync: link_stat "{source}" failed: No such file or directory (2)', status=23)
    if origin.is_dir():
        end = end if source.endswith("/") else end / origin.name
        shutil.copytree(origin, end, ignore=left_out, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    else:
        (end if target.endswith("/") else end.parent).mkdir(parents=True, exist_ok=True)
        shutil.copy(origin, end)
