import io
import socket

import pytest

EAST = ("--region", "us-east5")


def labels(cluster, kind):
    return {"ray-cluster-name": cluster, "ray-node-type": kind, "ray-node-status": "up-to-date"}


def vm(name, cluster="trainer-us-east5"):
    return {"name": name, "machineType": "z/n2", "status": "RUNNING", "labels": labels(cluster, "head")}


def tpu(name, state, cluster="trainer-us-east5", kind="v5p-16"):
    hosts = [{"ipAddress": f"{name}-{number}"} for number in range(2 if kind == "v5p-16" else 1)]
    described = {"name": f"projects/p/nodes/{name}", "state": state, "acceleratorType": kind}
    return described | {"networkEndpoints": hosts, "labels": labels(cluster, "worker")}


@pytest.fixture
def stopped(project):
    project.run("update-configs")
    project.answer("instances list", [vm("their-head", "trainer-us-east5-2"), {"name": "unlabelled"}])
    return project


@pytest.fixture
def running(stopped):
    stopped.answer("instances list", [vm("head"), vm("their-head", "trainer-us-east5-2")])
    ours = [tpu("big", "READY"), tpu("small", "READY", kind="v5p-8"), tpu("gone", "PREEMPTED")]
    stopped.answer("tpu-vm list", [*ours, tpu("their-gone", "PREEMPTED", "other"), tpu("their-big", "READY", "other")])
    return stopped


@pytest.mark.parametrize("command", ["stop-cluster", "restart-cluster", "clean-preempted-tpus", "clean-tpu-processes"])
@pytest.mark.parametrize("typed", ["", "n\n", "\n"])
def test_nothing_is_destroyed_without_a_yes(running, monkeypatch, command, typed):
    running.answer("holder", "holder 12 python3")
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    said = running.run(*EAST, command, status=1)
    assert "[y/N]" in said and "nothing was changed" in said and "their" not in said
    assert running.calls("delete") + running.calls("ray down") + running.calls("kill") == []


def test_stopping_deletes_what_ray_leaves_and_only_this_clusters(running):
    running.answer("ray down", "no ssh", status=1)
    running.run(*EAST, "stop-cluster", "--yes")
    assert [call.partition("delete ")[2].split()[0] for call in running.calls("delete")] == [
        *("head", "big", "small", "gone")
    ]


def test_a_machine_that_cannot_be_deleted_fails_the_stop(running):
    running.answer("delete big", "PERMISSION_DENIED", status=1)
    assert "PERMISSION_DENIED" in running.run(*EAST, "stop-cluster", "--yes", status=1)
    assert running.calls("delete small")


def test_only_this_clusters_preempted_tpus_are_deleted(running):
    assert "would delete 1 TPU" in running.run(*EAST, "clean-preempted-tpus", "--dry-run")
    assert running.calls("delete") == []
    running.run(*EAST, "clean-preempted-tpus", "--yes")
    assert [call.split()[5] for call in running.calls("delete")] == ["gone"]


def test_processes_are_sought_only_on_this_clusters_ready_tpus_of_the_type(running):
    running.answer("holder", "holder 12 python3")
    assert "would end 2 processes" in running.run(*EAST, "clean-tpu-processes", "--dry-run", "--tpu-type", "v5p-16")
    assert [call.split()[5] for call in running.calls(" ssh ")] == ["big", "big"]
    assert "Did you mean v5p-16?" in running.run(*EAST, "clean-tpu-processes", "--tpu-type", "v5p16", status=2)


def test_a_host_that_cannot_be_reached_is_not_reported_as_clean(running):
    running.answer("ssh small", "Connection timed out", status=255)
    assert "small, worker 0: Connection timed out" in running.run(*EAST, "clean-tpu-processes", status=1)


def test_ssh_finds_a_host_by_address_and_no_other_clusters_tpu(running):
    running.run(*EAST, "ssh-tpu", "big-1", "--", "echo", "a b")
    assert running.calls(" ssh big ")[0].endswith("--worker 1 --command=echo 'a b'")
    assert "It has big, small, gone" in running.run(*EAST, "ssh-tpu", "their-big", status=2)


def test_a_running_cluster_is_not_started_again(running):
    assert "already running" in running.run(*EAST, "start-cluster")
    assert running.calls("ray up") == []


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("print-access-token", "application-default login"),
        ("images describe", "docker push us-east5-"),
        ("secrets describe", "create hf-token"),
        ("buckets", "gs://east "),
    ],
)
def test_a_restart_that_could_not_start_leaves_the_cluster_up(running, call, advice):
    running.answer(call, "NOT_FOUND", status=1)
    assert advice in running.run(*EAST, "restart-cluster", "--yes", status=2)
    assert running.calls("ray down") == []


def test_only_a_bucket_in_another_region_gets_a_warning(stopped):
    assert "warning" not in stopped.run(*EAST, "start-cluster")
    said = stopped.run("--region", "europe-west4", "start-cluster")
    assert "warning: gs://east is in us-east5, and the cluster is in europe-west4" in said


def test_a_failed_start_says_that_the_head_may_be_billed(stopped):
    stopped.answer("ray up", "quota", status=1)
    assert "The head may be running" in stopped.run(*EAST, "start-cluster", status=1)


@pytest.mark.parametrize(
    "command", ["get-status", "list-jobs", "monitor-cluster", "show-logs", "ssh-head", "submit-job -- true"]
)
def test_a_stopped_cluster_is_named_as_such(stopped, command):
    assert "trainer-us-east5 is not running" in stopped.run(*EAST, *command.split(), status=1)


def test_a_busy_dashboard_port_is_refused(running):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert f"cannot use port {port}" in running.run(*EAST, "open-dashboard", "--port", str(port), status=2)


def test_a_tunnel_that_fails_shows_why(running):
    running.answer("ray dashboard", "ssh: Connection timed out", status=1)
    said = running.run(*EAST, "list-jobs", status=1)
    assert "cannot reach the dashboard of trainer-us-east5" in said and "Connection timed out" in said
