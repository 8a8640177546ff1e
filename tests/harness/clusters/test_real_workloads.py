"""Workloads on a real cluster are judged as on the emulated one, and none outlives its run."""

import json
import signal
import subprocess

import pytest

pytestmark = pytest.mark.real_path
CONNECT = "gcloud container clusters get-credentials demo-cluster --location us-east5-a --project demo-project"
GCLUSTER = "gcluster job submit -p <PROJECT_ID> -l <ZONE> -c <GKE_CLUSTER> --compute-type <COMPUTE_TYPE>"
GCLUSTER += " --topology <TOPOLOGY> --image gcr.io/demo-project/base --restarts 0 --grace-period 1s"


def until_printed(text, name="job"):
    return f"until kubectl logs -l jobset.sigs.k8s.io/jobset-name={name} | grep {text}; do sleep 0.2; done"


def test_a_page_passes_with_its_logs_by_host_and_its_real_only_steps(real, site, cloud):
    site.write(f"""
        ```bash {{.test only=real}}
        {real.submit("echo one $TPU_WORKER_ID; sleep 1.5; echo two")}
        ```

        ```bash {{.test only=emulated}}
        false
        ```
    """)
    outcome = real.run()
    assert [step["status"] for step in outcome.steps] == ["passed", "skipped"], outcome.said
    for host in (0, 1):
        assert real.host_log(outcome, f"host-{host}").splitlines()[1:3] == [f"one {host}", "two"]
        assert real.host_log(outcome, f"host-{host}").count("XPK Start") == 1
    assert (outcome.status, cloud.jobsets(), real.journals()) == (0, [], [])


def test_a_script_that_calls_xpk_by_its_path_fails_the_page_at_its_line(real, site, cloud):
    site.write(f"for name in job; do {cloud.bin}/{real.submit('echo oh no; exit 3', '$name')}; done", "submit.sh")
    site.step("true\nbash submit.sh  # here\nsleep 100")
    outcome = real.run()
    assert site.blames(outcome)
    assert "ended with status 3" in outcome.failures[0]["message"]
    assert "oh no" in outcome.said
    assert cloud.jobsets() == []


def test_a_failed_workload_that_the_page_deletes_between_two_looks_still_fails_it(real, site):
    real.profile(poll_interval="1h", max_chip_hours=100)
    wait = "kubectl wait --for=condition=Failed jobset/job"
    site.step(f"{GCLUSTER} --name job --command 'echo last words; exit 3'  # here\n{wait}\nkubectl delete jobset job")
    outcome = real.run()
    assert site.blames(outcome)
    assert real.host_log(outcome) + real.host_log(outcome, "host-1") in ("last words\n", "last words\n" * 2)


def test_one_that_the_page_deletes_early_is_not_checked_and_its_name_can_be_used_again(real, site):
    delete = real.xpk("delete --workload job")
    again = f"```bash {{.test}}\n{delete}\n{real.submit('echo again')}\n```"
    site.step(f"{real.submit('echo up; sleep 100')}\n{until_printed('up')}", "workload=stopped", again)
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    assert [one["verdict"] for one in outcome.report["pages"][0]["workloads"]] == ["not checked", "passed"]
    assert "up" in real.host_log(outcome)
    assert "again" in real.host_log(outcome, workload="2-job")


def test_one_that_someone_else_deletes_fails_the_page_even_if_it_was_meant_to_fail(real, site, cloud):
    other = f"KUBECONFIG={cloud.kubeconfig} {cloud.stand_ins}/kubectl delete jobset job"
    site.step(f"{real.submit('sleep 100')}  # here\n{other}", "workload=fails")
    outcome = real.run()
    assert site.blames(outcome)
    assert "deleted from outside the page" in outcome.said


def test_an_image_that_cannot_be_pulled_fails_at_once_and_frees_the_slice(real, site, cloud):
    site.step(
        f"{GCLUSTER} --name job --command true \\\n  --image gcr.io/demo-project/nothing".replace(
            "--image gcr.io/demo-project/base ", ""
        )
        + "  # here"
    )
    outcome = real.run()
    assert site.blames(outcome)
    assert "its image cannot be pulled" in outcome.said
    assert cloud.jobsets() == []


@pytest.mark.parametrize("is_awaited", [False, True])
def test_one_that_stays_queued_ends_with_the_queues_reason_and_spares_the_other(real, site, cloud, is_awaited):
    cloud.admin(real.submit("sleep 100", "theirs"))
    flag = "--await-job-completion" * is_awaited
    site.write(f"""
        ---
        tutorial: {{timeout: 6s}}
        ---
        ```bash {{.test}}
        {GCLUSTER} --name job --command true {flag}  # here
        ```
    """)
    outcome = real.run()
    assert site.blames(outcome)
    assert "it is queued: couldn't assign flavors" in outcome.said
    assert "used up to 0 of the 20 chip-hours" in outcome.said
    assert "deployed" in outcome.log()
    assert cloud.jobsets() == ["theirs"]


