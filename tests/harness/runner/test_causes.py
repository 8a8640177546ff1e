"""Whose fault a failure is. The tables judge output that is written here, so nothing is run or reached."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import yaml

from doctorial.runner.causes import Evidence, decide
from doctorial.runner.causes.config_lines import MERGE
from doctorial.runner.options import Options, resolve, select_plans
from doctorial.shell.verdict import Fault

PAGE = "recipes/a/page.md"
PROJECT = '[project]\nname = "kit"\ndependencies = ["bookmaker"]\nscripts = {kit-fit = "kit.fit:main"}\n'
FILES = {"pyproject.toml": PROJECT, "src/kit/__init__.py": "", "src/kit/fit.py": "open('loss.json')"}
FILES |= {"recipes/a/job.yaml": "", "tools/setup.py": "", "tools/train.sh": "", "other/moved.sh": ""}
SUBMIT = "xpk workload create --workload w --command 'python3 -m kit.fit steps=9 rate=2'"
SKIPS = "clusters: {emulated: {rehearse: {skip: [pip install, python3 -m kit]}}}"
SHRINKS = "clusters: {emulated: {shrink: {append: {python3 -m kit.fit: steps=3 width=8}}}}"
GIVES = "clusters: {emulated: {values: {OUT: gs://oak/runs, DATA: /data/set, NAME: demo-cluster}}}"
ADMIT = "pages: {recipes/a/page.md: {clusters: [admitted]}}"
IN_WORKLOAD = {"cause": "cluster", "in_workload": True, "message": 'workload "w" failed: host-0 exited with status 1'}
UNSET = {"cause": "unset", "message": "RUN is read but was never set"}
LATE = {"cause": "timeout", "message": "timed out after 10m"}
WAITS = {"cause": "timeout", "message": "the command waits for input"}
NO_PROJECT = (
    "The required property [project] is not currently set.\nPass --project, or run: gcloud config set project X"
)
NO_ZONE = "[XPK] No zone is given or set.\nPass --zone, or run: gcloud config set compute/zone VALUE"
SET_UP = "Prerequisites: xpk, by [its guide](https://example.com/install).\n\n"
NO_SLICE = "[XPK] The nodepool for the requested device type v6e-256 is not present on the cluster."
NO_TPU = "RuntimeError: Unable to initialize backend 'tpu': no device"
GATED = "huggingface_hub.errors.GatedRepoError: 401 Client Error."


def untagged(commands):
    return f"```bash\n{commands}\n```\n"


def tagged(commands, options=""):
    return f"```bash {{.test {options}}}\n{commands}\n```\n"


def skip(start):
    return f"clusters: {{emulated: {{rehearse: {{skip: [{start}]}}}}}}"


def on_page(keys):
    return f"pages: {{{PAGE}: {{{keys}}}}}"


def case(command, output, closes, above="", config="", options="", **fault):
    """`closes` is the fix's last line, and None for a failure that is no gap."""
    return pytest.param(f"{above}\n\n{tagged(command, options)}", output, config, fault, closes, id=command[:30])


def lacks(path):
    return f"cat: {path}: No such file or directory"


