"""Runs that release 0.1.0 stored open whole. Never edit `runs/`: add a later release's beside them."""

import json
import re
import shutil
from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config

RUNS = Path(__file__).with_name("runs")
PASSED, FAILED, KILLED = sorted(RUNS.iterdir())


def runs(site, *words, archive=RUNS):
    outcome = site.command("runs", *words, "--archive", archive)
    assert outcome.status == 0, outcome.said
    return outcome.said


def test_list_gives_each_outcome(site):
    assert [line.split()[1] for line in runs(site, "list").splitlines()] == ["passed", "failed", "killed"]


def test_show_gives_values_steps_workloads_ledger_failure_and_logs(site):
    said = runs(site, "show", FAILED.name)
    for words in ("A_KEY=***", "ok   docs/page.md:3 greet", "(cleanup)", "job: failed", "emulated     xpk", "no luck"):
        assert words in said
    assert runs(site, "show", FAILED.name, "--log", "greet") == "hello ***\n"
    assert "(started and never ended)" in runs(site, "show", KILLED.name)


def test_diff_finds_the_value_and_the_step(site):
    said = runs(site, "diff", FAILED.name)
    assert "LUCK: good -> bad" in said
    assert "submit (docs/page.md:7): passed -> failed" in said


def test_the_report_has_the_curve_the_failure_the_hosts_and_the_ledger(site):
    runs(site, "report", FAILED.name, "--output", "out.html")
    report = (site.root / "out.html").read_text()
    in_order = 'loss goes from 0.3 at step 1 to 0.1.*<mark data-line="8">xpk.*id="hosts".*host-0.*no luck.*host-1'
    assert re.search(f'{in_order}.*id="ledger".*a stand-in.*id="values".*LUCK', report, re.DOTALL)


def test_a_killed_run_gets_its_report_later(site):
    assert "write it with: doctorial runs report" in runs(site, "show", KILLED.name)
    runs(site, "report", KILLED.name, "--output", "out.html")
    assert re.search(r"The harness was killed.*hello \*\*\*", (site.root / "out.html").read_text(), re.DOTALL)
    assert site.command("runs", "report", "--archive", RUNS, "--output", "no/out.html").status == 2


@pytest.mark.parametrize(
    ("stored", "state", "words"),
    [((PASSED, KILLED), "passed", "loss goes from 0.3"), ((PASSED, FAILED), "failed", "Step submit failed")],
)
def test_the_site_takes_them_as_evidence(site, stored, state, words):
    for run in stored:
        shutil.copytree(run, site.root / "old" / run.name)
    site.write((PASSED / "pages" / "1-page.md").read_text(), "docs/page.md")
    config = (
        "site_name: T\nplugins: [doctorial: {archive: old}]\nmarkdown_extensions: [attr_list, pymdownx.superfences]"
    )
    build(load_config(str(site.write(config, "mkdocs.yml"))))
    html = (site.root / "site" / "page" / "index.html").read_text()
    assert f'class="dt-mark dt-{state}"' in html
    assert words in html


@pytest.mark.parametrize("field", ["kind", "updating", "dirty", "altered", "page_hashes", "places", "spans"])
def test_a_manifest_that_has_lost_a_field_is_refused_by_name(site, field):
    path = shutil.copytree(PASSED, site.root / "old" / PASSED.name) / "manifest.json"
    path.write_text(json.dumps({name: value for name, value in json.loads(path.read_text()).items() if name != field}))
    outcome = site.command("runs", "show", "--archive", "old")
    assert outcome.status == 2
    assert f"manifest.json: is missing or damaged: it has no field '{field}'" in outcome.said
