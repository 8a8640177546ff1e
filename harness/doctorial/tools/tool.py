"""What a tool's command line does: what it submits, deletes, reports on or runs elsewhere."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from doctorial.tools.grammar import Grammar, go_duration, seconds
from doctorial.tools.parser import Parsed, parse

GRACE_SECONDS = 30  # Kubernetes' default
OBJECT_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")


class Submit(NamedTuple):
    name: str
    command: str
    chips: int | None  # None where only the cluster knows
    grace: float  # seconds that its pods get to stop
    namespace: str = ""  # if not that of the command line


class Delete(NamedTuple):
    names: Sequence[str] = ()
    # With no names, it deletes all that these allow.
    selectors: Sequence[str] = ()
    part_of_name: str = ""
    in_every_namespace: bool = False
    label_anywhere: str = ""  # the tool looks for the JobSet with this label in every namespace
    takes_more: bool = False  # than workloads
    namespace: str = ""  # if not that of the command line


class Destination(NamedTuple):
    """Where a command line is aimed. A part is empty where the tool will find none."""

    project: str = ""
    location: str = ""
    cluster: str = ""
    namespace: str = "default"


class Caller(Protocol):
    """The shell that starts a tool, from which the tool takes its defaults."""

    @property
    def folder(self) -> str: ...

    @property
    def environment(self) -> Mapping[str, str]: ...

    def ask(self, *words: str) -> str:
        """The setting that this command prints, or nothing."""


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
    uses_kubectl: bool = False  # the one on PATH, so that a real cluster sees its submits however it is started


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
    manifests: Mapping[str, Literal["submit", "delete"]] = field(
        default_factory=dict
    )  # what it does with their JobSets
    reports: Mapping[str, Literal["logs", "state"]] = field(default_factory=dict)  # of workloads
    name_filter: str = ""  # the flag that narrows a report to the workloads whose names hold its value
    dry_run: str = ""  # the flag with which it changes nothing
    destination: Callable[[Parsed, Caller], Destination] = lambda *_: Destination()
    # What the tool insists on once its parser has accepted the line: a complaint and a fix for each thing missing.
    lacks: Callable[[Parsed], Iterable[tuple[str, str]]] = lambda _: ()
    # The flags that a line needs, each with the command that sets a default in its place.
    defaults: Callable[[Parsed], Mapping[str, str]] = lambda _: {}
    machines: str = ""  # matches the start of the arguments that make or remove machines
    remote: Remote = field(default_factory=Remote)
    python_names: tuple[str, ...] = ()  # the modules and the script by which Python starts it

    @property
    def verbs(self) -> set[str]:
        """A command line with none of these words neither submits nor deletes a workload."""
        submits = self.launcher.submits if self.launcher else ()
        return {subcommand.split()[-1] for subcommand in (*submits, *self.deletes, *self.manifests)}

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
