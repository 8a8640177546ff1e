import signal
import subprocess

import pytest

from tests.harness.emulator.machines.watching import start, started_in
from tests.harness.emulator.reader import until

CREATE = "xpk workload create --workload job"
WAIT = "xpk workload list $AT --wait-for-job-completion"


def states(reader):
    return [workload.state for workload in reader.session.workloads()]


def test_each_host_runs_the_command_in_a_folder_of_its_own(reader):
    command = (
        "echo $TPU_WORKER_ID $TPU_WORKER_HOSTNAMES; echo $TPU_WORKER_ID | tee -a f >> /tmp/f; sleep .2; cat f /tmp/f"
    )
    assert reader.outputs(command) == [[f"{id} 127.0.0.1,127.0.0.1", id, id] for id in "01"]


def test_a_pod_has_neither_the_pages_variables_nor_its_files_nor_its_tools(reader):
    reader.write({"train.py": ""})
    reader.environment["GREETING"] = "hi"
    reader.outputs(f'test -z "$GREETING" && test ! -e train.py && test ! -e {reader.session.folder}/train.py')
    said, status = reader.outputs("gcloud version || echo $?")[0]
    assert said.endswith("gcloud: command not found") and status == "127"


def test_variables_come_by_flag_or_file(reader):
    assert reader.outputs('echo "$A|$B"', "$ON_BASE --env 'A=x y=z' --env 'B=$(A)!'")[0] == ["x y=z|x y=z!"]
    reader.write({"vars": "# note\r\nA=1\r\nZONE\r\nexport B=2\r\n"})
    assert reader.outputs('echo "$A|$ZONE|$B"', "$ON_BASE --env-file vars")[0] == ["1|us-east5-a|"]


def test_env_file_lines_that_xpk_misreads_are_pointed_out(reader):
    reader.write({"vars": "export A=1\nB=2 # two\n"})
    said = reader.ok(f"{CREATE} $ON_BASE --env-file vars --command true 2>&1")
    assert "vars:1: xpk silently skips" in said and "vars:2: xpk keeps comments" in said


def test_the_script_folder_is_added_to_a_base_image(reader):
    reader.write({"src/main.py": "print('hello')", "src/big": "", "src/.dockerignore": "big"})
    flags = "$SLICE --base-docker-image $BASE_IMAGE --script-dir src"
    assert reader.outputs("python3 main.py; ls /app", flags)[0] == ["hello", "main.py"]
    assert reader.outputs("python3 src/main.py", "$SLICE")[0] == ["hello"]


@pytest.mark.parametrize(
    ("script", "status", "says"),
    [
        ("xpk workload list --project $PROJECT_ID --cluster $GKE_CLUSTER", 1, "--zone"),
        ("xpk workload list $AT --cluster other", 1, "Did you mean demo-cluster"),
        (f"{WAIT} absent", 1, "does not exist"),
        ("xpk workload delete $AT --workload absent", 1, "not found"),
        (f"{CREATE}_1 $ON_BASE --command true", 2, "invalid name"),
        (f"{CREATE} $ON_BASE --command true --tpu-type v6e-8", 1, "not present on the cluster"),
        (f"{CREATE} $ON_BASE --command true --num-slices 2", 1, "only contains 2"),
        (f"{CREATE} $ON_BASE --command true --env A", 1, "VARIABLE=value"),
        (f"""{CREATE} $ON_BASE --command true --env 'A={{"k": 1}}'""", 1, "does not escape"),
        (f"echo UNSET > f; {CREATE} $ON_BASE --command true --env-file f", 1, "f:1: Variable UNSET"),
        (f"{CREATE} $ON_BASE --command true --env-file absent", 1, "No such file"),
        (f"{CREATE} $ON_BASE --command true --script-dir .", 1, "can not be used together"),
        (f"{CREATE} $ON_BASE --command true --max-restarts many", 1, "whole number"),
        (f"{CREATE} $ON_BASE --command 'echo 1\necho 2'", 1, "line break"),
        (f"{CREATE} $SLICE --command true --script-dir absent", 2, "not a directory"),
        ("xpk workload create-pathways --workload job $ON_BASE", 1, "--command"),
        (f"xpk workload create-pathways --workload {'a' * 23} $ON_BASE --command true", 1, "22 characters"),
        (
            f"docker pull $BASE_IMAGE; docker tag $BASE_IMAGE gcr.io/$PROJECT_ID/new;"
            f" {CREATE} $SLICE --docker-image gcr.io/$PROJECT_ID/new --command true",
            1,
            "built but never pushed",
        ),
    ],
)
def test_what_xpk_refuses_submits_nothing(reader, script, status, says):
    assert says in reader.fails(script, status)
    assert (reader.session.workloads(), reader.session.unmodelled()) == ([], [])


def test_an_image_without_its_registry_is_submitted_and_can_never_start(reader):
    reader.submit("true", "$SLICE --docker-image base")
    (workload,) = reader.session.workloads()
    assert (workload.state, workload.blamed_flag) == ("failed", "--docker-image")
    assert workload.fix == "The registry holds gcr.io/demo-project/base. Did you mean that?"
    assert reader.ok("kubectl get pods").count("ImagePullBackOff") == 2
    reader.submit("true", name="next")
    assert "holds the slice" in reader.fails(f"{WAIT} next", 124)
    reader.ok(f"xpk workload delete $AT --workload job; {WAIT} next")
    assert states(reader) == ["failed", "succeeded"]


