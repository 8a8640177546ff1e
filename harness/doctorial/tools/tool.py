"""What a tool's command line does: what it submits, deletes, reports on or runs elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from doctorial.tools.grammar import Grammar, go_duration, seconds
from doctorial.tools.parser import Parsed, parse

GRACE_SECONDS = 30  # Kubernetes' default


class Submit(NamedTuple):
    name: str
    command: str
    chips: int | None  # None where only the cluster knows
    grace: float  # seconds that its pods get to stop


class Delete(NamedTuple):
    names: Sequence[str] = ()  # with none, it deletes all that its filters allow


class Launcher(NamedTuple):
    """The subcommands that submit a workload, and their flags, each as all its spellings: `--name -n`."""

    submits: tuple[str, ...]
    name: str
    command: str
    image: str
    chips: Callable[[Parsed], int | None]
    grace: str = ""
    context: str = ""  # the folder that it copies into the image
    is_pathways: Callable[[Parsed], bool] = lambda _: False
    pathways_images: tuple[str, ...] = ()  # the server's, the proxy's, and any other that must match JAX


class Remote(NamedTuple):
    """How a program runs commands on another machine or in a container. The patterns search its arguments."""

    script_flag: str = ""  # takes a script, where `opens_shell` also matches
    quotes_script: bool = False  # a quoted argument may be a script
    ends_with_command: bool = False
    opens_shell: str = ""  # unless it is given a script
    shares_files: bool = False


INTERACTIVE = Remote(ends_with_command=True, opens_shell=r"(^| )(-it|-ti|-i|--interactive|--pty)( |$)")


@dataclass(frozen=True, kw_only=True)
class Tool(Grammar):
    """The mappings are by subcommands, such as "workload delete"."""

    launcher: Launcher | None = None
    deletes: Mapping[str, Callable[[Parsed], Delete | None]] = field(default_factory=dict)
    reports: Mapping[str, Literal["logs", "state"]] = field(default_factory=dict)  # of workloads
    name_filter: str = ""  # the flag that narrows a report to the workloads whose names hold its value
    dry_run: str = ""  # the flag with which it changes nothing
    # What the tool insists on once its parser has accepted the line: a complaint and a fix for each thing missing.
    lacks: Callable[[Parsed], Iterable[tuple[str, str]]] = lambda _: ()
    # The flags that a line needs, each with the command that sets a default in its place.
    defaults: Callable[[Parsed], Mapping[str, str]] = lambda _: {}
    switched_on: Mapping[str, str] = field(default_factory=dict)  # flags that exist only where a variable is set
    machines: str = ""  # matches the start of the arguments that make or remove machines
    billed: str = ""  # and of those that make or delete something else that costs money, which nothing follows
    remote: Remote = field(default_factory=Remote)
    python_names: tuple[str, ...] = ()  # the modules and the script by which Python starts it

    def read(self, arguments: Sequence[str], unknown: Collection[int] = ()) -> Invocation:
        """`unknown` is as for `parse`."""
        return Invocation(self, parse(self, arguments, unknown))


class Invocation(NamedTuple):
    """One command line of a tool."""

    tool: Tool
    parsed: Parsed

    @property
    def subcommand(self) -> str:
        return " ".join(self.parsed.path)

    @property
    def changes_nothing(self) -> bool:
        return self.parsed.on("--help") or self.parsed.value(self.tool.dry_run) not in ("", "false", "none")

    @property
    def submit(self) -> Submit | None:
        launcher = self.tool.launcher
        if not launcher or self.subcommand not in launcher.submits or self.changes_nothing:
            return None
        grace = self.value(launcher.grace)
        grace = f"{grace}s" if grace.isdecimal() else grace
        lasts = GRACE_SECONDS if go_duration(grace) else seconds(grace)
        return Submit(self.value(launcher.name), self.value(launcher.command), launcher.chips(self.parsed), lasts)

    @property
    def delete(self) -> Delete | None:
        describe = self.tool.deletes.get(self.subcommand)
        return describe(self.parsed) if describe and not self.changes_nothing else None

    def value(self, spellings: str) -> str:
        return self.parsed.value(spellings.partition(" ")[0])


def total_chips(each: int | None, slices: str) -> int | None:
    return each * int(slices) if each and slices.isdecimal() else None
