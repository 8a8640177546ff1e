"""A reader has set the variable: in a block that was not run, or because the prose asks for it."""

import re

from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import for_page, not_run
from doctorial.runner.causes.evidence import Evidence, names

NEVER_SET = re.compile(r"(\w+) is read but was never set")
NO_KEY = re.compile(r"KeyError: '(\w+)'")
SOURCES = r"^[\s$]*(?:source|\.) +(?!\S*(?:activate|rc|profile)\b)\S"
ASKS = r"(?i)\b(?:set|export|defin|replac|fill|substitut|specif|provid|assum|where|your\b|variable)"
SEE_ELSEWHERE = re.compile(
    r"(?i)\s*# *(?:refer to|see)\b.*\b(?:guide|page|readme)\b.* for .*\b(?:config|setting|variable|value)"
)
IS_A_BLANK = re.compile(r"(?:YOUR|MY)_")


def gap(evidence: Evidence) -> str | None:
    if not (name := _unset_name(evidence)):
        return None
    above = evidence.above
    if block := first(above.unrun, rf"^[^#\n]*(?<![\w$-]){name}=(?!.*\\$)|\b(?:read|for)\b[^\n$]* {name}\b"):
        return _give(evidence, not_run(block, f"sets {name}"), name)
    if evidence.fault.fix.startswith("Did you mean") or first(above.ran, rf"\bunset\b.* {name}\b"):
        return None
    if block := first(above.unrun, SOURCES):
        return _give(evidence, not_run(block, "sources a file"), name)
    if skipped := first(above.skipped, SOURCES):
        return _give(evidence, f"The profile skips the file that {skipped.line.place} sources.", name)
    if prose := first(above.prose, lambda text: names(name, text), ASKS):
        return _give(evidence, f"The prose at {prose.line.place} has a reader choose {name}.", name)
    if _points_elsewhere(evidence):
        return _give(evidence, f"A comment above it sends the reader to another page, which may set {name}.", name)
    return _give(evidence, f"A reader puts a value in place of {name}.", name) if IS_A_BLANK.match(name) else None


def _unset_name(evidence: Evidence) -> str:
    fault = evidence.fault
    if evidence.statement and evidence.statement.python:
        found = NO_KEY.search(evidence.error) if "environ" in fault.line.text else None
    else:
        found = NEVER_SET.match(fault.message) if fault.cause == "unset" else None
    return found[1] if found else ""


def _points_elsewhere(evidence: Evidence) -> bool:
    lines = evidence.step.block.lines if evidence.step else ()
    return any(SEE_ELSEWHERE.match(line.text) for line in lines if line.number < evidence.fault.line.number)


def _give(evidence: Evidence, why: str, name: str) -> str:
    return f"{why}\n{for_page(evidence, 'To start the shell with it', vars={name: {'default': 'VALUE'}})}"
