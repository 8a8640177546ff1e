"""Reduces a failure to what stays the same from run to run and from machine to machine, for the baseline."""

import contextlib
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
# Any other number stays: status 404 is another error than status 500, and shard_1 another file than shard_2.
PASSING = (
    (r"[^\s'\"=:]*/doctorial-run-[^/\s]+", "SCRATCH"),
    (r"SCRATCH(/[^/\s]+)*?/tmp/", "/tmp/"),
    (r"(?<![\w.-])(/private)?/var/folders/[^/\s]+/[^/\s]+/T/|(?<![\w.-])(/private)?(/var)?/tmp/", "/tmp/"),
    (r"\btmp\.?\w{8,}", "tmp*"),
    (r"/tmp/(?![a-z]+/)[^/\s'\":]+/", "/tmp/*/"),  # a folder there, unless its name is a plain word
    (r"/tmp/[\w.-]*?(\.\w{6}|(?=[a-z]*[A-Z0-9])[A-Za-z0-9]{6})[\w.-]*", "/tmp/*"),  # a name that looks drawn
    (r"^[IWEF]\d{4} [\d:.]+ +\d+ ", ""),  # the date, time and thread of a line from absl or glog
    (r"[^\s'\"(]*/(site|dist)-packages/", "PACKAGES/"),
    (r"[^\s'\"(]*/bin/(?=python|bash)|(?<=python)[\d.]+", ""),
    (rf"\b(({DAYS}),? +)?(\d\d? )?({MONTHS}) +\d+\b(,? 20\d\d\b)?", "DATE"),
    (r"(20\d\d[-/_]\d\d[-/_]\d\d|\b\d\d/\d\d/(20)?\d\d\b)([-_T/]\d\d([-_]?\d\d){1,2}(?!\d)|T)?", "DATE"),
    (r"(?<!\d)20\d\d[01]\d[0-3]\d([-_T]?\d{4,6})?(?!\d)", "DATE"),
    (r"(\blocalhost|\]|\.\w+):\d+(:\d+)?|\b\d+(\.\d+){3}\b(:\d+)?", "PLACE"),  # a port, or a line of a file
    (r"\d+:\d\d(:\d\d)?([.,]\d+)?( ?[AP]M)?( ?(Z|[A-Z]{2,3}T|UTC|[+-]\d\d:?\d\d))?\b( 20\d\d\b)?", "TIME"),
    (r"(?<![\w.-])(\d+(\.\d+)? ?(h|m|s|[mnuµ]s|(sec|second|min|minute)s?)(?![a-z]))+", "TIME"),
    (r"(?i)(?<![\w.-])\d+(\.\d+)? ?(%|[kmgt]i?b\b|\w+/s\b)", "#"),  # progress, memory and rates
    (r"(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+", "#"),
    (r"(?i)(?<![a-z0-9])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}(?![a-z0-9])|\d{8,}(\.\d+)?", "#"),  # ids, and epoch times
    (r"(?i)\b(line|pid|id|port|process|thread|host|worker|rank|task)[ =:#_-]*\d+", r"\1 #"),
    (r"\[\d{3,}\]|(?<=\w):\d{4,5}\b|\b\d+(?= +(Killed|Terminated|Aborted|Segmentation))", "#"),  # pids and ports
    (r"-\d+-\d+-[a-z0-9]{5}\b", "-POD"),
    # A measurement, such as a loss. A setting such as 0.001 has fewer digits, and a version has more dots.
    (r"(?<![\w.-])-?(?=[0.]*[1-9]\.?\d\.?\d)\d+\.\d+(e[-+]?\d+)?(?!\.?\d)", "#"),
)
# What a page may build names from, and the numbers that then change with each run.
DRAWN = (
    (r"\bdate +(-u +)?[\"']?\+", r"(?<=[\w/.-])(?<!\d)\d{4,}([-_]\d+)*|(?<=[-_/])\d\d([-_]\d\d)+"),
    (r"\bS?RANDOM\b|\$\$|\$!|\bBASHPID\b|\bshuf\b", r"(?<=[A-Za-z_/.-])\d+|\d{4,}"),
)
NAMES_AN_ERROR = re.compile(
    r"error|exception|fatal|fail|invalid|unknown|unrecogni[sz]ed|denied|refused|missing|cannot|could not|can't|unable"
    r"|not found|no such|not exist",
    re.IGNORECASE,
)
# Warnings, information and the logs of native libraries come and go with the machine.
CHATTER = re.compile(
    r"(?i:warn(ing)?\b)|\bINFO\b|^[IW]\d{4} |\.cc:\d+\] .*(cuda|CUDA|\bcu[A-Z]|TPU|computation placer)"
)
LAUNCHER = re.compile(r"XPK (Start|End): |EXIT_CODE=\d+$")  # what xpk prints around a workload's command
PROGRESS = re.compile(r"\b(step|epoch|iter|iteration|batch|attempt)\b\W*\d", re.IGNORECASE)
RANK = re.compile(r"^\[rank\d+\]: ?")
FRAME, USAGE, TRACEBACK = '  File "', "usage: ", "Traceback (most recent call last):"
EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(: |$)")
CLOSING_LINES = 3
LONGEST_LINE = 2000  # the patterns are slow on a long line without spaces, such as a dump of base64


