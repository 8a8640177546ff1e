"""All that is known about one failure."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from doctorial.config import Profile, Project
from doctorial.plan import Plan, Statement, Step
from doctorial.runner.causes.above import Above
from doctorial.shell.verdict import Fault

if TYPE_CHECKING:
    from doctorial.checks.reading.repository import Repository

LAST_LINES = 4
EXCEPTION = re.compile(r"(?:\[.*?\]:? *)?[\w.]*(?:Error|Exception)\b(?::|$)")
CLOSING = re.compile(r"\s*$|EXIT_CODE=|\w+ End: ")  # what a launcher prints after the program
IN_IMAGE = re.compile(r"\b(?:docker|podman) +(?:run|exec|build)|\bkubectl\b.*\b(?:exec|logs|run)\b")
LEAVES = re.compile(r"(?:^|[;&|{])[\s$]*(?:exit|exec|logout)\b", re.MULTILINE)
ELSEWHERE = re.compile(r"(?<![\w./-])ssh\s|\bray +(?:exec|submit|job)\b")


@dataclass(frozen=True)
class Evidence:
    fault: Fault
    output: Sequence[str]  # of the statement, or the end of the host's log
    plan: Plan
    project: Project
    profile: Profile
    folder: str = ""  # the shell's, on its machine; empty in a shell on another machine
    start: str = ""  # where the page's shell started
    outside: Callable[[str], Path] = Path  # finds a path of that machine
    cluster_values: Mapping[str, str] = field(default_factory=dict)
    refusals: Sequence[str] = ()  # what the cluster has refused so far
    unfilled: Mapping[str, str] = field(default_factory=dict)  # blanks with no value, each with its script

    @cached_property
    def error(self) -> str:
        """The message and the last words. A warning or a handled exception before them is not why it failed."""
        is_by_set_e = self.fault.cause == "shell ended" and self.fault.status and not LEAVES.search(self.typed)
        if self.fault.cause not in ("status", "cluster") and not is_by_set_e:
            return ""
        lines = [line for line in self.output if not CLOSING.match(line)]
        raised = [at for at, line in enumerate(lines) if EXCEPTION.match(line) and len(lines) - at < 3 * LAST_LINES]
        return "\n".join([self.fault.message, *lines[raised[-1] if raised else -LAST_LINES :]])

    @cached_property
    def step(self) -> Step | None:
        steps, line = (*self.plan.steps, *self.plan.cleanup), self.fault.line
        lines = (
            (step, (step.block.opening, *step.block.lines, *(one.line for one in step.expected))) for step in steps
        )
        return next((step for step, own in lines if any(one[1:] == line[1:] for one in own)), None)

    @cached_property
    def statement(self) -> Statement | None:
        """For expected output, the last before it."""
        statements = self.step.statements if self.step else []
        if self.fault.cause == "expectation":
            return next((one for one in statements[::-1] if one.lines[0].number < self.fault.line.number), None)
        return next((one for one in statements if self.fault.line in one.lines), None)

    @cached_property
    def typed(self) -> str:
        """The statement, as the page has it."""
        return "\n".join(line.text for line in (self.statement.lines if self.statement else [self.fault.line]))

    @cached_property
    def above(self) -> Above:
        skips = self.profile.rehearse.skip if self.profile.rehearse else ()
        return Above(self.plan, self.step, self.statement, skips)

    @cached_property
    def page_text(self) -> str:
        return "\n".join(page.text for page in self.plan.pages)

    @cached_property
    def repository(self) -> Repository:
        from doctorial.checks.reading.repository import Repository

        return Repository(self.project.root)

    @property
    def in_image(self) -> bool:
        return self.fault.in_workload or bool(IN_IMAGE.search(self.typed))

    @property
    def is_here(self) -> bool:
        """Whether what failed ran on the reader's own machine."""
        return bool(self.folder) and not self.in_image and not ELSEWHERE.search(self.typed)

    @property
    def is_emulated(self) -> bool:
        return self.profile.kind == "emulated"


def names(word: str, text: str) -> bool:
    """Whether the text has it as a whole word, or as whole parts of a path."""
    return bool(re.search(rf"(?<![\w-])(?<!\w\.){re.escape(word)}(?![\w-]|\.\w)", text))
