"""Puts a fault in its place on the page, with the likely fix."""

import re
from collections.abc import Sequence
from dataclasses import replace

from doctorial.pages.model import Line
from doctorial.plan import Step
from doctorial.results.records import Cause, Failure, SourceLine
from doctorial.runner.missing_packages import PackageAdvice
from doctorial.shell.expect import Expectation
from doctorial.shell.verdict import Fault
from doctorial.text import shown

MOST_LINES = 14
# Left out of an excerpt, where it tells nothing and reads as if Doctorial itself had crashed. The log has it.
TRACEBACK_HEADING = "Traceback (most recent call last):"
BY_OUTPUT = (
    (r"bash: (-\S+): command not found", "{0} was run as a command: end the line before it with a backslash."),
    (r"bash: (\S+): command not found", "Install {0} earlier on the page, or correct its name."),
    (r"No module named '?([\w.]+)", "Install {0} earlier on the page, or correct its name."),
    (r"No space left on device", "Free some disk space, and run the page again."),
    (r"BrokenPipeError", "This program reports a closed pipe as an error. Write its output to a file first."),
    (r"No such file or directory", "Check the path, the current folder, and that an earlier step makes it."),
    (r"Permission denied", "Check the file's mode: a script needs chmod +x."),
)
BY_STATUS = {137: "It was killed, most often for lack of memory.", 139: "It crashed with a segmentation fault."}
NEW_SHELL = re.compile(r"""\s*(exec( -l)? +)?((/\S*/)?(ba|z)?sh|"?\$\{?SHELL\}?"?|newgrp \S+)( -[-a-z]+)*\s*(#.*)?""")
NEW_SHELL_FIX = "This opens a new shell, which the later steps cannot reach. Use `source FILE` or `bash -c` instead."
ELSEWHERE_FIX = "This opens a shell elsewhere, which the later steps cannot reach. Give it the commands, as by bash -c."
ANSWERS_FIX = 'To type a reply, give the step answers="PROMPT => REPLY".'
# What a command prints when it fails for a lack of the emulator's or of this machine's.
OUR_LIMIT = re.compile(r"not modelled by the emulated cluster|No space left on device|Disk quota exceeded")
PROMPT_END = re.compile(r"[:?>\])$#]\s*\Z")


def describe(
    fault: Fault,
    steps: Sequence[Step],
    output: tuple[str, ...],
    output_of: str = "the step",
    advice: PackageAdvice | None = None,
) -> Failure:
    command = tuple(SourceLine(line.number, line.text) for line in _command_around(fault.line, steps))
    if fault.cause == "timeout" and output and _waits_in_another_shell(command, output[-1]):
        fault = replace(fault, is_gap=True, fix=ELSEWHERE_FIX)
    fix = fault.fix or _likely_fix(fault, output)
    if advice and not fault.is_gap and (fault.in_workload or (fault.cause == "status" and not fault.fix)):
        typed = " ".join(line.text for line in command)
        fix = advice.fix(typed, "\n".join(output[-4:]), in_workload=fault.in_workload) or fix
    output = tuple(line for line in output if line != TRACEBACK_HEADING)
    place = shown(fault.line.path), fault.line.number
    return Failure(*place, fault.message, fix, command, output, output_of, _cause(fault, output))


def unmet(expectation: Expectation) -> Fault | None:
    if not (line := expectation.unmet):
        return None
    fix = f"{expectation.why_unmet()}If the output is right, run with --update. `...` stands for any text."
    return Fault("expectation", line.line, f"the output has no line like: {line.text}", fix)


def unanswered(line: Line, prompt: str, *, has_answers: bool) -> Fault:
    if NEW_SHELL.fullmatch(line.text):
        return Fault("timeout", line, "the command waits for input", f"{NEW_SHELL_FIX} {ANSWERS_FIX}")
    unmatched = "No prompt in answers= matches what it printed. " if has_answers else ""
    lacking = "" if prompt else " It printed no prompt, so it may lack a file name, or the pipe before it."
    return Fault("timeout", line, "the command waits for input", f"{unmatched}{ANSWERS_FIX}{lacking}")


def _waits_in_another_shell(command: Sequence[SourceLine], last_output: str) -> bool:
    """As after `docker run -it IMAGE bash`, where a reader goes on typing."""
    from doctorial.commands.nested import opens_a_shell_elsewhere
    from doctorial.commands.wrappers import unwrap

    words = [word for line in command for word in line.text.removeprefix("$ ").removesuffix("\\").split()]
    called = unwrap(words)
    return last_output.rstrip().endswith(("$", "#")) and opens_a_shell_elsewhere(called.program, words[called.start :])


def _cause(fault: Fault, output: tuple[str, ...]) -> Cause:
    if fault.is_gap or (fault.cause in ("status", "cluster") and OUR_LIMIT.search("\n".join([fault.message, *output]))):
        return "gap"
    return "workload" if fault.in_workload else "page"


def _likely_fix(fault: Fault, output: tuple[str, ...]) -> str:
    if fault.cause == "timeout":
        if NEW_SHELL.fullmatch(fault.line.text):
            return NEW_SHELL_FIX
        if output and PROMPT_END.search(output[-1]):
            return f"It seems to wait for input. {ANSWERS_FIX}"
        return "Raise the step's timeout=, or tag it .background if it is meant to keep running."
    if fault.cause != "status":
        return ""
    for pattern, fix in BY_OUTPUT:
        if found := re.search(pattern, "\n".join(output[-4:])):
            return fix.format(*found.groups())
    general = f"Mend the command. If it is meant to fail, handle that with || or give the step exit={fault.status}."
    return BY_STATUS.get(fault.status or 0, general)


def _command_around(blamed: Line, steps: Sequence[Step]) -> Sequence[Line]:
    for step in steps:
        for statement in step.statements:
            if blamed in statement.lines:
                first = max(0, statement.lines.index(blamed) - MOST_LINES + 4)
                return [line for line in statement.lines[first : first + MOST_LINES] if line.path == blamed.path]
    return [blamed]
