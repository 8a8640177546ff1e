"""`doctorial mutate`, on small pages."""

import json
import signal

import pytest

from doctorial.machine import why_not_contained
from doctorial.runner.execution import Execution

PAGE = """
    ```bash {.test #write}
    export NAME=world
    mkdir --parents build/out
    echo "hello $NAME" > build/out/greeting.txt
    ```

    ```bash {.test #read}
    sort --unique build/out/greeting.txt
    ```

    ```text {.expect}
    hello world
    ```
"""
SLOW_START = """
    ```bash {.test #slow}
    echo ran >> "$OUT/tally"
    export WORD=kept
    greet() { echo "$WORD $(gcloud storage cat gs://<BUCKET>/file)"; }
    echo stored | gcloud storage cp - gs://<BUCKET>/file
    sleep 1.6
    ```

    ```bash {.test #use}
    greet | sort --unique
    gcloud storage rm gs://<BUCKET>/file
    ```

    ```text {.expect}
    kept stored
    ```
"""


def mutate(site, *words, cluster="local"):
    report = site.root.parent / "mutants.json"
    outcome = site.command("mutate", "page.md", "--cluster", cluster, "--json", report, *words)
    outcome.report = json.loads(report.read_text() or "{}")
    outcome.mutants = {mutant["id"].removeprefix("page:"): mutant for mutant in outcome.report.get("mutants", [])}
    outcome.verdicts = {name: mutant["verdict"] for name, mutant in outcome.mutants.items()}
    return outcome


def leftovers(site):
    return list((site.root.parent / "tmp").iterdir())


@pytest.mark.parametrize("cluster", ["local", "emulated"])
def test_it_tells_check_from_run_from_survivor_and_touches_nothing(site, cluster):
    page = site.write(PAGE)
    before = page.read_bytes()
    outcome = mutate(site, "--mutant", "*:drop-export:*", "--mutant", "*:drop-flag:*", cluster=cluster)
    assert outcome.status == 0, outcome.said
    assert outcome.verdicts == {
        "write:drop-export:NAME": "check",
        "write:drop-flag:parents": "run",
        "read:drop-flag:unique": "survived",
    }
    assert outcome.mutants["write:drop-export:NAME"]["rule"] == "variable-never-set"
    assert outcome.mutants["write:drop-flag:parents"]["blamed"]["line"] == 3
    assert "-sort --unique build/out/greeting.txt\n   +sort build/out/greeting.txt" in outcome.said
    assert (outcome.report["version"], round(outcome.report["caught_percent"])) == (1, 67)
    assert (list(site.root.iterdir()), page.read_bytes(), leftovers(site)) == ([page], before, [])


def test_a_red_page_gives_no_verdicts(site):
    site.step("export A=1\nfalse $A")
    outcome = mutate(site)
    assert (outcome.status, outcome.report["status"], outcome.verdicts) == (1, "failed", {})
    assert "page.md:3" in outcome.said


def test_an_error_that_the_page_already_has_catches_nothing_even_if_it_moves(site):
    site.step('echo "$NEVER"\necho --again "$NEVER"')
    outcome = mutate(site, "--check-only", "--mutant", "*:drop-step:*")
    assert set(outcome.verdicts.values()) == {"survived"}


def test_a_count_is_kept_and_a_share_can_be_demanded(site):
    site.write(PAGE)
    assert len(mutate(site, "--budget", "4", "--check-only").verdicts) == 4
    assert mutate(site, "--mutant", "*:drop-flag:*", "--fail-under", "50").status == 0
    assert mutate(site, "--mutant", "*:drop-flag:*", "--fail-under", "51").status == 1


HANGS = "touch ready\nuntil test -e ready; do echo waiting >> $TALLY; sleep 0.1; done"


def test_a_hang_is_cut_short_and_reported_apart(site, monkeypatch, tmp_path):
    monkeypatch.setattr("doctorial.mutate.reference_run.GRACE_SECONDS", 0.5)
    site.step(HANGS, "#s timeout=1h")
    outcome = mutate(site, "--mutant", "*touch-ready", "--set", f"TALLY={tmp_path}/tally")
    assert outcome.verdicts == {"s:drop-step:touch-ready": "timeout"}


def test_a_mutant_that_meets_the_end_of_the_budget_is_not_caught(site, tmp_path):
    site.step(HANGS, "#s")
    outcome = mutate(site, "--mutant", "*touch-ready", "--budget", "2s", "--set", f"TALLY={tmp_path}/tally")
    assert (outcome.report["status"], outcome.verdicts) == ("out-of-time", {"s:drop-step:touch-ready": "not-run"})
    assert (outcome.status, outcome.report["caught_percent"]) == (1, None)


def test_a_failure_before_the_mistake_is_no_catch(site, tmp_path):
    site.step(f"mkdir {tmp_path}/only-once", "#first", "```bash {.test #second}\nls --all\n```")
    assert mutate(site, "--mutant", "*:second:drop-flag:all").verdicts == {"second:drop-flag:all": "error"}


def test_ctrl_c_still_reports_and_leaves_nothing(site, tmp_path):
    site.step(HANGS, "#s")
    report = tmp_path / "report.json"
    process = site.start("mutate", "page.md", "--mutant", "*touch-ready", "--set", "TALLY=tally", "--json", report)
    site.wait_for(lambda: ["sleep", "0.1"] in site.running_under(process))
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=60)[0]
    assert (process.returncode, json.loads(report.read_text())["status"], leftovers(site)) == (130, "interrupted", [])
    assert "1 not run" in said


