"""The likely fix for a failure that is the page's or the workload's own."""

import json
import re

from doctorial.runner.causes.evidence import Evidence
from doctorial.runner.causes.providers import missing_in, provider
from doctorial.shell.input_wait import ANSWERS_FIX
from doctorial.text import shown

BY_OUTPUT = (
    (r"bash: (-\S+): command not found", "{0} was run as a command: end the line before it with a backslash."),
    (r"bash: (\S+): command not found", "Install {0} earlier on the page, or correct its name."),
    (r"No module named '?([\w.]+)", "Install {0} earlier on the page, or correct its name."),
    (r"BrokenPipeError", "This program reports a closed pipe as an error. Write its output to a file first."),
    (r"No such file or directory", "Check the path, the current folder, and that an earlier step makes it."),
    (r"Permission denied", "Check the file's mode: a script needs chmod +x."),
)
BY_STATUS = {137: "It was killed, most often for lack of memory.", 139: "It crashed with a segmentation fault."}
NO_SCRIPT = re.compile(r"bash: (?:\./)?([\w.-]+\.sh): No such file or directory")
PROMPT_END = re.compile(r"[:?>\])$#]\s*\Z")
IN_IMAGE = (
    "The image lacks {0}. Install it in the Dockerfile, or correct its name. The page's packages do not reach it."
)


def advice(evidence: Evidence) -> str:
    fault = evidence.fault
    is_open = fault.in_workload or (fault.cause == "status" and not fault.fix)
    return (is_open and _about_a_package(evidence)) or fault.fix or _by_output(evidence)


def _by_output(evidence: Evidence) -> str:
    fault = evidence.fault
    if fault.cause == "timeout":
        if PROMPT_END.search("".join(evidence.output[-1:])):
            return f"It seems to wait for input. {ANSWERS_FIX}"
        return "Raise the step's timeout=, or tag it .background if it is meant to keep running."
    if fault.cause != "status":
        return ""
    if (script := NO_SCRIPT.search(evidence.error)) and evidence.is_here:
        namesakes = evidence.repository.by_name.get(script[1], ())
        if len(namesakes) == 1:
            return f"The project has {next(iter(namesakes))}. Give that path, or have the reader go to its folder."
    for pattern, fix in BY_OUTPUT:
        if found := re.search(pattern, evidence.error):
            return fix.format(*found.groups())
    if evidence.statement and evidence.statement.python:
        or_else = "show its traceback" if evidence.statement.python.echoes else f"give the step exit={fault.status}"
        general = f"Mend the code. If it is meant to fail, handle that with try or {or_else}."
        return (
            f"Define {fault.unbound} earlier on the page, or correct its name."
            if fault.unbound
            else BY_STATUS.get(fault.status or 0, general)
        )
    general = f"Mend the command. If it is meant to fail, handle that with || or give the step exit={fault.status}."
    return BY_STATUS.get(fault.status or 0, general)


def _about_a_package(evidence: Evidence) -> str:
    if not (missing := missing_in(evidence.error)):
        return ""
    name, profile = missing.name, evidence.profile
    if evidence.in_image:
        return IN_IMAGE.format(name) if missing.is_module else ""
    if not evidence.is_here:
        return f"Install {name} on the machine that runs this, or correct its name."
    if profile.kind == "local":
        return ""
    if not ((requirement := provider(missing, evidence.repository)) or missing.is_module):
        return ""
    if profile.python:
        return f"Install {requirement or name} in {shown(profile.python)}, the profile's python, or correct its name."
    item = requirement if re.fullmatch(r"\w[\w.-]*", requirement) else json.dumps(requirement or "PACKAGE")
    return (
        f"The page's Python has only what the page installs or declares. Add the step that installs {name}, or "
        f"correct its name. If readers install it beforehand, add installed: [{item}] under `tutorial:` in the "
        "front matter."
    )
