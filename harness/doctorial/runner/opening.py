"""Opens a cluster and a shell for a plan. `run` and `mutate` both start here."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from doctorial.plan import Plan, carried_variables, shell_variables
from doctorial.runner import resume
from doctorial.runner.blame import Blame
from doctorial.runner.execution import Execution
from doctorial.runner.exit_trap import ExitTrap
from doctorial.runner.never_made import EndedWithKeptRun
from doctorial.runner.options import RunContext
from doctorial.runner.project_copy import open_copy, open_session
from doctorial.runner.pythons import Pythons
from doctorial.runner.scoreboard import Scoreboard
from doctorial.runner.scratch import Kept
from doctorial.runner.secret_watch import SecretWatch
from doctorial.runner.setup import setup_for
from doctorial.runner.shells import Shells
from doctorial.runner.statements import StatementWatch
from doctorial.runner.step import Surroundings
from doctorial.runner.update import Updates
from doctorial.runner.watchdog import Watchdog
from doctorial.runner.workloads import Submission, WorkloadWatch
from doctorial.secrets import Secrets
from doctorial.shell.bash import Bash
from doctorial.shell.sources import StatementFiles


class Start(NamedTuple):
    """Where a run keeps its state, and what it goes on from."""

    scratch: Path
    kept: Kept | None = None
    done: int = 0  # how many of the steps and cleanup steps the kept run has been through
    is_trial: bool = False  # one of `mutate`, whose writes must never last


def open_execution(
    stack: ExitStack,
    context: RunContext,
    plan: Plan,
    secrets: Secrets,
    start: Start,
    watchdog: Watchdog,
    updates: Updates | None = None,
) -> Execution:
    """Start everything, leaving on `stack` what ends it."""
    context.require_declared(plan)
    kept, done, emit = start.kept, plan.steps[: start.done], watchdog.emit
    resumed = resume.Resumption(plan, kept, start.done) if kept else None
    state = resumed.shell() if resumed else ""
    logs = stack.enter_context(ExitStack())  # closed after the hosts have written their last
    secret_watch = SecretWatch(plan, secrets, start.scratch)
    logs.callback(secret_watch.close)
    setup = setup_for(context, plan, start.scratch)
    if start.is_trial:
        setup = replace(setup, named={}, writable=())
    copy = open_copy(stack, context, start.scratch, setup, is_kept=bool(kept))
    session = open_session(context, start.scratch, copy, secrets, setup)
    stack.callback(session.close)
    files = StatementFiles(start.scratch / "statements", [one for step in done for one in step.statements])
    files.secret_names = secret_watch.names
    bash = Bash(session.machine, session.folder, {**session.environment, **shell_variables(plan)}, files, state)
    stack.callback(bash.close)
    shells = Shells(bash, session.logins, carried_variables(plan), Pythons(plan, session.before_statement))
    stack.callback(shells.close)
    if session.logins:
        session.logins.is_unattended = not any(step.tags.answers for step in (*plan.steps, *plan.cleanup))

    earlier: dict[str, Submission | None] = {}
    if kept and resumed:
        earlier = resumed.submissions([one.id for one in session.workloads()])
        session.remove_workloads([workload for workload in kept.submissions if not earlier.get(workload)])
    blame = Blame(context, plan, session, shells)
    workloads = WorkloadWatch(session, secret_watch, emit, earlier, blame)
    logs.callback(workloads.close)
    trap = ExitTrap(bash, resumed.trap_step() if resumed else None)
    statements = StatementWatch(plan, session, secret_watch, workloads, trap)
    around = Surroundings(session, secrets, statements, watchdog, shells, updates)
    if context.options.resume_from:
        around = around._replace(ended=EndedWithKeptRun([one.name for one in session.workloads()]))
    board = Scoreboard(plan, secrets, emit, blame)
    execution = Execution(board, trap, workloads, around)
    if kept and resumed:
        execution.goes_on_from_failure = kept.has_failed and resumed.only_cleans_up
        execution.folders, execution.passed_over = resumed.folders(), resumed.passed_over()
        execution.in_login = resumed.in_login()
        for step in done if not resumed.only_cleans_up else ():
            shells.pass_over(step, is_skipped=bool(step.skipped))
        if execution.passed_over:
            execution.notes.append(resume.passed_over_note(plan, execution.passed_over))
    if copy:
        stack.callback(lambda: execution.notes.extend(copy.notes(execution)))
    elif kept and not context.profile.in_place and context.profile.kind != "emulated":
        execution.notes.append("The kept run began in the project's own folder, so it went on there.")
    stack.callback(execution.suspend)
    return execution
