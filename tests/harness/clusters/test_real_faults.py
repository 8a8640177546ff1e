"""Each way in which the cloud lets a run down ends with its cause, the logs kept and nothing left unsaid."""

import pytest

pytestmark = pytest.mark.real_path
UP = "until kubectl logs -l jobset.sigs.k8s.io/jobset-name=job | grep up; do sleep 0.2; done; sleep 1"
CAUSES = {"expired": "credentials are missing or have expired", "offline": "the connection failed"}


@pytest.mark.parametrize(
    ("fault", "cause"), [*CAUSES.items(), ("denied", "gs://demo-bucket cannot be written: access is denied")]
)
def test_a_fault_that_is_there_from_the_start_refuses_the_run(real, site, cloud, fault, cause):
    (cloud.faults / fault).touch()
    site.step(f"touch ran\n{real.submit('true')}")
    outcome = real.run()
    assert (outcome.status, cloud.jobsets(), (site.root / "ran").exists()) == (2, [], False)
    assert cause in outcome.said


def test_a_bucket_that_is_denied_during_the_run_fails_the_step_and_the_workload_is_deleted(real, site, cloud):
    copy = "gcloud storage cp page.md gs://demo-bucket/  # here"
    site.step(f"{real.submit('echo up; sleep 100')}\n{UP}\ntouch {cloud.fault('denied')}\n{copy}")
    outcome = real.run()
    assert site.blames(outcome)
    assert "does not have storage.objects.create access" in outcome.said
    assert "up" in real.host_log(outcome)
    assert cloud.jobsets() == []


def test_a_blip_fails_nothing_and_repeats_no_line(real, site, cloud):
    cloud.hook("kubectl", f'[[ $* != *--follow* ]] || exec timeout 0.7 {cloud.stand_ins}/kubectl "$@"')
    blip = f"touch {cloud.fault('offline')}; until [ -s {cloud.fault('missed')} ]; do sleep 0.1; done"
    command = "echo up; for n in 1 2 3 4 5; do sleep 1; echo $n; done"
    site.step(f"{real.submit(command)}\n{UP}\n{blip}\nrm {cloud.fault('offline')}")
    outcome = real.run()
    assert outcome.status == 0, outcome.said
    assert real.host_log(outcome).splitlines()[1:-2] == ["up", "1", "2", "3", "4", "5"]


@pytest.mark.parametrize("fault", CAUSES)
def test_a_cluster_that_is_lost_for_too_long_fails_the_page_and_is_cleared_once_it_is_back(real, site, cloud, fault):
    real.profile(connection_timeout="2s")
    mend = f"```bash {{.cleanup}}\nrm {cloud.fault(fault)}\n```"
    site.step(f"{real.submit('echo up; sleep 100')}  # here\n{UP}\ntouch {cloud.fault(fault)}", then=mend)
    outcome = real.run()
    assert site.blames(outcome)
    assert CAUSES[fault] in outcome.failures[0]["message"]
    assert "up" in real.host_log(outcome)
    assert (cloud.jobsets(), real.journals()) == ([], [])


def test_a_workload_that_a_kept_run_could_not_delete_is_deleted_by_the_next(real, site, cloud):
    real.profile(connection_timeout="1s")
    last = "```bash {.test #last}\nfalse\n```"
    site.step(f"{real.submit('sleep 100')}\ntouch {cloud.fault('offline')}", then=last)
    assert "MAY STILL BE RUNNING" in real.run("--keep", "page.md").said
    (cloud.faults / "offline").unlink()
    real.run("--keep", "--from", "last", "page.md")
    assert cloud.jobsets() == []


def test_a_cluster_that_stays_lost_is_told_with_what_is_left_and_the_command_that_removes_it(real, site, cloud):
    real.profile(connection_timeout="2s")
    site.step(f"{real.submit('echo up; sleep 100')}  # here\n{UP}\ntouch {cloud.fault('offline')}")
    outcome = real.run()
    assert site.blames(outcome)
    assert 'Workload "job" MAY STILL BE RUNNING' in outcome.said
    assert "kubectl delete jobsets.jobset.x-k8s.io job --namespace default" in outcome.said
    assert "up" in real.host_log(outcome)
    command = outcome.said.split("Remove what is left with: doctorial ")[1].splitlines()[0].split()

    still = site.command(*command, "--yes")
    assert (still.status, cloud.jobsets()) == (1, ["job"])
    assert "job may still be on demo-cluster" in still.said
    (cloud.faults / "offline").unlink()
    assert site.command(*command, "--yes").status == 0
    assert (cloud.jobsets(), real.journals()) == ([], [])
