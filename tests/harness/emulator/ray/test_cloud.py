"""The cloud under Ray, without Ray: what its APIs accept, and what a machine's Python is kept from."""

import json
import os
import shlex
import subprocess
import urllib.error
import urllib.request

import pytest

from doctorial.emulator.programs import write_script
from tests.harness.emulator.machines.watching import start
from tests.harness.emulator.ray import configs
from tests.harness.emulator.reader import Reader

TPUS = "gcloud compute tpus tpu-vm"
AT = "--project $PROJECT_ID --zone $ZONE"
FIRST_HOST, SECOND_HOST = "127.0.1.2", "127.0.1.3"


def post(reader, path, body):
    """The error's message, if there is one."""
    apis = reader.ok("python -c 'import _google_cloud; print(_google_cloud.emulator)'").strip()
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            apis + path, json.dumps(body).encode()
        ).close()
    except urllib.error.HTTPError as error:
        return json.load(error)["error"]["message"]
    return None


def create_tpu(reader, name="slice", zone="us-east5-a", **changes):
    pytest.importorskip("googleapiclient")
    path = f"/tpu.googleapis.com/v2/projects/demo-project/locations/{zone}/nodes?nodeId={name}"
    return post(reader, path, configs.tpu("v5p-16", **changes)["node_config"])


def launcher(reader, verb, address=FIRST_HOST, **details):
    """The command that Ray's launcher runs in place of ssh."""
    return shlex.join([str(reader.scratch / "bin/.on-nodes/ray-ssh"), verb, address, json.dumps(details)])


def start_container(reader, dockerfile="FROM python:3.11-slim\nRUN apt-get install -y rsync", options=""):
    create_tpu(reader)
    reader.write({"Dockerfile": dockerfile, "baked.txt": ""})
    reader.ok(configs.PREPARE)
    reader.ok(f"{TPUS} ssh slice {AT} --command 'gcloud auth configure-docker {configs.REGISTRY} --quiet'")
    return reader.run(launcher(reader, "start", name="ray", image=configs.IMAGE, options=options))


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"zone": "us-east5-b"}, "v5p is offered in us-east5-a"),
        ({"acceleratorType": "v5p-17"}, '"v5p-17" was not found'),
        ({"acceleratorType": "v5p-32"}, "RESOURCE_EXHAUSTED"),
        ({"runtimeVersion": "v2-alpha-tpu5"}, "Did you mean v2-alpha-tpuv5?"),
        ({"runtimeVersion": "tpu-vm-base"}, "not modelled"),
        ({"schedulingConfig": {"preemptable": True}}, 'Unknown name "preemptable"'),
        ({"networkConfig": {"subnetwork": "private"}}, "'private' was not found"),
        ({"networkConfig": {"subnetwork": "regions/us-west4/subnetworks/default"}}, "is in us-west4"),
        ({"labels": {"Team": "a"}}, "Invalid label"),
    ],
)
def test_a_bad_tpu_is_refused(reader, changes, says):
    assert says in create_tpu(reader, **changes)
    assert reader.ok(f"{TPUS} list {AT} --format json") == "[]\n"


@pytest.mark.parametrize(
    ("disk", "says"),
    [
        ({"diskSizeGb": 50}, "no sourceImage"),
        ({"sourceImage": "image", "diskType": "pd-ssd"}, "not the path of a disk type"),
        ({"sourceImage": "image", "diskType": "zones/us-east5-a/diskTypes/pd-sdd"}, "not the path of a disk type"),
    ],
)
def test_a_bad_boot_disk_is_refused(reader, disk, says):
    body = {"name": "head", "machineType": "n2-standard-8", "disks": [{"boot": True, "initializeParams": disk}]}
    assert says in post(reader, "/compute.googleapis.com/projects/demo-project/zones/us-east5-a/instances", body)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"dockerfile": "FROM python:3.11-slim"}, "rsync: command not found"),
        ({"options": "--net=host"}, "Ray passes --net=host itself"),
        ({"options": "--ulimit nofile:65536"}, 'for "--ulimit" flag'),
        ({"options": "--shm-size=large"}, 'for "--shm-size" flag'),
        ({"options": "--gpus all"}, "not modelled"),
    ],
)
def test_a_container_that_the_real_launcher_could_not_use_does_not_start(reader, changes, says):
    started = start_container(reader, **changes)
    assert started.returncode and says in started.stderr


@pytest.mark.parametrize(("base", "status"), [("python:3.11-slim", 127), ("python:3.11", 0)])
def test_a_container_sets_up_another_host_only_if_its_image_has_ssh(reader, base, status):
    started = start_container(reader, f"FROM {base}\nRUN apt-get install -y rsync", "--shm-size=1.5gb --ulimit core=-1")
    assert started.returncode == 0, started.stderr
    reach = launcher(reader, "find", SECOND_HOST)
    assert reader.run(f"{TPUS} ssh slice {AT} --command {shlex.quote(f'docker exec ray {reach}')}").returncode == status


