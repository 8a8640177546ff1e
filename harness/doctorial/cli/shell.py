"""`doctorial shell`."""

import argparse
import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from doctorial.cli.common import add_value_arguments, agrees, can_ask, options_from
from doctorial.clusters.protocol import Session
from doctorial.errors import Refusal
from doctorial.plan import Plan
from doctorial.reports.text import complain
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.options import Options, RunContext, resolve, select_plans
from doctorial.runner.project_copy import open_copy, open_session
from doctorial.runner.resume import restored_shell
from doctorial.runner.scratch import Scratch, kept_folder
from doctorial.runner.setup import setup_for
from doctorial.secrets import secrets_in
from doctorial.shell.terminal import Terminal, find_bash

STATE_VARIABLE = "__doctorial_state"  # through the environment, since it may hold secrets
START_UP = f'eval "${STATE_VARIABLE}"; unset {STATE_VARIABLE} BASH_ENV\n'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("page", nargs="?", metavar="PAGE", help="open the cluster that `run --keep` held for this page")
    add_value_arguments(parser)
    parser.add_argument("--yes", action="store_true", help="never ask: use a real cluster at once")


def main(arguments: argparse.Namespace) -> int:
    arguments.pages = [arguments.page] if arguments.page else []
    context = resolve(options_from(arguments))
    _approve(context)
    with contextlib.ExitStack() as stack:
        context, scratch, plan, state = _kept(stack, context) if arguments.page else (context, _hold(stack), None, "")
        sources = context.sources
        values = {**sources.cluster, **sources.profile, **sources.env_file, **sources.given}
        secrets = context.secrets_for(())
        for name, text in values.items():
            secrets.add(secrets_in(name, text, name in sources.secret_names or None))
        context.profile.require_environments()
        setup = replace(setup_for(context, plan, scratch.folder), needs_copy=bool(plan))
        copy = open_copy(stack, context, scratch.folder, setup, is_kept=bool(arguments.page))
        session = open_session(context, scratch.folder, copy, secrets, setup)
        if arguments.page:
            session.keep()
        stack.callback(_close_uninterrupted, session)
        (start_up := scratch.folder / "bashrc").write_text(START_UP)
        prompt = shlex.quote(f"({context.profile.name}) \\W\\$ ")
        environment = {**session.environment, **values, STATE_VARIABLE: f"PS1={prompt}; unset HISTFILE\n{state}"}
        complain(_greeting(context, session, is_kept=bool(arguments.page)))
        if session.install_error:
            complain(f"What `installed` lists cannot be installed: {session.install_error.reason}")
        for note in copy.opening_notes if copy else ():
            complain(note)
        status = (_attach if sys.stdin.isatty() else _run_piped)(session, environment, start_up)
        for workload in session.workloads():
            complain(f'workload "{workload.name}": {workload.state} {workload.reason}'.rstrip())
        return status


def _approve(context: RunContext) -> None:
    """Comes before all that reads the profile's secrets or reaches its cluster."""

    def consent(_preview: str) -> None:
        target = context.profile.target
        assert target
        complain(
            f"This opens a shell on the real cluster {target}, with your credentials and the profile's secrets.\n"
            f"What you start there can use up to {target.max_chip_hours:g} chip-hours."
        )
        if not context.options.yes and not can_ask():
            raise Refusal("a shell on a real cluster needs your consent", fix="Use a terminal, or pass --yes.")
        if not context.options.yes and not agrees("Open it?"):
            raise Refusal("no shell was opened")

    if context.cluster.needs_consent:
        context.cluster.approve((), consent, context.secrets_for(()))


def _close_uninterrupted(session: Session) -> None:
    with Interrupts():  # a real cluster's workloads are deleted now, which Ctrl-C must not cut short
        session.close()
    for note in session.notes:
        complain(note)


def _hold(stack: contextlib.ExitStack, folder: Path | None = None) -> Scratch:
    scratch = Scratch(folder)

    @stack.callback
    def release() -> None:
        for note in scratch.release():
            complain(note)

    return scratch


def _kept(stack: contextlib.ExitStack, context: RunContext) -> tuple[RunContext, Scratch, Plan, str]:
    """The kept run's own profile takes the place of the default one."""
    plan = next((plan for plan in select_plans(context) if kept_folder(context.project, plan)), None)
    if not plan:
        fix = "Run it with --keep, or leave the page out for a new cluster."
        raise Refusal("no run of this page was kept", fix=fix)
    scratch = _hold(stack, kept_folder(context.project, plan))
    kept = scratch.read_kept()
    if kept.cluster != context.profile.name:
        if context.profile.name != Options.cluster:
            raise Refusal(f"the kept run was on the {kept.cluster} cluster", fix=f"Add --cluster {kept.cluster}.")
        context = resolve(replace(context.options, cluster=kept.cluster))
        _approve(context)
        plans = select_plans(context)
        plan = next(one for one in plans if (one.page.path, one.variant) == (plan.page.path, plan.variant))
    # The page's EXIT trap is for --from. A look around must not tidy up what was kept.
    return context, scratch, plan, restored_shell(plan, kept) + "trap - EXIT\n"


def _greeting(context: RunContext, session: Session, *, is_kept: bool) -> str:
    lines = [f"A shell on the {context.profile.name} cluster. `exit` ends it."]
    if session.folder == context.project.root:
        lines.append("It works in the project's own folder.")
    else:
        lines.append(
            "What you change stays for --from." if is_kept else "It works in a copy of the project, which is not kept."
        )
    if target := context.profile.target:
        lines.append(
            f"This is {target}. Your workloads are deleted at `exit`, or at {target.max_chip_hours:g} chip-hours."
        )
    if context.cluster.values:
        lines[-1] += " These are set, for a page's placeholders:"
        lines += [f"  {name}={text}" for name, text in context.cluster.values.items()]
    return "\n".join(lines)


def _attach(session: Session, environment: Mapping[str, str], start_up: Path) -> int:
    """Give the person's terminal to the shell."""
    own_terminal = {name: os.environ[name] for name in ("TERM", "NO_COLOR") if name in os.environ}
    command = [find_bash(environment), "--noprofile", "--rcfile", str(start_up), "-i"]
    terminal = Terminal(session.machine, command, session.folder, {**environment, **own_terminal}, linger=False)

    def resize(*_: object) -> None:
        with contextlib.suppress(OSError):
            size = os.get_terminal_size(sys.stdin.fileno())
            terminal.pty.setwinsize(size.lines, size.columns)

    resize()
    signal.signal(signal.SIGWINCH, resize)
    try:
        terminal.pty.interact(escape_character=None)
        return terminal.child.wait(5) or 0
    finally:
        terminal.close()


def _run_piped(session: Session, environment: Mapping[str, str], start_up: Path) -> int:
    """Run the commands that come on standard input."""

    def launch(keeper: list[str], descriptor: int) -> subprocess.Popen[bytes]:
        variables = {**environment, "BASH_ENV": str(start_up)}
        return subprocess.Popen(keeper, cwd="/", env=variables, pass_fds=[descriptor], process_group=0)

    child = session.machine.start([find_bash(environment), "--noprofile", "--norc"], launch, folder=str(session.folder))
    with Interrupts() as interrupts:
        while (status := child.poll()) is None and not interrupts.count:
            time.sleep(0.02)
        child.stop()
    return 130 if status is None else status
