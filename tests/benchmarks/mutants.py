"""The share of harmful mutants that the bundled tutorials catch.

The draw is made before anything is tried, with the kinds taking turns. It passes over the mutants that
harmless_mutants.yml lists, and every other one that is not caught counts as harmful.
"""

import argparse
import contextlib
import json
import sys
import time
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from doctorial.mutate import KINDS, Campaign, FailingPage, report, shuffled
from doctorial.mutate.model import CAUGHT
from doctorial.reports.text import describe_failure
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.options import Options, resolve, select_plans

ROOT = Path(__file__).resolve().parents[2]
HARMLESS = Path(__file__).with_name("harmless_mutants.yml")
FEW = {"ray_cluster": 5}  # its runs take minutes, so it has a small draw of its own
HOST = "sft"  # the page through which the shared pages' mutants are tried


def open_campaigns(interrupts):
    context = resolve(Options(pages=[str(ROOT / "docs" / "tutorials")]), ROOT)
    plans = {}
    for plan in select_plans(context):
        plans.setdefault(plan.page.path.stem, []).append(plan)
    for variants in plans.values():
        variants.sort(key=lambda plan: "Release package" in plan.labels)  # the others build no wheel
    return {name: Campaign(context, variants, interrupts) for name, variants in plans.items()}


def why_harmless():
    labels = yaml.safe_load(HARMLESS.read_text())
    assert labels["version"] == 1
    pairs = [(pattern, reason) for reason, patterns in labels["harmless"].items() for pattern in patterns]
    return lambda mutant: next((reason for pattern, reason in pairs if fnmatchcase(mutant.id, pattern)), None)


def draw(mutants, count, seed):
    """The first `count` that are not listed as harmless, and the listed ones that ranked among them."""
    reason = why_harmless()
    drawn = shuffled([mutant for mutant in mutants if not reason(mutant)], seed)[:count]
    left, passed_over = Counter(mutant.kind for mutant in drawn), []
    for mutant in shuffled(mutants, seed):
        if not reason(mutant):
            left[mutant.kind] -= 1
        elif left[mutant.kind] > 0:
            passed_over.append(reason(mutant))
    return drawn, passed_over


def draw_from_all(campaigns, count, seed):
    """Each mutant under the name of the page that runs it, and the reasons of those that were passed over."""
    every = {name: campaign.mutants(required=name == HOST) for name, campaign in campaigns.items()}
    pools = {name: [mutant for mutant in mutants if not mutant.code] for name, mutants in every.items()}
    draws = [draw([mutant for name in pools if name not in FEW for mutant in pools[name]], count, seed)]
    draws += [draw(pools[name], few, seed) for name, few in FEW.items() if name in pools]
    ids = {mutant.id for drawn, _ in draws for mutant in drawn}
    chosen = {name: [mutant for mutant in pool if mutant.id in ids] for name, pool in pools.items()}
    print(f"{len(ids)} of {sum(map(len, pools.values()))} possible mutants, with seed {seed}")
    return chosen, Counter(reason for _, reasons in draws for reason in reasons)


def earlier_runs(path):
    """By id and the hash of the pages, so that an edited page is run again. Changed code is not noticed."""
    rows = map(json.loads, path.read_text().splitlines()) if path and path.exists() else ()
    return {(row["id"], row["pages"]): row for row in rows if row["version"] == 1 and row["verdict"] != "error"}


def try_page(campaign, mutants, earlier, results):
    for mutant in mutants:
        outcome, pages = campaign.check(mutant), campaign.plans[0].hash
        if not outcome and (mutant.id, pages) in earlier:
            yield earlier[mutant.id, pages]
            continue
        outcome = outcome or campaign.run(mutant, every_variant=True)
        if campaign.interrupts.count:
            return
        row = {"version": 1, "pages": pages, **report.record(outcome, campaign.secrets.mask)}
        if outcome.verdict != "check":
            print(f"{outcome.seconds:5.0f} s  {report.progress(outcome)}", flush=True)
            if results:
                with results.open("a") as file:
                    print(json.dumps(row), file=file)
        yield row


def print_table(title, groups):
    print(f"\n{title:<26} mutants  check    run  timeout  missed   caught")
    for name, rows in groups.items():
        counts = Counter(row["verdict"] for row in rows)
        caught = sum(counts[verdict] for verdict in CAUGHT)
        figures = f"{counts['check']:6} {counts['run']:6} {counts['timeout']:8} {len(rows) - caught:7}"
        print(f"{name:<26} {len(rows):7} {figures} {caught / len(rows):8.1%}")


def print_summary(rows, passed_over):
    def grouped(names, key):
        return {name: found for name in names if (found := [row for row in rows if key(row) == name])}

    pages = sorted({Path(row["path"]).stem for row in rows})
    print_table("page", grouped(pages, lambda row: Path(row["path"]).stem))
    print_table("kind", grouped(KINDS, lambda row: row["kind"]) | {"all": rows})
    print(f"\nPassed over as harmless (model-labelled): {passed_over.total()}")
    for reason, count in passed_over.most_common():
        print(f"{count:4}  {reason}")
    for row in rows:
        if row["verdict"] not in CAUGHT:
            print(f"\nMissed ({row['verdict']}): {row['id']} {row['note']}", *row["diff"], sep="\n   ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200, help="how many to draw, besides those of the slow pages")
    parser.add_argument("--results", type=Path, help="add each run's verdict to this file, and reuse those it has")
    parser.add_argument("--page", action="append", help="try only this page's part of the draw")
    arguments = parser.parse_args()
    started, earlier, rows = time.monotonic(), earlier_runs(arguments.results), []
    with Interrupts() as interrupts:
        campaigns = open_campaigns(interrupts)
        chosen, passed_over = draw_from_all(campaigns, arguments.count, arguments.seed)
        for name in arguments.page or campaigns:
            with contextlib.closing(campaigns[name]) as campaign:
                try:
                    rows += try_page(campaign, chosen[name], earlier, arguments.results)
                except FailingPage as red:
                    sys.exit("\n".join([*map(describe_failure, red.failures), f"{red} fails without any mutant."]))
    print_summary(rows, passed_over)
    print(f"\n{'Interrupted after' if interrupts.count else 'It took'} {time.monotonic() - started:.0f} s.")
    sys.exit(130 * bool(interrupts.count))


if __name__ == "__main__":
    main()
