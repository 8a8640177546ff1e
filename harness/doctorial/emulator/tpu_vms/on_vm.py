"""The stand-ins as a TPU VM's worker has them. It shares none of the reader's images, logins or settings."""

import re
import shlex

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.images.registry import GOOGLE_REGISTRY, Image, Images, full_name, registry_of
from doctorial.emulator.names import ROOT_VARIABLE
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.relay import Relay
from doctorial.emulator.tpu_vms.vms import WORKER_VARIABLE, Vm, Vms

SWITCHES = ("--rm", "--privileged")
OPTIONS = {"--net": "--network", "--network": "--network", "-e": "--env", "--env": "--env"}


def intercept(call: Call) -> int | None:
    """The status of a call that differs on a VM, or None for one that does not."""
    name, _, number = call.environment.get(WORKER_VARIABLE, "").partition(" ")
    if not (vm := call.service(Vms).by_name.get(name)):
        return None
    words = [call.tool, *call.words]
    try:
        match words:
            case ["gcloud", "storage" | "logging", *_]:
                return None
            case ["gcloud", "auth", "configure-docker", registries, "--quiet" | "-q"]:
                if ROOT_VARIABLE in call.environment:  # only root's logins count, since only root may use Docker
                    vm.docker_logins += [f"{number} {registry}" for registry in registries.split(",")]
                call.complain("Docker configuration file updated.")
                return 0
            case ["docker", *_] if ROOT_VARIABLE not in call.environment:
                raise Failure("permission denied while trying to connect to the Docker daemon socket", "Use sudo.", 126)
            case ["docker", "pull", image]:
                pull(call, vm, int(number), image, status=1)
                return 0
            case ["docker", "run", *rest]:
                return run(call, vm, int(number), rest)
    except Failure as failure:
        call.complain(f"docker: {failure.message}", failure.fix)
        return failure.status
    raise NotModelled(f"`{shlex.join(words[:5])}` on a TPU VM")


def pull(call: Call, vm: Vm, worker: int, name: str, status: int) -> Image:
    try:
        registry = registry_of(full_name(name))
        if GOOGLE_REGISTRY.fullmatch(registry) and f"{worker} {registry}" not in vm.docker_logins:
            fix = f"On the VM, run: sudo gcloud auth configure-docker {registry} --quiet"
            raise Failure(f"Error response from daemon: unauthenticated request to {registry}", fix)
        return call.service(Images).pull(name)
    except Failure as failure:
        raise Failure(failure.message, failure.fix, status) from None


def run(call: Call, vm: Vm, worker: int, words: list[str]) -> int:
    given: dict[str, list[str]] = {"--network": [], "--env": []}
    while words and words[0].startswith("-"):
        flag, equals, value = words.pop(0).partition("=")
        if flag in SWITCHES and not equals:
            given[flag] = []
        elif flag in OPTIONS and (equals or words):
            given[OPTIONS[flag]].append(value if equals else words.pop(0))
        else:
            raise NotModelled(f"`docker run {flag}`")
    if len(words) < 2:
        raise NotModelled("`docker run` without an image and a command")
    if "--privileged" not in given or given["--network"] != ["host"]:
        raise NotModelled("a container that may not reach the chips", "Pass --privileged and --network host.")
    image = pull(call, vm, worker, words[0], status=125)
    if not re.search(r"(^|,)linux/amd64", image.platform):
        raise Failure(f'image "{words[0]}" is for {image.platform}', "Build it with --platform linux/amd64.", 255)
    # sudo drops the caller's variables, so a name without a value passes nothing on.
    variables = dict(word.split("=", 1) for word in given["--env"] if "=" in word)
    if image.has_entrypoint:
        raise NotModelled("`docker run` of an image with an ENTRYPOINT")
    call.ledger.note("real", "`docker run`'s command", "a process, run from the image")
    with (
        Relay(call) as relay,
        call.service(Vms).container(vm, worker, image, words[1:], variables, relay.pipes) as child,
    ):
        return relay.until_done([child])[0]
