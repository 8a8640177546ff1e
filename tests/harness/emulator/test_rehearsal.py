import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

AT = "--project acme-ml --zone europe-west4-b --cluster big"
XPK = f"xpk workload create {AT} --workload job --tpu-type v6e-256 --num-slices 4"
SUBMIT = f"{XPK} --docker-image gcr.io/acme-ml/runner --command"
TRAIN = f"{SUBMIT} 'python3 -m lab.train steps=5 output=gs://acme-runs/first'"
JOB = "--project acme-ml --location europe-west4-b --cluster big"
GCLUSTER = f"gcluster job submit {JOB} --name job --image gcr.io/acme-ml/runner"
LOGS = "kubectl logs -l jobset.sigs.k8s.io/jobset-name=job"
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
CONFIG = """
version: 1
clusters:
  dry:
    kind: emulated
    archive: ../runs
    values: {{PROJECT: acme-ml, ZONE: europe-west4-b, CLUSTER_NAME: big, OUT: "gs://acme-runs/x", IMAGE_NAME: runner}}
    rehearse:
      workloads: true
      skip: [pip install, git clone, uv venv, curl, apt-get install, docker build, python3 -m lab, tools/make.sh,
        scripts/, install_...]
      {more}
"""


@pytest.fixture
def rehearse(site, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    site.write(CONFIG.format(more=""), "doctorial.yaml")
    site.write('[project]\nname = "lab"\n', "pyproject.toml")
    for module in ("__init__", "find", "serve"):
        site.write("", f"lab/{module}.py")
    site.write('CONFIG = "base.yml"\nraise SystemExit("this must not run")\n', "lab/train.py")
    site.write("#!/bin/sh\nexit 9\n", "tools/make.sh").chmod(0o755)

    def run(commands, options="", then="", arguments=()):
        site.step(commands, options, then)
        return site.run("page.md", *arguments, cluster="dry")

    return run


def unchecked(outcome):
    assert (outcome.status, outcome.report["status"]) == (0, "rehearsed"), outcome.said
    ledger = outcome.report["pages"][0]["ledger"]
    return "\n".join(f"{e['subject']}: {e['detail']}" for e in ledger if e["fidelity"] == "not checked")


def expect(text):
    return f"```text {{.expect}}\n{text}\n```\n"


@pytest.mark.parametrize(
    ("submit", "slices"),
    [
        (TRAIN, "4 x v6e-256"),
        (f"{TRAIN} --storage data --mtc-enabled", "4 x v6e-256"),
        (f"{GCLUSTER} --compute-type tpu7x --topology 4x4x8 --timeout 1h --command 'exit 1'", "topology: 4x4x8"),
        (f"{GCLUSTER} --compute-type v6e-8 --mount gs://acme-runs:/data --command 'exit 1'", "topology: 2x4"),
    ],
)
def test_a_workload_of_any_size_is_admitted_under_the_profiles_names(rehearse, submit, slices):
    outcome = rehearse(submit)
    for entry in ('workload "job": admitted, and not run', slices, "the image gcr.io/acme-ml/runner", "acme-runs"):
        assert entry in unchecked(outcome)
    assert [(w["state"], w["verdict"]) for w in outcome.report["pages"][0]["workloads"]] == [
        ("admitted", "not checked")
    ]


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        (TRAIN.replace("v6e-256", "v6e-250"), "invalid choice"),
        (TRAIN.replace("--workload job", "--workload Job_1"), "Job_1"),
        (TRAIN.replace("--cluster big", "--cluster bog"), "No cluster named 'bog'"),
        (TRAIN.replace("--zone europe-west4-b", ""), "No zone"),
        (TRAIN.replace("ml/runner", "ml/runer"), "was not found"),
        (TRAIN.replace("gcr.io/acme-ml/runner", "runner"), "was not found"),
        (TRAIN.replace("lab.train", "lab.trian"), "lab.trian"),
        (f"{SUBMIT} 'bash tools/mkae.sh'", "tools/mkae.sh"),
        (f"{TRAIN}\n{TRAIN} </dev/null", "nobody answered"),
        (f"{GCLUSTER} --compute-type tpu7x --command true", "--topology"),
        (f"{TRAIN}\nxpk workload list {AT} --wait-for-job-completion jbo", "does not exist"),
        (f"{TRAIN}\nkubectl wait --for condition=Complete jobset/job", "timed out"),
        (f"{TRAIN}\n{LOGS}s | grep loss", "status 1"),
        (f"{TRAIN}\n{LOGS} | gerp loss", "gerp"),
        (f"{TRAIN}\n{LOGS} && kubectl delete jobset jbo", "jbo"),
        (f"{TRAIN}\ngcloud storage ls gs://acme-runs/frist/", "frist"),
        (f"{TRAIN}\ngcloud storage cp absent.txt gs://acme-runs/first/", "absent.txt"),
        (f"X=$(python3 -m lab.find)\n{TRAIN} --env A=$X --no-such-flag", "--no-such-flag"),
        ("pip install $EXTRA", "EXTRA is read but was never set"),
        ('sudo apt-get install "${PACKAGE?}" | tee log', "PACKAGE is read but was never set"),
        ("X=$(python3 -m lab.train $FLAGS)", "FLAGS is read but was never set"),
        ("pip install lab\ntest -f absent.txt", "status 1"),
        ("git clone file:///absent/lab.git && cd lab\nbash tools/mkae.sh", "mkae"),
        ("pip install lab && cd nowhere", "nowhere"),
        ("pip install helper\nbash helper/run.sh", "Cause: page"),
        ("cat absent.txt | python3 -m lab.train", "absent.txt"),
        ("python3 -m laboratory", "No module named"),
        ("X=$(python3 -m lab.find)\nX=1\ntest $X = 2", "status 1"),
        (f"{TRAIN}\n(sleep 0.1; {LOGS}; touch read) &\nuntil test -f read; do sleep 0.05; done && false", "status 1"),
        ("sudo helm list", "not modelled"),
        (f"docker build -t gcr.io/acme-ml/runner .\n{TRAIN}", "never pushed"),
    ],
)
def test_a_true_fault_fails_a_rehearsal_at_its_line(site, rehearse, commands, cause):
    outcome = rehearse(f"{commands} # here")
    assert site.blames(outcome)
    assert cause in outcome.said


