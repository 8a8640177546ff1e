"""docker: running containers, on the reader's machine and on VMs."""

import contextlib
import dataclasses
import functools
import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

from doctorial.commands.logins import BARE_SHELL
from doctorial.emulator.containers.detached import Detached
from doctorial.emulator.containers.engine import DAEMON, Container, Engine
from doctorial.emulator.containers.run_options import REFUSED, read_options, read_variables
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images import docker as images_docker
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.registry import ASSUMED_IMAGE, Images, full_name
from doctorial.emulator.machines.gaps import Tail, report_gap
from doctorial.emulator.machines.guest import Stream, logging_in
from doctorial.emulator.machines.hidden_failures import watching
from doctorial.emulator.machines.shells import log_in
from doctorial.emulator.programs import writing_to
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.emulator.stand_ins.relay import Relay, converse
from doctorial.shell.pod_failures import SHELL

IN_CONTAINER = "in the container"
EXEC_FLAGS = "--detach --interactive --tty --env --env-file --workdir"
RUN_FLAGS = f"""{EXEC_FLAGS} --rm --name --volume --mount --entrypoint --network --publish --hostname --privileged
    --quiet --pull"""
NO_EFFECT = """--shm-size --ulimit --cap-add --ipc --security-opt --log-driver --log-opt --user --platform --init
    --label --memory --cpus"""
INFO = {"ServerVersion": "28.2.2", "OSType": "linux", "Architecture": "x86_64"}
FIELD = re.compile(r"\{\{ *\.(\w+) *\}\}")


class Docker(NamedTuple):
    """As one machine has it."""

    engine: Engine
    find: Callable[[Call, str], Image | None]  # among those that it has already
    pull: Callable[[Call, str], Image]


def run(call: Call, docker: Docker) -> int:
    options = read_options(call.parsed, call.path, call.environment, docker.engine.as_written, call.ledger)
    require_terminal(call)
    image = image_to_run(call, docker, options.image)
    if is_assumed := call.cloud.only_admits and ASSUMED_IMAGE in image.variables:  # whose own command is not known
        image = dataclasses.replace(image, cmd=image.cmd or ["true"])
    container = docker.engine.create(image, options, call.machine, is_assumed=is_assumed)
    if not opens_a_shell(call, container.words) and call.service(Images).leaves_out(image, call.name):
        container.words = ["sleep", "infinity"] if call.parsed.on("--detach") else ["true"]
    else:
        call.ledger.note("real", "`docker run`'s command", "a process, run from the image")
    if call.parsed.on("--detach"):
        container.start_apart()
        call.service(Detached).append(container)
        call.say(container.id)
        return 0
    if is_typed_into(call) and takes_the_page(call, container):
        return 0
    with watching(call, IN_CONTAINER) as watch:
        try:
            if options.words:  # or else the script is the image's, and no more the page's than any other file
                container.words = with_checks(container.words, watch)
            status = attend(call, container)
        finally:
            container.stop()
    if container.gap:
        call.ledger.note_gap(str(container.gap), container.gap.fix)
    return status


def is_typed_into(call: Call) -> bool:
    return call.parsed.on("--tty") and call.parsed.on("--interactive")


def opens_a_shell(call: Call, words: list[str]) -> bool:
    return is_typed_into(call) and bool(BARE_SHELL.fullmatch(" ".join(words)))


def takes_the_page(call: Call, container: Container) -> bool:
    """Its own first process only waits, so that it runs until the page leaves the shell."""
    try:
        return log_in(
            call, container.guest, container.words, IN_CONTAINER, begin=container.start_apart, end=container.end
        )
    except NotModelled:
        container.stop()
        raise


def attend(call: Call, container: Container) -> int:
    if call.parsed.on("--tty"):
        with container.logs[0].open("ab", buffering=0) as log:
            return converse(call, container.start_on, log.write)
    with input_of(call) as stdin:
        container.start(stdin)
    follow(call, container, is_following=True)
    return container.status or 0


def with_checks(words: list[str], watch: Callable[[str], str]) -> list[str]:
    match words:
        case [shell, flags, script, *rest] if SHELL.fullmatch(shell) and re.fullmatch(r"-[elux]*c[elux]*", flags):
            return [shell, flags, watch(script), *rest]
    return words


