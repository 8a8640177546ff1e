"""Which blocks `init` tags, and how."""

import pytest

from doctorial.adopt.markdown_tags import MarkdownTagger
from doctorial.adopt.survey import survey
from doctorial.pages import ReaderSettings, read_page

SSH = "gcloud compute tpus tpu-vm ssh vm --zone z"
EMULATED = ".test only=emulated"


def block(commands, language="bash"):
    return f"```{language}\n{commands}\n```\n\n"


@pytest.fixture
def decide(tmp_path):
    """The decisions for a page. Its tags are written, and the reader of pages must find them all."""

    def decisions(text):
        path = tmp_path / "page.md"
        path.write_text(f"# Title\n\n{text}")
        page = read_page(path)
        result = survey(page, tagger := MarkdownTagger(page, is_included=False), ReaderSettings())
        for decision in result.tagged:
            tagger.tag(decision)
        path.write_bytes(tagger.result())
        found = [one.text for one in read_page(path).blocks if one.tags and not one.hidden]
        assert found == [decision.block.text for decision in result.tagged]
        return result.decisions

    return decisions


@pytest.fixture
def tags(decide):
    return lambda text: [None if one.reason else one.tags for one in decide(text)]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (block("Epoch 1: loss 2.3"), "output"),
        (block("===== Result =====\nTime (s): 3"), "output"),
        ("You should see:\n\n" + block("done in 3s"), "output"),
        (block("ls \\"), "does not parse"),
        (block("$ ls\n\u2026\nxx files", ""), "output is abridged"),
        ("{% if gpu %}\n\n" + block("ls") + "{% endif %}\n\n", "{% if gpu %} is not followed"),
        (block("ls", "zsh"), "cannot be run"),
        (block("#!/bin/bash\nls"), "text of a script"),
        ("Add this to `~/.bashrc`:\n\n" + block("ls"), "text of a file"),
        ("An example env file:\n\n" + block("FLAGS=--a --b\nNAME=x"), "env file"),
        (block("steps=10\nlr=0.1"), "arguments"),
        (block("python train.py ..."), "abridged"),
        (block("kit fit [--steps N]"), "synopsis"),
        (block("kit mount AT=/data [CACHE=${AT?}/set]"), "synopsis"),
        (block("kit fit --format <json | csv>"), "synopsis"),
        (block("docker cp 0a1b2c3d4e5f:/app/a.png ."), "from earlier output"),
        (block("scp username@box:/tmp/a.png ."), "a machine of their own"),
        (block("kubectl logs <pod name>"), "from earlier output"),
        ("Alternatively, use:\n\n" + block("ls"), "alternative"),
        ("That is slow. Or use:\n\n" + block("ls"), "alternative"),
        (block("docker build .\n# or, with no cache\ndocker build --no-cache ."), "alternatives"),
        ("## Troubleshooting\n\n### Disk\n\n" + block("ls"), "not for every reader"),
        ("If the build fails, run:\n\n" + block("ls"), "goes wrong"),
        ("Do not run this:\n\n" + block("ls"), "warns"),
        (block("read -p 'Name? ' NAME"), "interactive"),
        (block("python3"), "interactive"),
        (block("nano a.txt"), "interactive"),
        (block("sudo -i"), "root's shell"),
        (block("exit"), "end the page's shell"),
        (block("/usr/bin/sudo make install"), "full path"),
        (block("/usr/bin/apt-get install jq"), "full path"),
        (block("brew install jq"), "changes the machine"),
        (block("pkill python"), "changes the machine"),
        (block("git push origin main"), "cannot be undone"),
        *((block(f"rm -rf {what}"), "did not make") for what in ("~/.cache", "/data", "*", "..", ".git", '"$OUT"')),
        (block("sudo rm -rf /data"), "did not make"),
        (block("bash -c 'rm -rf ~/x'"), "did not make"),
        (block("gcloud container clusters delete prod"), "did not make"),
        (block("gcloud container clusters create a\ngcloud container clusters delete prod"), "did not make"),
        (block("gcloud storage rm -r gs://bucket"), "did not make"),
        (block("kubectl delete pods --all"), "did not make"),
    ],
)
def test_a_block_is_left_alone_with_the_reason(decide, text, why):
    first, second = decide(block("pwd") + text)
    assert not first.reason and why in second.reason


