"""What the tool refuses is a value from the config or the command line, and not the page's text."""

import re

from doctorial.plan.model import Value
from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import for_page
from doctorial.runner.causes.evidence import Evidence

GIVEN = ("--set", "--env-file", "pages:", "profile")
BAD_FORM = re.compile(
    r"(?i)\binvalid|not (?:a )?valid|\bexpected\b|\bmust\b|malformed|unknown|unsupported|not supported|not one of"
    r"|could not (?:convert|parse)|input should be|too long|is over \d+ char"
)
MISPLACED = re.compile(r"(?i)unrecognized|unknown (?:shorthand )?(?:flag|command|option)|invalid choice: .*maybe")
ABSENT = re.compile(r"(?i)no such file|not found|does not exist|matched no")
EXISTS = re.compile(r"(?i)already.exists|already own")
SHORTEST = 3


def gap(evidence: Evidence) -> str | None:
    said = evidence.error.partition("\n")[2] if evidence.output else evidence.error
    for value in {**evidence.plan.given, **evidence.plan.values}.values():
        if value.secrets or len(value.text or "") < SHORTEST or not (why := _why(value, said, evidence)):
            continue
        line = for_page(evidence, "To give this page another", values={value.name: "VALUE"})
        return f"{value.name}={value.text} comes from {value.source}, not from the page, and {why}.\n{line}"
    return None


def _why(value: Value, said: str, evidence: Evidence) -> str:
    text, spelling = str(value.text), rf"(?<!\w){re.escape(value.blank or value.name)}(?!\w)"
    whole = re.compile(rf"(?<![\w./:-]){re.escape(text)}(?![\w/-]|[.:]\w)")
    lines = "\n".join(line for line in said.split("\n") if whole.search(line))
    if not re.search(spelling, evidence.page_text) or text in evidence.typed:
        return ""
    # The cluster's own names are valid, so a tool refuses them only where the page has put one in the wrong place.
    if text.removeprefix("gs://") in evidence.cluster_values.values():
        is_named = re.search(rf"(?<![\w.-]){re.escape(text.removeprefix('gs://'))}(?![\w-])", said)
        return "names one that exists already" if is_named and EXISTS.search(said) else ""
    if value.source not in GIVEN or MISPLACED.search(lines):
        return ""
    if BAD_FORM.search(lines):
        return "is what was refused"
    is_first_use = re.search(spelling, evidence.typed) and not first(evidence.above.ran, rf"\$\{{?{value.name}\b")
    return "names nothing here" if "/" in text and is_first_use and ABSENT.search(lines) else ""
