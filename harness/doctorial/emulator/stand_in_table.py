"""The stand-in commands. A new one is a grammar in `doctorial.tools`, a file here, and a line in STAND_INS."""

from __future__ import annotations

import shlex

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gcloud import commands as gcloud
from doctorial.emulator.gke.gcluster import commands as gcluster
from doctorial.emulator.gke.kubectl import commands as kubectl
from doctorial.emulator.gke.xpk import commands as xpk
from doctorial.emulator.images import docker
from doctorial.emulator.ray import on_node
from doctorial.emulator.ray import ssh as ray_ssh
from doctorial.emulator.stand_ins.call import Call, Handler
from doctorial.emulator.tpu_vms import on_vm
from doctorial.emulator.web import ApiError
from doctorial.tools import TOOLS, parse

STAND_INS = {
    "docker": docker.STAND_IN,
    "gcloud": gcloud.STAND_IN,
    "gcluster": gcluster.STAND_IN,
    "kubectl": kubectl.STAND_IN,
    "xpk": xpk.STAND_IN,
}


def run(call: Call) -> int:
    """Carry out one command, and return its exit status."""
    try:
        return dispatch(call)
    except NotModelled as refusal:
        call.cloud.ledger.unmodelled.append(str(refusal))
        call.complain(f"doctorial: {refusal}", refusal.fix or "Tag the block only=real to run it on a real cluster.")
        return 1


def dispatch(call: Call) -> int:
    if call.tool == names.RAY_SSH:
        return ray_ssh.serve(call)
    for machine in (on_vm, on_node):
        if (status := machine.intercept(call)) is not None:
            return status
    if call.tool not in STAND_INS:
        raise NotModelled(f"`{shlex.join([call.tool, *call.words[:1]])}`")
    stand_in = STAND_INS[call.tool]
    call.parsed = parsed = parse(TOOLS[call.tool], call.words)
    prefix = stand_in.error_prefix.format(command=".".join([call.tool, *parsed.path]))
    if faults := [problem for problem in parsed.problems if problem.kind != "not-modelled"]:
        for fault in faults:
            call.complain(prefix + fault.message, fault.fix)
        return faults[0].status
    if parsed.problems:
        raise NotModelled(f"`{parsed.problems[0].message}`", parsed.problems[0].fix)
    handler = stand_in.handlers.get(" ".join(parsed.path))
    if parsed.on("--help"):
        handler = Handler(print_help, " ".join(parsed.given))
    if not handler:
        raise NotModelled(f"`{call.name}`")
    ignored = f"{stand_in.ignored} {handler.ignored}".split()
    ignored += handler.if_not_run.split() * call.cloud.scheduler.only_admits
    for flag in parsed.given:
        if flag not in f"{stand_in.modelled} {handler.modelled}".split():
            if flag not in ignored:
                raise NotModelled(f"`{call.name} {flag}`")
            call.cloud.ledger.note("not checked", f"{call.name} {flag}", "accepted, with no effect")
    call.cloud.ledger.note("emulated", call.tool, "a stand-in")
    try:
        return handler.function(call) or 0
    except Failure as failure:
        call.complain(prefix + failure.message, failure.fix)
        return failure.status
    except ApiError as error:
        call.complain(f"{prefix}HTTPError {error.status}: {error.message}")
    except ConnectionError:
        raise
    except OSError as error:
        call.complain(prefix + str(error))
    return 1


def print_help(call: Call) -> None:
    command = call.parsed.command
    call.cloud.ledger.note("replaced", f"{call.name} --help", "only names are listed")
    call.say(f"usage: {call.name} {command.arguments}".rstrip())
    for name in [*command.commands, *(flag.name for flag in command.flags)]:
        call.say(f"  {name}")
