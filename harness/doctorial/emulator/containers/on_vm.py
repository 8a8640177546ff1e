"""The stand-ins as a TPU VM's worker or a Ray host has them. It shares none of the reader's images or logins."""

import functools
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field

from doctorial.emulator.containers import commands
from doctorial.emulator.containers.engine import DAEMON, Engine
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images import docker
from doctorial.emulator.images.artifacts import CONTAINER_REGISTRIES
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.registry import GOOGLE_REGISTRY, Images, full_name, registry_of
from doctorial.emulator.machines.guest import USER
from doctorial.emulator.names import ROOT_VARIABLE
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.emulator.stand_ins.dispatch import dispatch

INSTALL_DOCKER = "command -v docker || (curl -fsSL https://get.docker.com | sudo sh)"


@dataclass
class VmDocker:
    """What has been done with Docker on one VM."""

    advice: str = "On the VM, run"  # comes before a command that is missing
    is_installed: bool = True
    needs_sudo: bool = True
    logins: list[str] = field(default_factory=list)  # as "REGISTRY" for root, and "REGISTRY USER" for the user
    pulled: dict[str, str] = field(default_factory=dict)  # images' ids, by full name

    def find(self, call: Call, name: str) -> Image | None:
        return call.service(Images).by_id.get(self.pulled.get(full_name(name), ""))

    def pull(self, call: Call, name: str) -> Image:
        self.require_installed()
        registry = registry_of(full_name(name))
        if GOOGLE_REGISTRY.fullmatch(registry) and login(call, registry) not in self.logins:
            command = f"{'sudo ' * is_root(call)}gcloud auth configure-docker {registry} --quiet"
            raise Failure(f"{DAEMON}: unauthenticated request to {registry}", f"{self.advice}: {command}")
        try:
            image = call.service(Images).pull(name)
        except Failure as failure:
            raise Failure(f"{DAEMON}: {failure.message}", failure.fix) from None
        self.pulled[full_name(name)] = image.id
        return image

    def require_installed(self) -> None:
        if not self.is_installed:
            fix = f"The boot image has no Docker. {self.advice}: {INSTALL_DOCKER}"
            raise Failure("docker: command not found", fix, 127)


def is_root(call: Call) -> bool:
    return ROOT_VARIABLE in call.environment


def login(call: Call, registry: str) -> str:
    return registry if is_root(call) else f"{registry} {USER}"


def run_on_vm(call: Call, engine: Engine, state: VmDocker, groups: Collection[str], place: str) -> int | None:
    """The call's status, or None for one in gcloud's `groups`, which work as they do anywhere."""
    given = [call.tool, *call.words]
    words = [word for word in given if call.tool != "gcloud" or word not in ("--quiet", "-q")]
    match words:
        case ["gcloud", group, *_] if group in (*groups, "version", "--version"):
            return None
        case ["gcloud", "auth", "print-access-token"]:
            return None
        case ["gcloud", "auth", "configure-docker", *named] if len(named) < 2 and not "".join(named).startswith("-"):
            if words == given and (call.ask("Do you want to continue (Y/n)?  ") or "y").lower() not in ("y", "yes"):
                raise Failure("Aborted by user.")
            state.logins += [login(call, registry) for registry in ("".join(named) or CONTAINER_REGISTRIES).split(",")]
            call.complain("Docker configuration file updated.")
        case ["sudo", "usermod" | "chmod", *rest] if "docker" in " ".join(rest):
            state.needs_sudo = False
            call.ledger.note("not checked", "the new login that joining Docker's group needs", "it counts at once")
        case ["sudo", "systemctl", *rest] if "docker" in " ".join(rest):
            call.ledger.note("not checked", "sudo systemctl for Docker", "its daemon always runs")
        case ["docker", *_]:
            return run_docker(call, engine, state)
        case _:
            raise NotModelled(f"`{shlex.join(given[:5])}` on {place}")
    return 0


def run_docker(call: Call, engine: Engine, state: VmDocker) -> int:
    state.require_installed()
    if state.needs_sudo and not is_root(call) and call.words not in (["--version"], ["-v"]):
        raise Failure("docker: permission denied while trying to connect to the Docker daemon socket", "Use sudo.", 126)
    table = commands.handlers(lambda _: commands.Docker(engine, state.find, state.pull))
    table |= {name: docker.HANDLERS[name] for name in ("", "version")}
    table["pull"] = Handler(functools.partial(pull, state), "--quiet", "--platform")
    return dispatch(StandIn(table, "docker: "), call)


def pull(state: VmDocker, call: Call) -> None:
    state.pull(call, name := call.parsed.arguments[0])
    call.say(full_name(name))