KINDS = {
    "memory": [
        case(
            SUBMIT,
            "",
            "clusters: {emulated: {shrink: {append: {python3 -m kit.fit: KEY=VALUE}}}}",
            is_gap=True,
            message="on host-0, `python3 -m kit.fit` ran out of memory here",
        ),
        case("sort big", "", skip("sort big"), is_gap=True, message="`sort` ran out of memory here"),
        case(SUBMIT, "MemoryError", None, **IN_WORKLOAD),
    ],
    "not modelled": [
        case("sudo xpk inspector --cluster c", "", skip("xpk inspector"), is_gap=True),
        case("bash tools/train.sh", "`helm` is not modelled by the emulated cluster", skip("bash tools/train.sh")),
        case(SUBMIT, "doctorial: `bq` is not modelled by the emulated cluster\nbye", ADMIT, **IN_WORKLOAD),
        case(
            "docker pull a/b:1",
            "",
            "clusters: {emulated: {images: {a/b: {python: PATH_OF_AN_ENVIRONMENT}}}}",
            is_gap=True,
            message="the outside image a/b:1 is not modelled by the emulated cluster",
        ),
        case("xpk workload create --nme w", "error: unrecognized arguments: --nme w", None),
    ],
    "prompt": [
        case("rm -i old", "", skip("rm"), prompt="rm: remove regular file 'old'? ", **WAITS),
        case("newgrp docker", "", skip("newgrp docker"), **WAITS),
        case("grep loss", "", None, **WAITS),
        case("python3", "", None, prompt=">>> ", **WAITS),
    ],
    "timeout": [
        case("make all", "", on_page("timeout: 1h"), **LATE),
        case(SUBMIT, "", on_page("timeout: 1h"), **IN_WORKLOAD | {"message": 'workload "w" had not ended after 10m'}),
        case("make all", "", None, options="timeout=5s", **LATE),
    ],
    "unset variable": [
        case("echo $RUN", "", on_page("vars: {RUN: {default: VALUE}}"), untagged("export RUN=a"), **UNSET),
        case("echo $RUN", "", on_page("vars: {RUN: {default: VALUE}}"), tagged("RUN=a", "only=real"), **UNSET),
        case("echo $RUN", "", on_page("vars: {RUN: {default: VALUE}}"), untagged("source env.sh"), **UNSET),
        case("echo $RUN", "", on_page("vars: {RUN: {default: VALUE}}"), "Set `RUN` to any name.", **UNSET),
        case("echo $RUN", "", None, untagged("export RUN_NAME=a\n# RUN=b"), **UNSET),
        case("echo $RUN", "", None, "Set `RUN` below.", fix="Did you mean RUNS?", **UNSET),
        case(
            "# See the set-up guide for these values.\necho $RUN", "", on_page("vars: {RUN: {default: VALUE}}"), **UNSET
        ),
        case("echo $RUN", "", None, untagged("source .venv/bin/activate"), **UNSET),
    ],
    "unfilled blank": [
        case("mk a.yaml", "not valid YAML", on_page("values: {'{IP}': VALUE}"), tagged("{IP}/a", "file=a.yaml")),
        case("mk a.yaml", "not valid YAML", None, tagged("[${IP}", "file=a.yaml")),
        case("mk b.yaml", "not valid YAML", None, tagged("{IP}/a", "file=a.yaml")),
    ],
    "shrunk": [
        case(
            SUBMIT,
            "ValueError: unknown key width",
            "clusters: {emulated: {shrink: {append: {python3 -m kit.fit: steps=3 width=VALUE}}}}",
            config=SHRINKS,
            **IN_WORKLOAD,
        ),
        case(SUBMIT, "ValueError: unknown key rate. Known: steps, width", None, config=SHRINKS, **IN_WORKLOAD),
        case(SUBMIT, "ValueError: steps must be even", None, config=SHRINKS, **IN_WORKLOAD),
        case(SUBMIT, "width: 8\nNameError: name 'los' is not defined", None, config=SHRINKS, **IN_WORKLOAD),
    ],
    "credentials": [
        case("hf download a/b", GATED, skip("hf download"), "Accept the model's licence first."),
        case(SUBMIT, f"{GATED}\nXPK End: now\nEXIT_CODE=1", ADMIT, "Set HF_TOKEN.", **IN_WORKLOAD),
        case("hf download a/b", GATED, None),
        case("./up.sh", "Error: ssh-agent not running", skip("./up.sh"), "Set up an ssh-agent."),
        case("./up.sh", "Error: ssh-agent not running", None),
        case("./up.sh", "Error: ssh-agent not running", None, tagged("ssh-agent")),
    ],
    "network": [
        case("curl -O https://oak.org/a", "curl: (6) Could not resolve host: oak.org", skip("curl")),
        case("wget oak.org", "wget: unable to resolve host address \u2018oak.org\u2019", skip("wget")),
        case(SUBMIT, "OSError: We couldn't connect to 'https://huggingface.co' to load this", ADMIT, **IN_WORKLOAD),
        case("git clone https://githbu.com/a", "fatal: Could not resolve host: githbu.com", None),
        case("scp user@box:a .", "ssh: Could not resolve hostname box: unknown", skip("scp")),
        case("ssh node0 ls", "ssh: Could not resolve hostname node0: unknown", None),
        case("curl localhost:8000", "curl: (7) Failed to connect to localhost port 8000", None),
        case("curl web.default.svc", "curl: (6) Could not resolve host: web.default.svc", None),
        case(SUBMIT, "Could not resolve host: oak.org, so using the cache\nKeyError: 'stpes'", None, **IN_WORKLOAD),
    ],
    "hardware": [
        case("python3 -u -m kit.fit steps=1", NO_TPU, skip("python3 -u -m kit.fit")),
        case("nvidia-smi", "bash: nvidia-smi: command not found", skip("nvidia-smi")),
        case(SUBMIT, NO_TPU, None, **IN_WORKLOAD),
    ],
    "containment": [
        case("sudo sysctl -w a=1", "sysctl: setting key: Read-only file system", skip("sysctl")),
        case("mkdir /mnt/a", "mkdir: cannot create directory '/mnt/a': Permission denied", None),
    ],
    "slice size": [
        case(SUBMIT, NO_SLICE, "clusters: {emulated: {shrink: {slices: true}}}"),
        case(SUBMIT, NO_SLICE, None, tagged("xpk cluster create --tpu-type v5p-8")),
    ],
    "given value": [
        case("mk $OUT", "Expected a bucket, not gs://oak/runs.", on_page("values: {OUT: VALUE}"), config=GIVES),
        case("cat $DATA", lacks("/data/set"), on_page("values: {DATA: VALUE}"), config=GIVES),
        case("mk $NAME", "Already exists: a/demo-cluster.", on_page("values: {NAME: VALUE}"), config=GIVES),
        case("mk $OUT/a", "Expected a bucket, not gs://oak/runs/a.", None, config=GIVES),
        case("mk --uot $OUT", "unrecognized arguments: --uot gs://oak/runs (must be)", None, config=GIVES),
        case("mk --zone $NAME", "Invalid zone 'demo-cluster'", None, config=GIVES),
        case("cat $DATA", lacks("/data/set"), None, tagged("mk $DATA"), config=GIVES),
    ],
    "missing software": [
        case("kit-fit", "bash: kit-fit: command not found", on_page("installed: [.]"), untagged("pip install -e .")),
        case("kit-fit", "bash: kit-fit: command not found", on_page("installed: [.]"), "First [install](i.md) it."),
        case("python3 a.py", "No module named 'yaml'", on_page("installed: [pyyaml]"), "It requires PyYAML."),
        case(
            "bookmaker-html .", "bash: bookmaker-html: not found", skip("bookmaker-html"), untagged("pip install kit")
        ),
        case("jq . a", "bash: jq: command not found", skip("jq")),
        case("python3 a.py", "No module named 'bookmaker'", on_page("installed: [PACKAGE]")),
        case("vllm serve a", "bash: vllm: command not found", skip("vllm serve"), "Verify the installation."),
        case("python3 a.py", "No module named 'jax'", None, tagged("pip install rich")),
        case("python3 a.py", "No module named 'jxa'", None),
        case("kit-fit", "bash: kit-fit: command not found", on_page("installed: [.]"), "Verify the installation."),
        case("kit-fti", "bash: kit-fti: command not found", None, untagged("pip install -e .")),
        case("pyhton a", "bash: pyhton: command not found", None, untagged("pip install -e .")),
        case("python3 -m kit.fti", "python3: No module named kit.fti", None, untagged("pip install -e .")),
        case("python3 a.py", "No module named 'yaml'", None),
        case("python3 a.py", "No module named 'yaml'", None, tagged("pip install rich"), config=SKIPS),
        case("python3 a.py", "No module named 'yaml'", None, f"[Install](i.md) it.\n\n{tagged('pip install rich')}"),
        case(SUBMIT, "No module named 'yaml'", None, untagged("pip install pyyaml"), **IN_WORKLOAD),
    ],
    "cloud state": [
        case(
            "docker logs web",
            "No such container: web",
            "clusters: {emulated: {rehearse: {skip: [docker logs]}}}",
            tagged("docker run --gpus all -d --name web a"),
            skip("docker run --gpus"),
        ),
        case("gcloud services enable a", NO_PROJECT, skip("gcloud services enable"), untagged("gcloud init")),
        case(
            "docker run runner", 'image "runner" was not found', skip("docker run"), untagged("docker build -t runner")
        ),
        case("gcloud storage ls gs://open-data", "gs://open-data not found: 404.", skip("gcloud storage ls")),
        case("gcloud services enable a", NO_PROJECT, skip("gcloud services enable"), "Make sure gcloud is set up."),
        case("docker run run", 'image "run" was not found', skip("docker run"), "[Build the image](b.md) first."),
        case("xpk workload list", NO_ZONE, skip("xpk workload list"), SET_UP),
        case("xpk workload list", NO_ZONE, skip("xpk workload list"), f"{SET_UP}<!-- test\nxpk info --zone a\n-->"),
        case("xpk workload list", NO_ZONE, None, SET_UP + tagged("xpk info --zone z")),
        case("xpk workload list", NO_ZONE, None, "Prerequisites: [a cluster](https://example.com/setup)."),
        case("gcloud services enable a", NO_PROJECT, None),
        case("gcloud services enable a", NO_PROJECT, None, "Make sure that you have a cluster."),
        case("docker run runer", 'image "runer" was not found', None, untagged("docker build -t runner .")),
        case("gcloud storage ls gs://demo-buckte", "gs://demo-buckte not found: 404.", None),
    ],
    "missing file": [
        case("sh your_job.sh", lacks("your_job.sh"), skip("sh your_job.sh")),
        case("sh job.sh", lacks("job.sh"), skip("sh job.sh"), "Suppose that your code is in `job.sh`."),
        case(
            "sh a/job.sh", lacks("a/job.sh"), skip("sh a/job.sh"), "[It](https://example.com/o/else/blob/v1/a/job.sh):"
        ),
        case("sh a/job.sh", lacks("a/job.sh"), None, "[It](https://example.com/o/kit/blob/main/a/job.sh):"),
        case("sh job.sh", lacks("job.sh"), skip("sh job.sh"), "Build it, and go into the `out/bin` folder."),
        case("sh job.sh", lacks("job.sh"), None, "Go into the `tools` folder."),
        case("cat job.yaml", lacks("job.yaml"), on_page("folder: recipes/a")),
        case("cat train.sh", lacks("train.sh"), on_page("folder: tools"), "Work in `tools`."),
        case("cat a.txt", lacks("a.txt"), skip("cat a.txt"), untagged("echo 1 > a.txt")),
        case("cat a.txt", lacks("a.txt"), skip("cat a.txt"), untagged("cd ~/work")),
        case("cat a.txt", lacks("a.txt"), skip("cat a.txt"), "Save this as `a.txt`."),
        case("cat loss.json", lacks("loss.json"), skip("cat loss.json"), tagged("python3 -m kit.fit"), SKIPS),
        case("cat absent.txt", lacks("absent.txt"), None, tagged("python3 -m kit.fit"), SKIPS),
        case("cat loss.json", lacks("loss.json"), None, tagged("pip install kit"), SKIPS),
        case("cat moved.sh", lacks("moved.sh"), None),
        case("cat moved.sh", lacks("moved.sh"), None, "Download the data with `moved.sh`."),
        case("cd data", "bash: cd: data: No such file or directory", None, "Download the data."),
        case("cat tools/trian.sh", lacks("tools/trian.sh"), None, untagged("cd ~/work")),
        case("cat a.txt", lacks("a.txt"), None, untagged("echo 1 > b.txt")),
    ],
    "skipped output": [
        case("cat a.txt\n:", "", skip("cat a.txt"), tagged("python3 -m kit.fit a.txt"), SKIPS, cause="expectation"),
        case("cat b.txt\n:", "", None, tagged("python3 -m kit.fit a.txt"), SKIPS, cause="expectation"),
    ],
}


