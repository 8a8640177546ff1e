"""A rehearsal follows a page through what it leaves out, and still fails where a reader would."""

import pytest

from tests.harness.emulator.test_rehearsal import AT, SUBMIT, rehearse, unchecked  # noqa: F401

OTHER = "git clone file:///absent/other.git\ncd other"
VM = "--zone europe-west4-b --project acme-ml"
RECIPE = f"""#!/bin/bash
set -e
export IMAGE_NAME="" # yours
pip install xpk
pip show xpk
cd "$(dirname "${{BASH_SOURCE[0]}}")" && test -f recipe.sh
xpk workload create {AT} --workload "$1" --tpu-type v6e-256 --docker-image gcr.io/acme-ml/$IMAGE_NAME --command true
"""


def test_what_follows_another_projects_clone_and_installs_is_assumed(rehearse):
    commands = f"""
        {OTHER}/deep && git checkout v1 && bash docker_build.sh NAME=made && make all
        python3 -m other.train && cat settings.yaml
        {SUBMIT.replace("runner", "made")} 'python3 theirs/train.py'
        cd ../..
        pip install jupyterlab some-model && jupyter lab
        python3 -c 'import some_model'
        curl -o get.sh https://example.invalid/install.sh && sh get.sh
        curl https://example.invalid/setup | sh
        source ~/.tool/env && anything --new
        uv venv --python 3.99 env && source env/bin/activate
        test "$(python3 -V)" = "Python 3.99"
        bash -c 'cd tools && pip install absent'
    """
    said = unchecked(rehearse(commands))
    for entry in ("`git`: not run", "`docker_build.sh`: not run", "`jupyter`: not run", "theirs/train.py", "get.sh"):
        assert entry in said


def test_a_script_is_filled_in_and_reaches_the_stand_ins(site, rehearse):
    site.write(RECIPE, "recipes/recipe.sh").chmod(0o755)
    site.write("pip install absent\nFROM_SCRIPT=$1\n", "settings.sh")
    commands = 'source settings.sh job\nrecipes/recipe.sh "$FROM_SCRIPT"\nkubectl get jobset job'
    said = unchecked(rehearse(commands, then="\nEdit `recipe.sh` first.\n"))
    assert 'workload "job": admitted' in said and "IMAGE_NAME in recipes/recipe.sh" in said
    assert (site.root / "recipes/recipe.sh").read_text() == RECIPE
    assert "Failed to validate" in rehearse("bash recipes/recipe.sh job").said  # nothing says to fill it in


def test_a_page_makes_what_its_values_name_and_reads_what_is_public(rehearse):
    commands = f"""
        gcloud storage buckets create gs://acme-runs --project acme-ml
        gcloud storage cp gs://open-corpus/train.json .
        cat train.json
        OLD_CLUSTER=elder
        ./gcluster job list --cluster $OLD_CLUSTER --project acme-ml --location europe-west4-b
        python3 xpk/xpk.py cluster create {AT} --tpu-type v6e-8 --on-demand
        gcloud container clusters describe big --region europe-west4 --project acme-ml
    """
    said = unchecked(rehearse(commands))
    for entry in ("the bucket gs://open-corpus", "that elder exists", "that ./gcluster is there"):
        assert entry in said


@pytest.mark.slow
def test_a_rehearsal_goes_on_in_an_assumed_vm_and_container(rehearse):
    commands = f"""
        export TPU_NAME=mine
        gcloud compute tpus tpu-vm ssh $TPU_NAME {VM} --command 'pip install absent'
        gcloud compute tpus tpu-vm create large {VM} --accelerator-type v6e-256 --version v2-alpha-tpuv6e
        gcloud compute tpus tpu-vm ssh large {VM} --worker=all --command 'exit 3'
        gcloud compute tpus tpu-vm ssh $TPU_NAME {VM}
        pip install absent
        sudo docker run someone/server serve --fast
        sudo docker run -it --entrypoint /bin/bash someone/server
        cd /workspace/server && answer --fast
        python3 -c 'import theirs'
        exit
        exit
    """
    said = unchecked(rehearse(commands))
    for entry in ("the TPU VM mine", "all workers of large", "the command of `docker run`", "`answer`: not run"):
        assert entry in said


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        (f"{OTHER}\ncd ..\nbash tools/mkae.sh", "mkae"),
        ("git clone file:///absent/lab.git\ncd lab/tols", "tols"),
        ("pip install jupyterlab\ntensorbored", "tensorbored"),
        ("curl https://example.invalid/setup | sh\ngclod version", "gclod"),
        ("pip install .\nlab-train", "lab-train"),
        ("pip install helper\npython3 -c 'import absent'", "absent"),
        ('uv venv --python 3.98 env\ntest "$(python3 -V)" = "Python 3.99"', "status 1"),
        ("python3 -m xpk.main workload list --no-such-flag", "--no-such-flag"),
        ("gcloud storage cp gs://acme-rusn/x .", "acme-rusn"),
        ("gcloud storage cp page.md gs://open-corpus/", "open-corpus"),
        ("gcloud storage ls gs://acme-runs\ngcloud storage buckets create gs://acme-runs --project acme-ml", "409"),
        (f"gcloud compute tpus tpu-vm ssh unnamed {VM} --command true", "NOT_FOUND"),
    ],
)
def test_a_true_fault_is_not_hidden_by_what_is_assumed(site, rehearse, commands, cause):
    outcome = rehearse(f"{commands} # here")
    assert site.blames(outcome)
    assert cause in outcome.said
