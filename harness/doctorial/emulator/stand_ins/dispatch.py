"""Finds a call's handler, refuses what that does not model, and prints its errors as the real tool would."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from doctorial.emulator.failures import Failure, Gap, NotModelled
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.emulator.web import ApiError
from doctorial.machine import MachineError
from doctorial.tools import TOOLS, parse
from doctorial.tools.listed import read_listed

SEE_DOCTOR = "Run `doctorial doctor`, or give the profile `contain: never`."
ROOT_OF_MACHINE = re.compile(r"/proc/\d+/root(?=/)")  # which is no part of a path as the caller knows it


def run(stand_ins: Mapping[str, StandIn], interceptors: Sequence[Callable[[Call], int | None]], call: Call) -> int:
    """Carry out one command, and return its exit status. An interceptor that returns a status has taken the call."""
    try:
        for intercept in interceptors:
            if (status := intercept(call)) is not None:
                return status
        if call.tool not in stand_ins:
            raise NotModelled(f"`{shlex.join([call.tool, *call.words[:1]])}`")
        return dispatch(stand_ins[call.tool], call)
    except Failure as failure:
        call.complain(failure.message, failure.fix)
        return failure.status
    except (NotModelled, MachineError) as error:
        refusal = (
            error if isinstance(error, NotModelled) else Gap(f"a machine could not be opened: {error}", SEE_DOCTOR)
        )
        call.ledger.note_gap(str(refusal), refusal.fix if isinstance(refusal, Gap) else "")
        call.complain(f"doctorial: {refusal}", refusal.fix or "Tag the block only=real to run it on a real cluster.")
        return 1


def dispatch(stand_in: StandIn, call: Call) -> int:
    call.parsed = parsed = parse(TOOLS[call.tool], call.words)
    prefix = stand_in.error_prefix.format(command=".".join([call.tool, *parsed.path]))
    if faults := [problem for problem in parsed.problems if problem.kind != "not-modelled"]:
        for fault in faults:
            call.complain(prefix + fault.message, fault.fix)
        return faults[0].status
    if parsed.problems:
        slips = read_listed(call.tool, call.words).slips if call.tool == "gcloud" else []
        if slip := next((slip for slip in slips if slip.is_sure), None):
            call.complain(prefix + slip.message, slip.fix)
            return TOOLS[call.tool].usage_status
        raise NotModelled(f"`{parsed.problems[0].message}`", parsed.problems[0].fix)
    handler = stand_in.handlers.get(" ".join(parsed.path))
    if parsed.on("--help"):
        handler = Handler(print_help, " ".join(parsed.given))
    if not handler:
        raise NotModelled(f"`{call.name}`")
    ignored = f"{stand_in.ignored} {handler.ignored}".split()
    if call.cloud.only_admits:
        ignored += handler.if_not_run.split()
    for flag in parsed.given:
        if flag not in f"{stand_in.modelled} {handler.modelled}".split():
            if flag not in ignored:
                raise NotModelled(f"`{call.name} {flag}`")
            call.ledger.note("not checked", f"{call.name} {flag}", "accepted, with no effect")
    call.ledger.note("emulated", call.tool, "a stand-in")
    try:
        return handler.function(call) or 0
    except Failure as failure:
        call.complain(prefix + failure.message, failure.fix)
        return failure.status
    except ApiError as error:
        call.complain(f"{prefix}HTTPError {error.status}: {error.message}")
    except (ConnectionError, MachineError):
        raise
    except OSError as error:
        call.complain(prefix + ROOT_OF_MACHINE.sub("", str(error)))
    return 1


def print_help(call: Call) -> None:
    command = call.parsed.command
    call.ledger.note("replaced", f"{call.name} --help", "only names are listed")
    call.say(f"usage: {call.name} {command.arguments}".rstrip())
    for name in [*command.commands, *(flag.name for flag in command.flags)]:
        call.say(f"  {name}")
