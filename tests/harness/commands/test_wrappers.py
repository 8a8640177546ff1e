"""A tool is the same tool however it is started, for everything that reads a page."""

import shlex

import pytest

from doctorial.adopt.commands import deletes
from doctorial.adopt.markdown_tags import MarkdownTagger
from doctorial.adopt.survey import survey
from doctorial.checks import check_pages
from doctorial.clusters.real.preview import expected_submissions
from doctorial.commands.shell import Shell
from doctorial.emulator.rehearsal.skip_rules import SKIP_PROGRAM, with_skips
from doctorial.mutate.parsed_block import ParsedBlock
from doctorial.pages import ReaderSettings, read_page
from doctorial.plan import ValueSources, make_plans
from doctorial.results.workloads import Workload
from doctorial.runner.workloads import Submission

XPK = "--cluster c --project p --zone us-east5-a --workload job"
GCLUSTER = "--cluster c --project p --location us-east5-a"
# The tool, its subcommand, its arguments, and what it does to workloads.
LINES = [
    ("xpk", "workload create", f"{XPK} --tpu-type v5p-16 --command true", "submits"),
    ("xpk", "workload delete", XPK, "deletes"),
    ("gcluster", "job submit", f"{GCLUSTER} -n job --compute-type v6e-8 -i image -e true", "submits"),
    ("gcluster", "job cancel", f"job {GCLUSTER}", "deletes"),
    ("kubectl", "delete", "jobset job", "deletes"),
    ("gcloud", "logging read", "--limit 3", ""),
    ("docker", "push", "gcr.io/p/image", ""),
    ("ray", "job list", "--address local", ""),
]
WRAPPERS = [
    "{}",
    "A=1 {}",
    "sudo -E {}",
    "sudo -u trainer -- {}",
    "env A=1 -u B {}",
    "/usr/bin/env {}",
    "env PATH=/opt/bin {}",
    "timeout -k 5 10m {}",
    'timeout "${{LIMIT:-9}}" {}',
    "stdbuf -oL {}",
    "stdbuf -o L -e L {}",
    "nohup nice -n 5 {}",
    "time {}",
    "command {}",
    "uv run --with tool {}",
    "uvx {}",
    "conda run -n base {}",
    "/opt/bin/{}",
    "sudo env A=1 timeout 5 ~/bin/{}",
    "bash -c '{}'",
    'bash -eo pipefail -c "stdbuf -oL {}"',
    "sudo sh -c '{}'",
]
THROUGH_PYTHON = [
    "python3 -m xpk.main",
    "python3.12 -u ~/xpk/xpk.py",
    "uv run -m xpk.main",
    "uv run python -m xpk.main",
]
CASES = [(wrapper, *line) for wrapper in WRAPPERS for line in LINES]
CASES += [(f"{way} {{}}", *line) for way in THROUGH_PYTHON for line in LINES[:2]]


def page_of(site, commands, info="bash {.test}"):
    return read_page(site.write(f"```{info}\n{commands}\n```\n"))


def plan_of(page):
    return make_plans([page], ValueSources(), "emulated")[0]


