import re

import pytest

from tests.tutorials.planted import cases

pytestmark = pytest.mark.slow
PAGES = ["sft", "lora", "distillation"]
SOURCES = ("--variant", "Local sources")

# The page, its edit, what the blamed line holds, and the cause.
MISTAKES = {
    "no tokenizer": (
        "distillation",
        ("    tokenizer_path=${TEACHER?} \\\n", ""),
        "gcluster job submit",
        "tokenizer_path is not set",
    ),
    "no student": (
        "distillation",
        ("    student_overrides.load_parameters_path=${STUDENT?} \\\n", ""),
        "gcluster job submit",
        "student_overrides.load_parameters_path is not set",
    ),
    "name of 29 characters": (
        "distillation",
        ('--name "${RUN?}"', '--name "${RUN?}-123456789"'),
        "gcluster job submit|--name",
        "cannot exceed 28 characters",
    ),
    "columns not named": (
        "lora",
        (" train_data_columns=prompt,completion", ""),
        "gcluster job submit",
        'train.jsonl:1: the row has no "messages"',
    ),
    "batch that does not divide": (
        "sft",
        ("BATCH_SIZE=2", "BATCH_SIZE=0.5"),
        "gcluster job submit",
        "Make per_device_batch_size a multiple of 1",
    ),
}


@pytest.mark.parametrize("mistake", cases(MISTAKES, planted="columns not named"))
def test_a_mistake_fails_the_page_at_its_command_with_the_cause(tutorial, mistake):
    page, edit, blamed, cause = MISTAKES[mistake]
    run = tutorial(page, *SOURCES, edit=(f"{page}.md", *edit))
    assert (run.status, run.failed_step) == (1, "train")
    assert re.search(blamed, run.blamed_text)
    assert cause in " ".join([run.failure["message"], run.failure["fix"], *run.failure["output"]])


def test_an_adapter_of_a_tenth_of_the_base_fails_the_page(tutorial):
    run = tutorial("lora", *SOURCES, "--set", "LORA_RANK=5", "--set", "STEPS=2")
    assert (run.status, run.failed_step) == (1, "small")


def test_a_base_that_changed_fails_the_page(tutorial):
    spoil = 'gcloud storage cp build/lora/test.jsonl "${BASE_CHECKPOINT?}/tokenizer.json"\n'
    run = tutorial("lora", *SOURCES, "--set", "STEPS=2", edit=("lora.md", "#small}\n", "#small}\n" + spoil))
    assert (run.status, run.failed_step) == (1, "base-unchanged")


@pytest.mark.parametrize("page", PAGES)
def test_without_a_learning_rate_the_page_fails_its_own_check(tutorial, page):
    run = tutorial(page, *SOURCES, "--set", "LEARNING_RATE=0")
    assert (run.status, run.failed_step) == (1, "evaluate")
    assert re.search(r"reduction: -?0.000", run.log("evaluate"))


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("page", PAGES)
def test_the_model_learns_on_two_hosts_with_every_seed(tutorial, page, seed):
    run = tutorial(page, *SOURCES, "--set", f"SEED={seed}")
    assert run.status == 0, run.said
    figures = re.findall(r"^(.*(?:loss|KL).*): (\S+)\s*$", run.log("evaluate"), re.MULTILINE)
    print(page, seed, figures)
    assert float(figures[-1][1]) >= 0.5