@pytest.mark.parametrize(
    "text",
    [
        "If you have a checkpoint, list it:\n\n" + block("ls"),
        "Show the output:\n\n" + block("cat out.txt"),
        "Look in the console. Alternatively, run:\n\n" + block("ls"),
        block("echo '<b>bold</b>' > page.html\nsort < page.html > sorted.txt"),
        block("docker images --format '{{.ID}}'"),
        block("ls # e.g. <any folder>"),
        block("ls gs://<your bucket>/x gs://{bucket}/y /path/to/data"),
        block("python3 fit.py prompt='<start_of_image> Describe it...'"),
        block("python3 -m venv env\n# Or use `python`."),
        block("pip install kit\n# or\npip install kit[all]"),
        block("ls\necho 'a slip that a reader meets too"),
        block("ls | while read name; do echo $name; done"),
        block("python3 <<END\nprint(1)\nEND"),
        block("tail -f log &"),
        block("kubectl logs -f job/train"),
        block("docker run -it image nvidia-smi"),
        block("hf auth login --token <HF_TOKEN>"),
        block("rm -rf build\nmkdir build"),
        block("wget https://example.com/a.sh -O ~/a.sh\nrm ~/a.sh"),
        block("pre-commit run --all-files", ""),
        block("$ echo a\na", "console"),
        block("$ echo a\na", ""),
    ],
)
def test_what_a_reader_runs_is_tagged(tags, text):
    assert tags(text) == [".test"]


@pytest.mark.parametrize(
    ("commands", "expected", "skipped"),
    [
        ("sudo make install", EMULATED, []),
        ("apt-get -y install jq", EMULATED, []),
        ("gcloud auth login\ngcloud auth configure-docker -q", EMULATED, []),
        ("gcloud auth configure-docker", '.test answers="(Y/n)? => y"', []),
        ("xpk cluster create --cluster c\nxpk cluster delete --cluster c", '.test answers="(y/N): => y"', []),
        ("curl -L https://example.com/i.sh | sh", EMULATED, []),
        ("sudo usermod -aG docker $USER", EMULATED, []),
        ("sudo mkdir /mnt/a\nsudo mount /dev/sdb /mnt/a", EMULATED, ["mount"]),
        ("hf auth login\nmkdir data", ".test", ["hf"]),
        ("chmod +x go.sh\nnano go.sh\n./go.sh", ".test", ["nano"]),
        ("export PORT=1\ntensorboard --logdir logs", ".test .background", ["tensorboard"]),
        ("kubectl logs deployment/web -f", ".test .background", []),
        ("mkdir logs\nwatch ls", ".test", ["ls"]),
        ("$ date +%s\n17", ".test tolerance=any", []),
        ("xpk workload create --workload a --command 'vllm serve m'", ".test workload=stopped", []),
        ("xpk workload create-pathways --workload a --headless", ".test workload=stopped", []),
    ],
)
def test_what_cannot_run_plainly_gets_an_option_or_a_skip(decide, commands, expected, skipped):
    [one] = decide(block(commands))
    assert (one.reason, one.tags, [call.program for call, _ in one.skips]) == ("", expected, skipped)


def test_a_request_waits_for_the_server_that_the_page_started(decide):
    _, request = decide(block("python3 -m http.server") + block("curl localhost:8000/a"))
    assert (request.tags, [call.program for call, _ in request.skips]) == (".test retry=2s timeout=2m", ["curl"])


@pytest.mark.parametrize(
    ("setup", "use", "need"),
    [
        ("mkdir data", "ls data/", "data"),
        ("echo a > a.yaml", "kubectl apply -f ./a.yaml", "a.yaml"),
        ("git clone https://example.com/kit.git", "cd kit && make", "kit"),
        ("python3 -m venv ${ENV?}", 'source "$ENV"/bin/activate', "$ENV"),
        ("cd examples", "python3 fit.py", "the folder"),
        ("ID=$(cat id)", "echo $ID", "$ID"),
        ("gcloud compute tpus tpu-vm create vm", "gcloud compute tpus tpu-vm describe vm", "vm"),
        ("xpk cluster create --cluster=$C", "xpk workload list --cluster $C", "$C"),
        ("gcloud container clusters get-credentials c", "kubectl get pods", "credentials"),
    ],
)
def test_a_block_is_tagged_only_with_those_that_it_needs(decide, tags, setup, use, need):
    _, user, unrelated = decide(block(f"{setup}\ngit push") + block(use) + block("date"))
    assert user.reason.startswith(f"it needs {need} ") and "line 3" in user.reason and not unrelated.reason
    assert tags(block(setup) + block(use) + block("date")) == [".test"] * 3


def test_the_first_of_numbered_options_is_taken_and_every_tab_is(tags):
    clone = block("git clone https://example.com/kit\ncd kit")
    options = (
        f"## Get it\n\n### Option 1: pip\n\n{block('pip install kit')}### Option 2: source\n\n{clone}## Use it\n\n"
    )
    tabs = "".join(f'=== "{label}"\n\n    ```bash\n    kit fit a.yaml\n    ```\n\n' for label in "AB")
    assert tags(options + tabs) == [".test", None, ".test", ".test"]


