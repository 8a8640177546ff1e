"""The JobSet that our xpk submits, beside the one that the real xpk writes in a dry run."""

import json
import subprocess
import sys

import pytest
import yaml

from doctorial.clusters.real import kinds
from doctorial.clusters.real.hidden_failures import watch_scripts
from doctorial.clusters.real.journal import Record, fingerprint
from doctorial.shell.pod_failures import reports_in

pytestmark = pytest.mark.conformance
pytest.importorskip("xpk")
GRACE = "terminationGracePeriodSeconds"


def real_manifest(reader, arguments):
    """It runs in the session, so any gcloud or kubectl that it calls is ours, and its only proxy is on loopback."""
    offline = "TELEMETRY_ENABLED=false DEPENDENCY_AUTO_DOWNLOAD=false https_proxy=$STORAGE_EMULATOR_HOST"
    reader.environment["REAL_PYTHON"] = sys.executable
    flags = "--dry-run --skip-validation --project-number 1 --output-manifest-file real.yaml"
    reader.ok(f'{offline} "$REAL_PYTHON" -m xpk.main workload {arguments} {flags}')
    return (reader.session.folder / "real.yaml").read_text()


def essentials(jobset):
    spec, jobs = jobset["spec"], {}
    for replicated in spec["replicatedJobs"]:
        job = replicated["template"]["spec"]
        pod = job["template"]["spec"]
        (container,) = pod["containers"]
        rules = job.get("podFailurePolicy", {}).get("rules", [])
        jobs[replicated["name"]] = {
            "size": (replicated["replicas"], job["parallelism"], job["completions"]),
            "labels": job["template"].get("metadata", {}).get("labels", {}),
            "pod": [pod.get(key) for key in ("nodeSelector", "restartPolicy", "priorityClassName", GRACE)],
            "container": (container["name"], container["image"]),
            "chips": str(container.get("resources", {}).get("limits", {}).get("google.com/tpu")),
            "restart": [(rule["onExitCodes"]["operator"], sorted(rule["onExitCodes"]["values"])) for rule in rules],
        }
    restarts = spec.get("failurePolicy", {}).get("maxRestarts", 0)
    identity = (jobset["apiVersion"], jobset["kind"], jobset["metadata"]["name"], jobset["metadata"]["labels"])
    return identity, restarts, spec.get("ttlSecondsAfterFinished"), jobs


@pytest.mark.parametrize(
    "arguments",
    [
        "create",
        "create --max-restarts 3 --restart-on-exit-codes 1,5-7 --priority high --docker-name main -tgps 9",
        "create --env A=1 --env 'B=two words' --env 'C=tab\\there' --ttl-seconds-after-finished 60",
        "create --env-file vars",
        "create-pathways --max-restarts 3 --env A=1",
    ],
)
def test_the_jobset_and_the_pods_variables_are_the_real_ones(reader, arguments):
    reader.write({"vars": "\ufeffFIRST=1\r\n# note\r\nA='quoted'\r\nZONE\r\nexport B=2\r\n C=3\nD=x=y \n"})
    arguments += " --workload job $ON_BASE --command env"
    real = yaml.safe_load(real_manifest(reader, arguments))
    reader.ok(f"xpk workload {arguments}")
    ours = json.loads(reader.ok("kubectl get jobset job -o json"))
    assert essentials(ours) == essentials(real)

    def declared(jobset):
        pod = jobset["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]
        return {variable["name"]: variable.get("value") for variable in pod["containers"][0]["env"] or []}

    printed = next(iter(reader.ended().logs.values())).read_text().split("\n")
    actual = dict(line.partition("=")[::2] for line in printed)
    assert declared(ours).items() <= declared(real).items()
    for name, value in declared(real).items():
        head = "job-pathways-head-0-0.job"
        assert actual[name] == (head if value is None else value.replace("$(PATHWAYS_HEAD)", head))


@pytest.mark.parametrize("flags", ["--command 'echo 1\necho 2'", """--command true --env 'A={"k": 1}'"""])
def test_what_we_refuse_as_broken_yaml_is_broken_in_the_real_manifest(reader, flags):
    arguments = f"create --workload job $ON_BASE {flags}"
    with pytest.raises(yaml.YAMLError):
        yaml.safe_load(real_manifest(reader, arguments))
    assert "YAML" in reader.fails(f"xpk workload {arguments}")


@pytest.mark.parametrize("verb", ["create", "create-pathways"])
def test_a_real_run_knows_the_real_jobset_by_its_command_and_counts_its_chips(reader, verb):
    reader.environment["COMMAND"] = command = """python3 -m x  a="b c" d='é' && echo $HOME \\n"""
    arguments = f'{verb} --workload job $ON_BASE --num-slices 3 -tgps 9 --command "$COMMAND"'
    real = yaml.safe_load(real_manifest(reader, arguments))
    own, other = (Record("1", "job", "default", "xpk", 0, *fingerprint(text)) for text in (command, f"{command}2"))
    assert own.is_run_by(kinds.scripts(real)) and not other.is_run_by(kinds.scripts(real))
    assert kinds.chips(real) == 24
    assert kinds.grace_seconds(real) >= 9


@pytest.mark.parametrize(("command", "reported"), [("ls nothing | tee log", ["ls nothing"]), ("echo a; echo b", [])])
def test_the_real_script_around_a_command_adds_no_failure_and_hides_none(reader, tmp_path, command, reported):
    real = yaml.safe_load(real_manifest(reader, f"create --workload job $ON_BASE --command '{command}'"))
    (container,) = kinds.main_containers(real)
    container["terminationMessagePath"] = str(message := tmp_path / "message")
    message.touch()
    assert [entry.fidelity for entry in watch_scripts(real, "job")] == ["replaced"]
    subprocess.run(container["command"], cwd=tmp_path, check=True)
    assert [report.command[1] for report in reports_in(message.read_text())] == reported