@pytest.mark.parametrize(
    "command",
    [
        "pip3 install no-such-package",
        "python3 -m pip install no-such-package",
        "sudo -E apt-get install -y no-such-package",
        "A=1 time_limit=2 python -u -m lab.train",
        "time timeout 5m env A=1 python3 -m lab.train &\nwait",
        "bash ./tools/make.sh && source tools/make.sh && ./tools/make.sh",
        "yes | tools/make.sh | grep done | sudo tee /etc/log",
        'eval "$(curl -s file:///absent)"',
        "bash scripts/any.sh && install_extras",
        "source <(tools/make.sh)",
        'export V="`tools/make.sh`"\ntest -n "${V:?}"',
        "train() { python3 -m lab.train; }\nfor n in 1 2; do train; done",
        "git clone --depth 1 file:///absent/acme/lab.git\ncd lab\ntest -f tools/make.sh",
        "git clone file:///absent/acme/lab.git src\nbash -n src/tools/make.sh",
        "git clone file:///absent/acme/other.git vendor\ncd vendor",
        "uv venv --python 3.12 --seed my_env\nsource my_env/bin/activate\ndeactivate",
    ],
)
def test_a_skipped_command_does_not_run_wherever_it_stands(rehearse, command):
    assert "`: skipped" in unchecked(rehearse(command))


@pytest.mark.parametrize(
    "commands",
    [
        f"{TRAIN}\n{LOGS} | grep loss",
        f"{TRAIN}\nuntil {LOGS} | grep -q loss; do sleep 0.1; done",
        f"{TRAIN}\nuntil kubectl get pods | grep -q Running; do sleep 0.1; done",
        f"{TRAIN}\n{LOGS} > out.txt\ngrep loss out.txt",
        f'{TRAIN}\nLOSS=$({LOGS} | tail -1)\ntest "${{LOSS:?}}" -lt 3',
        f"{TRAIN}\ngcloud storage ls 'gs://acme-runs/*/checkpoints/'",
        f"{TRAIN}\ngcloud storage cp gs://acme-runs/first/metrics.json .\ncat metrics.json",
        f"{TRAIN}\ngcloud storage rm -r gs://acme-runs/first",
        "python3 -m lab.train --out results\ncat results/metrics.json",
        "python3 -m lab.train | tee train.log\ngrep loss train.log",
        "while tools/make.sh; do sleep 0.1; done",
    ],
)
def test_a_command_that_needs_what_was_not_run_is_not_checked(rehearse, commands):
    outcome = rehearse(f"{commands}\necho went on", "timeout=2m")
    line = commands.count("\n") + 2
    assert f"the command at page.md:{line}: it needs what was not run" in unchecked(outcome)
    assert "went on" in outcome.log()


