"""In a rehearsal, tells a true fault from one that only follows from what was not run."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from doctorial.emulator.images.registry import ASSUMED_IMAGE
from doctorial.emulator.rehearsal.assumed_outputs import ADDRESS
from doctorial.emulator.rehearsal.elsewhere import is_in_clone
from doctorial.emulator.rehearsal.prerequisites import learn
from doctorial.emulator.rehearsal.record import Gap, GapKind, Record
from doctorial.pages.model import Line
from doctorial.plan import Statement, Step
from doctorial.plan.python_names import ANY, MAY_WRITE_FILE, names_in
from doctorial.shell.bash import Bash
from doctorial.shell.verdict import Fault
from doctorial.syntax import Node, parse

CANNOT_RUN = (126, 127)  # no missing output explains these
NO_SUCH_FILE = re.compile(r"(?i)no such file|does not exist|cannot find or open")
TAR_GIVES_UP = re.compile(r"tar[^:]*: (?:Error is not recoverable|Child returned)")  # after it has said why
NO_CONNECTION = 7  # curl's status
LOCAL_REQUEST = re.compile(r"\bcurl\b.*\b(localhost|127\.0\.0\.1|0\.0\.0\.0):\d", re.DOTALL)
LOCAL_HOST = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0")
REFUSED = re.compile(r"(?i)connection ?(?:refused|error)|ConnectError")
SYSTEM_DENIES = re.compile(r"([\w-]+): .*\[Errno 13\] Permission denied: '(/(?:etc|usr)/[^/']+)")
LAST_LINES = 3
NO_MODULE = re.compile(r"No module named '?(\w+)(?:'|$)")
PYTHON_NAME = ">>> "  # marks a name of the page's Python among what is made up
PYTHON_VERSION = re.compile(r"version_info|python_version|python[\d.]* (-V|--version)")


class StepGaps:
    """What one step met that was not run."""

    def __init__(self, record: Record, step: Step) -> None:
        self.record, self.step = record, step
        self.is_rehearsed = False
        self._silent: set[int] = set()  # the ids of the statements that did not print what they would
        self._start, self._text, self._nodes = 0, "", list[Node]()
        self._is_python = False
        self._find: Callable[[str], Path] = Path
        self._is_elsewhere: Callable[[], bool] = bool  # in another project's clone, or in an assumed image

    def begin(self, statement: Statement, bash: Bash) -> None:
        find, shell = bash.machine.outside, bash.snapshot
        self._is_elsewhere = lambda: ASSUMED_IMAGE in shell.declarations or is_in_clone(find, shell.folder)
        self._start, self._text = len(self.record.gaps), statement.source
        self._find, self._is_python = find, bool(statement.python)
        self._nodes = list(parse(statement.text).walk()) if not statement.error else []
        assigned = {
            one.value: one.children[0].literal for one in self._nodes if one.kind == "assignment" and one.children
        }
        learn(self.record, {name: text for name, text in assigned.items() if text})
        self.record.line = statement.line_at(0)
        self.record.is_meant_to_fail = bool(self.step.tags.exit)
        self.record.has_answers = bool(self.step.tags.answers)
        starts_job = any(node.kind == "operator" and node.value == "&" for node in self._nodes)
        self.record.has_background |= starts_job or self.step.tags.background

    def is_polling(self) -> bool:
        """Whether a loop asks again for something that will never come."""
        if not any(node.kind == "while" for node in self._nodes):
            return False
        asked = Counter(gap for gap in self._gaps() if gap.kind in ("unknown", "state"))
        return any(count > (1 if gap.kind == "unknown" else 3) for gap, count in asked.items())

    def excuses(
        self, statement: Statement, fault: Fault | None, output: Callable[[], Sequence[str]], *, is_last: bool
    ) -> bool:
        """Takes note of how a statement ended, and says whether that cannot be held against the page."""
        kinds = {gap.kind for gap in self._gaps()}
        is_unknown = "unknown" in kinds or bool(self._reads(statement) & self.record.made_up)
        is_unknown |= bool(statement.python) and any(map(self.record.outputs.has_address, ADDRESS.findall(self._text)))
        is_excused = bool(fault and self._follows(fault, kinds, output(), is_unknown=is_unknown))
        self.is_rehearsed |= is_unknown or is_excused or bool(kinds - {"refused"})
        if is_unknown or is_excused or kinds & {"not run", "state"}:
            self._silent.add(id(statement))
        variables, files = self._writes(statement)
        self.record.made_up -= variables | files
        if statement.python and (is_excused or not statement.is_for_python):
            self._assume_it_ran(statement.python.text)
        if is_unknown or is_excused:
            self.record.made_up |= variables | files
        elif "not run" in kinds:
            self.record.made_up |= files
        if fault and is_excused:
            return self._excuse(
                "the Python code from the statement" if statement.python else "the command",
                fault.line,
                "it needs what was not run",
            )
        if is_last and self.step.tags.exit and not fault and id(statement) in self._silent:
            return self._excuse("the status of the command", statement.line_at(0), "what would fail was not run")
        return False

    def excuses_output(self, unmet: Line, statements: Sequence[Statement]) -> bool:
        is_silent = any(id(statement) in self._silent for statement in statements)
        return is_silent and self._excuse("the expected output", unmet, "what prints it was not run")

    def excuses_ready(self, statement: Statement, *, is_last: bool) -> bool:
        is_silent = is_last and id(statement) in self._silent
        return is_silent and self._excuse("the ready= text", self.step.block.opening, "what prints it was not run")

    def unfilled(self) -> dict[str, str]:
        """The blanks that have no value, each with its script, of the scripts that the statement names."""
        return {name: script for name, script in self.record.unfilled.items() if script in self._text}

    def _assume_it_ran(self, code: str) -> None:
        """Later steps may need the names that it would have defined, and the files that it names."""
        names = names_in(code)
        self.record.made_up |= {PYTHON_NAME + name for name in names.bound}
        self.record.outputs.add_addresses(" ".join(names.strings))
        if MAY_WRITE_FILE.search(code):
            self.record.outputs.add_paths(names.strings, self._find)

    def _excuse(self, subject: str, line: Line, why: str) -> bool:
        self.record.cloud.ledger.note("not checked", f"{subject} at {line.place}", why)
        return True

    def _gaps(self) -> Sequence[Gap]:
        """Those since the statement began. Once others may run beside it, only those of programs that it names."""
        gaps = self.record.gaps[self._start :]
        return [gap for gap in gaps if gap.program in self._text] if self.record.has_background else gaps

    def _follows(self, fault: Fault, kinds: set[GapKind], output: Sequence[str], *, is_unknown: bool) -> bool:
        if fault.cause == "stopped":
            return self.is_polling()
        if fault.cause == "unset":  # an excused command may have ended before it set the variable
            return f"${fault.message.partition(' ')[0]}" in self.record.made_up
        if fault.cause != "status" or "refused" in kinds:
            return False
        if fault.unbound:  # what was left out excuses only the names that it would have defined
            return bool({PYTHON_NAME + fault.unbound, PYTHON_NAME + ANY} & self.record.made_up)
        if (is_unknown and fault.status not in CANNOT_RUN) or ("state" in kinds and fault.status == 1):
            return True
        if fault.status == NO_CONNECTION and self.record.outputs.has_server and LOCAL_REQUEST.search(self._text):
            return True
        if self._is_python:
            return self._python_lacks_what_was_left_out(fault, output)
        if self._ran_this_machines_copy(output[-LAST_LINES:]):
            return True
        last = [line for line in output if not TAR_GIVES_UP.match(line)][-1:]
        return any(map(self._lacks_what_was_left_out, last)) or self._tests_the_readers_python()

    def _python_lacks_what_was_left_out(self, fault: Fault, output: Sequence[str]) -> bool:
        """An exception's message may have several lines, and a client wraps the error of its socket."""
        last = next((at for at in reversed(range(len(output))) if output[at].startswith("  File ")), 0)
        said = [line for line in output[last:] if not line.startswith(" ")]
        if self.record.outputs.has_server and LOCAL_HOST.search(self._text) and any(map(REFUSED.search, said)):
            return True
        is_about_version = PYTHON_VERSION.search(fault.line.text) and self._tests_the_readers_python()
        return bool(is_about_version) or any(map(self._lacks_what_was_left_out, said))

    def _lacks_what_was_left_out(self, line: str) -> bool:
        record = self.record
        if missing := NO_MODULE.search(line):
            wanted = re.search(r"specification for '([\w.]+)'", line)
            if record.repository.module_file(missing[1]):  # so the project itself says what it has
                has_it = not wanted or record.repository.module_file(wanted[1])
                return record.installs.has_project and bool(has_it)
            return record.installs.brings_module(missing[1]) or self._is_elsewhere()
        return bool(NO_SUCH_FILE.search(line) and (record.outputs.path_in(line) or self._is_elsewhere()))

    def _ran_this_machines_copy(self, lines: Sequence[str]) -> bool:
        """A skipped install's program, which the system has too, and which writes where the system keeps its files."""
        found = filter(None, map(SYSTEM_DENIES.match, lines))
        return any(
            path not in self._text and any(map(self.record.installs.names, [program, *program.split("-")]))
            for program, path in (one.groups() for one in found)
        )

    def _tests_the_readers_python(self) -> bool:
        """A reader's Python is not this one, unless the page itself has asked for a version that it then refuses."""
        version, wanted = self.record.installs.python or "any", re.findall(r"\b3\.\d+", self._text)
        is_asked = PYTHON_VERSION.search(self._text) and not self.record.only_takes_names
        return bool(is_asked) and (version in ("any", *wanted) or not wanted)

    def _reads(self, statement: Statement) -> set[str]:
        if statement.python:
            names = names_in(statement.python.text)
            return (
                {PYTHON_NAME + name for name in names.needed} | {f"${text}" for text in names.strings} | names.strings
            )
        variables = {f"${node.value.partition('[')[0]}" for node in self._nodes if node.kind == "parameter"}
        words = {_spelling(statement, node) for node in self._nodes if node.kind == "word"}
        return variables | (words - self._writes(statement)[1])

    def _writes(self, statement: Statement) -> tuple[set[str], set[str]]:
        if statement.python:
            return {PYTHON_NAME + name for name in names_in(statement.python.text).bound}, set()
        variables, files = set(), set()
        for node in self._nodes:
            words = [_spelling(statement, word) for word in node.of_kind("word")]
            if node.kind == "assignment":
                variables.add(f"${node.value}")
            elif node.kind == "redirect" and node.operator.endswith(">"):
                files |= set(words)
            elif node.program == "tee":
                files |= {word for word in words[1:] if not word.startswith("-")}
        return variables, files - {"/dev/null", "/dev/stderr", "/dev/stdout"}


def _spelling(statement: Statement, word: Node) -> str:
    return re.sub(r"""["'{}?]|^\./""", "", statement.text[word.start : word.end])
