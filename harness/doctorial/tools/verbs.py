"""Whether a cloud tool makes or deletes something, by the verbs that such tools share."""

import re
from collections.abc import Sequence
from itertools import takewhile

from doctorial.tools import TOOLS

WITHOUT_A_GRAMMAR = frozenset({"gsutil", "helm", "terraform", "aws"})
DELETING = frozenset({"delete", "rm", "rmi", "rb", "destroy", "down", "uninstall", "cancel"})
CREATING = re.compile(r"create(?:-\w+)?|apply|run|submit|up|deploy|install|build|mb|cp|rsync")


def is_cloud_tool(program: str) -> bool:
    return program in TOOLS or program in WITHOUT_A_GRAMMAR


def subcommands(arguments: Sequence[str]) -> list[str]:
    return list(takewhile(re.compile(r"[a-z][a-z-]*").fullmatch, arguments))


def creates(program: str, arguments: Sequence[str]) -> bool:
    if is_cloud_tool(program) and any(map(CREATING.fullmatch, subcommands(arguments))):
        return True
    return program in TOOLS and bool(TOOLS[program].read(arguments).submit)  # as where flags come before the verb


def deletes(program: str, arguments: Sequence[str]) -> bool:
    if is_cloud_tool(program) and not DELETING.isdisjoint(subcommands(arguments)):
        return True
    return program in TOOLS and bool(TOOLS[program].read(arguments).delete)
