"""The command asks something that a reader would simply answer, or opens a shell in which a reader types on."""

import re

from doctorial.runner.causes.config_lines import leave_out
from doctorial.runner.causes.evidence import Evidence
from doctorial.shell.input_wait import ANSWERS_FIX, INVITATION, QUESTION

NEW_SHELL = re.compile(r"""\s*(exec( -l)? +)?((/\S*/)?(ba|z)?sh|"?\$\{?SHELL\}?"?|newgrp \S+)( -[-a-z]+)*\s*(#.*)?""")
ASKS = re.compile(r"\w.*[:?](?: *[\[(][^\n]*[\])])?[ \t:]*\Z")  # unlike the >>> of a Python that lacks its script
NEW_SHELL_FIX = "This opens a new shell, which the later steps cannot reach. Use `source FILE` or `bash -c` instead."
ELSEWHERE_FIX = "This opens a shell elsewhere, which the later steps cannot reach. Give it the commands, as by bash -c."


def gap(evidence: Evidence) -> str | None:
    fault, last = evidence.fault, "".join(evidence.output[-1:]).removesuffix("^C")
    if fault.cause != "timeout":
        return None
    if NEW_SHELL.fullmatch(fault.line.text):
        fix = f"{NEW_SHELL_FIX} {ANSWERS_FIX}"
    elif last.rstrip().endswith(("$", "#")) and _opens_a_shell_elsewhere(evidence.typed):
        fix = ELSEWHERE_FIX
    elif any(pattern.search(fault.prompt) for pattern in (QUESTION, INVITATION, ASKS)):
        fix = f"A reader would answer this. {fault.fix}"
    else:
        return None
    return f"{fix}\n{leave_out(evidence)}"


def _opens_a_shell_elsewhere(typed: str) -> bool:
    """As `docker run -it IMAGE bash` does."""
    from doctorial.commands.nested import opens_a_shell_elsewhere
    from doctorial.commands.wrappers import unwrap

    words = [word for line in typed.split("\n") for word in line.removeprefix("$ ").removesuffix("\\").split()]
    called = unwrap(words)
    return opens_a_shell_elsewhere(called.program, words[called.start :])
