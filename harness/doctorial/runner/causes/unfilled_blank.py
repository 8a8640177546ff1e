"""A file that the command reads still holds a blank, which a reader fills in."""

import re

from doctorial.runner.causes.config_lines import for_page
from doctorial.runner.causes.evidence import Evidence, names

BLANK = re.compile(r"(?<![$\w{])\{[A-Z][A-Z0-9_]+\}")
BAD_TEXT = re.compile(r"(?i)pars(?:e|ing)|invalid|not valid|cannot unmarshal")


def gap(evidence: Evidence) -> str | None:
    if evidence.fault.cause != "status" or not (blanks := evidence.unfilled or _in_saved_files(evidence)):
        return None
    files = " and ".join(dict.fromkeys(blanks.values()))
    line = for_page(evidence, "To fill them in", values=dict.fromkeys(blanks, "VALUE"))
    return f"The page has a reader fill in {', '.join(blanks)} in {files}.\n{line}"


def _in_saved_files(evidence: Evidence) -> dict[str, str]:
    """Those that no value has filled, each with its file, if the command could not make sense of that."""
    saved = [step for step in evidence.plan.steps if step.tags.file and names(step.tags.file, evidence.typed)]
    texts = {str(step.tags.file): one.text for step in saved for one in step.statements}
    found = {blank: file for file, text in texts.items() for blank in BLANK.findall(text)}
    return found if BAD_TEXT.search(evidence.error) else {}
