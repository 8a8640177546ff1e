"""A Pathways workload's name passes the tool, and makes a label that Kubernetes refuses."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.tools import tool_calls
from doctorial.commands.programs import STAND_IN
from doctorial.commands.script import HOLE
from doctorial.commands.words import flag_values
from doctorial.tools import gcluster


def check(context: RuleContext) -> Iterator[Fault]:
    for use in tool_calls(context):
        if not (launcher := use.tool.launcher) or not launcher.is_pathways(use.parsed):
            continue
        for word in flag_values(use.call.words, *launcher.name.split()):
            # Each unknown part is at least one letter.
            length = len(re.sub(f"{HOLE}+", "x", word.text))
            if length > gcluster.LONGEST_PATHWAYS_NAME and not STAND_IN.search(word.text):
                message = (
                    f"the Pathways workload {word.shown} has {'' if word.is_known else 'at least '}{length} characters,"
                    " so its coordinator's label passes Kubernetes' limit of 63"
                )
                fix = f"Use at most {gcluster.LONGEST_PATHWAYS_NAME} characters."
                yield Fault(context.blame(word.origin(), word.at), message, fix)
