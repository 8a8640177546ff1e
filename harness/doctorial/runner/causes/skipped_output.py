"""The output is not as expected, and comes from a file that a skipped command would have written."""

import re
from functools import partial

from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import leave_out
from doctorial.runner.causes.evidence import Evidence, names

PATH = re.compile(r"[\w${}.-]*(?:\w/|/\w|\w\.[a-z])[\w${}./-]*")


def gap(evidence: Evidence) -> str | None:
    for path in PATH.findall(evidence.typed) if evidence.fault.cause == "expectation" else ():
        if skipped := first(evidence.above.skipped, partial(names, path)):
            return f"The command at {skipped.line.place} names {path}, and the profile skips it.\n{leave_out(evidence)}"
    return None