@pytest.mark.parametrize(("options", "starts"), [((), 1), (("--fresh",), 3)])
def test_mutants_go_on_from_a_snapshot_that_none_of_them_spoils(site, tmp_path, monkeypatch, options, starts):
    site.write(SLOW_START)
    ran, advance = [], Execution.advance
    monkeypatch.setattr(Execution, "advance", lambda self, step: ran.append(step.id) or advance(self, step))
    (tmp_path / "out").mkdir()
    chosen = ("--mutant", "*:use:*-flag:unique", "--set", f"OUT={tmp_path}/out")
    outcome = mutate(site, *chosen, *options, cluster="emulated")
    assert outcome.verdicts == {"use:drop-flag:unique": "survived", "use:misspell-flag:unique": "run"}, outcome.said
    assert ran.count("slow") == starts
    assert why_not_contained() or not (tmp_path / "out/tally").exists()  # a mutant may not write even there


def test_no_snapshot_is_taken_while_a_daemon_runs(site):
    daemon = "setsid --fork bash -c 'echo $$ > pid; exec sleep 100'\nsleep 1.6"
    site.step(daemon, "#start", '```bash {.test #use}\nkill -0 "$(cat pid)"\nls --all\n```')
    outcome = mutate(site, "--mutant", "*:use:drop-flag:all", cluster="emulated")
    assert outcome.verdicts == {"use:drop-flag:all": "survived"}


def test_a_mutant_runs_in_the_variant_that_holds_it(site):
    tabs = "\n\n".join(f'=== "{name}"\n\n    ```bash {{.test #{name}}}\n    touch made\n    ```' for name in "ab")
    site.write(f"{tabs}\n\n```bash {{.test #use}}\ncat made\n```\n")
    dropped = mutate(site, "--mutant", "page:b:drop-step").mutants["b:drop-step"]
    assert (dropped["verdict"], dropped["variant"], dropped["blamed"]["line"]) == ("run", "b", 14)


def test_a_survivor_can_be_tried_in_every_variant(site):
    tab = '=== "{0}"\n\n    ```bash {{.test}}\n    touch {0}\n    ```\n\n'
    site.write(f"{tab.format('a')}{tab.format('b')}```bash {{.test #use}}\ntouch a\ncat a\n```\n")
    assert mutate(site, "--mutant", "*touch-a").verdicts == {"use:drop-step:touch-a": "survived"}
    assert mutate(site, "--mutant", "*touch-a", "--every-variant").mutants["use:drop-step:touch-a"]["variant"] == "b"


def test_a_required_pages_mistake_is_caught_by_the_page_that_needs_it(site):
    site.write("```bash {.test #set}\nexport A=1\nexport B=2\n```\n", "setup.md")
    site.write("---\ntutorial:\n  requires: [setup.md]\n---\n```bash {.test}\necho $A\n```\n")
    assert "setup" not in site.command("mutate", "page.md", "--list").said
    outcome = mutate(site, "--required", "--kind", "drop-export")
    assert outcome.verdicts == {"setup:set:drop-export:A": "check", "setup:set:drop-export:B": "survived"}


def test_a_removal_is_never_run_with_its_variable_unset(site):
    site.write(
        "<!-- doctorial: ignore-page variable-never-set -->\n\n```bash {.test #s}\nexport OUT=out\nrm -f x/$OUT\n```\n"
    )
    assert mutate(site, "--kind", "drop-export").verdicts == {"s:drop-export:OUT": "not-run"}


def test_a_workload_that_removes_files_is_not_run_where_this_machine_has_the_folder(site):
    site.step("xpk() { true; }\nxpk --mount /usr --command 'cd /usr && rm nothing-of-this-name'", "#s")
    assert mutate(site, "--mutant", "*:drop-flag:mount").verdicts == {"s:drop-flag:mount": "not-run"}


def test_a_real_cluster_is_refused_before_anything_runs(site, tmp_path):
    place = "project: my-project, location: us-east5-a, cluster: mine, tpu_type: v5p-16, bucket: b-1, max_chip_hours: 1"
    site.write(f"clusters:\n  tpu: {{kind: real, {place}}}\n", "doctorial.yaml")
    site.step(f"touch {tmp_path}/ran")
    outcome = mutate(site, cluster="tpu")
    assert (outcome.status, (tmp_path / "ran").exists()) == (2, False)
    assert '"tpu" is a real cluster' in outcome.said


def test_a_secret_stays_masked(site):
    site.step("export API_TOKEN=hunter2hunter2\ntrue")
    outcome = mutate(site, "--kind", "drop-export")
    assert "API_TOKEN=" in outcome.said
    assert "hunter2" not in outcome.said + json.dumps(outcome.report)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--mutant", "page:read:drop-flag:uniq"), "Did you mean page:read:drop-flag:unique?"),
        (("--budget", "0"), "give a count"),
        (("--kind", "change-image"), "no place for such a mistake"),
    ],
)
def test_bad_arguments_are_refused(site, words, message):
    site.write(PAGE)
    outcome = site.command("mutate", "page.md", *words)
    assert (outcome.status, message in outcome.said) == (2, True), outcome.said
