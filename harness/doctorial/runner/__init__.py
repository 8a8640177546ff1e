"""Runs pages: `selection` finds them, `agenda` plans them, and `run_agenda` executes, reports and archives each.

The command line, pytest and nox all come through these.
"""

from collections.abc import Callable, Sequence

from doctorial.clusters.protocol import Consent
from doctorial.errors import Refusal
from doctorial.results.events import Reporter
from doctorial.results.records import Refused, RunResult
from doctorial.runner.agenda import Entry
from doctorial.runner.approval import approve
from doctorial.runner.idle_appends import idle_keys, idle_notes
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.known import KnownFailures
from doctorial.runner.options import RunContext
from doctorial.runner.resume import resumable
from doctorial.runner.scratch import sweep
from doctorial.runner.tries import Tries
from doctorial.runner.update import Updates


def run_agenda(
    context: RunContext,
    entries: Sequence[Entry],
    new_reporter: Callable[[], Reporter],
    consent: Consent | None = None,
) -> RunResult:
    """Run each entry that is ready on a cluster of its own. Raises a Refusal only for what concerns the whole run.

    A real cluster is used only if `consent`, which is shown what the run will do, raises no Refusal.
    """
    options, known = context.options, KnownFailures(context)
    if options.update and context.profile.shrink:
        message = "--update would write the output of a shrunk run into the page, and a reader would see another"
        raise Refusal(message, fix="Use a profile without `shrink`, or write `...` for what differs.")
    plans = [entry.ready for entry in entries if entry.ready]
    if options.resume_from and plans:
        plans = resumable(context, plans, options.resume_from)
        entries = [entry for entry in entries if entry.refusal or any(entry.plan is plan for plan in plans)]
    approve(context, plans, consent)
    updates = Updates() if options.update else None
    sweep()

    with Interrupts() as interrupts:
        tries = Tries(context, new_reporter, known, updates, interrupts)
        if options.jobs == 1 or len(plans) < 2:
            pages = list(map(tries.result_of, entries))
        else:
            from doctorial.runner.jobs import side_by_side

            pages = side_by_side(context, entries, tries.result_of)

    refused, notes = sorted(tries.refused, key=lambda one: one.page), idle_notes(idle_keys(context.profile, pages))
    try:
        if updates:
            updates.write()
        if options.write_baseline:
            notes.append(known.write(entries))
    except Refusal as refusal:
        refused.append(Refused(refusal))
    return RunResult(tuple(pages), tuple(refused), tuple(notes))
