"""The stand-ins as a host of a Ray node has them. It shares none of the reader's images, logins or settings."""

import shlex

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.registry import GOOGLE_REGISTRY, Image, Images, full_name, registry_of
from doctorial.emulator.names import HOST_VARIABLE, ROOT_VARIABLE
from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.ray.hosts import Container, Host
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.relay import Relay

AS_ANYWHERE = ("storage", "logging", "secrets", "compute", "artifacts", "version", "--version")


def intercept(call: Call) -> int | None:
    """The status of a call that differs on a node, or None for one that does not."""
    if HOST_VARIABLE not in call.environment:
        return None
    if not (host := call.service(Fleet).host_at(call.environment[HOST_VARIABLE])):
        raise ConnectionError
    words = [call.tool, *call.words]
    as_root = ROOT_VARIABLE in call.environment
    match [word for word in words if word not in ("--quiet", "-q")] if call.tool == "gcloud" else words:
        case ["gcloud", group, *_] if group in AS_ANYWHERE:
            return None
        case ["gcloud", "auth", "print-access-token"]:
            return None
        case ["gcloud", "auth", "configure-docker", registries]:
            if len(words) == 4 and (call.ask("Do you want to continue (Y/n)?  ") or "y").lower() not in ("y", "yes"):
                raise Failure("Aborted by user.")
            host.docker_logins |= {(as_root, registry) for registry in registries.split(",")}
            call.complain("Docker configuration file updated.")
        case ["sudo", "usermod" | "systemctl" | "chmod" as program, *rest] if "docker" in " ".join(rest):
            call.ledger.note("not checked", f"sudo {program} on a Ray node", "Docker there is open to its user")
        case ["docker", "pull", image]:
            pull(call, host, image, as_root=as_root)
        case ["docker", "ps", "-q" | "--quiet"]:
            call.write(f"{host.container.name}\n".encode() if host.container else b"")
        case ["docker", "stop", name]:
            container(host, name)
            host.stop_container()
            call.say(name)
        case ["docker", "exec", name, program, *rest] if not name.startswith("-"):
            machine = container(host, name).machine
            with Relay(call) as relay:
                return relay.until_done([machine.on_pipes([program, *rest], relay.pipes)])[0]
        case ["pkill" | "killall", *_]:
            raise NotModelled(f"`{call.tool}` on a Ray node", "It would reach all of this machine. End them by id.")
        case _:
            raise NotModelled(f"`{shlex.join(words[:4])}` on a Ray node")
    return 0


def container(host: Host, name: str = "") -> Container:
    if not (found := host.container) or name not in ("", found.name):
        raise Failure(f"Error response from daemon: No such container: {name}".rstrip(": "))
    return found


def pull(call: Call, host: Host, name: str, *, as_root: bool) -> Image:
    if not host.has_docker:
        install = "command -v docker || (curl -fsSL https://get.docker.com | sudo sh)"
        fix = f"The boot image has no Docker. Add to the config's initialization_commands: {install}"
        raise Failure("docker: command not found", fix, 127)
    registry = registry_of(full_name(name))
    if GOOGLE_REGISTRY.fullmatch(registry) and (as_root, registry) not in host.docker_logins:
        login = f"{'sudo ' * as_root}gcloud auth configure-docker {registry} --quiet"
        message = f"Error response from daemon: unauthenticated request to {registry}"
        raise Failure(message, f"Add to the config's initialization_commands: {login}")
    try:
        return call.service(Images).pull(name)
    except Failure as failure:
        raise Failure(f"Error response from daemon: {failure.message}", failure.fix) from None