@pytest.fixture
def judge(site):
    def judge(page, output, config="", fault=None, **changes):
        for name, text in (FILES | {PAGE: page, "doctorial.yaml": config}).items():
            site.write(text, name)
        context = resolve(Options([PAGE]))
        (plan,) = select_plans(context)
        fields = {"cause": "status", "message": "the command ended with status 1", "status": 1} | (fault or {})
        fault = Fault(line=plan.steps[-1].statements[-1].lines[0], **fields)
        folders = {"folder": str(site.root), "start": str(site.root), "cluster_values": context.cluster.values}
        profile = replace(context.profile, **changes)
        return decide(Evidence(fault, output.splitlines(), plan, context.project, profile, **folders))

    return judge


@pytest.mark.parametrize(
    ("page", "output", "config", "fault", "closes"),
    [pytest.param(*one.values, id=f"{kind}: {one.id}") for kind, cases in KINDS.items() for one in cases],
)
def test_each_kind_is_a_gap_only_on_evidence_and_prints_a_valid_line(site, judge, page, output, config, fault, closes):
    decided = judge(page, output, config, fault)
    assert decided.is_gap == bool(closes), decided.fix
    assert (MERGE in decided.fix) == bool(closes)
    if closes:
        assert decided.fix.split("\n")[-1] == closes
        site.write(decided.fix.partition(f"{MERGE}\n")[2], "doctorial.yaml")
        assert resolve(Options([PAGE])).project.config != resolve(Options(), site.root.parent).project.config


