"""The ways of starting a tool that lead it round the gateway, as far as a page shows them."""

import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from doctorial.clusters.real.kubeconfigs import carries_credentials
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


def brought_kubeconfig(call: Call, variable: str, root: Path) -> str:
    """One that is there before the run, and has its own credentials. `variable` is the value of KUBECONFIG."""
    for name in _kubeconfigs_of(call, variable):
        path = root / os.path.expanduser(name)  # noqa: PTH111 (pathlib's raises for an unknown user)
        is_replaced = name.startswith("~/.kube/")  # by the page's own
        if not is_replaced and carries_credentials(path):
            return name
    return ""


def _kubeconfigs_of(call: Call, variable: str) -> Iterator[str]:
    for before, text in pairwise(call.texts):
        if before == "--kubeconfig" or text.startswith("--kubeconfig="):
            yield text.removeprefix("--kubeconfig=")
    for text in (variable, *(word.text for word in call.environment)):
        yield from text.split(os.pathsep)