def test_ctrl_c_deletes_the_workload_and_keeps_its_log(real, site, cloud):
    site.step(f"{real.submit('echo up; sleep 100')}\n{until_printed('up')}\ntouch up\nsleep 100")
    run = site.start("run", "--cluster", "tpu", "--yes", "--json", "report.json", "page.md")
    site.wait_for((site.root / "up").exists)
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    assert cloud.jobsets() == []
    (log,) = site.root.glob(".doctorial/runs/*/workloads/1-job/host-0.log")
    assert "XPK Start" in log.read_text()
    assert json.loads((site.root / "report.json").read_text())["status"] == "interrupted"


def test_keep_holds_what_ended_since_the_last_poll(real, site, cloud):
    real.profile(poll_interval="60s")
    site.step(f"{real.submit('sleep 1')}\n{real.xpk('list --wait-for-job-completion job')}\nfalse")
    assert real.run("--keep", "page.md").status == 1
    assert cloud.jobsets() == ["job"]


def test_keep_holds_what_has_ended_deletes_what_has_not_and_remembers_verdicts(real, site, cloud):
    site.write(f"""
        ```bash {{.test}}
        {real.submit("true")}
        {real.xpk("list --wait-for-job-completion job")}
        {real.submit("sleep 100", "long")}
        ```

        ```bash {{.test #last}}
        test -e mended
        {real.xpk("delete --workload job")}
        ```
    """)
    assert real.run("--keep", "page.md").status == 1
    assert cloud.jobsets() == ["job"]
    site.write("", "mended")
    outcome = real.run("--from", "last", "page.md")
    assert outcome.status == 0, outcome.said
    assert [one["verdict"] for one in outcome.report["pages"][0]["workloads"]] == ["passed", "not checked"]
    assert (cloud.jobsets(), real.journals()) == ([], [])


def test_the_cap_stops_the_workload_within_it_and_the_pages_after_it(real, site, cloud):
    real.profile(max_chip_hours=0.04)  # 8 chips for 18 seconds, of which 11.5 are kept for stopping
    cleanup = f"```bash {{.cleanup}}\n{real.xpk('delete --workload job')}\n```"
    site.step(f"{real.submit('echo up; sleep 100')}  # here\nsleep 100", "workload=fails", cleanup)
    site.write("```bash {.test}\ntouch ran\n```", "second.md")
    outcome = real.run("page.md", "second.md")
    assert site.blames(outcome)
    assert [step["status"] for step in outcome.steps] == ["failed", "skipped"]  # its cleanup finds nothing
    assert "stopped at the cap of 0.04 chip-hours" in outcome.said
    assert 0 < float(outcome.said.split("used up to ")[1].split()[0]) <= 0.04
    assert "up" in real.host_log(outcome)
    assert (cloud.jobsets(), (site.root / "ran").exists()) == ([], False)


def test_a_workload_that_could_not_be_stopped_within_the_cap_is_not_submitted(real, site, cloud):
    real.profile(max_chip_hours=0.001)
    site.step(f"{real.submit('true')} || true  # here")
    outcome = real.run()
    assert site.blames(outcome)
    assert "could not be stopped within the cap" in outcome.said
    assert outcome.report["pages"][0]["workloads"] == []


def test_a_troubleshooting_step_may_submit_one_that_cannot_start_and_then_mend_it(real, site):
    broken = real.submit("true").replace("gcr.io/demo-project/base", "base")
    mend = f"```bash {{.test}}\n{real.xpk('delete --workload job')}\n{real.submit('true')}\n```"
    site.step(broken, "workload=fails", mend)
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    assert [one["state"] for one in outcome.report["pages"][0]["workloads"]] == ["failed", "succeeded"]


def test_a_shell_deletes_what_was_submitted_in_it(real, site, cloud):
    shell = site.start("shell", "--cluster", "tpu", "--yes", stdin=subprocess.PIPE)
    said = shell.communicate(real.submit("sleep 100"), timeout=120)[0]
    assert 'Workload "job" was deleted' in said
    assert cloud.jobsets() == []


def test_a_pathways_workload_is_judged_by_its_head_and_counted_by_its_workers(real, site):
    site.step(real.submit("echo from the head; sleep 2").replace("workload create", "workload create-pathways"))
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    assert "from the head" in real.host_log(outcome, "pathways-head")
    assert float(outcome.said.split("used up to ")[1].split()[0]) >= 8 * 2 / 3600
