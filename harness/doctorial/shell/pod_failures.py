"""What the watched script of a pod, real or emulated, has reported."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from doctorial.shell.reports import INNER_KINDS, Report

SHELL = re.compile(r"(?:(?:/usr)?/bin/)?(bash|sh)")
TERMINATION_LOG = "/dev/termination-log"
HIDDEN_FIX = "The cluster sees only the last command's status. Mend this one, or handle its failure with ||."


class HiddenFailure(NamedTuple):
    """Of a command in a pod's script, which went on without it."""

    host: str
    reason: str
    fix: str


def reports_in(text: str) -> list[Report]:
    records = (line.split("\t")[:5] for line in text.split("\n"))
    return [Report(*one) for one in records if len(one) == 5 and one[0] in INNER_KINDS]


def first_hidden(host: str, reports: Iterable[Report], log: Callable[[], bytes]) -> HiddenFailure | None:
    for report in reports:
        if report.kind != "variable" and not report.is_closed_pipe(log):
            reason, fix = report.explain()
            return HiddenFailure(host, f"on {host}, {reason}", HIDDEN_FIX if report.is_status else fix)
    return None