class Signer:
    """Says how the failures of one plan's run are written in the baseline. All that it is given is masked."""

    def __init__(self, plan: Plan, root: Path) -> None:
        self.plan, self.root = plan, root
        given = {value.text: f"${name}" for name, value in plan.values.items() if value.text}
        names = {text: name for text, name in given.items() if len(text) >= DISTINCTIVE_LENGTH}
        folders = {str(Path.home()): "~", tempfile.gettempdir(): "/tmp", str(root): "."}
        names |= {folder: name for folder, name in folders.items() if folder != "/"}
        self._names = sorted(names.items(), key=lambda item: -len(item[0]))
        script = _shell_text(plan, root)
        in_copy = rf"[^\s'\"=:]*/doctorial-run-[^/\s]+/cluster/copy(/[^/\n]+)*?/{re.escape(root.name)}(?![\w.-])"
        self._patterns = [
            (in_copy, "."),
            *PASSING,
            *((numbers, "#") for source, numbers in DRAWN if re.search(source, script)),
        ]

    def command(self, failure: Failure) -> str:
        """The whole statement, without its comments."""
        return squeeze(" ".join(_code(line.text) for line in failure.command))

    def place(self, failure: Failure) -> str:
        path = Path(failure.path).resolve()
        steps = (*self.plan.steps, *self.plan.cleanup)
        lines = [line for step in steps if not step.skipped for line in step.block.lines if line.path == path]
        blamed = next((squeeze(line.text) for line in lines if line.number == failure.line), None)
        equal = sorted({line.number for line in lines if squeeze(line.text) == blamed})
        which = f", {equal.index(failure.line) + 1} of {len(equal)}" if len(equal) > 1 else ""
        within = sum(bool(_code(line.text)) for line in failure.command if line.line <= failure.line)
        return squeeze(from_root(path, self.root) + which + (f", line {within} of it" if within > 1 else ""))

    def output(self, printed: Sequence[str], *, is_log: bool = False) -> str:
        """A hash of the lines that name an error and of the last few others, in any order.

        In a host's log, stdout and stderr come in no fixed order, so what follows a traceback need not belong to it.
        """
        errors, others = _sorted_out(printed, is_log=is_log)
        last = map(self.steady, others[-(CLOSING_LINES - 1 if errors else CLOSING_LINES) :])
        closing = (re.sub(r"\d+", "#", line) if errors and PROGRESS.search(line) else line for line in last)
        error = "\n".join(sorted({*map(self.steady, errors), *closing}))
        return hashlib.sha256(error.encode(errors="replace")).hexdigest()[:16] if error else ""

    def steady(self, text: str) -> str:
        """`text` without the values, folders, times and ids of this run."""
        for passing, name in self._names:
            text = text.replace(passing, name)
        for pattern, name in self._patterns:
            text = re.sub(pattern, name, text)
        return squeeze(text)


def _shell_text(plan: Plan, root: Path) -> str:
    """The steps, and the project's shell scripts that they name."""
    texts = [step.block.text for step in plan.steps if not step.skipped]
    for name in set(re.findall(r"[\w./-]+\.sh\b", "\n".join(texts))):
        with contextlib.suppress(OSError):
            texts.append((root / name.lstrip("/")).read_text(errors="replace"))
    return "\n".join(texts)


def _code(line: str) -> str:
    return re.sub(r"(^|\s)#\s.*|^\s*#.*|\\$", "", line).strip()


def _sorted_out(printed: Sequence[str], *, is_log: bool) -> tuple[list[str], list[str]]:
    """The lines that name an error, and the others since the last traceback. Frames and usage are in neither."""
    lines = [RANK.sub("", line[:LONGEST_LINE]) for line in printed if line.strip() and not LAUNCHER.match(line)]
    errors, others = list[str](), list[str]()
    within, source, has_traceback = "", "", False
    for at, line in enumerate(lines, 1):
        if line.startswith(FRAME) or line.endswith(TRACEBACK):
            within, source, has_traceback, others = FRAME, "", True, []
        elif line.lower().startswith(USAGE) and at < len(lines) and any(map(NAMES_AN_ERROR.search, lines[at:])):
            within = USAGE
        elif within and line[:1].isspace():
            source = source or line
        elif within == FRAME and EXCEPTION.match(line):
            errors.append(line if ": " in line else line + source)  # a bare `assert` has only its source to tell it by
            within = ""
        elif at == len(lines) or not CHATTER.search(line):
            (errors if NAMES_AN_ERROR.search(line) else others).append(line)
            within = "" if within == USAGE else within
    return errors, [] if is_log and has_traceback and errors else others
