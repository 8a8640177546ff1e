"""Which values `init` proposes."""

import pytest
import yaml

from doctorial.pages import read_page


def block(commands, language="bash"):
    return f"```{language}\n{commands}\n```\n\n"


def adopt(site, text):
    """The role of each visible block, and what `init` said."""
    page = site.write(f"# Title\n\n{text}", "docs/page.md")
    outcome = site.command("init", "--write", "--no-baseline")
    assert outcome.status == 0, outcome.said
    return [one.tags and one.tags.role for one in read_page(page).blocks if not one.hidden], outcome.said


def profiles(site):
    return yaml.load((site.root / "doctorial.yaml").read_text(), yaml.BaseLoader)["clusters"]


def test_placeholders_and_prose_become_values_with_which_the_page_passes(site):
    commands = 'export STEPS=<number of steps> # e.g., 20\nexport HF_TOKEN=""  # yours\nexport OWNER=your-name\n'
    commands += 'export PROJECT_ID=<PROJECT_ID>\ntest "$STEPS $COLOUR $PROJECT_ID" = "20 dark red demo-project"'
    adopt(site, 'Set `COLOUR` to a colour, for example "dark red".\n\n' + block(commands))
    values = profiles(site)["emulated"]["values"]
    assert values == {"COLOUR": "dark red", "HF_TOKEN": "not-a-real-secret", "OWNER": "demo-owner", "STEPS": "20"}
    outcome = site.run("page", cluster="emulated")
    assert outcome.status == 0, outcome.said


def test_a_variable_that_the_page_forgot_still_fails(site):
    adopt(site, block("echo $FORGOTTEN"))
    assert site.run("page", cluster="emulated").status == 1


def test_a_value_does_not_replace_another_pages_literal_unsaid(site):
    site.write(block("export MODEL=big STEPS=5\necho $MODEL $STEPS"), "docs/other.md")
    _, said = adopt(site, block("export MODEL=<MODEL_NAME>\nexport STEPS=<STEPS>\necho $MODEL $STEPS"))
    assert profiles(site)["emulated"]["values"].keys() == {"MODEL_NAME", "STEPS"}
    assert "docs/other.md:2: the profile's STEPS" in said


@pytest.mark.parametrize("example", ["a: b #c", "*x", "null", "é\\", "{a}"])
def test_an_example_stays_text_in_the_config(site, example):
    adopt(site, block(f'export WORD=<WORD> # e.g. "{example}"\necho "$WORD"'))
    assert f"WORD={example}  (profile)" in site.command("plan", "page").said


def test_workloads_installs_and_training_are_proposed_for_rehearsal(site):
    site.write('[project]\ndependencies = ["jax"]\n', "pyproject.toml")
    site.write("", "kit/train.py")
    commands = "python3 -m pip install .\npython3 -m kit.train\npython3 -m kit.wrong\ngsutil ls\nxpk workload lst\n"
    adopt(
        site,
        block(
            commands
            + "xpk cluster create-ray --cluster c --ray-version 2 --tpu-type v4-8\nxpk workload create --workload a"
        ),
    )
    skip = ["gsutil", "python3 -m kit.train", "python3 -m pip install", "xpk cluster create-ray"]
    assert profiles(site)["rehearsal"]["rehearse"] == {"workloads": "true", "skip": skip}
    assert "PROFILE: rehearsal" in (site.root / ".github/workflows/doctorial.yml").read_text()
