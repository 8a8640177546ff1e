"""A profile's `shrink`: large jobs really run, and what the page got wrong still fails."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from doctorial.emulator.shrink.programs import HOOK
from doctorial.emulator.shrink.rules import rule_for
from doctorial.emulator.tpu_vms.shapes import by_accelerator
from doctorial.emulator.tpu_vms.shrinking import workers_as_run
from doctorial.tools.tpus import find_slice

AT = "--project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER>"
VM = "gcloud compute tpus tpu-vm"
TRAIN = """\
import os, subprocess, sys

keys = dict(word.split("=") for word in sys.argv[1:])
assert keys.keys() <= {"steps", "at", "data", "again"}, "unknown key"
if keys.get("again") == "1":
    sys.exit(subprocess.call([sys.executable, "-m", "lab.train", *sys.argv[1:], "again=0"]))
data = open(keys["data"]).read().strip() if "data" in keys else ""
print("got", *sys.argv[1:], data, os.environ.get("SIZE", ""))
"""
SMALL = {"slices": True, "env": {"SIZE": "small"}, "append": {"python3 -m lab": "steps=3"}}
SHAPE = "echo shape $TPU_ACCELERATOR_TYPE $JAX_NUM_CPU_DEVICES $TPU_WORKER_HOSTNAMES slices=${MEGASCALE_NUM_SLICES-1}"


def profile(site, shrink=SMALL, **more):
    config = {"clusters": {"tiny": {"kind": "emulated", "shrink": shrink, **more}}}
    site.write(yaml.safe_dump(config, sort_keys=False), "doctorial.yaml")
    site.write(TRAIN, "lab/train.py")


def passes(site):
    outcome = site.run("page.md", "-v", cluster="tiny")
    assert outcome.status == 0, outcome.said
    return outcome


def changes(outcome):
    ledger = outcome.report["pages"][0]["ledger"]
    return [f"{entry['subject']}: {entry['detail']}" for entry in ledger if entry["fidelity"] == "shrunk"]


def job(topology="16x16", hosts=64, accelerator="tpu-v6e-slice"):
    """A hand-written JobSet of three slices."""
    container = {"name": "main", "image": "<BASE_IMAGE>", "command": ["bash", "-c", SHAPE]}
    container["resources"] = {"limits": {"google.com/tpu": 4}}
    selector = {"cloud.google.com/gke-tpu-accelerator": accelerator, "cloud.google.com/gke-tpu-topology": topology}
    pod = {"spec": {"restartPolicy": "Never", "nodeSelector": selector, "containers": [container]}}
    spec = {"parallelism": hosts, "completions": hosts, "backoffLimit": 0, "template": pod}
    roles = [{"name": "s", "replicas": 3, "template": {"spec": spec}}]
    head = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "j"}}
    return head | {"spec": {"replicatedJobs": roles}}


def apply(manifest):
    return f"gcloud container clusters get-credentials <GKE_CLUSTER> --zone <ZONE> --project <PROJECT_ID>\nkubectl apply -f - <<'EOF'\n{json.dumps(manifest)}\nEOF"  # noqa: E501


@pytest.mark.parametrize(
    ("key", "started", "matches"),
    [
        ("python3 -m lab", ["-m lab.train", "a=1"], True),
        ("python3 -m lab", ["-m laboratory"], False),
        ("python3 -m lab", ["lab/train.py"], False),
        ("uv run python -u -m lab.train", ["-m lab.train"], True),
        ("python3 -m lab fit", ["-m lab", "fit"], True),
        ("python3 -m lab fit", ["-m lab", "test"], False),
        ("python3 ./tools/train.py", ["/app/tools/train.py"], True),
        ("python3 train.py", ["pretrain.py"], False),
        ("python3 ${ROOT?}/train.py", ["/app/train.py"], True),
        ("bash tools/", ["./tools/a.sh"], True),
        ("train_...", ["/usr/local/bin/train_large"], True),
        ("lab", ["/usr/local/bin/lab"], True),
        ("lab", ["/app/lab/.venv/bin/pip"], False),
        ("lab", ["-m lab.prepare"], False),
        ("train", ["./train.sh"], False),
    ],
)
def test_a_key_matches_a_program_as_it_starts(key, started, matches):
    assert all(map(re.fullmatch, rule_for(key, ["x"]).patterns, started)) == matches


@pytest.mark.parametrize("contain", ["auto", pytest.param("never", marks=pytest.mark.slow)])
def test_words_reach_the_shell_scripts_and_workloads_once_and_the_ledger_has_each_line(site, contain):
    append = {"python3 -m lab": "steps=3", "lab.train": "at=$BUCKET data=$PROJECT_FOLDER/ci/rows", "go.sh": "'a b'"}
    profile(site, SMALL | {"append": append | {"python3 other.py": "x"}}, contain=contain)
    site.write("rows!", "ci/rows")
    site.write('echo "script got $# $2"\npython3 -um lab.train steps=7', "go.sh")
    site.write("ci", ".dockerignore")
    site.step(
        "python3 -m lab.train steps=500 again=1\n"
        f"xpk workload create --workload a {AT} --tpu-type v6e-256 --num-slices 4 --base-docker-image <BASE_IMAGE> "
        "--command 'bash go.sh one'\n"
        "python3 -m venv own && own/bin/python -m lab.train steps=9"
    )
    outcome = passes(site)
    assert "Traceback" not in outcome.said
    added = f"steps=3 at=demo-bucket data={site.root}/ci/rows"
    assert f"got steps=500 again=1 {added} again=0 rows! small" in outcome.said
    assert f"got steps=9 {added} rows! small" in outcome.said
    assert outcome.said.count(f"got steps=7 {added} rows! small") == outcome.said.count("script got 2 a b") == 2
    assert {
        "SIZE=small: set in the shell and in workloads",
        'workload "a": asked for 4 x v6e-256, and ran on 1 x v5p-16',
        "`go.sh`: was also given 'a b' at page.md:3",
        *(f"`python3 -m lab`: was also given steps=3 at page.md:{line}" for line in (2, 3, 4)),
    } <= set(changes(outcome))
    assert re.findall("keys of shrink.append: `(.*)`", outcome.said) == ["python3 other.py"]


def test_a_hook_that_is_started_twice_appends_once(tmp_path):
    (tmp_path / "show.py").write_text("import sys; print(*sys.argv[1:])")
    start = (
        f"_append.install([(['-m show'], [*'abcde'], []), (['-m other'], ['x'], [])], {str(tmp_path / 'log')!r}, '')\n"
    )
    (tmp_path / "sitecustomize.py").write_text(f"import _append\n{start}{start}")
    environment = {"PYTHONPATH": f"{tmp_path}:{HOOK.parent}"}
    done = subprocess.run([sys.executable, "-B", "-m", "show", "own"], env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("own a b c d e\n", "")


def test_the_ledger_names_the_keys_whose_values_were_replaced_and_no_secret(site):
    append = {"python3 -m lab": "steps=3 at=here", "go.sh": "-n 1 --api-key k3y-of-mine db_password=hunter22"}
    profile(site, {"append": append})
    site.write('echo given "$@"', "go.sh")
    site.step("python3 -m lab.train steps=many again=0\nbash -eu go.sh -n 9 '*' --other\npython3 -m lab.train")
    outcome = passes(site)
    subjects = [one["subject"] for one in outcome.report["pages"][0]["ledger"] if "wrong value" in one["detail"]]
    assert subjects == ["the page's own steps at page.md:2", "the page's own -n at page.md:3"]
    assert "given -n 9 * --other -n 1 --api-key *** db_password=***" in outcome.said
    assert not re.search("k3y-of-mine|hunter22", outcome.said + json.dumps(outcome.report))


@pytest.mark.slow
def test_words_reach_the_environments_that_uv_makes(site):
    profile(site, {"append": SMALL["append"]})
    site.write('[project]\nname = "lab"\nversion = "1"\n', "pyproject.toml")
    site.step(
        "pip install uv\nuv run --offline python -m lab.train at=run\n"
        "uv sync --offline\n.venv/bin/python -m lab.train at=synced\nuv run --offline -m lab.train at=both"
    )
    assert re.findall(r"(?m)^ +\| got at=(\w+) steps=3 *$", passes(site).said) == ["run", "synced", "both"]


def test_bash_still_reads_the_start_up_file_that_a_container_names(site):
    profile(site, {"append": {"go.sh": "more"}})
    site.write("GREETING=hello", "start.sh")
    site.write('echo "$GREETING" "$@"', "go.sh")
    site.step('docker run --rm -v "$PWD:/app" -e BASH_ENV=/app/start.sh <BASE_IMAGE> bash /app/go.sh')
    assert "| hello more" in passes(site).said


def test_a_shrunk_run_never_rewrites_the_page(site):
    profile(site)
    site.write(page := "```console {.test}\n$ python3 -m lab.train steps=9\ngot steps=9\n```\n", "page.md")
    outcome = site.command("run", "--cluster", "tiny", "--update", "page.md")
    assert (outcome.status, (site.root / "page.md").read_text()) == (2, page)
    assert "Use a profile without `shrink`" in outcome.said


def test_a_key_that_the_program_does_not_know_still_fails(site):
    profile(site)
    site.step("python3 -m lab.train stpes=500 # here")
    outcome = site.run(cluster="tiny")
    assert site.blames(outcome)
    assert "unknown key" in outcome.said and "This run was shrunk." in outcome.said


def test_a_manifest_runs_on_the_profiles_slices_and_stays_as_written(site):
    profile(site, num_slices=2)
    path = "{.spec.replicatedJobs[0].replicas}"
    site.step(f'{apply(job())}\n{apply(job())}\ntest "$(kubectl get jobset j -o jsonpath="{path}")" = 3')
    outcome = passes(site)
    assert len(outcome.report["pages"][0]["workloads"][0]["logs"]) == 4
    assert outcome.said.count("shape v5p-16 4 j-s-1-0.j,j-s-1-1.j slices=2") == 2


def test_a_job_of_its_own_is_shrunk_too(site):
    profile(site)
    spec = job()["spec"]["replicatedJobs"][0]["template"]["spec"] | {"completionMode": "Indexed"}
    spec["template"]["spec"]["subdomain"] = "d"
    site.step(apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}))
    assert passes(site).said.count("shape v5p-16 4 j-0.d,j-1.d slices=1") == 2


@pytest.mark.parametrize(
    ("commands", "said"),
    [
        (apply(job(hosts=32)), "its 16x16 slice has 64 hosts, and it runs 32 pods at once"),
        (apply(job("6x6", 9)), "no node pool has what its pods ask for"),
        (apply(job(accelerator="tpu-v6e")), "no node pool has what its pods ask for"),
        (f"xpk workload create --workload a {AT} --tpu-type v6e-255 --command :", "invalid choice"),
        (
            "xpk cluster create --cluster own --project <PROJECT_ID> --zone <ZONE> --tpu-type v6e-64 --spot\n"
            "xpk workload create --cluster own --project <PROJECT_ID> --zone <ZONE> --tpu-type v6e-256 --workload a "
            "--docker-image <BASE_IMAGE> --command :",
            "is not present on the cluster",
        ),
    ],
    ids=["hosts", "topology", "accelerator", "type", "own cluster"],
)
def test_a_slice_that_a_reader_would_not_get_stays_red(site, commands, said):
    profile(site)
    site.step(commands)
    outcome = site.run(cluster="tiny")
    assert (outcome.status, outcome.failures[0]["cause"]) == (1, "page")
    assert said in outcome.said


def test_launchers_take_any_slice_under_the_pages_own_names(site):
    profile(site, values={"PROJECT_ID": "acme", "ZONE": "europe-west4-b", "CLUSTER": "big"})
    at, image = "--project acme --zone europe-west4-b", "<BASE_IMAGE>"
    site.step(
        f"xpk workload create-pathways --workload a {at} --cluster big --tpu-type tpu7x-128 --num-slices 2 "
        f"--docker-image {image} --command 'echo devices $DOCTORIAL_PATHWAYS'\n"
        "gcluster job submit --name b --project acme --location europe-west4-b --cluster big "
        f"--compute-type ct6e-standard-4t --topology 8x16 --image {image} --command '{SHAPE}'\n"
        f"xpk cluster create --cluster own {at} --tpu-type v5p-512 --num-slices 2 --spot\n"
        f"xpk workload create --workload c {at} --cluster own --tpu-type v5p-512 --num-slices 2 "
        f"--docker-image {image} --command '{SHAPE}'"
    )
    outcome = passes(site)
    assert "devices 8/1" in outcome.said
    assert outcome.said.count("| shape v5p-16 4") == 4
    assert "page.md: passed, shrunk" in outcome.said


def test_a_tpu_vm_starts_fewer_workers_and_programs_there_and_in_containers_get_the_words(site):
    profile(site, SMALL | {"append": {"python3 train.py": "steps=3"}})
    site.write(TRAIN, "train.py")
    at = "--zone <ZONE> --project <PROJECT_ID>"
    site.step(
        f"{VM} create big {at} --accelerator-type v6e-256 --version v2-alpha-tpuv6e\n"
        f"{VM} scp train.py big: {at} --worker all\n"
        f"{VM} ssh big {at} --worker all --command 'python3 train.py at=$DOCTORIAL_TPU_WORKER'\n"
        'docker run --rm -v "$PWD:/app" -e SIZE=large <BASE_IMAGE> python3 /app/train.py at=docker\n'
        f"{VM} ssh big {at} --worker 63\npython3 train.py at=login\nexit"
    )
    outcome = passes(site)
    places = re.findall(r"got at=(\S+) steps=3  small", outcome.said)
    assert sorted(places) == ["0/2", "1/2", "docker", "login"]
    assert "the TPU VM big: asked for v6e-256, and ran on v5p-16" in changes(outcome)


@pytest.mark.parametrize(("chosen", "run"), [(range(16), [0, 1]), ([0], [0]), ([9], [1]), ([0, 1, 2], [0])])
def test_some_workers_never_become_all(chosen, run):
    assert workers_as_run(list(chosen), by_accelerator("v6e-64"), find_slice("v5p-16")) == run


def test_a_page_that_needed_no_change_is_not_shrunk(site):
    profile(site, {"slices": True, "append": SMALL["append"]})
    site.step(f"xpk workload create --workload a {AT} --tpu-type v5p-16 --docker-image <BASE_IMAGE> --command :")
    outcome = passes(site)
    assert (outcome.report["pages"][0]["shrunk"], "shrunk" in outcome.said) == (False, False)


def test_a_profile_may_skip_commands_too(site):
    profile(site, {"append": SMALL["append"] | {"bash go.sh": "at=script"}}, rehearse={"skip": ["make"]})
    site.write('make more\npython3 -m lab.train "$@"', "go.sh")
    site.step("make all\nbash go.sh steps=500")
    outcome = passes(site)
    assert "got steps=500 at=script steps=3" in outcome.said
    assert "page.md: rehearsed, shrunk" in outcome.said


def test_every_report_says_shrunk(site):
    profile(site, SMALL | {"append": {"idle.py": "x"}})
    site.step("true")
    outcome = site.run("page.md", "--junit", "junit.xml", "--summary", "summary.md", cluster="tiny")
    page = outcome.report["pages"][0]
    assert (page["status"], page["shrunk"]) == ("passed", True)
    texts = [(site.root / name).read_text() for name in ("junit.xml", "summary.md", page["report"])]
    texts += [outcome.said, *(site.command(*words).said for words in (["runs", "list"], ["runs", "show"], ["status"]))]
    command = [sys.executable, "-m", "pytest", "-q", "--tutorials", "--tutorials-cluster=tiny", "page.md"]
    texts.append(subprocess.run(command, capture_output=True, text=True).stdout)
    assert [text for text in texts if "passed, shrunk" not in text] == []
    assert "keys of shrink.append: `idle.py`" in texts[-1]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("kind: real\n    shrink: {slices: true}", "only for emulated clusters"),
        ("rehearse: {workloads: true}\n    shrink: {slices: true}", "rehearse.workloads says not to run them"),
        ("shrink:\n      env: {PATH: /bin}", "shrink cannot set PATH"),
        ("shrink:\n      append: {lab: 'a \"b'}", "cannot be appended"),
        ("shrink:\n      append: {python3 -c: x}", "names no program"),
        ("shrink:\n      append: {lab: at=$BUKCET}", "uses $BUKCET, which has no value"),
    ],
)
def test_a_profile_that_cannot_work_is_refused_at_its_line(site, keys, said):
    kind = "" if keys.startswith("kind") else "\n    kind: emulated"
    site.write(f"clusters:\n  tiny:\n    {keys}{kind}\n", "doctorial.yaml")
    site.step("true")
    outcome = site.command("run", "--cluster", "tiny", "page.md")
    assert outcome.status == 2
    assert re.search(rf"doctorial.yaml:4: .*{re.escape(said)}", outcome.said), outcome.said