def test_only_a_preemptible_tpu_is_preempted_and_it_stays_listed(reader):
    assert create_tpu(reader, "spot") is create_tpu(reader, "firm", schedulingConfig={}) is None
    preempt = f"gcloud alpha compute tpus tpu-vm simulate-maintenance-event {AT}"
    reader.ok(f"{preempt} spot --workers 0,1")
    assert "not modelled" in reader.fails(f"{preempt} firm")
    assert reader.ok(f"{TPUS} list {AT} --format 'value(name,state)'") == "spot\tPREEMPTED\nfirm\tREADY\n"


def test_each_host_has_its_own_identity_and_folders(reader):
    create_tpu(reader)
    url = "http://metadata.google.internal/computeMetadata/v1/instance/attributes/agent-worker-number"
    code = f"import _google_cloud; print(_google_cloud.redirected('{url}'))"
    reader.environment["ASK"] = f'curl -s -H "Metadata-Flavor: Google" "$(python3 -c "{code}")" > /tmp/number'
    reader.ok(f'{TPUS} ssh slice {AT} --worker all --command "$ASK"')
    assert [reader.ok(f"{TPUS} ssh slice {AT} --worker {n} --command 'cat /tmp/number'") for n in (0, 1)] == ["0", "1"]
    assert "answer 42" in reader.ok(f"{TPUS} ssh slice {AT}", typed="echo answer $((6 * 7)); exit\n")


def test_two_runs_each_have_their_own_dashboard_port(reader, tmp_path):
    other = Reader(tmp_path / "other-project", tmp_path / "other-scratch")
    serve = (
        "import socket; s = socket.create_server(('localhost', 8265)); print(s.getsockname()[1], flush=True); input()"
    )
    server = start(reader, f'exec python -c "{serve}"', subprocess.PIPE, stdin=subprocess.PIPE)
    try:
        assert int(server.keeper.stdout.readline()) != 8265
        connect = "python -c \"import socket; socket.create_connection(('127.0.0.1', 8265))\""
        reader.ok(connect)
        assert "refused" in other.fails(connect)
        assert "already in use" in reader.fails(f'python -c "{serve}"')
        other.ok(f'python -c "{serve}"', typed="\n")
    finally:
        server.stop(0)
        server.keeper.stdin.close()
        server.keeper.stdout.close()
        other.session.close()


def test_port_8265_of_a_nodes_address_is_never_this_machines(reader):
    """The hook stops the program before it connects."""
    hook = "lambda event, details: event == 'socket.connect' and details[0] is s and sys.exit(print(*details[1]))"
    code = f"import socket, sys; s = socket.socket(); sys.addaudithook({hook}); s.connect((sys.argv[1], 8265))"
    dashboard, node = (reader.ok(f'python -c "{code}" {host}').split() for host in ("localhost", FIRST_HOST))
    assert node[0] == "127.0.0.1" and node[1] not in ("8265", dashboard[1])
    assert f"connect-to = :8265:127.0.0.1:{node[1]}\n" in reader.ok("cat ~/.curlrc")
    reader.fails(f"curl -s {FIRST_HOST}:8265", 7)


def test_ssh_to_a_nodes_address_is_refused_and_any_other_is_passed_on(tmp_path, monkeypatch):
    (tmp_path / "ssh").write_text('#!/bin/sh\necho "ours: $*"')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    reader = Reader(tmp_path / "project", tmp_path / "scratch")
    try:
        assert reader.ok("ssh -T git@example.invalid") == "ours: -T git@example.invalid\n"
        assert "not modelled" in reader.fails(f"ssh -i key.pem ubuntu@{FIRST_HOST} true")
    finally:
        reader.session.close()


def test_an_environment_that_the_page_activates_does_not_bring_its_own_ray(reader):
    pytest.importorskip("ray")
    reader.reopen(installed=["ray"])
    reader.write({"venv/bin/ray": "#!/bin/sh\necho unconfined", "script.sh": "ray stop"})
    said = reader.ok('chmod +x venv/bin/ray; PATH="$PWD/venv/bin:$PATH"; hash ray; ray stop; bash script.sh')
    assert said == 2 * "Did not find any active Ray processes.\n"
    write_script(reader.scratch / "stand-ins/ray", "echo the profiles own")
    assert reader.ok("ray --version") == "the profiles own\n"


def test_without_ray_the_command_says_how_to_install_it(reader):
    assert 'installed: ["ray[default]"]' in reader.fails("ray up cluster.yaml", 127)
