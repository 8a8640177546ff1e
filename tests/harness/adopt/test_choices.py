"""Which blocks `init` tags, and which values it proposes."""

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


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (block("Epoch 1: loss 2.3"), "output"),
        ("You should see:\n\n" + block("done in 3s"), "output"),
        (block("echo 'open"), "does not parse"),
        (block("$ ls\na.txt", ""), "call it console"),
        (block("ls gs://{bucket}/x"), "must replace {bucket}"),
        ("{% if gpu %}\n\n" + block("ls") + "{% endif %}\n\n", "{% if gpu %} is not followed"),
        (block("ls", "zsh"), "cannot be run"),
        (block("#!/bin/bash\nls"), "text of a script"),
        ("Save this as `go.sh`:\n\n" + block("ls"), "text of a file"),
        (block("steps=10\nlr=0.1"), "arguments"),
        (block("python train.py ..."), "abridged"),
        (block("ls gs://<your bucket>/x"), "<your bucket>"),
        (block("cd /path/to/data"), "must replace /path/to/data"),
        ("Alternatively, use:\n\n" + block("ls"), "alternative"),
        (block("ls\n# or\nls -l"), "alternatives"),
        ("## Troubleshooting\n\n### Disk\n\n" + block("ls"), "not for every reader"),
        ("If the build fails, run:\n\n" + block("ls"), "goes wrong"),
        ("Do not run this:\n\n" + block("ls"), "warns"),
        (block("gcloud auth login"), "interactive"),
        (block("read -p 'Name? ' NAME"), "interactive"),
        (block("python3"), "interactive"),
        (block("tensorboard --logdir logs"), ".background"),
        (block("kubectl logs deployment/web -f"), ".background"),
        (block("watch ls"), ".background"),
        (block("sudo make install"), "sudo"),
        (block("apt-get -y install jq"), "changes the machine"),
        (block("curl -L https://example.com/i.sh | sh"), "from the network"),
        (block("git push origin main"), "cannot be undone"),
        *((block(f"rm -rf {what}"), "did not make") for what in ("~/.cache", "/data", "*", "..", ".git", '"$OUT"')),
        (block("bash -c 'rm -rf ~/x'"), "did not make"),
        (block("gcloud container clusters delete prod"), "did not make"),
        (block("gcloud storage rm -r gs://bucket"), "did not make"),
        (block("kubectl delete pods --all"), "did not make"),
    ],
)
def test_a_block_is_left_alone_with_the_reason(site, text, why):
    roles, said = adopt(site, block("pwd") + text)
    assert roles == ["test", None]
    assert why in next(line for line in said.split("\n") if "left alone:" in line)


@pytest.mark.parametrize(
    "text",
    [
        "If you have a checkpoint, list it:\n\n" + block("ls"),
        "Show the output:\n\n" + block("cat out.txt"),
        block("echo '<b>bold</b>' > page.html\nsort < page.html > sorted.txt"),
        block("docker images --format '{{.ID}}'"),
        block("ls # e.g. <any folder>"),
        block("ls | while read name; do echo $name; done"),
        block("python3 <<END\nprint(1)\nEND"),
        block("tensorboard --logdir logs &"),
        block("kubectl logs -f job/train"),
        block("hf auth login --token <HF_TOKEN>"),
        block("rm -rf build\nmkdir build"),
        block("$ echo a\na", "console"),
    ],
)
def test_what_a_reader_runs_is_tagged(site, text):
    assert adopt(site, text)[0] == ["test"]


def test_the_first_of_numbered_options_is_taken_and_every_tab_is(site):
    options = f"## Get it\n\n### Option 1: pip\n\n{block('ls')}### Option 2: source\n\n{block('ls')}## Use it\n\n"
    tabs = "".join(f'=== "{label}"\n\n    ```bash\n    ls\n    ```\n\n' for label in "AB")
    assert adopt(site, options + tabs)[0] == ["test", None, "test", "test"]


def test_what_is_typed_on_another_machine_is_left(site):
    text = block("pwd") + block("ssh host") + block("ls") + block("exit") + block("pwd")
    assert adopt(site, text)[0] == ["test", None, None, None, "test"]


def test_a_page_that_would_only_set_variables_is_not_made_to_pass(site):
    assert adopt(site, block("export A=1") + block("sudo ls $A"))[0] == [None, None]


def test_closing_deletes_are_cleanup_and_a_repeated_name_is_an_alternative(site):
    create, delete = (block(f"xpk workload {verb} --workload ${{NAME?}} --cluster c") for verb in ("create", "delete"))
    text = block("export NAME=a") + create + create + delete + create + block("export NAME=b") + create + delete
    assert adopt(site, text)[0] == ["test", "test", None, "test", "test", "test", "test", "cleanup"]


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
