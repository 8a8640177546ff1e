"""Takes the calls of stand-ins that come from a host of a Ray node."""

from doctorial.emulator.containers.on_vm import run_on_vm
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.names import HOST_VARIABLE
from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.stand_ins.call import Call

GCLOUD_GROUPS = ("storage", "logging", "secrets", "compute", "artifacts")


def intercept(call: Call) -> int | None:
    """The status of a call that differs on a node, or None for one that does not."""
    if HOST_VARIABLE not in call.environment:
        return None
    if not (host := call.service(Fleet).host_at(call.environment[HOST_VARIABLE])):
        raise ConnectionError
    if call.tool in ("pkill", "killall"):
        raise NotModelled(f"`{call.tool}` on a Ray node", "End them by id.")
    return run_on_vm(call, host.engine, host.docker, GCLOUD_GROUPS, "a Ray node")
