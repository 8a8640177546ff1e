"""A failure that a workload's command hides from the cluster fails the page, and changes nothing on the cluster."""

import pytest

SET_UP = """\
AT="--project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER>"
SLICE="$AT --tpu-type <TPU_TYPE> --docker-image <BASE_IMAGE>"
"""
CREATE = "xpk workload create --workload job $SLICE"
WAIT = "xpk workload list $AT --wait-for-job-completion job"
SUBMIT = (
    "gcluster job submit --name job --project <PROJECT_ID> --location <ZONE> --cluster <GKE_CLUSTER>"
    " --image <BASE_IMAGE> --compute-type <COMPUTE_TYPE> --topology <TOPOLOGY>"
)


@pytest.fixture
def run(site):
    def run(commands, options=""):
        site.write("").write_text(f"```bash {{.test}}\n{SET_UP}```\n```bash {{.test {options}}}\n{commands}\n```\n")
        return site.run("page.md", "--archive", site.root.parent / "out", cluster="emulated")

    return run


@pytest.mark.parametrize(
    "submit",
    [
        f"{CREATE} --command 'set -e; ls missing 2>&1 | tee log' # here",
        f"{CREATE} --command \"sh -c 'ls missing; true'\" # here",
        f"{SUBMIT} --command 'cd /tmp # here\nls missing\necho done'",
    ],
)
def test_it_fails_the_submit_and_is_named(site, run, submit):
    outcome = run(submit)
    assert site.blames(outcome)
    assert "`ls missing` ended with status 2" in outcome.failures[0]["message"]
    assert outcome.failures[0]["cause"] == "workload"


def test_the_log_is_that_of_the_host_on_which_it_failed(run):
    outcome = run(f"{CREATE} --command 'test $TPU_WORKER_ID = 0; echo done'")
    assert outcome.failures[0]["output_of"] == "host-1"


def test_the_cluster_shows_it_as_complete_and_it_satisfies_workload_fails(run):
    logs = "kubectl logs -l jobset.sigs.k8s.io/jobset-name=job --tail=-1 | grep 'went on'"
    outcome = run(f"{CREATE} --max-restarts 2 --command 'no-such-tool; echo went on'\n{WAIT}\n{logs}", "workload=fails")
    assert outcome.status == 0, outcome.said
    assert outcome.log(1).count("went on\n") == 2


def test_an_attempt_that_was_restarted_does_not_count(site, run):
    is_marked = "curl -fs $STORAGE_EMULATOR_HOST/storage/v1/b/<BUCKET>/o/tried"
    mark = "curl -fs -d x $STORAGE_EMULATOR_HOST/upload/storage/v1/b/<BUCKET>/o?uploadType=media\\&name=tried"
    command = f"[ $TPU_WORKER_ID = 1 ] || {is_marked} || {{ {mark}; ls missing; exit 42; }}"
    outcome = run(f"{CREATE} --max-restarts 1 --command '{command}'\n{WAIT}\ngcloud storage cat gs://<BUCKET>/tried")
    assert outcome.status == 0, outcome.said


@pytest.mark.parametrize(("first", "status"), [("true", 0), ("ls missing", 1)])
def test_a_server_is_judged_on_what_it_did_before_it_was_stopped(site, run, first, status):
    submit = f"{CREATE} --command '{first}; echo up; sleep 600 | cat; echo end'"
    wait = "until kubectl logs job/job-slice-job-0 | grep -x up; do sleep 0.05; done"
    outcome = run(f"{submit}\n{wait}\nxpk workload delete --workload job $AT", "workload=stopped timeout=1m")
    assert outcome.status == status, outcome.said


def test_what_the_command_handles_passes(run):
    command = r"export PYTHONPATH=$PYTHONPATH:/app A=\"\$A -a\"; ls missing || true; yes | head -1; echo \$NOPE"
    outcome = run(f'{CREATE} --command "{command}"')
    assert outcome.status == 0, outcome.said


@pytest.mark.parametrize("sets", ["RUN=a", "export RUN=a"])
def test_a_variable_of_the_page_does_not_reach_a_pod(site, run, sets):
    outcome = run(f"{sets}\n{CREATE} --command 'mkdir -p /tmp/out/$RUN' # here")
    assert site.blames(outcome)
    assert "reads RUN, which the page sets" in outcome.failures[0]["message"]
    assert outcome.failures[0]["cause"] == "page"


def test_a_variable_that_is_passed_or_guarded_may_be_read(run):
    outcome = run(f"A=a B=b C=c\n{CREATE} --env A=$A --command 'echo $A ${{B:-}}; [ -z \"$C\" ] && echo none'")
    assert outcome.status == 0, outcome.said