def test_when_one_host_dies_the_others_are_stopped(reader):
    reader.submit("if [ $TPU_WORKER_ID = 0 ]; then sleep 600 & wait; fi; tail -f /dev/null || echo out of luck; exit 3")
    until(lambda: started_in(reader.scratch, "sleep") and started_in(reader.scratch, "tail"))
    (sleeper,), (waiter,) = started_in(reader.scratch, "sleep"), started_in(reader.scratch, "tail")
    waiter.kill()
    reader.fails(f"{WAIT} job", 125)
    workload = reader.ended()
    assert (workload.state, workload.reason, workload.failed_host) == (
        "failed",
        "host-1 exited with status 3",
        "host-1",
    )
    assert "out of luck" in workload.logs["host-1"].read_text()
    assert not sleeper.is_running()


@pytest.mark.parametrize(
    ("status", "flags", "starts"),
    [(42, "", 1), (42, "--max-restarts 2", 3), (1, "--max-restarts 2", 1), (7, "--max-restarts 1 --restart-on 5-9", 2)],
)
def test_only_some_statuses_restart_a_workload(reader, status, flags, starts):
    reader.submit(f"test $TPU_WORKER_ID = 1 || exit {status}", f"$ON_BASE {flags}")
    assert reader.ended().logs["host-0"].read_text().count("XPK Start") == starts
    assert reader.ok("kubectl logs job/job-slice-job-0").count("XPK Start") == 1
    assert states(reader) == ["failed"]


def test_a_duplicate_is_replaced_only_with_consent(reader):
    reader.submit("sleep 600")
    again = f"{CREATE} $ON_BASE --command true"
    assert "already exists" in reader.fails(again, typed="\n")
    assert "nobody answered" in reader.fails(again)
    assert states(reader) == ["running"]
    reader.ok(f"{again}; {WAIT} job; {again} --quiet; {WAIT} job", typed="what\ny\n")
    assert states(reader) == ["deleted", "succeeded", "succeeded"]
    assert len({workload.id for workload in reader.session.workloads()}) == 3


def test_workloads_queue_for_the_slice(reader):
    reader.submit("sleep 600", name="first")
    reader.submit("true", name="second")
    queued = reader.ok("xpk workload list $AT --filter-by-status QUEUED")
    assert "second" in queued and "first" not in queued
    reader.fails(f"{WAIT} second --timeout 0", 124)
    assert "Skipping" in reader.ok("xpk workload delete $AT", typed="n\n")
    assert "Finished" in reader.ok(f"xpk workload delete $AT --filter-by-job fir --force; {WAIT} second")
    assert states(reader) == ["deleted", "succeeded"]


def test_ctrl_c_ends_a_wait_and_leaves_the_workload(reader):
    reader.submit("sleep 600")

    def allow_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    wait = start(reader, f"exec {WAIT} job", subprocess.PIPE, preexec_fn=allow_interrupts)
    with wait.keeper.stdout as output:
        output.readline()
        wait.send_signal(signal.SIGINT)
        assert wait.wait(60) == 128 + signal.SIGINT
    assert states(reader) == ["running"]


def test_closing_ends_every_host(reader):
    reader.submit("trap '' TERM; sleep 600 & wait")
    until(lambda: len(started_in(reader.scratch, "sleep")) == 2)
    sleepers = started_in(reader.scratch, "sleep")
    reader.session.close()
    assert not any(sleeper.is_running() for sleeper in sleepers)


def test_hosts_form_one_mesh_with_a_bare_initialize_and_listen_on_loopback(reader):
    pytest.importorskip("jax")
    program = """
import jax, psutil
from jax.experimental import multihost_utils
jax.distributed.initialize()
total = multihost_utils.process_allgather(jax.process_index() + 1).sum()
addresses = {c.laddr.ip.split(":")[-1] for c in psutil.Process().net_connections() if c.status == "LISTEN"}
print("\\nmesh", jax.device_count(), jax.local_device_count(), total, addresses - {"127.0.0.1"})
"""
    reader.write({"mesh.py": program})
    for lines in reader.outputs("JAX_PLATFORMS=tpu python3 mesh.py", "$SLICE --base-docker-image $BASE_IMAGE"):
        assert "mesh 8 4 3 set()" in lines


def test_a_host_calls_its_coordinator_only_once_that_listens(reader):
    pytest.importorskip("jax")
    program = """
import socket, threading
from jax._src.lib import _jax
(coordinator := socket.socket()).bind(("127.0.0.1", 0))
threading.Timer(0.5, coordinator.listen).start()
_jax.get_distributed_runtime_client("%s:%d" % coordinator.getsockname(), 1)
print("\\nlistens", socket.socket().connect_ex(coordinator.getsockname()) == 0)
"""
    reader.write({"early.py": program})
    for lines in reader.outputs("python3 early.py", "$SLICE --base-docker-image $BASE_IMAGE"):
        assert "listens True" in lines


def test_a_pathways_controller_sees_every_chip_once_it_has_initialised(reader):
    pytest.importorskip("jax")
    count = "import jax; print(jax.device_count())"
    command = f"echo $JAX_BACKEND_TARGET; python3 -c 'import pathwaysutils; pathwaysutils.initialize(); {count}'"
    assert reader.outputs(command, verb="create-pathways") == [["grpc://job-0-pathways-head-0-0.job-0:29000", "8"]]
    assert "Pathways and pathwaysutils" in reader.ledger("replaced")
    assert "xpk's default Pathways scratch location" in reader.ledger("not checked")
    reader.submit(f"python3 -c '{count}'", verb="create-pathways")
    assert "proxy" in reader.ended().logs["pathways-head"].read_text()
    assert states(reader) == ["succeeded", "failed"]
