"""What the run does around each statement, in any of its shells."""

from doctorial.clusters.protocol import Session
from doctorial.pages.model import Line
from doctorial.plan import Plan, Statement, Step
from doctorial.runner.exit_trap import ExitTrap
from doctorial.runner.given_values import GivenValues
from doctorial.runner.workloads import WorkloadWatch
from doctorial.secrets import DISTINCTIVE_LENGTH, Secrets, is_secret_name
from doctorial.shell.bash import Bash
from doctorial.shell.snapshot import Snapshot
from doctorial.shell.sources import read_in
from doctorial.shell.verdict import Fault


class StatementWatch:
    def __init__(
        self, plan: Plan, session: Session, secrets: Secrets, workloads: WorkloadWatch, trap: ExitTrap
    ) -> None:
        self._declared, self._session, self._secrets = plan.declared_secret, session, secrets
        self._workloads, self._trap = workloads, trap
        self._exported = plan.exported
        self._refusals = len(session.refusals())
        self._searched: Snapshot | None = None
        trap.bash.sources.read = read_in(plan)
        self.given = GivenValues(plan)

    def before(self, bash: Bash, step: Step, statement: Statement) -> None:
        self._workloads.note_statement(step, statement)
        if commands := self._session.before_statement:
            bash.script.send(f"{{ {commands}; }} 2>/dev/null\n")

    def after(self, bash: Bash, step: Step, statement: Statement) -> Fault | None:
        """A command that the cluster refused fails the page even where that is handled: a reader's would have run."""
        self._find_secrets(bash.snapshot)
        if bash is self._trap.bash:
            self._trap.note(step)
            self.given.after(bash.snapshot, step, statement)
        if self._workloads.current():
            own = bash.snapshot.declarations.keys() - bash.first_snapshot.declarations.keys()
            self._workloads.page_variables |= own | self._exported
        return self.new_refusal(statement.line_at(0))

    def new_refusal(self, line: Line) -> Fault | None:
        """The first thing that the cluster has refused since this was last asked."""
        refusals = self._session.refusals()[self._refusals :]
        self._refusals += len(refusals)
        return Fault("cluster", line, *refusals[0], 1, is_gap=True) if refusals else None

    def _find_secrets(self, snapshot: Snapshot) -> None:
        """A loop's `token=a` is no secret, and neither are the emulator's own made-up credentials."""
        if snapshot is self._searched:
            return
        self._searched = snapshot
        for name, text in snapshot.values(lambda name: self._declared.get(name, is_secret_name(name))).items():
            is_likely = name in self._declared or name.isupper() or len(text) >= DISTINCTIVE_LENGTH
            if is_likely and self._session.environment.get(name) != text:
                self._secrets.add([text])