def test_a_script_that_has_moved_is_the_pages_fault_and_its_place_is_named(judge):
    decided = judge(tagged("bash moved.sh"), "bash: moved.sh: No such file or directory")
    assert not decided.is_gap and "The project has other/moved.sh" in decided.fix


@pytest.mark.parametrize(
    ("above", "is_checked_out", "is_gap"),
    [
        ("", False, True),
        ("", True, False),
        (tagged("git clone https://example.com/a/kit"), False, False),
        (tagged("git clone --recursive https://example.com/a/kit"), False, True),
        ("<!-- test\ngit clone https://example.com/a/kit\n-->\n", False, True),
    ],
)
def test_a_submodule_that_a_reader_may_have_is_a_gap(site, judge, above, is_checked_out, is_gap):
    site.write('[submodule "extra"]\n\tpath = extra\n', ".gitmodules")
    site.write("", "extra/other.sh" if is_checked_out else "other.sh")
    decided = judge(f"{above}\n{tagged('bash extra/go.sh')}", "bash: extra/go.sh: No such file or directory")
    assert (decided.is_gap, "git submodule update" in decided.fix) == (is_gap, is_gap)


@pytest.mark.parametrize(("module", "is_gap"), [("kit.fit", True), ("kit.gone", False)])
def test_a_missing_package_does_not_hide_a_module_that_is_gone(judge, module, is_gap):
    page = f"{untagged('pip install -e .')}\n{tagged(f'python3 -m {module}')}"
    assert judge(page, "ModuleNotFoundError: No module named 'bookmaker'").is_gap == is_gap