def test_a_faulty_workload_that_may_restart_without_end_fails_all_the_same(rehearse):
    outcome = rehearse(f"{TRAIN.replace('lab.train', 'lab.trian')} --max-restarts 100000")
    assert outcome.status == 1
    assert "lab.trian" in outcome.said


def test_a_manifest_is_rehearsed_without_its_secret_and_its_server_becomes_ready(site, rehearse):
    token = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "token"}}}
    server = {"name": "main", "image": "gcr.io/acme-ml/runner", "command": ["python3", "-m", "lab.train"]}
    server |= {"env": [token], "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    template = {"metadata": {"labels": {"app": "lab"}}, "spec": {"containers": [server]}}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "lab"}}, "template": template}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "lab"}, "spec": spec}
    site.write(json.dumps(manifest), "lab.json")
    credentials = "gcloud container clusters get-credentials big --zone europe-west4-b --project acme-ml"
    looks = "kubectl rollout status deployment/lab\nkubectl get pods -w | cat\nkubectl port-forward deploy/lab 8123:80"
    said = unchecked(rehearse(f"{credentials}\nkubectl apply -f lab.json\n{looks}"))
    assert "`kubectl port-forward`: its answer depends on what was not run" in said
    assert 'workload "lab": admitted, and not run' in said
    assert "that the cluster has the Secret hub" in said


@pytest.mark.parametrize(("prose", "status"), [("Adjust the `replicas` field to your cluster.", 0), ("", 1)])
def test_a_server_needs_room_for_all_replicas_unless_the_page_says_to_adjust_them(site, rehearse, prose, status):
    server = {"name": "main", "image": "gcr.io/acme-ml/runner", "resources": {"limits": {"google.com/tpu": "4"}}}
    server |= {"command": ["python3", "-m", "lab.train"]}
    slices = {"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice", "cloud.google.com/gke-tpu-topology": "2x2"}
    template = {"metadata": {"labels": {"app": "lab"}}, "spec": {"containers": [server], "nodeSelector": slices}}
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "lab"}}, "template": template}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "lab"}, "spec": spec}
    site.write(json.dumps(manifest), "lab.json")
    pool = f"gcloud container node-pools create tpu --cluster own {VM} --machine-type ct6e-standard-4t --num-nodes 1"
    commands = f"gcloud container clusters create own {VM}\n{pool}\nkubectl apply -f lab.json"
    outcome = rehearse(commands, then=prose)
    assert outcome.status == status, outcome.said
    assert ("needs room for 3 pods" if status else "room for 3 replicas") in outcome.said


def test_a_zone_is_set_if_a_linked_page_sets_it(site, rehearse):
    site.write("```bash\ngcloud config set compute/zone europe-west4-b\n```\n", "clusters.md")
    outcome = rehearse("xpk workload list --project acme-ml --cluster big", then="See [clusters](clusters.md).")
    assert "compute/zone is set" in unchecked(outcome)


def test_a_page_that_gives_only_gcloud_a_project_has_a_default_zone(rehearse):
    outcome = rehearse("gcloud container clusters list --project acme-ml\nxpk workload list --cluster big")
    assert "compute/zone is set" in unchecked(outcome)


@pytest.mark.parametrize(("package", "words", "status"), [("tabs", "", 0), ("other", "", 1), ("tabs", "/etc/tabs", 1)])
def test_the_systems_copy_of_a_skipped_installs_program_may_not_write_to_the_system(rehearse, package, words, status):
    program = "enable-tabs() { echo \"enable-tabs: [Errno 13] Permission denied: '/etc/tabs/a'\"; return 2; }"
    assert rehearse(f"{program}\npip install {package}\nenable-tabs {words}").status == status


