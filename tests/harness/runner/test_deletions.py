"""Deleting a workload waits for it, and cleanup of what was never made is no failure."""

import shutil

import pytest

from doctorial.runner import workloads
from tests.harness.runner.test_workloads import SET_UP, submit

DELETE = "xpk workload delete --workload job $AT"
PLACE = "-p <PROJECT_ID> -l <ZONE> -c <GKE_CLUSTER>"
GCLUSTER = f"gcluster job submit {PLACE} --compute-type <COMPUTE_TYPE> --topology <TOPOLOGY> --image <BASE_IMAGE>"
LATE = "sleep 1.5; echo no luck; exit 3"


@pytest.fixture
def quick_start(monkeypatch):
    monkeypatch.setattr(workloads, "START_SECONDS", 1.0)


@pytest.fixture
def run(site):
    def run(*steps, arguments=()):
        site.write(SET_UP + "".join(f"```bash {{{tags}}}\n{text}\n```\n" for tags, text in steps))
        return site.run("page.md", "--archive", site.root.parent / "out", *arguments, cluster="emulated")

    return run


def states(outcome):
    return [workload["state"] for workload in outcome.report["pages"][0]["workloads"]]


@pytest.mark.parametrize(
    ("tags", "commands"),
    [
        (".test", f"{submit(LATE)} && {DELETE} # here"),
        (".test", f"{submit(LATE)} # here\nkubectl delete jobset --all"),
        (".test", f"{submit(LATE)} # here\n{submit('true')} --quiet"),
        (".cleanup", f"{GCLUSTER} -n job --restarts 0 -e '{LATE}' # here\ngcluster job cancel job {PLACE}"),
    ],
)
def test_a_deletion_waits_for_the_workload_which_is_then_judged(site, run, tags, commands):
    outcome = run((tags, commands))
    assert site.blames(outcome)
    assert "no luck" in outcome.failures[0]["output"]
    assert [failure["cause"] for failure in outcome.failures] == ["workload"]


def test_one_that_succeeds_meanwhile_is_deleted_and_passes(run):
    outcome = run((".test", f'{submit("sleep 1.5")}\n{DELETE}\ntest -z "$(kubectl get jobsets -o name)"'))
    assert (outcome.status, states(outcome)) == (0, ["succeeded"])


def test_the_wait_ends_at_the_steps_timeout_and_cleanup_does_not_wait_again(site, run):
    outcome = run((".test", submit("sleep 90")), (".test timeout=1s", f"{DELETE} # here"), (".cleanup", DELETE))
    assert site.blames(outcome)
    assert 'waiting for workload "job"' in outcome.said
    assert "workload=stopped" in outcome.failures[0]["fix"]
    assert (outcome.steps[-1]["status"], states(outcome)) == ("passed", ["deleted"])


def test_one_that_the_page_stops_is_not_waited_for_at_the_end(run, quick_start):
    outcome = run((".test workload=stopped", submit("sleep 90")))
    assert (outcome.status, states(outcome)) == (0, ["running"])


@pytest.mark.parametrize("then", [DELETE, "true"])
def test_one_that_the_page_stops_still_fails_it_by_failing_first(site, run, then):
    wait = "until kubectl get pods | grep Error; do sleep 0.05; done"
    assert site.blames(run((".test workload=stopped", f"{submit('exit 3')} # here\n{wait}"), (".test", then)))


def test_one_that_the_page_stops_has_time_to_fail_as_it_starts(site, run):
    assert site.blames(run((".test workload=stopped", f"{submit(LATE)} # here"), (".test", DELETE)))


def test_its_time_to_start_does_not_run_out_in_the_queue(site, run, quick_start):
    server = (".test workload=stopped", f"{submit('exit 3')} # here")
    assert site.blames(run((".test", submit("sleep 2", "data")), server, (".test", DELETE)))


def test_one_that_is_queued_behind_a_server_can_be_deleted(run, quick_start):
    both = f"{submit('sleep 90', 'server')}\n{submit('sleep 90')}"
    outcome = run((".test workload=stopped", both), (".test timeout=30s", DELETE))
    assert (outcome.status, states(outcome)) == (0, ["running", "deleted"])