@pytest.mark.parametrize(("command", "is_gap"), [("jq . a", True), ("jq . a || exit 1", False)])
def test_a_gap_is_still_one_where_set_e_ends_the_shell(judge, command, is_gap):
    fault = {"cause": "shell ended", "message": "the shell ended early, with status 127", "status": 127}
    assert judge(tagged(f"set -e\n{command}"), "bash: jq: command not found", fault=fault).is_gap == is_gap


def test_ray_is_missing_like_any_other_program(judge):
    failure = tagged("ray start --head"), "ray: Ray is not installed."
    assert judge(f"{untagged('pip install ray')}\n{failure[0]}", failure[1]).is_gap
    assert not judge(tagged("pip install rich\nray start --head"), failure[1]).is_gap


def test_a_block_of_another_tab_is_no_excuse(judge):
    def tab(label, block):
        return f'=== "{label}"\n\n' + "".join(f"    {line}\n" for line in block.splitlines()) + "\n"

    assert not judge(tab("A", untagged("RUN=a")) + tab("B", tagged("echo $RUN")), "", fault=UNSET).is_gap


def test_the_line_fits_the_profile_and_what_the_page_declares(judge):
    page, said = tagged("jq . 'a: [b'"), "bash: jq: command not found"
    assert judge(page, said, kind="local").fix.endswith(f"exclude: [/{PAGE}]")
    page = f"---\ntutorial:\n  installed: [rich]\n---\nIt requires PyYAML.\n\n{tagged('python3 a.py')}"
    assert judge(page, "No module named 'yaml'").fix.endswith("front matter:\ntutorial: {installed: [rich, pyyaml]}")
    fix = judge(tagged("./'a: [b, #c' go"), "", fault={"is_gap": True}).fix
    assert yaml.safe_load(fix.split("\n")[-1])["clusters"]["emulated"]["rehearse"]["skip"] == ["'./a: [b, #c' go"]


@pytest.mark.parametrize(
    ("command", "output", "words"),
    [
        ("python3 a.py", "ModuleNotFoundError: No module named 'yaml'", "installed: [pyyaml]"),
        ("python3 a.py", "No module named 'google.cloud.storage'", "installed: [google-cloud-storage]"),
        ("python3 -m doctorial", "python3: No module named doctorial", "installed: [doctorial]"),
        ("python3 a.py", "No module named 'nobody_has_this'", 'installed: ["PACKAGE"]'),
        ("python3 -m kit.fit", "(ModuleNotFoundError: No module named 'kit')", 'installed: ["."]'),
        ("kit-fit", "bash: kit-fit: command not found", 'installed: ["."]'),
        ("sh a.sh", "a.sh: 3: pytest: not found", "installed: [pytest]"),
        ("docker run a", "No module named 'yaml'", "The image lacks yaml"),
        ("gcloud compute tpus tpu-vm ssh a", "No module named 'yaml'", "on the machine that runs this"),
        ("nobody-has-this", "bash: nobody-has-this: command not found", "Install nobody-has-this earlier"),
    ],
)
def test_a_page_that_forgot_an_install_is_told_what_to_declare(judge, command, output, words):
    decided = judge(tagged(command), output)
    assert words in decided.fix and not decided.is_gap


