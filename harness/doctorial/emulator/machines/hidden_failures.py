"""Tells the page's shell of the failures that a script for a VM or a container hides, such as one left of `;`."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from doctorial.emulator.failures import Failure
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.relay import relay_folder
from doctorial.shell.instrument import REMOTE_WATCH
from doctorial.shell.pod_failures import reports_in
from doctorial.shell.watching import Watch, watched

SET_BY_A_LOGIN = frozenset({"LANG", "LOGNAME", "SHELL", "TERM"})


@contextlib.contextmanager
def watching(call: Call, place: str) -> Iterator[Callable[[str], str]]:
    """Gives what puts the checks into a command. There are none if the page handles the call's failure."""
    asked = re.fullmatch(r"(\d+) (\d+) (.+)", call.environment.get(REMOTE_WATCH, ""), re.DOTALL)
    if not asked or call.cloud.is_apart:
        yield lambda command: command
        return
    with tempfile.TemporaryDirectory(dir=relay_folder(call.cloud.folder)) as folder:
        (file := Path(folder, "reports")).touch()
        yield lambda command: watched(command, Watch(str(file), int(asked[1]), int(asked[2]), variables=True))
        reports = dict.fromkeys(reports_in(file.read_text("utf-8", errors="replace")))  # workers repeat each other
    for name in (report.extra for report in reports if report.kind == "variable"):
        # Only the page's own count, since a real VM may have more than this one.
        if name in call.environment and name not in SET_BY_A_LOGIN:
            fix = "Put the command in double quotes, so that your own shell fills it in."
            raise Failure(f"{name} is set on the page, but not {place}, whose command reads it.", fix)
    with contextlib.suppress(OSError), os.fdopen(os.open(asked[3], os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as events:
        for report in reports:
            if report.kind != "variable":
                events.write("\t".join(report).encode() + b"\n")
