"""What the run does around each statement, in any of its shells."""

from doctorial.clusters.protocol import Session
from doctorial.pages.model import Line
from doctorial.plan import Plan, Statement, Step
from doctorial.runner.exit_trap import ExitTrap
from doctorial.runner.given_values import GivenValues
from doctorial.runner.secret_watch import SecretWatch
from doctorial.runner.workloads import WorkloadWatch
from doctorial.shell.bash import Bash
from doctorial.shell.sources import read_in
from doctorial.shell.verdict import Fault


class StatementWatch:
    def __init__(
        self, plan: Plan, session: Session, secret_watch: SecretWatch, workloads: WorkloadWatch, trap: ExitTrap
    ) -> None:
        self._session, self.secret_watch = session, secret_watch
        self._workloads, self._trap = workloads, trap
        self._exported = plan.exported
        self._refusals = len(session.refusals())
        secret_watch.start(session.machine, session.folder, session.environment, trap.bash.snapshot)
        trap.bash.sources.read = read_in(plan)
        self.given = GivenValues(plan)

    def before(self, bash: Bash, step: Step, statement: Statement) -> None:
        self._workloads.note_statement(step, statement)
        for_secrets = self.secret_watch.before(statement, bash.snapshot, bash.machine)
        for commands in filter(None, (self._session.before_statement, for_secrets)):
            bash.script.send(f"{{ {commands}; }} 2>/dev/null\n")

    def after(self, bash: Bash, step: Step, statement: Statement) -> Fault | None:
        """A command that the cluster refused fails the page even where that is handled: a reader's would have run."""
        self.secret_watch.after(bash.snapshot, bash.machine)
        if bash is self._trap.bash:
            self._trap.note(step)
            self.given.after(bash.snapshot, step, statement)
        if bash.machine is self._session.machine and self._workloads.current():
            own = bash.snapshot.declarations.keys() - bash.first_snapshot.declarations.keys()
            self._workloads.page_variables |= own | self._exported
        refusal = self.new_refusal(statement.line_at(0))
        return bash.out_of_memory(statement.line_at(0)) or refusal

    def new_refusal(self, line: Line) -> Fault | None:
        """The first thing that the cluster has refused since this was last asked."""
        refusals = self._session.refusals()[self._refusals :]
        self._refusals += len(refusals)
        return Fault("cluster", line, *refusals[0], 1, is_gap=True) if refusals else None