@pytest.mark.parametrize(
    ("option", "pods", "result"),
    [
        ("workload=stopped", "pods --all", (0, ["deleted"])),
        ("workload=stopped", "$(kubectl get pods -o name | sed -n 1p)", (1, ["failed"])),
        ("", "pods --all", (1, ["failed"])),
    ],
)
def test_deleting_all_its_pods_is_a_way_to_stop_one(run, option, pods, result):
    outcome = run((f".test {option}", submit("sleep 90")), (".test", f"kubectl delete {pods}"))
    assert (outcome.status, states(outcome)) == result


def test_a_queued_one_gets_the_slice_of_one_that_the_same_command_stops(run, quick_start):
    server, job = submit("sleep 90", "server"), submit("true")
    outcome = run((".test workload=stopped", server), (".test timeout=1m", f"{job}\nkubectl delete jobset job server"))
    assert (outcome.status, states(outcome)) == (0, ["deleted", "succeeded"])


@pytest.mark.parametrize(
    "cleanup",
    [
        DELETE,
        f"gcluster job cancel job {PLACE}",
        "kubectl delete jobset job",
        "kubectl delete -f job.yaml",
        "gcloud storage rm --recursive gs://<BUCKET>/output",
        "gcloud compute tpus tpu-vm delete box --zone <ZONE> --project <PROJECT_ID> --quiet",
        'kill "$SERVER"',
        "kill $(jobs -p)",
        pytest.param(
            "pkill -P $$ -x server", marks=pytest.mark.skipif(not shutil.which("pkill"), reason="needs pkill")
        ),
        'rm -r "${WORK?}"',
        "rm results.txt",
    ],
)
def test_cleanup_of_what_a_failed_page_never_made_is_skipped_and_the_rest_goes_on(site, run, cleanup):
    site.write("clusters: {emulated: {writable: [marks]}}", "doctorial.yaml")
    made = site.write("", "marks/made")
    outcome = run((".test", "false # here\nSERVER=1 WORK=work"), (".cleanup", f"{cleanup}\nrm marks/made"))
    assert site.blames(outcome)
    assert [step["status"] for step in outcome.steps[1:]] == ["failed", "skipped"], outcome.said
    assert not made.exists()


def test_cleanup_does_not_go_on_in_the_wrong_folder(site):
    site.step("false", then="```bash {.cleanup}\ncd work\nrm *.md\n```")
    assert len(site.run().failures) == 1
    assert (site.root / "page.md").exists()


def test_cleanup_that_fails_for_another_reason_is_still_a_second_failure(run):
    assert len(run((".test", "false"), (".cleanup", f"{DELETE} --no-such-flag")).failures) == 2


def test_cleanup_of_nothing_fails_a_page_that_otherwise_passes(site, run):
    assert site.blames(run((".test", submit("true", "other")), (".cleanup", f"{DELETE} # here")))


@pytest.mark.parametrize(("name", "status"), [("$NAME", 0), ("other", 1)])
def test_cleanup_may_miss_only_what_a_skipped_step_would_have_made(run, name, status):
    outcome = run((".test", "NAME=job"), (".test only=real", submit("true", name)), (".cleanup", DELETE))
    assert outcome.status == status, outcome.said


def test_cleaning_up_after_a_kept_failure_passes_over_what_was_never_made(run):
    steps = (".test", f"false\n{submit('true')}"), (".cleanup #tidy", DELETE)
    assert run(*steps, arguments=["--keep"]).status == 1
    assert run(*steps, arguments=["--from", "tidy"]).status == 0


@pytest.mark.parametrize(
    ("commands", "causes"),
    [
        ("false", ["page"]),
        ("gcloud sql instances list", ["gap"]),
        ("echo text > /dev/full", ["gap"]),
        (submit("true").replace("$SLICE", "$AT --tpu-type <TPU_TYPE> --docker-image absent"), ["page"]),
        (
            f"{submit('exit 3')}\n```\n```bash {{.test}}\nxpk workload list $AT --wait-for-job-completion job",
            ["workload"] * 2,
        ),
    ],
)
def test_each_failure_has_its_cause(run, commands, causes):
    assert [failure["cause"] for failure in run((".test", commands)).failures] == causes


@pytest.mark.parametrize(("command", "cause"), [("cat model/weights", "gap"), ("false", "page")])
def test_in_a_rehearsal_a_lack_of_what_may_have_been_left_out_is_a_gap(site, command, cause):
    site.write("clusters: {dry: {kind: emulated, rehearse: {skip: [fetch-model]}}}", "doctorial.yaml")
    site.step(f"fetch-model\n{command}")
    assert [failure["cause"] for failure in site.run(cluster="dry").failures] == [cause]
