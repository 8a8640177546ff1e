"""The baseline of `run`: a failure that it records is `known`, and any other is red."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from doctorial.pages import read_page
from doctorial.plan import ValueSources, make_plans
from doctorial.runner.signature import Signer

FILE = "doctorial-baseline.json"
TABS = '=== "One"\n\n    ```bash {{.test}}\n    {}\n    ```\n\n=== "{}"\n\n    ```bash {{.test}}\n    {}\n    ```\n'


def blocks(*commands):
    return "".join(f"```bash {{.test}}\n{command}\n```\n\n" for command in commands)


def statuses(outcome):
    return outcome.status, [page["status"] for page in outcome.report["pages"]]


def recorded(site, *fields):
    entries = json.loads((site.root / FILE).read_text()).get("known", [])
    return [tuple(entry[name] for name in fields or ("path",)) for entry in entries]


def test_a_recorded_failure_is_known_in_every_report_and_never_passed(site):
    site.write(blocks("true", "cat absent", "true"))
    assert statuses(site.run("page.md", "--write-baseline")) == (0, ["known"])
    outcome = site.run("page.md", "--junit", "../j.xml", "--sarif", "../s.json", "--summary", "../s.md")
    assert (*statuses(outcome), outcome.report["status"]) == (0, ["known"], "known")
    assert "page.md: known" in outcome.said
    assert json.loads(Path(outcome.report["pages"][0]["archive"], "manifest.json").read_text())["status"] == "known"
    junit = ElementTree.parse("../j.xml").getroot()
    assert (junit.get("failures"), junit.find(".//skipped").get("message")[:14]) == ("0", "known failure:")
    (result,) = json.loads(Path("../s.json").read_text())["runs"][0]["results"]
    assert (result["level"], result["ruleId"]) == ("warning", "known-failure")
    assert "doctorial run: known" in Path("../s.md").read_text()
    assert statuses(site.run("page.md", "--no-baseline")) == (1, ["failed"])


def test_it_stays_known_when_lines_move_and_times_and_folders_differ(site):
    fail = 'bash fail.sh "$(mktemp -d)" "$PWD"'
    site.write('echo "$(date) pid $$: cannot read $1/x from $2 after 0.$RANDOM s" >&2\nexit 4\n', "fail.sh")
    site.write(blocks(fail))
    assert site.run("page.md", "--write-baseline").status == 0
    site.write("# New title\n\nProse.\n\n" + blocks("true", f"echo no error so far\n{fail}  # a remark"))
    moved = site.root.rename(site.root.with_name("another checkout"))
    site.root = moved
    assert statuses(site.run()) == (0, ["known"])


@pytest.mark.parametrize(
    ("page", "script"),
    [
        (blocks("true", "bash job.sh"), "echo 'no quota left'; echo 'See the manual.'; exit 1"),
        (blocks("true", "bash job.sh"), "echo 'no disk left'; echo 'See the manual.'; exit 2"),
        (blocks("false", "bash job.sh"), None),
        (blocks("bash job.sh", "bash job.sh"), None),
        (blocks("true", "bash job.sh --again"), None),
        (blocks("true", "bash job.sh") + "```bash {.cleanup}\nfalse\n```\n", None),
    ],
    ids=["error", "status", "earlier step", "same command earlier", "command", "cleanup too"],
)
def test_any_other_failure_is_red(site, page, script):
    site.write("echo 'no disk left'; echo 'See the manual.'; exit 1", "job.sh")
    site.write(blocks("true", "bash job.sh"))
    assert site.run("page.md", "--write-baseline").status == 0
    site.write(page)
    if script:
        site.write(script, "job.sh")
    outcome = site.run()
    assert statuses(outcome) == (1, ["failed"])
    assert "This failure is new" in outcome.said


TRACE = 'Traceback (most recent call last):\n  File "{}", line {}, in {}\n    go()\n{}'
BOTH = TRACE.format("a.py", 1, "f", "{}") + "\n" + TRACE.format("a.py", 2, "f", "RuntimeError: bad config")


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (TRACE.format("a.py", 3, "f", "KeyError: 'lr'"), "hi\n" + TRACE.format("b.py", 9, "g", "KeyError: 'lr'"), True),
        (TRACE.format("a.py", 3, "f", "KeyError: 'lr'"), TRACE.format("a.py", 3, "f", "KeyError: 'steps'"), False),
        ("HTTP error 404", "HTTP error 500", False),
        ("wanted 3 hosts, and got 2", "wanted 3 hosts, and got 1", False),
        ("Error: no quota\na\nb\nc\nd", "Error: no image\na\nb\nc\nd", False),
        ("cat: /tmp/data/a.txt: No such file", "cat: /tmp/data/b.txt: No such file", False),
        ("cat: /tmp/tmp.Ab3dEf9hIj/a.txt: gone", "cat: /tmp/tmp.qrstuvwxyz/a.txt: gone", True),
        ("cat: /tmp/tmp.Ab3dEf9hIj/a1.txt: gone", "cat: /tmp/tmp.Ab3dEf9hIj/b1.txt: gone", False),
        ("cat: /tmp/run.Ab3dEf/a: gone", "cat: /tmp/run.qrstuv/a: gone", True),
        ("no /tmp/doctorial-run-a1/cluster/tmp/x.Ab3dEf/y", "no /tmp/doctorial-run-b2/cluster/tmp/x.Qr5tuv/y", True),
        ("no /tmp/doctorial-run-a1/cluster/project/a/y", "no /tmp/doctorial-run-a1/cluster/project/b/y", False),
        ("no /tmp/tmpab_cdefg/x", "no /var/folders/q1/z8k/T/tmp81hs0a2b/x", True),
        ("2031-02-03T04:05:06.789Z failed in 3s", "2032-11-30T23:59:59.001Z failed in 1m12s", True),
        ("Mon Feb  3 04:05:06 UTC 2031 stop", "Sat Nov 29 11:15:16 PM CET 2032 stop", True),
        ("E0203 04:05:06.123456   771 main.cc:12] failed", "E1130 14:15:16.654321 81234 main.cc:15] failed", True),
        ("refused by 127.0.0.1:40123 at 0x7f3a", "refused by 127.0.0.1:8123 at 0x55b0", True),
        ("job failed, id 3fa85f64c0", "job failed, id 9b1deb4d3b", True),
        ("shape (1024, 8) is wrong", "shape (4096, 8) is wrong", False),
        ("vocabulary of 128256 is wrong", "vocabulary of 256000 is wrong", False),
        ("no data/shard_1.npy", "no data/shard_2.npy", False),
        ("no /tmp/train/a.txt", "no /tmp/eval/a.txt", False),
        ("no /tmp/pip-req-build-abcdefgh/a", "no /tmp/pip-req-build-q_1r2s3t/a", True),
        ("unknown model tiny-135m", "unknown model tiny-360m", False),
        ("no jax==0.4.30", "no jax==0.4.31", False),
        ("bad rate 0.001", "bad rate 0.003", False),
        ("no image trainer:1", "no image trainer:2", False),
        ("layers[3] is missing", "layers[7] is missing", False),
        ("loss 2.3141 is too high at 12.5 it/s", "loss 0.9872 is too high at 9 it/s", True),
        ("no out/run-20310203-040506/a", "no out/run-20321130-235959/a", True),
        ("no out/2031-02-03_04-05-06/a", "no out/2032-11-30_23-59-59/a", True),
        ("no out/1927858706/a", "no out/1985479199/a", True),
        ("pod j-slice-job-0-0-x7kqp failed on host-0", "pod j-slice-job-0-1-bcd2z failed on host-1", True),
        ("wanted 3, got 2\nFAILED", "wanted 3, got 1\nFAILED", False),
        ("usage: a [-x]\n   [-y]\na: error: no --z", "usage: a [-w] [-x]\na: error: no --z", True),
        ("usage: a FILE", "usage: a FILE FOLDER", False),
        ('  File "a", line 1\n    assert a\nAssertionError', '  File "a", line 1\n    assert b\nAssertionError', False),
        (BOTH.format("KeyError: 'lr'"), BOTH.format("ImportError: no optax"), False),
        ("cp: cannot stat\n" + BOTH.format("X: y"), "cp: Permission denied\n" + BOTH.format("X: y"), False),
        ("E0000 00:00:1.5 7 cuda_dnn.cc:8310] Unable to register cuDNN factory\nstop", "stop", True),
        ("step 7\nstep 8\nError: lost", "step 11\nstep 12\nError: lost", True),
        ("KeyError: 'lr'", "INFO: Unable to initialize backend 'rocm'\nKeyError: 'lr'", True),
        ("stop", "UserWarning: no TPU was found\nstop", True),
        ("/usr/bin/python3: No module named x", "/opt/v/bin/python3.12: No module named x", True),
    ],
)
def test_what_counts_as_the_same_error(site, one, other, is_same):
    (plan,) = make_plans([read_page(site.step("true"))], ValueSources(), "local")
    signer = Signer(plan, site.root)
    assert (signer.output(one.split("\n")) == signer.output(other.split("\n"))) == is_same


@pytest.mark.parametrize(
    ("command", "one", "other", "is_same"),
    [
        ("true", "job-812", "job-27001", False),
        ("NAME=job-$RANDOM", "job-812", "job-27001", True),
        ("bash launch.sh", "job-812", "job-27001", True),
        ("NAME=job-$RANDOM", "status 404", "status 500", False),
        ("NAME=job-$(date +%m%d-%H%M)", "job-0203-0405", "job-1130-2359", True),
        ("NAME=job-$(date +%m%d-%H%M)", "shard_1 of (1024, 8)", "shard_1 of (4096, 8)", False),
    ],
)
def test_numbers_in_names_count_unless_the_page_draws_them(site, command, one, other, is_same):
    site.write("submit job-$$", "launch.sh")
    (plan,) = make_plans([read_page(site.step(command))], ValueSources(), "local")
    signer = Signer(plan, site.root)
    assert (signer.steady(one) == signer.steady(other)) == is_same


def test_a_log_is_the_same_in_any_order_of_stdout_and_stderr(site):
    (plan,) = make_plans([read_page(site.step("true"))], ValueSources(), "local")

    def sign(*lines):
        log = "\n".join(["XPK Start: now", *lines, "XPK End: now", "EXIT_CODE=1"])
        return Signer(plan, site.root).output(log.split("\n"), is_log=True)

    trace = TRACE.format("a.py", 3, "f", "KeyError: 'lr'")
    assert sign("start", "cat: a: No such file") == sign("cat: a: No such file", "start")
    assert sign("start", trace) == sign(trace, "start") != sign("start", trace.replace("lr", "steps"))
    assert sign("too few hosts", "Stopping.") != sign("too few chips", "Stopping.")


def test_a_workload_is_known_on_either_host_and_red_for_another_error_far_up_its_log(site):
    at = "--project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER> --tpu-type <TPU_TYPE>"
    site.step(f"xpk workload create {at} --workload j-$RANDOM --base-docker-image python:3.12 --command 'sh job.sh'")
    job = '[ "$TPU_WORKER_ID" = {} ] || exit 0\necho "Error: no {}"\nyes closing | head -n 40\nexit 1\n'
    site.write(job.format(0, "data"), "job.sh")
    assert statuses(site.run("page.md", "--write-baseline", cluster="emulated")) == (0, ["known"])
    site.write(job.format(1, "data"), "job.sh")
    assert statuses(site.run("page.md", cluster="emulated")) == (0, ["known"])
    site.write(job.format(1, "model"), "job.sh")
    assert statuses(site.run("page.md", cluster="emulated")) == (1, ["failed"])


def test_other_output_of_any_command_before_an_expectation_is_red_and_a_comment_is_not(site):
    page = blocks("if true; then\n%s  cat score\nfi\necho done") + "```text {.expect}\nscore 9\n```\n"
    site.write("score 8\n", "score")
    site.write(page % "")
    site.run("page.md", "--write-baseline")
    site.write(page % "  # Show it.\n")
    assert statuses(site.run()) == (0, ["known"])
    site.write("Error: nothing was scored\n", "score")
    assert statuses(site.run()) == (1, ["failed"])


def test_a_known_page_that_passes_is_said_and_then_dropped(site):
    site.step("test -e ready")
    site.run("page.md", "--write-baseline")
    site.write("", "ready")
    outcome = site.run()
    assert (*statuses(outcome), "no longer fails" in outcome.said) == (0, ["passed"], True)
    assert recorded(site) == [("page.md",)]
    site.run("page.md", "--write-baseline")
    assert recorded(site) == []


def test_writing_keeps_the_entries_of_all_that_was_not_run(site):
    site.write("clusters: {other: {kind: local}}", "doctorial.yaml")
    for name in "abc":
        site.write(blocks("false"), f"docs/{name}.md")
    site.write(TABS.format("false", "Two", "false"), "docs/tabs.md")
    for shard in ("1/2", "2/2"):
        site.run("docs", "--write-baseline", "--shard", shard)
    assert statuses(site.run("a", cluster="other")) == (1, ["failed"])
    site.run("a", "--write-baseline", cluster="other")

    site.write(blocks("true"), "docs/a.md")
    site.write(blocks("echo <UNGIVEN>"), "docs/b.md")
    (site.root / "docs/c.md").unlink()
    assert site.run("a", "b", "--write-baseline").status == 2
    site.run("tabs", "--variant", "One", "--write-baseline")
    kept = [("docs/a.md", "", "other"), ("docs/b.md", "", "local"), ("docs/tabs.md", "One", "local")]
    assert recorded(site, "path", "variant", "cluster") == [*kept, ("docs/tabs.md", "Two", "local")]
    site.write(TABS.format("false", "Renamed", "true"), "docs/tabs.md")
    site.run("tabs", "--write-baseline")
    assert recorded(site, "path", "variant", "cluster") == kept


def test_check_and_run_keep_each_others_entries(site):
    site.step("NAME = oak")
    assert site.command("check", "page.md", "--write-baseline").status == 0
    assert site.run("page.md", "--write-baseline").status == 0
    both = (site.root / FILE).read_text()
    assert site.command("check", "page.md", "--write-baseline").status == 0
    assert (site.root / FILE).read_text() == both
    assert site.command("check", "page.md").status == 0
    assert statuses(site.run("page.md", "--check-first")) == (0, ["known"])


def test_no_secret_is_written_and_another_value_is_the_same_failure(site):
    site.step("sh -c 'echo denied: $1 $(echo undeclared | tr a-z A-Z); exit 1' - <HUB_TOKEN>")
    site.run("page.md", "--write-baseline", "--set", "HUB_TOKEN=first-secret")
    assert not any(text in (site.root / FILE).read_text() for text in ("first-secret", "UNDECLARED"))
    assert statuses(site.run("page.md", "--set", "HUB_TOKEN=second-secret")) == (0, ["known"])


def test_another_file_may_be_named_and_must_be_there(site):
    site.step("false")
    assert site.run("page.md", "--baseline", "ci/known.json").status == 2
    assert site.run("page.md", "--baseline", "ci/known.json", "--write-baseline").status == 0
    assert (site.run("page.md", "--baseline", "ci/known.json").status, site.run().status) == (0, 1)


@pytest.mark.parametrize("known", ["3", "[3]", '[{"path": "page.md"}]'])
def test_a_damaged_file_is_refused_before_anything_runs(site, known):
    site.step("touch ran")
    site.write(f'{{"version": 1, "accepted": [], "known": {known}}}', FILE)
    outcome = site.run()
    assert (outcome.status, FILE in outcome.said, (site.root / "ran").exists()) == (2, True, False)
