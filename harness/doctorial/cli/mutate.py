"""`doctorial mutate`."""

import argparse
import contextlib
import re
import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from doctorial.cli.common import add_value_arguments, options_from
from doctorial.errors import Refusal, nearest
from doctorial.gate.outputs import write_report
from doctorial.mutate import KINDS, Campaign, FailingPage, Mutant, Outcome, report, require_harmless_cluster, shuffled
from doctorial.reports.text import complain, describe_failure, printable
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.options import resolve, select_plans
from doctorial.runner.scratch import sweep
from doctorial.runner.selection import require_values
from doctorial.text import shown

DEFAULT_COUNT = 30
UNMUTATED = "Running the page unmutated"
UNITS = {"s": 1, "m": 60, "h": 3600}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pages", nargs=1, metavar="PAGE", help="a page's name or its path")
    add_value_arguments(parser)
    add("--seed", type=int, default=0, metavar="N", help="which mutants are drawn (default: 0)")
    add(
        "--budget",
        type=_budget,
        action="append",
        default=[],
        metavar="N|TIME|all",
        help="such as 50, 10m or both (default: 30)",
    )
    add("--kind", choices=KINDS, action="append", default=[], metavar="KIND", help=f"only these: {', '.join(KINDS)}")
    add("--mutant", action="append", default=[], metavar="ID", help="only this mutant, or those that match a pattern")
    add("--required", action="store_true", help="also plant mistakes in the pages that this one requires")
    add("--every-variant", action="store_true", help="try a survivor in the other variants that hold it too")
    add("--check-only", action="store_true", help="run nothing, and list what `check` misses")
    add("--list", action="store_true", help="list the mutants, and try none")
    add("--fresh", action="store_true", help="start every run from the first step, and never from a snapshot")
    add("--fail-under", type=_percent, metavar="PERCENT", help="end with 1 if a smaller share is caught")
    add("--json", type=Path, metavar="FILE", help="write a JSON report")


def main(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    if arguments.json:
        write_report(arguments.json, "")
    context = resolve(options_from(arguments))
    require_harmless_cluster(context)
    plans = select_plans(context)
    if len({plan.page.path for plan in plans}) > 1:
        raise Refusal("holds several pages", path=arguments.pages[0], fix="Name one of them.")
    require_values([] if arguments.list or arguments.check_only else plans)
    sweep()
    with (
        Interrupts() as interrupts,
        contextlib.closing(Campaign(context, plans, interrupts, fresh=arguments.fresh)) as campaign,
    ):

        def say(text: str) -> None:
            print(printable(campaign.secrets.mask(text)), flush=True)

        budget = dict(arguments.budget)
        possible = _chosen(campaign.mutants(required=arguments.required or bool(arguments.mutant)), arguments)
        count = budget.get("count", None if budget or arguments.mutant or arguments.list else DEFAULT_COUNT)
        mutants = shuffled(possible, arguments.seed)[: count and int(count)]
        if arguments.list:
            say("\n".join(map(report.headline, sorted(mutants, key=lambda mutant: mutant.where[1:]))))
            return 0
        campaign.deadline = started + (budget.get("seconds") or campaign.deadline)
        campaign.on_reference = lambda plan: say(UNMUTATED + (f" [{plan.variant}]" if plan.variant else ""))
        outcomes: list[Outcome] = []
        status = "finished"
        try:
            for outcome in _try(campaign, mutants, arguments):
                outcomes.append(outcome)
                say(report.progress(outcome))
        except FailingPage as failing:
            status, outcomes = "failed", []
            say("\n".join(map(describe_failure, failing.failures)))
            complain(f"{failing} fails as it stands, so every mutant would look caught. Mend it first.")
        else:
            if stopped := len(outcomes) < len(mutants) and campaign.why_stopped():
                status = "interrupted" if interrupts.count else "out-of-time"
                tried = {outcome.mutant.id for outcome in outcomes}
                outcomes += [Outcome(one, "not-run", note=stopped) for one in mutants if one.id not in tried]
                say(f"Stopped: {stopped}.")
            say("\n".join(report.summary(outcomes, len(possible), arguments.seed)))
        if arguments.json:
            page = shown(plans[0].page.path)
            about: dict[str, object] = {"status": status, "page": page, "cluster": context.profile.name}
            about |= {"seed": arguments.seed, "check_only": arguments.check_only, "possible": len(possible)}
            write_report(arguments.json, report.to_json(about, outcomes, campaign.secrets.mask))
    return 130 if interrupts.count else int(status == "failed" or _falls_short(outcomes, arguments.fail_under))


def _try(campaign: Campaign, mutants: Sequence[Mutant], arguments: argparse.Namespace) -> Iterator[Outcome]:
    """Strictly in turn. If the cheap ones went first, a budget that ends early would flatter the page."""
    runs, needed = not arguments.check_only, (plan for mutant in mutants for plan in campaign.plans_for(mutant))
    if runs and not campaign.reference(next(needed, campaign.plans[0])):
        return
    for mutant in mutants:
        if campaign.why_stopped():
            return
        outcome = campaign.check(mutant) or Outcome(mutant, "survived")
        if runs and outcome.verdict == "survived":
            outcome = campaign.run(mutant, every_variant=arguments.every_variant)
        if outcome.verdict == "not-run" and campaign.why_stopped():
            return
        yield outcome


def _chosen(mutants: Sequence[Mutant], arguments: argparse.Namespace) -> list[Mutant]:
    for pattern in arguments.mutant:
        if not any(fnmatchcase(mutant.id, pattern) for mutant in mutants):
            near = nearest(pattern, [mutant.id for mutant in mutants])
            raise Refusal(f'no mutant is named "{pattern}"', fix=f"Did you mean {near}?" if near else "See --list.")
    named = [one for one in mutants if any(fnmatchcase(one.id, pattern) for pattern in arguments.mutant or ["*"])]
    if chosen := [mutant for mutant in named if mutant.kind in (arguments.kind or KINDS)]:
        return chosen
    raise Refusal("has no place for such a mistake", path=arguments.pages[0], fix="See what it has with --list.")


def _falls_short(outcomes: Sequence[Outcome], wanted: float | None) -> bool:
    caught = report.share(outcomes)
    if caught is None:
        complain("No mutant got a verdict.")
    elif wanted is not None and caught < wanted:
        complain(f"That is under {wanted:g}%.")
    return caught is None or caught < (wanted or 0)


def _budget(text: str) -> tuple[str, float | None]:
    if text == "all":
        return "count", None
    found = re.fullmatch(r"([0-9]{1,9})|([0-9]{1,9}(?:\.[0-9]+)?)([smh])", text)
    if not found or not float(found[1] or found[2]):
        raise argparse.ArgumentTypeError("give a count such as 50, a time such as 90s or 10m, or all")
    return ("count", int(found[1])) if found[1] else ("seconds", float(found[2]) * UNITS[found[3]])


def _percent(text: str) -> float:
    if not re.fullmatch(r"[0-9]+(?:\.[0-9]+)?%?", text) or float(text.rstrip("%")) > 100:
        raise argparse.ArgumentTypeError("give a number from 0 to 100")
    return float(text.rstrip("%"))
