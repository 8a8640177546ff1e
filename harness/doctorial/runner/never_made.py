"""Tells a removal that fails from one that finds nothing, because a step did not run or a kept run has removed it."""

import re
from collections.abc import Collection

from doctorial.plan import Plan, Statement
from doctorial.runner.workloads import WorkloadWatch
from doctorial.shell.snapshot import Snapshot
from doctorial.shell.verdict import Fault

MISSING = re.compile(
    r"(?im)^.*(?:not[ _]?found|no such|does ?n[o']t exist|did not match|matched no|no urls matched|no process found"
    r"|(?:error|code|status)\W{0,3}404\b|parameter (?:null or )?not set"
    r"|kill: usage|not a pid|pidfile not valid|directory stack empty|kubectl has no credentials).*$"
)
USAGE = re.compile(r"(?i)unrecognized|unknown (?:shorthand )?(?:flag|command)|invalid choice")
NAMED = re.compile(r"""gs://[\w./-]*\w|(?<=["'\[])[\w./:-]+(?=["'\]])""")
VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)[^}]*\}")
REMOVERS = frozenset({"rm", "rmdir", "unlink", "kill", "pkill", "killall", "umount", "deactivate"})


class NeverMade:
    def __init__(self, plan: Plan, workloads: WorkloadWatch, *, was_cut_short: bool) -> None:
        """`was_cut_short` says that the page failed, or was interrupted, before its cleanup."""
        self._workloads, self._was_cut_short = workloads, was_cut_short
        self._skipped = ["\n".join(line.text for line in step.block.lines) for step in plan.steps if step.skipped]

    def explains(self, statement: Statement, fault: Fault, said: str, shell: Snapshot) -> bool:
        """Whether a statement of cleanup failed only for that reason. `said` is what it printed."""
        if fault.cause not in ("status", "unset") and not (fault.cause == "syntax" and fault.status == 1):
            return False
        missing = MISSING.findall(said)
        if self._was_cut_short:
            # With no workload, the steps that name the project or fetch credentials may not have run either.
            is_idle = not self._workloads.current() and _deletes_workloads(statement) and not USAGE.search(said)
            matched_no_process = fault.status == 1 and not said.strip() and _runs(statement, "pkill", "pgrep")
            return fault.cause == "unset" or bool(missing or fault.unbound) or is_idle or matched_no_process
        names = {name for line in missing for name in NAMED.findall(line)}
        return bool(names) and only_removes(statement) and any(self._would_have_made(name, shell) for name in names)

    def _would_have_made(self, name: str, shell: Snapshot) -> bool:
        """Whether a step that was skipped here, as with only=real, submits or makes something of this name."""
        from doctorial.tools.verbs import creates

        values = shell.values(shell.declarations)
        word = re.compile(rf"(?<![\w./-]){re.escape(name)}(?![\w.-])")
        # Such a step keeps its blanks, so bash's grammar may not fit it.
        for line in (line for text in self._skipped for line in text.replace("\\\n", " ").split("\n")):
            line = VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), line)
            words = line.split()
            if word.search(line) and any(creates(program, words[at:]) for at, program in enumerate(words, 1)):
                return True
        return False


class EndedWithKeptRun:
    """What `--from` finds gone though a reader would not: the jobs of the kept run, and its deleted workloads."""

    def __init__(self, workload_names: Collection[str]) -> None:
        self._names = set(workload_names)

    def explains(self, statement: Statement, fault: Fault, said: str) -> bool:
        if fault.cause != "status" or not (missing := MISSING.findall(said)) or len(_calls(statement)) != 1:
            return False
        names = {name for line in missing for name in NAMED.findall(line)}
        return _runs(statement, "kill") or (_deletes_workloads(statement) and bool(names & self._names))


def only_removes(statement: Statement) -> bool:
    """Whether it removes something, and sets no folder or variable on which the statements after it may rely."""
    from doctorial.tools.verbs import deletes

    moves = _runs(statement, "cd", "pushd", "popd", "source", ".", "export")
    return not moves and any(program in REMOVERS or deletes(program, words) for program, words in _calls(statement))


def _runs(statement: Statement, *programs: str) -> bool:
    return any(program in programs for program, _ in _calls(statement))


def _deletes_workloads(statement: Statement) -> bool:
    from doctorial.tools import TOOLS

    return any(program in TOOLS and TOOLS[program].read(words).delete for program, words in _calls(statement))


def _calls(statement: Statement) -> list[tuple[str, list[str]]]:
    from doctorial.commands.shell import Shell

    return [(call.program, list(call.texts[1:])) for call in Shell().calls_in(statement.text)]
