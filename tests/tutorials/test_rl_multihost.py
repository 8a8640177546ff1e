import re
import shutil

import pytest

from tests.tutorials.conftest import ROOT
from tests.tutorials.planted import cases

pytestmark = pytest.mark.slow
PAGE, IMAGE_PAGE = "rl_multihost.md", "build_image.md"
HOSTS = ("--variant", "Local sources", "--variant", "A process per host")
PATHWAYS = ("--variant", "Release package", "--variant", "Pathways")

# The edit, what the blamed line holds, and the cause.
MISTAKES = {
    "image without its registry": (
        (PAGE, '--docker-image "${IMAGE?}"', '--docker-image "${IMAGE_NAME?}"'),
        "--docker-image",
        "gcr.io/demo-project/trainer",
    ),
    "push left out": ((IMAGE_PAGE, 'docker push "${IMAGE?}"\n', ""), "xpk workload create", "never pushed"),
    "misspelt key": (
        (PAGE, " learning_rate=", " lerning_rate="),
        "xpk workload create",
        "Did you mean 'learning_rate'",
    ),
    "variable never exported": ((PAGE, "export SEED=0\n", ""), "seed=${SEED?}", "SEED is read but was never set"),
    "missing zone": ((PAGE, '      --zone "${ZONE?}" \\\n', ""), "xpk workload create", "zone"),
    "wrong checkpoint path": (
        (PAGE, "load_parameters_path=${BASE_CHECKPOINT?}", "load_parameters_path=${MODEL_DIRECTORY?}/1/items"),
        "xpk workload create",
        "/1/items: no checkpoint is there",
    ),
}


@pytest.mark.parametrize("mistake", cases(MISTAKES, planted="misspelt key"))
def test_a_mistake_fails_the_run_at_its_line_with_the_cause(tutorial, mistake):
    assert_caught(tutorial, mistake, HOSTS)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_it_does_so_on_pathways_too(tutorial, mistake):
    assert_caught(tutorial, mistake, PATHWAYS)


def test_servers_for_another_jax_fail_the_run(tutorial):
    run = tutorial("rl_multihost", *PATHWAYS, edit=(PAGE, "jax-${JAX_VERSION?}", "jax-0.9.0"))
    assert (run.status, run.failed_step) == (1, "grpo-pathways")
    assert "Pathways' servers are for JAX 0.9.0" in run.said


def test_a_model_that_is_left_in_the_bucket_fails_the_run(tutorial):
    run = tutorial("convert_checkpoint", edit=("convert_checkpoint.md", "gcloud storage rm --recursive", "echo"))
    assert (run.status, run.failed_step) == (1, "empty-bucket")


def assert_caught(tutorial, mistake, variant):
    edit, blamed, cause = MISTAKES[mistake]
    run = tutorial("rl_multihost", *variant, edit=edit)
    assert run.status == 1
    assert run.failed_step.startswith("grpo")
    assert blamed in run.blamed_text
    assert cause in " ".join([run.failure["message"], run.failure["fix"], *run.failure["output"]])


# What is cut from the Dockerfile, how the workload is run, and what it then says.
DROPPED = {
    "the trainer extra": (" --extra trainer", HOSTS, "is not installed"),
    "pathwaysutils": (" pathwaysutils$", (*HOSTS[:2], *PATHWAYS[2:]), "the image lacks pathwaysutils"),
}


@pytest.mark.parametrize("dropped", cases(DROPPED, planted="the trainer extra"))
def test_an_image_that_lacks_a_package_fails_the_run(tutorial, dropped):
    words, variant, cause = DROPPED[dropped]
    build = "docker build --platform linux/amd64 --file trainer/Dockerfile"
    without = f"sed 's/{words}//' trainer/Dockerfile | docker build --platform linux/amd64 --file -"
    run = tutorial("rl_multihost", *variant, edit=(IMAGE_PAGE, build, without))
    assert (run.status, run.failure["cause"]) == (1, "workload"), run.said
    assert run.failed_step.startswith("grpo")
    assert cause in " ".join([run.failure["message"], run.failure["fix"], *run.failure["output"]])


@pytest.mark.planted
def test_a_package_that_the_trainer_extra_loses_fails_the_first_command_that_imports_it(tutorial, tmp_path):
    """Doctorial's own environment still has it."""
    project = tmp_path / "clone"
    for folder in ("harness", "trainer", "docs/tutorials"):
        shutil.copytree(ROOT / folder, project / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("README.md", "LICENSE", ".gitignore", ".dockerignore"):
        shutil.copy(ROOT / file, project)
    text, count = re.subn(r'(?m)^  "tokenizers\b.*\n', "", (ROOT / "pyproject.toml").read_text())
    assert count == 1
    (project / "pyproject.toml").write_text(text)
    run = tutorial("rl_multihost", *HOSTS, project=project)
    assert (run.status, run.failed_step, run.failure["cause"]) == (1, "convert", "page"), run.said
    assert "tokenizers is not installed" in run.failure["output"][-1]


def test_without_a_learning_rate_the_page_fails_its_own_check(tutorial):
    run = tutorial("rl_multihost", *HOSTS, "--set", "LEARNING_RATE=0")
    assert (run.status, run.failed_step) == (1, "evaluate-grpo")
    assert "reward gain: 0.000" in run.log("evaluate-grpo")


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_both_algorithms_learn_on_two_hosts(tutorial, seed):
    run = tutorial("rl_multihost", *HOSTS, "--set", f"SEED={seed}")
    assert run.status == 0, run.said
    assert "hosts: 2, devices: 8" in run.log("grpo-log")
    for step in ("evaluate-grpo", "evaluate-gspo"):
        gain = float(re.search(r"^reward gain: (.*)", run.log(step), re.MULTILINE)[1])
        print(f"seed {seed}, {step}: {gain}")
        assert gain >= 0.2