def test_it_points_to_the_python_that_the_command_had(site, judge):
    failure = tagged("python3 a.py"), "No module named 'yaml'"
    assert "Dockerfile" in judge(*failure, fault=IN_WORKLOAD, kind="real").fix
    assert "Install pyyaml in env, the profile's python" in judge(*failure, kind="real", python=site.root / "env").fix
    assert "installed" not in judge(*failure, kind="local").fix
    assert "installed" not in judge(failure[0], "No module named 'a.b'; 'a' is not a package").fix


@pytest.mark.parametrize(
    "page",
    [
        tagged("cat job.yaml"),
        f"{untagged('export RUN=a')}\n{tagged('echo $RUN')}",
        tagged("echo start\nhelm list | grep web"),
        tagged("bash tools/chart.sh <BUCKET>"),
    ],
)
def test_the_printed_line_closes_the_gap(site, page):
    site.write(page, PAGE), site.write("", "recipes/a/job.yaml"), site.write("helm list", "tools/chart.sh")
    site.write(SKIPS, "doctorial.yaml")
    (failure,) = site.run(PAGE, cluster="emulated").failures
    assert failure["cause"] == "gap"
    site.write(failure["fix"].partition(f"{MERGE}\n")[2], "doctorial.yaml")
    assert site.run(PAGE, cluster="emulated").status == 0


@pytest.mark.slow
@pytest.mark.parametrize(("accelerator", "cause"), [("tpu-v6e-slice", "gap"), ("tpu-v6e-slcie", "page")])
def test_a_manifest_for_another_slice_is_a_gap_that_shrinking_closes(site, accelerator, cause):
    labels = {"cloud.google.com/gke-tpu-accelerator": accelerator, "cloud.google.com/gke-tpu-topology": "2x2"}
    container = {"name": "a", "image": "python:3.11", "command": ["true"]}
    container["resources"] = {"limits": {"google.com/tpu": 4}}
    spec = {"restartPolicy": "Never", "nodeSelector": labels, "containers": [container]}
    site.write(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}), "pod.json")
    at = "demo-cluster --zone us-east5-a --project demo-project"
    site.step(f"gcloud container clusters get-credentials {at}\nkubectl apply -f pod.json")
    (failure,) = site.run(cluster="emulated").failures
    assert failure["cause"] == cause, failure
    if cause == "gap":
        site.write(failure["fix"].partition(f"{MERGE}\n")[2], "doctorial.yaml")
        assert site.run(cluster="emulated").status == 0


def test_a_workload_that_meets_a_gap_is_not_the_failure_that_the_page_means(site):
    at = "--project demo-project --zone us-east5-a --cluster demo-cluster"
    site.write("echo 'curl: (6) Could not resolve host: oak.org'; exit 6", "fetch.sh")
    site.step(f"xpk workload create {at} --workload w --tpu-type v5p-16 --command 'sh fetch.sh'", "workload=fails")
    (failure,) = site.run(cluster="emulated").failures
    assert failure["cause"] == "gap" and "could not reach oak.org" in failure["fix"]


@pytest.mark.parametrize(("above", "is_gap"), [(untagged("RUN=a"), True), ("", False)])
def test_every_report_words_a_gap_as_ours(site, above, is_gap):
    site.write(f"{above}\n{tagged('echo $RUN')}")
    outcome = site.run("page.md", "--junit", "j.xml", "--sarif", "s.json", "--summary", "s.md", "--annotations")
    (annotation,) = (line for line in outcome.said.split("\n") if line.startswith("::error"))
    texts = [
        next(line for line in outcome.said.split("\n") if re.match(r"page.md:\d", line)),
        annotation.partition("%0A")[0],
        next(ElementTree.parse("j.xml").iter("failure")).get("message"),
        json.loads((site.root / "s.json").read_text())["runs"][0]["results"][0]["message"]["text"].split("\n")[0],
        (site.root / "s.md").read_text(),
    ]
    assert ["a gap of Doctorial" in text for text in texts] == [is_gap] * len(texts)
    assert ("Doctorial cannot judge" in (site.root / outcome.report["pages"][0]["report"]).read_text()) == is_gap