def image_to_run(call: Call, docker: Docker, name: str) -> Image:
    """As with Docker, one that is there already is not pulled again, however stale."""
    policy = call.parsed.value("--pull")
    try:
        if policy != "always" and (image := docker.find(call, name)):
            return image
        if policy == "never":
            raise Failure(f"{DAEMON}: No such image: {name}")
        return docker.pull(call, name)
    except Failure as failure:
        raise Failure(failure.message, failure.fix, REFUSED) from None


def execute(call: Call, docker: Docker) -> int:
    name, *words = map(docker.engine.as_written, call.parsed.arguments)
    if (container := docker.engine.find(name)).status is not None:
        raise Failure(f"{DAEMON}: container {container.id} is not running", f"See why with: docker logs {name}")
    require_terminal(call)
    if not opens_a_shell(call, words) and call.service(Images).leaves_out(container.image, call.name):
        return 0
    guest, given = container.guest, read_variables(call.parsed, call.path, call.environment)
    variables = {name: guest.localise(docker.engine.as_written(value)) for name, value in given.items()}
    if (folder := docker.engine.as_written(call.parsed.value("--workdir"))) and not guest.outside(folder).is_dir():
        raise Failure(f'chdir to cwd ("{folder}") failed: no such file or directory', status=127)
    command = container.command(words, folder, variables.get("PATH", ""))
    start, nowhere = functools.partial(guest.start, linger=True, variables=variables, folder=folder), subprocess.DEVNULL
    if call.parsed.on("--detach"):
        start(command)
        call.ledger.note("not checked", "how a command of `docker exec --detach` ends")
        return 0
    if is_typed_into(call) and log_in(call, guest, words, IN_CONTAINER, variables=variables, folder=folder):
        return 0
    with watching(call, IN_CONTAINER) as watch:
        command, tail = with_checks(command, watch), Tail()
        if call.parsed.on("--tty"):
            status = converse(call, lambda terminal: start(logging_in(command), [terminal, nowhere, nowhere]), tail.add)
        else:
            with Relay(call) as relay, input_of(call) as stdin:
                child = start(writing_to(relay.pipes, command), [stdin, nowhere, nowhere])
                (status,) = relay.until_done([child], tail.add)
    report_gap(call, guest, status, tail, "the container")
    return status


def require_terminal(call: Call) -> None:
    if is_typed_into(call) and not call.parsed.on("--detach") and not call.has_terminal:
        raise Failure("the input device is not a TTY", "Leave out -t where the input is a pipe, as under ssh.")


@contextlib.contextmanager
def input_of(call: Call) -> Iterator[Stream]:
    if not call.parsed.on("--interactive") or call.has_terminal:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.writelines(call.input())
        file.seek(0)
        yield file


def follow(call: Call, container: Container, *, is_following: bool) -> None:
    with container.logs[0].open("rb") as output, container.logs[1].open("rb") as errors:
        while True:
            is_last = container.status is not None or not is_following
            chunks = {b"1": output.read(1 << 16), b"2": errors.read(1 << 16)}
            for stream, data in chunks.items():
                if data:
                    call.send(stream, data)
            if not any(chunks.values()):
                if is_last:
                    return
                call.pause()


def logs(call: Call, docker: Docker) -> None:
    container, tail = docker.engine.find(call.parsed.arguments[0]), call.parsed.value("--tail")
    if not tail.isdecimal():
        follow(call, container, is_following=call.parsed.on("--follow"))
    elif call.parsed.on("--follow"):
        raise NotModelled("`docker logs` with both --follow and --tail")
    elif int(tail):
        for stream, log in zip((b"1", b"2"), container.logs, strict=True):
            call.send(stream, b"".join(log.read_bytes().splitlines(keepends=True)[-int(tail) :]))


def list_containers(call: Call, docker: Docker) -> None:
    found = [one for one in docker.engine.listed() if one.status is None or call.parsed.on("--all")]
    for key, _, value in (text.partition("=") for text in call.parsed.given.get("--filter", [])):
        if key != "name" or not re.fullmatch(r"\^?/?[\w.-]*\$?", value):
            raise NotModelled(f"`{call.name} --filter {key}={value}`")
        found = [one for one in found if re.search(value.replace("/", ""), one.name)]
    rows = [
        {
            "ID": one.id if call.parsed.on("--no-trunc") else one.id[:12],
            "Image": one.image_name,
            "Status": "Up" if one.status is None else f"Exited ({one.status})",
            "Names": one.name,
        }
        for one in found
    ]
    if form := "{{.ID}}" if call.parsed.on("--quiet") else call.parsed.value("--format"):
        for row in rows:
            call.say(filled(call, form, row))
    else:
        call.table([["CONTAINER ID", "IMAGE", "STATUS", "NAMES"], *(list(row.values()) for row in rows)])


