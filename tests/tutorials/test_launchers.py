import pytest


@pytest.mark.parametrize("launcher", ["xpk", "gcluster"])
def test_the_page_runs_its_job_with_each_launcher(tutorial, launcher):
    run = tutorial("launchers", "--variant", launcher)
    assert run.status == 0, run.said
    assert [(job["launcher"], job["verdict"]) for job in run.page["workloads"]] == [(launcher, "passed")]


def test_xpks_name_for_the_slice_fails_under_gcluster(tutorial):
    flags = '--compute-type "${COMPUTE_TYPE?}" \\\n      --topology "${TOPOLOGY?}"'
    run = tutorial("launchers", "--variant", "gcluster", edit=("launchers.md", flags, '--compute-type "${TPU_TYPE?}"'))
    assert run.failed_step == "gcluster-submit"
    assert "count chips" in run.said
