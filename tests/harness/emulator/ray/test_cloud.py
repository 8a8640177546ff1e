"""The cloud under Ray, without Ray: what its APIs accept, and what a machine's Python is kept from."""

import json
import subprocess
import urllib.error
import urllib.request

import pytest

from harness.emulator import pythons
from tests.harness.emulator.ray import configs
from tests.harness.emulator.reader import Reader

TPUS = "gcloud compute tpus tpu-vm"
AT = "--project $PROJECT_ID --zone $ZONE"


def create_tpu(reader, name="slice", zone="us-east5-a", **changes):
    """The error's message, if there is one."""
    pytest.importorskip("googleapiclient")
    apis = reader.ok("python -c 'import _google_cloud; print(_google_cloud.emulator)'").strip()
    url = f"{apis}/tpu.googleapis.com/v2/projects/demo-project/locations/{zone}/nodes?nodeId={name}"
    body = json.dumps(configs.tpu("v5p-16", **changes)["node_config"]).encode()
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body).close()
    except urllib.error.HTTPError as error:
        return json.load(error)["error"]["message"]
    return None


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
        ({"labels": {"Team": "a"}}, "Invalid label"),
    ],
)
def test_a_bad_tpu_is_refused(reader, changes, says):
    assert says in create_tpu(reader, **changes)
    assert reader.ok(f"{TPUS} list {AT} --format json") == "[]\n"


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
    place = {"cwd": reader.session.folder, "env": reader.environment, "text": True}
    with subprocess.Popen(["python", "-c", serve], **place, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            assert int(server.stdout.readline()) != 8265
            connect = "python -c \"import socket; socket.create_connection(('127.0.0.1', 8265))\""
            reader.ok(connect)
            assert "refused" in other.fails(connect)
            assert "already in use" in reader.fails(f'python -c "{serve}"')
            other.ok(f'python -c "{serve}"', typed="\n")
        finally:
            server.communicate("\n")
            other.session.close()


def test_without_ray_the_command_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(pythons, "harness_sites", list)
    reader = Reader(tmp_path / "project", tmp_path / "scratch")
    try:
        assert "pip install '.[ray]'" in reader.fails("ray up cluster.yaml", 127)
        assert reader.outputs("echo fine") == [["fine"], ["fine"]]
    finally:
        reader.session.close()