def test_a_skipped_build_still_needs_a_dockerfile_that_the_project_has_elsewhere(site, rehearse):
    site.write("FROM scratch\n", "docker/lab.Dockerfile")
    assert "skipped" in unchecked(
        rehearse(f"docker build -f docker/lab.Dockerfile .\n{OTHER}\ndocker build -f lab.Dockerfile .")
    )
    outcome = rehearse("docker build -f lab.Dockerfile . # here")
    assert site.blames(outcome) and "Cause: page" in outcome.said


@pytest.mark.parametrize(("job", "status"), [("docker run -v /tmp:/out ghcr.io/acme/job train", 0), ("true", 1)])
def test_a_container_that_is_not_run_on_a_vm_may_leave_files_there(rehearse, job, status):
    joins = "sudo usermod -aG docker reader && newgrp - docker </dev/null"
    login = f"gcloud compute tpus tpu-vm ssh $TPU_NAME {VM} --command '{joins} && {job}'"
    outcome = rehearse(f"export TPU_NAME=mine\n{login}\ngcloud compute tpus tpu-vm scp mine:/tmp/loss . {VM}")
    assert outcome.status == status, outcome.said


def test_waits_end_at_once_and_the_workload_can_be_deleted(rehearse):
    waits = [
        f"xpk workload list {AT} --wait-for-job-completion job",
        "kubectl wait --for condition=Completed jobset/job --timeout 1h",
        "kubectl wait --for condition=Ready pod -l jobset.sigs.k8s.io/jobset-name=job --timeout 1h",
        "kubectl get pods --watch",
        f"{LOGS} -f --max-log-requests 256",
        f"xpk workload delete {AT} --workload job",
    ]
    assert "the command at" not in unchecked(rehearse("\n".join([TRAIN, *waits])))


@pytest.mark.parametrize(
    "build",
    [
        "tools/make.sh IMAGE=other",
        "tools/make.sh other:v1\ndocker tag other:v1 gcr.io/acme-ml/other\ndocker push gcr.io/acme-ml/other",
        "docker build -t gcr.io/acme-ml/other .\ndocker push gcr.io/acme-ml/other",
    ],
)
def test_an_image_that_a_skipped_command_names_exists(rehearse, build):
    commands = f"gcloud auth configure-docker -q\n{build}\n{TRAIN.replace('runner', 'other')}"
    assert "admitted" in unchecked(rehearse(commands))


def test_a_workload_finds_the_files_of_a_large_project(rehearse, monkeypatch):
    monkeypatch.setattr("doctorial.workspace.view.FEW_FILES", 0)
    assert "admitted" in unchecked(rehearse(f"{SUBMIT} 'python3 lab/train.py'"))
    assert rehearse(f"{SUBMIT} 'python3 -m lab.trian'").status == 1


def test_a_workload_may_run_a_file_that_only_its_image_has(rehearse):
    base = f"{XPK} --base-docker-image python:3.12 --script-dir extra"
    commands = f"mkdir -p extra/tools; touch extra/tools/own.sh\n{base} --command 'bash tools/own.sh'"
    assert "admitted" in unchecked(rehearse(commands))


@pytest.mark.parametrize("commands", ["python3 -m lab.train", f"{TRAIN}\n{LOGS}"])
def test_output_that_was_never_made_is_neither_expected_nor_updated(site, rehearse, commands):
    outcome = rehearse(f"{commands}\necho other", "retry=1s", expect("loss: 0.1"), ["--update"])
    assert "the expected output at page.md" in unchecked(outcome)
    assert "loss: 0.1" in (site.root / "page.md").read_text()


def test_the_output_of_a_command_that_ran_is_still_checked(site, rehearse):
    site.write("```console {.test}\n$ pip install lab\nInstalled\n$ echo hello\ngoodbye # here\n```\n")
    assert site.blames(site.run(cluster="dry"))


def test_a_step_that_is_meant_to_fail_or_to_serve_is_not_checked(rehearse):
    assert "the status of the command at page.md:2" in unchecked(rehearse("python3 -m lab.train bad=1", "exit=2"))
    wait = f"xpk workload list {AT} --wait-for-job-completion job"
    assert "the status of" in unchecked(rehearse(f"{TRAIN}\n{wait}", "workload=fails exit=125"))
    assert "ready= text" in unchecked(rehearse("python3 -m lab.serve", '.background ready="listening"'))