@pytest.mark.parametrize(
    ("lead", "language", "text", "file"),
    [
        ("Save this as `job.yaml`:", "yaml", "kind: Pod", "job.yaml"),
        ("1. Create a manifest (`job.yaml`).\n\n   It has one pod:", "", "kind: Pod", "job.yaml"),
        ("Save this as `go.sh`:", "bash", "ls", "go.sh"),
        ("The job:", 'yaml title="job.yaml"', "kind: Pod", "job.yaml"),
        ("Add this to `job.yaml`:", 'yaml title="job.yaml"', "kind: Pod", ""),
        ("Save this as `unused.yaml`:", "yaml", "kind: Pod", ""),
        ("Save this as `../job.yaml`:", "yaml", "kind: Pod", ""),
        ("Create `job.yaml`:", "bash", "cp a.yaml job.yaml", ""),
    ],
)
def test_a_file_that_later_commands_use_is_written(decide, lead, language, text, file):
    decisions = decide(f"{lead}\n\n{block(text, language)}{block('cat job.yaml go.sh')}")
    assert [one.tags for one in decisions if one.file] == ([f'.test file="{file}"'] if file else [])


def test_an_abridged_file_is_left_with_the_commands_that_use_it(tags):
    text = "Save this as `job.yaml`:\n\n" + block("kind: Pod\n...", "yaml") + block("cat job.yaml") + block("date")
    assert tags(text) == [None, None, ".test"]


def test_a_login_is_followed_and_another_terminal_leaves_it(decide, tmp_path):
    text = block(SSH) + block("sudo docker run -it image bash") + block("ls") + block("docker ps")
    text += "In a **new terminal**:\n\n" + block("ls") + block(SSH) + block("gcloud compute tpus tpu-vm list")
    decisions = decide(text)
    assert [one.is_remote for one in decisions] == [False, True, True, True, False, False, False]
    assert [one.tags for one in decisions] == [EMULATED] * 4 + [".test", EMULATED, ".test"]
    steps = read_page(tmp_path / "page.md").blocks
    assert [(at, one.text) for at, one in enumerate(steps) if one.hidden] == [(at, "exit\n") for at in (3, 5, 8)]


def test_what_is_typed_in_a_shell_that_no_run_enters_is_left(tags):
    text = block("pwd") + block("ssh host") + block("ls") + block("exit") + block("pwd")
    assert tags(text) == [".test", None, None, None, ".test"]
    assert tags(block("pwd") + block(f"{SSH}\ngit push") + block("ls")) == [".test", None, None]


@pytest.mark.parametrize("other", ["git push $A", "source env.sh", "hf auth login"])
def test_a_page_that_would_only_set_variables_is_not_made_to_pass(tags, other):
    assert tags(block("export A=1") + block(other)) == [None, None]


def test_closing_deletes_are_cleanup_and_a_repeated_name_is_an_alternative(tags):
    create, delete = (block(f"xpk workload {verb} --workload ${{NAME?}} --cluster c") for verb in ("create", "delete"))
    text = block("export NAME=a") + create + create + delete + create + block("export NAME=b") + create + delete
    roles = [one and one.split()[0] for one in tags(text)]
    assert roles == [".test", ".test", None, ".test", ".test", ".test", ".test", ".cleanup"]
    queued = block("gcloud compute tpus queued-resources create q --node-id vm")
    assert tags(queued + block("gcloud compute tpus tpu-vm create vm")) == [".test", None]
    assert tags(block("xpk cluster create --cluster c") + block("xpk cluster create --spot --cluster c"))[1] is None


@pytest.mark.slow
def test_a_page_that_logs_in_and_is_asked_to_confirm_passes_as_init_tags_it(site):
    where = "vm --project demo-project --zone us-east5-a"
    create = f"gcloud compute tpus tpu-vm create {where} --accelerator-type v5p-8 --version v2-alpha-tpuv5"
    text = block(f"touch at-home\n{create}") + block(f"gcloud compute tpus tpu-vm ssh {where}")
    text += block("gcloud auth configure-docker gcr.io\ntest ! -e at-home") + "In another terminal:\n\n"
    text += block("test -e at-home") + block(f"gcloud compute tpus tpu-vm delete {where}")
    page = site.write(f"# Title\n\n{text}", "docs/page.md")
    site.command("init", "--write", "--no-baseline")
    assert all(one.tags for one in read_page(page).blocks)
    outcome = site.run("page", cluster="emulated")
    assert outcome.status == 0 and "1 passed" in outcome.said, outcome.said


@pytest.mark.parametrize(
    ("mark", "last", "is_tagged"), [("*", "describe", False), ("1.", "describe", True), ("*", "create", True)]
)
def test_a_list_of_commands_in_no_order_keeps_what_a_later_one_uses(tags, mark, last, is_tagged):
    verbs = ("create", "delete", last)
    items = (f"{mark} To {verb}:\n\n{block(f'xpk cluster {verb} --cluster oak')}" for verb in verbs)
    first, delete, later = tags("".join(items))
    assert (first, bool(delete), later) == (".test", is_tagged, ".test")