@pytest.mark.parametrize(("wrapper", "tool", "subcommand", "arguments", "effect"), CASES)
def test_all_readers_of_a_page_agree(site, wrapper, tool, subcommand, arguments, effect):
    def wrapped(more=""):
        return wrapper.format(f"{tool if wrapper in WRAPPERS else ''} {subcommand} {arguments}{more}".strip())

    # check
    assert check_pages([page_of(site, wrapped()).path], site.root) == []
    (finding,) = check_pages([page_of(site, wrapped(" --num-slcies=2")).path], site.root)
    assert (finding.rule, finding.message.partition(":")[0]) == ("unknown-flag", f"{tool} {subcommand}")

    # init
    untagged = page_of(site, wrapped(), "bash")
    (decision,) = survey(untagged, MarkdownTagger(untagged, is_included=False), ReaderSettings()).decisions
    assert ("workloads: true" in site.command("init", untagged.path).said) == (effect == "submits")
    assert any(map(deletes, decision.calls)) == (effect == "deletes")

    # mutate
    page = page_of(site, f"true && \\\n{wrapped()}")
    assert tool in [command.program for command in ParsedBlock(page.blocks[0]).commands]

    # A rehearsal's skip.
    plan = plan_of(page)
    for rule, skips in ((f"{tool} {subcommand}", True), (f"{tool} version", False)):
        assert (SKIP_PROGRAM in with_skips(plan, [rule]).steps[0].statements[0].text) == skips

    # The real cluster's preview.
    expected = [(one.deed, one.chips) for one in expected_submissions(plan)]
    assert expected == ([(f'{tool} submits "job"', 8)] if effect == "submits" else [])

    # The line at which a workload's failure is reported.
    step = plan.steps[0]
    assert Submission(step, step.statements[0]).line(Workload("1", "job", tool, "failed")).number == 3


@pytest.mark.parametrize(("tool", "subcommand", "arguments", "effect"), LINES)
@pytest.mark.parametrize(
    "outer",
    [
        "gcloud compute tpus tpu-vm ssh vm --zone z --command={}",
        "ssh host {}",
        "ray exec /cluster.yaml {}",
        f"xpk workload create {XPK} --tpu-type v5p-8 --command {{}}",
    ],
)
def test_check_and_mutate_read_a_command_that_runs_elsewhere(site, outer, tool, subcommand, arguments, effect):
    page = page_of(site, outer.format(shlex.quote(f"sudo -E {tool} {subcommand} {arguments} --num-slcies=2")))
    assert [finding.rule for finding in check_pages([page.path], site.root)] == ["unknown-flag"]
    assert ParsedBlock(page.blocks[0]).commands[-1].program == tool
    assert [one.chips for one in expected_submissions(plan_of(page))] == ([4] if outer.startswith("xpk") else [])


SUBMIT = f"xpk workload create {XPK} --tpu-type v5p-16 --command true"


@pytest.mark.parametrize("line", [f"echo {SUBMIT}", "command -v xpk", f"{SUBMIT} --dry-run", f"{SUBMIT} --help"])
def test_a_mention_or_a_dry_run_submits_nothing(site, line):
    assert list(expected_submissions(plan_of(page_of(site, line)))) == []


@pytest.mark.parametrize(
    "way",
    [
        "with_retries 3 xpk",
        "with_retries 3 python3 xpk.py",
        "pipx run xpk",
        "uvx xpk@latest",
        "uv run --index-url mirror xpk",
        "$PYTHON -m xpk.main",
        "python3 -W ignore -m xpk.main",
        "docker run tools xpk",
        "ssh host xpk",
        "eval xpk",
    ],
)
def test_a_submit_behind_any_other_program_is_in_the_preview(site, way):
    line = SUBMIT.replace("xpk", way).replace("true", "'python3 train.py'")
    (found,) = expected_submissions(plan_of(page_of(site, line)))
    assert found.chips == 8


@pytest.mark.parametrize(
    "line", ["ls | xargs docker rmi", f"ls | xargs -I{{}} xpk workload delete {XPK.replace('job', '{}')}"]
)
def test_what_xargs_supplies_is_not_missing_or_wrong(site, line):
    assert check_pages([page_of(site, line).path], site.root) == []


@pytest.mark.parametrize(
    ("before", "value"),
    [
        ("A=one; B=$A-two; A=$B", "one-two"),
        ("A=one; (A=two)", None),
        ("A=one; true | A=two", None),
        ("A=job-$(date +%s)", None),
        ("A=one; eval $B", None),
    ],
)
def test_a_value_is_known_before_a_run_only_where_it_is_certain(before, value):
    word = Shell().calls_in(f"{before}; echo $A")[-1].words[1]
    assert (word.text if word.is_known else None) == value
