"""The emulator, or the runner, has itself said that it cannot do this."""

import re

from doctorial.runner.causes.config_lines import MERGE, for_profile, leave_out
from doctorial.runner.causes.evidence import Evidence

SAYS_SO = re.compile(r"not modelled by the emulated cluster")
NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded")
PASSING = re.compile(r"interrupted$|stopped, because|the step could not be run|the kept run had")  # no setting helps
OUTSIDE_IMAGE = re.compile(r"the outside image (\S+?)(?::[\w.-]+|@\S+)? is not modelled")
ENVIRONMENT = "PATH_OF_AN_ENVIRONMENT"


def gap(evidence: Evidence) -> str | None:
    fault = evidence.fault
    said = "\n".join([fault.message, *evidence.output]) if evidence.error else ""
    if NO_ROOM.search(said):
        return fault.fix if fault.is_gap and fault.fix else "Free some disk space, and run the page again."
    if not (fault.is_gap or SAYS_SO.search(said)):
        return None
    if PASSING.match(fault.message) or MERGE in fault.fix:
        return fault.fix
    if image := OUTSIDE_IMAGE.search(said):
        images = {image[1]: {"python": ENVIRONMENT}}
        return for_profile(evidence, "To have a ready Python environment stand in for it", images=images)
    if "`python`" in fault.fix or fault.message.startswith("what `installed`"):
        return f"{fault.fix}\n{for_profile(evidence, 'To use a ready environment', python=ENVIRONMENT)}"
    return f"{fault.fix if fault.is_gap else ''}\n{leave_out(evidence)}".lstrip()
