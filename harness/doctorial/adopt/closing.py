"""The table that `init` ends with: what becomes of the pages, and what to do next."""

import shlex
from collections.abc import Iterator, Sequence

from doctorial.adopt import Proposal
from doctorial.adopt.first_baseline import Recorded
from doctorial.results.baseline import DEFAULT_NAME
from doctorial.text import plural, shown

ROWS = {
    "passed": "run to their end",
    "rehearsed": "are rehearsed to their end",
    "page": "stop where a reader would",
    "workload": "stop at a workload that fails",
    "gap": "stop where Doctorial cannot judge",
    "refused": "are refused",
    "skipped": "are skipped on this profile",
}
FAILURES = ("page", "workload", "gap", "refused")
PLACES_SHOWN = 2


def to_table(proposal: Proposal, recorded: Recorded | None, *, is_written: bool) -> str:
    tagged = [len(survey.tagged) for survey in proposal.surveys]
    left = sum(len(survey.decisions) for survey in proposal.surveys) - sum(tagged)
    tally = f"{plural(sum(tagged), 'block')} on {plural(sum(map(bool, tagged)), 'page')}, with {left} left alone."
    lines = [f"Tagged {tally}" if is_written else f"This would tag {tally}"]
    if is_written and (created := [shown(change.path) for change in proposal.changes if change.old is None]):
        lines += [f"Created {', '.join(created)}."]
    rows = [*(_found(recorded) if recorded else _foreseen(proposal)), (tagged.count(0), "have no block to run")]
    if rows := [(count, text) for count, text in rows if count]:
        lines += ["", f"Pages  On the {proposal.profile} profile", *(f"{count:5}  {text}" for count, text in rows)]
    steps = list(_next_steps(proposal, recorded, is_written=is_written))
    width = max(len(command) for command, _ in steps)
    return "\n".join([*lines, "", "Next", *(f"  {command:{width}}  # {why}" for command, why in steps)])


def _foreseen(proposal: Proposal) -> Iterator[tuple[int, str]]:
    rehearsed = proposal.rehearsed_pages
    yield len(proposal.tagged_pages) - rehearsed, "will run whole"
    yield rehearsed, "will be rehearsed: some commands are skipped, or workloads only admitted"


def _found(recorded: Recorded) -> Iterator[tuple[int, str]]:
    for outcome, text in ROWS.items():
        places = sorted(verdict.place for verdict in recorded.verdicts.values() if verdict.outcome == outcome)
        yield len(places), f"{text}: {_some(places)}" if outcome in FAILURES else text
    yield from ((count, f"were not tried: {reason}") for reason, count in recorded.untried.items())


def _some(places: Sequence[str]) -> str:
    return ", ".join([*places[:PLACES_SHOWN], *(["..."] if len(places) > PLACES_SHOWN else [])])


def _next_steps(proposal: Proposal, recorded: Recorded | None, *, is_written: bool) -> Iterator[tuple[str, str]]:
    check = shlex.join(["doctorial", "check", *proposal.paths])
    run = shlex.join(["doctorial", "run", *proposal.paths, "--cluster", proposal.profile])
    if not is_written:
        yield "doctorial init --write", f"with the same arguments, or `git apply` this diff in {proposal.top}"
        return
    yield "git diff", "read the changes, since tagged blocks will run"
    if not recorded:
        yield f"{check} --write-baseline", "accept today's findings, so that the gate stops only new ones"
    elif recorded.findings:
        yield f"{check} --no-baseline", f"see the {plural(recorded.findings, 'finding')} that {DEFAULT_NAME} accepts"
    if recorded and any(verdict.outcome in FAILURES for verdict in recorded.verdicts.values()):
        yield f"{run} --no-baseline", "see each failure, and what mends it"
    if proposal.tagged_pages and (not recorded or recorded.untried):
        yield f"{run} --write-baseline", "try every page, and record the failures as known"
    yield "git add --all", "commit the changes: the gate then stops new faults"
