"""Real Ray on the emulated cloud. The tests share one cluster, and the last takes it down."""

import json
import shlex
import socket
from pathlib import Path

import psutil
import pytest

from doctorial.emulator.stand_ins.relay import relay_folder
from tests.harness.emulator.machines.watching import start, started_in
from tests.harness.emulator.ray import configs
from tests.harness.emulator.reader import Reader, until

pytestmark = [pytest.mark.ray, pytest.mark.slow]
TPUS = "gcloud compute tpus tpu-vm"
ON_SLICE = "ray job submit --working-dir job -- python on_slice.py"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("ray")
    folder = tmp_path_factory.mktemp("a-folder-whose-path-is-far-too-long-for-a-unix-socket")
    reader = Reader(folder / "project", folder / "scratch", installed=configs.INSTALLED)
    reader.environment |= {"RAY_API_SERVER_ADDRESS": "http://localhost:8265"}
    try:
        settings = configs.config(idle_timeout_minutes=0.25, file_mounts={"~/mounted": "job"})
        reader.write({"job/on_slice.py": Path(__file__).with_name("on_slice.py").read_text()})
        configs.prepare(reader, settings, f"{configs.DOCKERFILE}RUN pip install 'jax[tpu]'")
        reader.ok("ray up -y cluster.yaml")
        reader.dashboard = start(reader, "ray dashboard cluster.yaml")
        until(lambda: reader.run("curl -s localhost:8265").returncode == 0)
        yield reader
    finally:
        reader.session.close()
    reader.dashboard.wait(60)


def tpus(reader, state):
    wanted = f"labels.ray-cluster-name=demo AND state={state}"
    return reader.ok(f"{TPUS} list --filter '{wanted}' --format 'value(name.basename())'").split()


def on_head(reader, command):
    return reader.ok(f"ray exec cluster.yaml {shlex.quote(command)} 2>/dev/null").splitlines()


def test_the_head_is_an_instance_with_rays_labels(cluster):
    (head,) = json.loads(cluster.ok("gcloud compute instances list --filter labels.ray-node-type=head --format json"))
    assert (head["status"], head["labels"]["ray-node-status"]) == ("RUNNING", "up-to-date")
    assert cluster.ok("gcloud compute instances list --filter labels.ray-cluster-name=other --format json") == "[]\n"
    assert head["networkInterfaces"][0]["networkIP"] in cluster.ok("ray get-head-ip cluster.yaml")


def test_a_command_runs_in_the_image_with_the_configs_settings_and_none_of_the_pages(cluster):
    lines = on_head(cluster, "cat baked.txt; ls ~/mounted; echo $GREETING, $WORD, ${BUCKET-unset}; ray status")
    assert {"from the image", "on_slice.py", "good day, sesame, unset", " 1 head"} <= set(lines)
    assert "Command failed" in cluster.fails("ray exec cluster.yaml 'exit 3'")


def test_the_provider_reads_back_a_label_that_it_has_just_set(cluster):
    """Otherwise the autoscaler may set up a new slice twice, and the job on it loses its hosts."""
    program = """
import pathlib, yaml
from ray.autoscaler._private.gcp.node_provider import GCPNodeProvider
config = yaml.safe_load(pathlib.Path("~/ray_bootstrap_config.yaml").expanduser().read_text())
provider = GCPNodeProvider(config["provider"], config["cluster_name"])
(head,) = provider.non_terminated_nodes({"ray-node-type": "head"})
provider.set_node_tags(head, {"note": "new"})
print("note:", provider.node_tags(head).get("note"))
"""
    assert "note: new" in on_head(cluster, f"python -c {shlex.quote(program)}")


def test_files_go_to_the_head_and_back(cluster):
    cluster.ok("ray rsync-up cluster.yaml baked.txt /tmp/up.txt; ray rsync-down cluster.yaml /tmp/up.txt down.txt")
    assert cluster.ok("cat down.txt") == "from the image\n"


def test_the_reader_reaches_the_cluster_only_through_the_tunnel(cluster):
    assert "Could not find any running Ray instance" in cluster.fails("ray status")
    assert "No Ray cluster" in cluster.fails("ray status --address localhost:6379")
    version = 'curl -sf -H "Authorization: Bearer $(cat ~/.ray/auth_token)" localhost:8265/api/version'
    assert "ray_version" in cluster.ok(version)