def test_the_profiles_stand_ins_come_first_and_can_call_the_emulators(site, rehearse):
    site.write(CONFIG.format(more="stand_ins: fakes"), "doctorial.yaml")
    program = site.write('#!/bin/sh\necho mine\nPATH=$DOCTORIAL_PATH exec gcloud "$@"\n', "fakes/gcloud")
    assert "not executable" in rehearse("gcloud version").said
    program.chmod(0o755)
    outcome = rehearse("gcloud version", then=expect("mine\nGoogle Cloud SDK ..."))
    assert "`gcloud`: the profile's own stand-in" in unchecked(outcome)
    assert rehearse("gcloud version", then=expect("yours")).status == 1


def test_a_page_of_which_nothing_was_left_out_passes(rehearse):
    lookup = "gcloud container clusters list --project <PROJECT_ID> --format 'value(name,location)'"
    outcome = rehearse(
        f"if false; then pip install lab; fi\n{lookup} | tr '\\t' ' '", then=expect("big europe-west4-b")
    )
    assert outcome.report["status"] == "passed", outcome.said


def test_a_kept_rehearsal_is_still_one_when_it_goes_on(site, rehearse):
    later = "```bash {.test #later}\necho done\n```\n"
    assert unchecked(rehearse(TRAIN, then=later, arguments=["--keep"]))
    assert "admitted" in unchecked(site.run("page.md", "--from", "later", cluster="dry"))


def test_every_report_says_rehearsed_and_none_says_passed(site, rehearse):
    outcome = rehearse("pip install lab", arguments=["--junit", "junit.xml"])
    assert outcome.report["pages"][0]["status"] == "rehearsed" and outcome.steps[0]["rehearsed"]
    for said in (outcome.said, *(site.command("runs", verb, "--cluster", "dry").said for verb in ("list", "show"))):
        assert "rehearsed" in said and "passed" not in said
    cases = list(ElementTree.parse("junit.xml").iter("testcase"))
    assert cases and all("rehearsed" in case.find("skipped").get("message") for case in cases)
    command = [sys.executable, "-m", "pytest", "-rs", "--tutorials", "--tutorials-cluster", "dry", "page.md"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "rehearsed" in said and "1 skipped" in said


def test_one_rehearsed_page_makes_the_run_rehearsed(site, rehearse):
    site.write("```bash {.test}\ntrue\n```\n", "plain.md")
    report = rehearse("pip install lab", arguments=["plain.md"]).report
    assert [report["status"], *(page["status"] for page in report["pages"])] == ["rehearsed", "rehearsed", "passed"]


@pytest.mark.parametrize(
    ("kind", "setting", "cause"),
    [
        ("local", {"workloads": True}, "only for emulated clusters"),
        ("emulated", {"workload": True}, "workloads"),
        ("emulated", {"workloads": "maybe"}, "true or false"),
        ("emulated", {"skip": [""]}, "start of one command"),
        ("emulated", {"skip": ["curl | sh"]}, "start of one command"),
        ("emulated", {"stand_ins": "absent"}, "not a folder"),
    ],
)
def test_a_bad_rehearsal_setting_is_refused_with_its_line(site, kind, setting, cause):
    site.write(f"clusters:\n  dry:\n    kind: {kind}\n    rehearse: {json.dumps(setting)}\n", "doctorial.yaml")
    site.step("true")
    outcome = site.run(cluster="dry")
    assert outcome.status == 2 and "doctorial.yaml:4" in outcome.said and cause in outcome.said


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
        sudo docker run someone/server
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
        (f"{TRAIN}\nkubectl apply -f absent.yaml", "Cause: page"),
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


def test_a_reader_has_what_the_page_takes_for_granted_and_agrees_to_go_on(rehearse):
    commands = "kubectl get pods\ngcloud auth configure-docker\nxpk workload list --cluster big"
    said = unchecked(rehearse("kubectl get pods", then="\nFirst create a cluster.\n"))
    assert "that kubectl has credentials" in said
    assert "no credentials" in rehearse(commands).said
    assert "that gcloud's core/project is set" in unchecked(rehearse(commands.partition("\n")[2]))


@pytest.mark.parametrize(("skipped", "cause"), [("git clone file:///absent/lab.git", "page"), ("install_all", "gap")])
def test_a_missing_file_is_a_gap_only_if_what_was_skipped_might_have_made_it(rehearse, skipped, cause):
    assert rehearse(f"{skipped}\ncd data").steps[0]["failure"]["cause"] == cause
