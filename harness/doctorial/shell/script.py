"""A plan as a bash script that needs nothing of ours."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.plan import Plan, Statement, Step
from doctorial.plan.model import ExpectedLine
from doctorial.plan.placeholders import carrier, variable_of
from doctorial.plan.python_flow import python_steps
from doctorial.secrets import MASK, Secrets
from doctorial.shell.expect import NUMBER, groups_of
from doctorial.shell.instrument import instrument
from doctorial.shell.python import DRIVER, DRIVER_NAME, request_for
from doctorial.shell.sources import read_in
from doctorial.shell.statuses import is_set
from doctorial.text import shown

PRELUDE = [Path(__file__).with_name(name) for name in ("jobs.bash", "needs.sh", "standalone.bash")]
PYTHON_PRELUDE = Path(__file__).with_name("standalone_python.bash")
NEEDS_BASH_5 = '((BASH_VERSINFO[0] >= 5)) || { echo "This needs bash 5 or newer, not $BASH_VERSION." >&2; exit 2; }'
TO_OUTPUT = '>>"$__doctorial_tmp/output" 2>&1'


def to_script(plan: Plan, secrets: Secrets) -> str:
    """Secrets and missing values are read from the environment, so the script holds none that were given."""
    title = " ".join(f"{shown(plan.page.path)} {plan.variant or ''}".split())
    writer = _Writer(plan, secrets)
    lines = ["#!/usr/bin/env bash", f"# {title}", NEEDS_BASH_5, "", *_values(plan, secrets), ""]
    lines += [part.read_text() for part in PRELUDE]
    if python_steps(plan):
        lines += [PYTHON_PRELUDE.read_text(), f"""cat >"$__doctorial_py/{DRIVER_NAME}" <<'DOCTORIAL_END'"""]
        lines += [f"{DRIVER.read_text()}DOCTORIAL_END", ""]
    for number, step in enumerate(plan.cleanup, 1):
        lines += [f"__doctorial_cleanup_{number}() {{", "__doctorial_arm", *writer.step(step), "}"]
        lines += [f"__doctorial_cleanup+=(__doctorial_cleanup_{number})", ""]
    for step in plan.steps:
        lines += [*writer.step(step), ""]
    return "\n".join([*lines, "__doctorial_judge_ended", "__doctorial_finished=1", ""])


def _values(plan: Plan, secrets: Secrets) -> Iterator[str]:
    for name, value in plan.values.items():
        is_private = value.text is None or value.secret or secrets.mask_known(value.text) != value.text
        text = f'"${{{variable_of(name)}?set it in the environment}}"' if is_private else shlex.quote(value.text or "")
        yield from [f"export {name}={text}"] * (name in plan.exported)
        yield from [f"export {carrier(name)}={text}"] * (name in plan.carried)


class _Writer:
    def __init__(self, plan: Plan, secrets: Secrets) -> None:
        self.secrets = secrets
        self.secret_names = {
            one.text: variable_of(one.name) for one in plan.values.values() if one.secrets and one.text
        }
        self.functions = 0
        self.read = read_in(plan)
        self.is_strict = False

    def step(self, step: Step) -> Iterator[str]:
        tags, opening = step.tags, step.block.opening
        yield f"__doctorial_at {shlex.quote(f'{opening.place} ({step.id})')}"
        if step.skipped:
            yield f"echo {shlex.quote(f'{step.id} is skipped: {step.skipped}')}"
            return
        body = list(self.body(step))
        if tags.answers and not step.block.is_python:
            replies = " ".join(self.word(reply) for _, reply in tags.answers)
            body = ["{", *body, f"}} < <(printf '%s\\n' {replies})"]
        if not (tags.background or tags.retry):
            yield from body
            return
        self.functions += 1
        name = f"__doctorial_step_{self.functions}"
        yield from (f"{name}() {{", *body, ":", "}")
        if tags.background:
            yield f"__doctorial_background {name} {self.word(tags.ready or '')}"
        else:
            yield f"__doctorial_deadline=$((SECONDS + {int(step.timeout) + 1}))"
            yield f"__doctorial_try {name}"
            yield "while ((__doctorial_status)); do"
            yield '  ((SECONDS < __doctorial_deadline)) || __doctorial_stop "timed out"'
            yield f"  sleep {tags.retry:g}; __doctorial_try {name}"
            yield 'done; source "$__doctorial_tmp/state"'

    def body(self, step: Step) -> Iterator[str]:
        lines: list[str] = []
        for part in step.parts:
            commands = [line for statement in part.statements for line in self.statement(step, statement)]
            lines += self.checked(commands, part.expected)
        yield from self.checked(lines, step.expected)

    def statement(self, step: Step, statement: Statement) -> Iterator[str]:
        if statement.error:
            yield f"__doctorial_stop {shlex.quote(f'syntax error: {statement.error.message}')}"
            return
        if code := statement.python:
            replies = [self.word(reply) for _, reply in step.tags.answers if statement is step.statements[0]]
            words = [shlex.quote(request_for(statement)), "raises" if code.raises else str(step.tags.exit)]
            yield f"__doctorial_python {' '.join([*words, *replies])}"
            return
        self.is_strict = is_set("u", "nounset", "set -u\n" * self.is_strict + statement.text)
        text = instrument(statement.text, 0, self.read.get(id(statement), ()), variables=False, strict=self.is_strict)
        if step.tags.exit and statement is step.statements[-1]:
            yield from ("__doctorial_attempt() {", text, "}", "__doctorial_try __doctorial_attempt")
            yield f"((__doctorial_status == {step.tags.exit}))"
        else:
            may_leave_mark = re.search(r"[|(`]", text) and id(statement) not in self.read
            yield text + ("\n__doctorial_check" if may_leave_mark else "")  # the check would replace `$?`

    def checked(self, commands: Sequence[str], expected: Sequence[ExpectedLine]) -> Sequence[str]:
        if not expected:
            return commands
        groups = ("\n".join(self.pattern(expected[at]) for at in group) for group in groups_of(expected))
        patterns = " ".join(map(shlex.quote, groups))
        return ["{ :", *commands, f"}} {TO_OUTPUT}", f"__doctorial_expect {patterns}"]

    def pattern(self, line: ExpectedLine) -> str:
        def piece(text: str) -> str:
            parts = [text] if line.tolerance is None else NUMBER.split(text)[::2]
            return "?([-+])+([0-9.])?([eE]?([-+])+([0-9]))".join(re.sub(r"([][\\*?()|])", r"\\\1", p) for p in parts)

        return "*".join(map(piece, self.secrets.mask_known(line.text).replace(MASK, "...").split("...")))

    def word(self, text: str) -> str:
        """`text` as one word, with each secret in it read from the environment."""
        if not self.secret_names:
            return shlex.quote(text)
        pieces = re.split(f"({'|'.join(map(re.escape, self.secret_names))})", text)
        return "".join(f'"${{{self.secret_names[p]}}}"' if i % 2 else shlex.quote(p) for i, p in enumerate(pieces))