def filled(call: Call, form: str, fields: dict[str, str]) -> str:
    if form in ("json", "{{json .}}"):
        return json.dumps(fields)
    text = FIELD.sub(lambda found: fields.get(found[1], found[0]), form)
    if "{{" in text or form.startswith("table"):
        raise NotModelled(f"`{call.name} --format {form}`")
    return text.replace("\\t", "\t")


def stop(call: Call, docker: Docker) -> None:
    grace = 0 if call.parsed.path[-1] == "kill" else int(call.parsed.value("--timeout") or 10)
    for name in call.parsed.arguments:
        docker.engine.find(name).stop(grace)
        call.say(name)


def wait(call: Call, docker: Docker) -> None:
    for container in list(map(docker.engine.find, call.parsed.arguments)):
        while container.status is None:
            call.pause()
        call.say(str(container.status))


def remove(call: Call, docker: Docker) -> None:
    for name in call.parsed.arguments:
        with contextlib.suppress(*[Failure] * call.parsed.on("--force")):
            if (container := docker.engine.find(name)).status is None and not call.parsed.on("--force"):
                raise Failure(f'{DAEMON}: cannot remove container "{name}": it is running', "Stop it, or pass --force.")
            docker.engine.remove(container)
            call.say(name)


def prune(call: Call, docker: Docker) -> None:
    question = "WARNING! This will remove all stopped containers.\nAre you sure you want to continue? [y/N] "
    if not call.parsed.on("--force") and (call.ask(question, b"1") or "").lower() != "y":
        return
    for container in docker.engine.listed():
        if container.status is not None:
            docker.engine.remove(container)
            call.say(container.id)


def info(call: Call, docker: Docker) -> None:
    if form := call.parsed.value("--format"):
        call.say(filled(call, form, INFO))
    else:
        call.say(f"Server:\n Containers: {len(docker.engine.listed())}\n Server Version: {INFO['ServerVersion']}")
        call.say(f" OSType: {INFO['OSType']}\n Architecture: {INFO['Architecture']}")


def handlers(docker_of: Callable[[Call], Docker]) -> dict[str, Handler]:
    def handler(function: Callable[[Call, Docker], int | None], modelled: str = "", ignored: str = "") -> Handler:
        return Handler(lambda call: function(call, docker_of(call)), modelled, ignored)

    found = {
        "run": handler(run, RUN_FLAGS, NO_EFFECT),
        "exec": handler(execute, EXEC_FLAGS, "--user --privileged"),
        "ps": handler(list_containers, "--all --quiet --filter --format --no-trunc"),
        "logs": handler(logs, "--follow --tail"),
        "stop": handler(stop, "--timeout"),
        "kill": handler(stop),
        "wait": handler(wait),
        "rm": handler(remove, "--force --volumes"),
    }
    grouped = {f"container {name}": one for name, one in found.items()} | {"container ls": found["ps"]}
    grouped |= dict.fromkeys(["container prune", "system prune"], handler(prune, "--force"))
    return found | grouped | {"info": handler(info, "--format")}


def find_local(call: Call, name: str) -> Image | None:
    return call.service(Images).find_local(name)


def pull_to_reader(call: Call, name: str) -> Image:
    images = call.service(Images)
    images.local[full_name(name)] = (image := images.pull(name)).id
    return image


def inspect(call: Call) -> int | None:
    names = {name for one in call.service(Engine).listed() for name in (one.name, one.id, one.id[:12])}
    if names.intersection(call.parsed.arguments):
        raise NotModelled("`docker inspect` of a container")
    return images_docker.HANDLERS["inspect"].function(call)


HANDLERS = handlers(lambda call: Docker(call.service(Engine), find_local, pull_to_reader))
HANDLERS["inspect"] = dataclasses.replace(images_docker.HANDLERS["inspect"], function=inspect)
