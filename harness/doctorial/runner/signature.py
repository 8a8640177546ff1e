"""Reduces a failure to what stays the same from run to run and from machine to machine, for the baseline."""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from doctorial.plan import Plan
from doctorial.results.baseline import from_root, squeeze
from doctorial.results.records import Failure
from doctorial.secrets import DISTINCTIVE_LENGTH

MONTHS, DAYS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec", "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
# Small whole numbers stay: status 404 is another error than status 500.
PASSING = (
    (r"[^\s'\"=:]*/doctorial-run-[^/\s]+", "SCRATCH"),
    (r"SCRATCH(/[^/\s]+)*?/tmp/", "/tmp/"),
    (r"(?<![\w.-])(/private)?(/tmp|/var/tmp|/var/folders)/([^\s'\":]*/)?", "TMP/"),  # all but the last name
    (r"TMP/(tmp[\w.]*|[\w.-]*?((?=[a-z]*[A-Z0-9])[A-Za-z0-9]{6}|\.\w{6})[\w.-]*)", "TMP/*"),  # and that, if random
    (r"^[IWEF]\d{4} [\d:.]+ +\d+ ", ""),  # the date, time and thread of a line from absl or glog
    (r"\btmp\.?\w{8,}", "tmp*"),
    (r"[^\s'\"(]*/(site|dist)-packages/", "PACKAGES/"),
    (r"[^\s'\"(]*/bin/(?=python|bash)|(?<=python)[\d.]+", ""),
    (rf"\b(({DAYS}),? +)?(\d\d? )?({MONTHS}) +\d+\b", "DATE"),
    (r"\d{4}[-/]\d\d[-/]\d\dT?", "DATE"),
    (r"\d+:\d\d(:\d\d)?([.,]\d+)?( ?[AP]M)?( ?(Z|[A-Z]{2,3}T|UTC|[+-]\d\d:?\d\d))?\b", "TIME"),
    (r"\b(\d+(\.\d+)? ?(h|m|s|[mnuµ]s|(sec|second|min|minute)s?)(?![a-z]))+", "TIME"),
    (r"(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+|\b(?=[a-f]*\d)[0-9a-f]{6,}\b", "#"),
    (r"(?i)\b(line|pid|port|process|thread|host|worker|rank|task)([ =:]+)\d+", r"\1\2#"),
    (r"(?<=\w):\d+|\[\d+\]|(?<=[A-Za-z][-_])\d+\b|\d+\.\d+(e[-+]?\d+)?|\d{4,}", "#"),
)
NAMES_AN_ERROR = re.compile(
    r"error|exception|fatal|fail|invalid|unknown|unrecogni[sz]ed|denied|refused|missing|cannot|could not|can't|unable"
    r"|not found|no such|not exist",
    re.IGNORECASE,
)
WARNING = re.compile(r"warn(ing)?\b|^W\d{4} ", re.IGNORECASE)  # which come and go with the machine
TRACEBACK = "Traceback (most recent call last):"
CLOSING_LINES = 3


class Signer:
    """Says how the failures of one plan's run are written in the baseline. All that it is given is masked."""

    def __init__(self, plan: Plan, root: Path) -> None:
        self.plan, self.root = plan, root
        given = {value.text: f"${name}" for name, value in plan.values.items() if value.text}
        names = {text: name for text, name in given.items() if len(text) >= DISTINCTIVE_LENGTH}
        folders = {str(Path.home()): "~", tempfile.gettempdir(): "/tmp", str(root): "."}
        names |= {folder: name for folder, name in folders.items() if folder != "/"}
        self._names = sorted(names.items(), key=lambda item: -len(item[0]))

    def command(self, failure: Failure) -> str:
        """The whole statement, without its comments."""
        lines = (re.sub(r"(^|\s)#\s.*|\\$", "", line.text) for line in failure.command)
        return squeeze(" ".join(lines))

    def place(self, failure: Failure) -> str:
        path = Path(failure.path).resolve()
        steps = (*self.plan.steps, *self.plan.cleanup)
        lines = [line for step in steps if not step.skipped for line in step.block.lines if line.path == path]
        blamed = next((squeeze(line.text) for line in lines if line.number == failure.line), None)
        equal = sorted({line.number for line in lines if squeeze(line.text) == blamed})
        which = f", {equal.index(failure.line) + 1} of {len(equal)}" if len(equal) > 1 else ""
        within = next((at for at, line in enumerate(failure.command, 1) if line.line == failure.line), 1)
        return squeeze(from_root(path, self.root) + which + (f", line {within} of it" if within > 1 else ""))

    def output(self, lines: Sequence[str]) -> str:
        """A hash of the lines that name an error and of the closing ones, in any order."""
        lines = list(map(self.steady, _without_noise(lines)))
        closing = lines[-CLOSING_LINES:]
        if closing and NAMES_AN_ERROR.search(closing[-1]):  # those before it may be progress, whose figures vary
            closing = [re.sub(r"\d+", "#", line) for line in closing]
        error = "\n".join(sorted({*filter(NAMES_AN_ERROR.search, lines), *closing}))
        return hashlib.sha256(error.encode(errors="replace")).hexdigest()[:16] if error else ""

    def steady(self, text: str) -> str:
        """`text` without the values, folders, times and ids of this run."""
        for passing, name in self._names:
            text = text.replace(passing, name)
        for pattern, name in PASSING:
            text = re.sub(pattern, name, text)
        return squeeze(text)


def _without_noise(output: Sequence[str]) -> list[str]:
    """Leaves out warnings, and a traceback's frames with all that came before them."""
    lines = [line for line in output if line.strip()]
    if frames := [at for at, line in enumerate(lines) if line.endswith(TRACEBACK) or line.startswith('  File "')]:
        after = lines[frames[-1] + 1 :]
        lines = after[next((at for at, line in enumerate(after) if not line[0].isspace()), 0) :]
    return [line for line in lines[:-1] if not WARNING.search(line)] + lines[-1:]
