"""What Ray's launcher does on a host by ssh, rsync and Docker. `pod/_ray_launcher.py` makes the calls."""

import contextlib
import fnmatch
import json
import os
import posixpath
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.containers import commands as containers
from doctorial.emulator.containers.run_options import read_options
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.machines.forwarding import pump
from doctorial.emulator.machines.gaps import Tail, report_gap
from doctorial.emulator.names import HOST_VARIABLE
from doctorial.emulator.ray import required_programs
from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.ray.hosts import Host
from doctorial.emulator.ray.isolation import DASHBOARD_PORT
from doctorial.emulator.serving import Acceptor
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.copying import copy_tree
from doctorial.emulator.stand_ins.relay import converse
from doctorial.tools import TOOLS, parse

SSH_FAILED = 255
RAYS_OPTIONS = ("--rm", "-d", "-it", "-e", "LC_ALL=C.UTF-8", "-e", "LANG=C.UTF-8", "--net=host")
# Ray's own wrapping, less /etc/profile, which would be this machine's.
ON_HOST, IN_CONTAINER = "source ~/.profile", "source ~/.bashrc"
SETTINGS = "export OMP_NUM_THREADS=1 PYTHONWARNINGS=ignore"


def intercept(call: Call) -> int | None:
    if call.tool != names.RAY_SSH:
        return None
    verb, address, details = call.words
    call.ledger.note("replaced", "ssh, rsync and Docker under Ray's launcher", "commands run straight on a host")
    verbs: dict[str, Callable[..., int | None]] = {"run": run, "find": find, "start": start, "copy": copy}
    if not (host := call.service(Fleet).host_at(address)):
        call.complain(f"ssh: connect to host {address} port 22: Connection timed out")
        return SSH_FAILED
    caller = call.service(Fleet).host_at(call.environment.get(HOST_VARIABLE, ""))
    try:
        if caller and caller.container and not required_programs.has(caller.container.image, "ssh"):
            raise Failure("ssh: command not found", "The head's image needs openssh-client, to set up workers.", 127)
        return verbs[verb](call, host, **json.loads(details)) or 0
    except Failure as failure:
        host.record(os.fsencode(f"{failure.message}\n{failure.fix}\n"))
        call.complain(failure.message, failure.fix)
        return failure.status


def run(call: Call, host: Host, command: str | None, in_container: bool, ports: Sequence[Sequence[int]]) -> int:
    guest = host.require_container().guest if in_container else host.vm
    tail = Tail()

    def record(output: bytes) -> None:
        host.record(output)
        tail.add(output)

    with contextlib.ExitStack() as tunnels:
        for local, remote in ports:
            tunnels.enter_context(tunnel(call, host, local, remote))
        if command:
            host.docker.is_installed |= not in_container and bool(required_programs.INSTALLS_DOCKER.search(command))
            script = guest.localise(command)
            script = script.replace("~/", f"{guest.environment['HOME']}/") if in_container else script
            script = f"{IN_CONTAINER if in_container else ON_HOST}; {SETTINGS} && ({script})"
            words = [guest.bash, "--norc", "-i", "-c", script]
            status = converse(call, lambda terminal: guest.on_terminal(words, terminal), record)
            report_gap(call, guest, status, tail, host.name)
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


def find(call: Call, host: Host) -> None:
    call.say(host.container.name if host.container else "")


def start(call: Call, host: Host, name: str, image: str, options: str) -> None:
    """Pull the image, and start the container unless it runs. As with Ray, one that runs keeps its old image."""
    pulled = host.docker.pull(call, image)
    if host.container:
        if (running := host.container.image_name) != image:
            call.complain(f"A container with name {name} is running image {running} instead of {image}")
        return
    if not required_programs.has(pulled, "rsync"):
        raise Failure("rsync: command not found", "Ray copies files into the container with it. Install it there.", 127)
    parsed = parse(TOOLS["docker"], ["run", *RAYS_OPTIONS, "--name", name, *expanded(host, options), image, "bash"])
    for problem in parsed.problems:
        if problem.kind == "not-modelled":
            raise NotModelled(f"`{problem.message}`")
        raise Failure(problem.message, problem.fix, problem.status)
    if parsed.arguments[0] != image:
        message = f"invalid reference format: {parsed.arguments[0]!r} was taken for the image"
        raise Failure(message, "Quote each option.", 125)
    if len(parsed.given["--network"]) > 1:
        raise Failure("docker: the network is specified more than once", "Ray passes --net=host itself.", 125)
    for flag in parsed.given.keys() - containers.RUN_FLAGS.split():
        if flag not in containers.NO_EFFECT.split():
            raise NotModelled(f"`docker run {flag}`")
        call.ledger.note("not checked", f"docker run {flag}", "accepted, with no effect")
    wanted = read_options(parsed, host.vm.outside, host.vm.environment, host.vm.as_written, call.ledger)
    container = host.engine.create(pulled, wanted, host.vm.machine)
    host.adopt(container)
    call.service(Fleet).ports.direct_curl(host.identity.network, container.guest.outside(container.guest.home))
    container.start_apart()


def expanded(host: Host, text: str) -> list[str]:
    """The words that the host's shell makes of it."""
    script = f"{ON_HOST} >/dev/null 2>&1; printf '%s\\0' '' {text}"
    with tempfile.TemporaryFile() as file:
        child = host.vm.start([host.vm.bash, "--norc", "-i", "-c", script], (subprocess.DEVNULL, file, file))
        status = child.wait(60)
        child.stop(0)
        file.seek(0)
        output = os.fsdecode(file.read())
    if status != 0:
        raise Failure(f"docker run's options could not be read: {output}", status=2)
    return output.split("\0")[1:-1]


def copy(
    call: Call, host: Host, source: str, target: str, is_upload: bool, exclude: list[str], filter: list[str]
) -> None:
    def on_host(path: str) -> tuple[Callable[[str], Path], str]:
        if path != "~" and not path.startswith("~/"):
            return host.require_container().guest.outside, path
        if host.container:
            return host.container.guest.outside, posixpath.join(host.container.guest.home, path[2:])
        return Path, str(host.waiting / path[2:])

    def left_out(entry: str) -> bool:
        return any(fnmatch.fnmatch(entry, pattern.removeprefix("**/").strip("/")) for pattern in exclude)

    find_source, origin = (call.path, source) if is_upload else on_host(source)
    find_target, end = on_host(target) if is_upload else (call.path, target)
    if filter:
        call.ledger.note("not checked", "a Ray config's rsync_filter", "the files are copied all the same")
    if not find_source(origin).exists():
        raise Failure(f'rsync: link_stat "{source}" failed: No such file or directory (2)', status=23)
    if find_source(origin).is_dir():
        goes_within = not source.endswith("/")
    else:
        goes_within = target.endswith("/") or find_target(end).is_dir()
    end = posixpath.join(end, Path(origin).name) if goes_within else end
    find_target(posixpath.dirname(end.rstrip("/")) or ".").mkdir(parents=True, exist_ok=True)
    copy_tree(find_source, origin, find_target, end, left_out=left_out)
