"""The ways of starting a tool that leave behind the variables which lead it to the gateway."""

from doctorial.commands.shell import Call
from doctorial.tools import NOT_REMOTE, remote_of

EMPTIES = frozenset({"-", "-i", "--ignore-environment"})
KEEPS = frozenset({"-E", "--preserve-env"})


def detour_of(call: Call) -> str:
    """Such as `ssh` or `env -i`, or nothing."""
    for one in call.lineage:
        wrappers = one.unwrapped.wrappers
        flags = {word.literal for word in one.node.of_kind("word")[: one.unwrapped.start]}
        if "sudo" in wrappers and flags.isdisjoint(KEEPS):
            return "sudo"
        if "env" in wrappers and flags & EMPTIES:
            return "env -i"
        if one is not call and remote_of(one.program) != NOT_REMOTE:
            return one.program
    return ""