def test_a_busy_port_fails_the_dashboard(cluster):
    assert "8265: Address already in use" in cluster.fails("ray dashboard cluster.yaml")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "already in use" in cluster.fails(f"ray dashboard cluster.yaml --port {busy.getsockname()[1]}")


def test_a_job_that_nobody_waits_for_is_a_workload(cluster):
    assert "failed" in cluster.fails("ray job submit -- false")
    assert not cluster.session.workloads()
    cluster.ok("ray job submit --no-wait --submission-id doomed -- bash -c 'echo last words; exit 3'")
    job = cluster.ended()
    assert (job.name, job.state) == ("doomed", "failed")
    assert "exit code 3" in job.reason
    assert "last words" in job.logs["driver"].read_text()


def test_stopping_a_job_first_waits_for_it_where_a_reader_would(cluster):
    cluster.session.hold_deletions(lambda _: cluster.session.workloads()[-1].state == "running")
    cluster.ok("ray job submit --no-wait --submission-id late -- bash -c 'sleep 6; exit 4'; ray job stop late")
    cluster.session.hold_deletions(lambda _: False)
    assert cluster.ended().state == "failed"


def test_a_slice_comes_from_zero_is_preempted_is_replaced_and_goes(cluster):
    assert tpus(cluster, "READY") == []
    hold = "import on_slice, ray, time; print(ray.get(on_slice.hold.remote()))"
    cluster.ok(f"ray job submit --no-wait --submission-id hold --working-dir job -- python -c '{hold}'")
    until(lambda: tpus(cluster, "READY"))
    (first,) = tpus(cluster, "READY")
    holders = "sudo find /proc/[0-9]*/fd -lname '/dev/accel*' 2>/dev/null | wc -l"
    ask = f"{TPUS} ssh {first} --worker %s --command {shlex.quote(holders)}"
    until(lambda: cluster.ok(ask % 0) == "1\n")
    assert cluster.ok(ask % 1) == "0\n"
    assert (
        cluster.ok(f"{TPUS} ssh {first} --worker all --command 'docker exec ray printenv GREETING'") == 2 * "good day\n"
    )
    listening = {each.laddr.ip for p in started_in(cluster.scratch) for each in listeners(p)}
    assert listening
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

    on_slice = [process for process in started_in(cluster.scratch) if has_chips(process)]
    cluster.ok(f"gcloud alpha compute tpus tpu-vm simulate-maintenance-event {first}")
    assert on_slice
    assert not any(process.is_running() for process in on_slice)
    assert "PREEMPTED" in cluster.fails(f"{TPUS} ssh {first} --command true")
    assert cluster.ended().state == "failed"

    lines = cluster.ok(f"{ON_SLICE} jax").splitlines()
    assert {"host 0 2x2x2 sesame mesh 0 8", "host 1 2x2x2 sesame mesh 1 8"} <= set(lines)
    until(lambda: not tpus(cluster, "READY"))
    assert tpus(cluster, "PREEMPTED") == [first]
    assert cluster.ok(f"{TPUS} delete {first} --quiet; {TPUS} list --format json") == "[]\n"


def listeners(process):
    try:
        return [each for each in process.net_connections() if each.status == "LISTEN"]
    except psutil.Error:
        return []


def has_chips(process):
    try:
        return "DOCTORIAL_TPU_WORKER" in process.environ()
    except psutil.Error:
        return False


def test_down_waits_for_a_job_where_a_reader_would_ends_every_process_and_keeps_the_logs(cluster):
    asked = relay_folder(cluster.scratch / "cloud") / "asked"

    def must_wait(_):
        asked.touch()  # the job ends only now, so a `ray down` that does not ask cuts it short
        return cluster.session.workloads()[-1].state == "running"

    cluster.session.hold_deletions(must_wait)
    job = f"until [ -e {asked} ]; do sleep 0.1; done; sleep 3; exit 4"
    cluster.ok(f"ray job submit --no-wait --submission-id last -- bash -c '{job}'; ray down -y cluster.yaml")
    assert cluster.session.workloads()[-1].state == "failed"
    assert cluster.dashboard.wait(60)
    assert started_in(cluster.scratch) == []
    assert "not found" in cluster.fails("ray exec cluster.yaml true")
    logs = "".join(path.read_text() for path in cluster.session.machine_logs().values())
    assert "Ray runtime started" in logs
    assert "Autoscaler status" in logs
    assert cluster.session.unmodelled() == []
    assert "Ray" in cluster.ledger("real")
