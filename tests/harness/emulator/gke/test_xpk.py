import signal
import subprocess

import pytest
import yaml

from tests.harness.emulator.machines.watching import start, started_in
from tests.harness.emulator.reader import WITH_RAM_DISK, until

CREATE = "xpk workload create --workload job"
WAIT = "xpk workload list $AT --wait-for-job-completion"


def states(reader):
    return [workload.state for workload in reader.session.workloads()]


def test_each_host_runs_the_command_in_a_folder_of_its_own(reader):
    command = (
        "echo $TPU_WORKER_ID $TPU_WORKER_HOSTNAMES; echo $TPU_WORKER_ID | tee -a f >> /tmp/f; sleep .2; cat f /tmp/f"
    )
    peers = "job-0-slice-job-0-0.job-0,job-0-slice-job-0-1.job-0"
    assert reader.outputs(command) == [[f"{id} {peers}", id, id] for id in "01"]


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


def test_a_local_base_image_serves_only_without_crane(reader):
    reader.ok("docker pull $BASE_IMAGE; docker tag $BASE_IMAGE mine")
    create = f"{CREATE} $SLICE --base-docker-image mine --command true"
    said = reader.fails(create)
    assert "cannot read a local image" in said and "not found" not in said  # which a linked build could excuse
    assert "job created" in reader.ok(f"CRANE_WORKLOADS_ENABLED=false {create}")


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
        (f"{CREATE} $ON_BASE --command true --namespace absent", 1, 'namespaces "absent" not found'),
        (f"{CREATE} $ON_BASE --command true --docker-name My_Name", 1, "My_Name"),
        (f"{CREATE} $ON_BASE --command true --storage absent", 1, "Storage: absent not found"),
        (f"{CREATE} $ON_BASE --command true --use-pathways", 1, "Use `xpk workload create-pathways`"),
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


def test_the_list_has_kueues_view_of_each_workload(reader):
    reader.submit("true", name="done")
    reader.ended()
    reader.submit("sleep 600", "$ON_BASE --priority high", name="busy")
    reader.submit("true", name="next", verb="create-pathways")

    def rows(flags=""):
        lines = reader.ok(f"xpk workload list $AT {flags}").splitlines()[3:-1]
        return [" ".join([words[0], *words[2:7]]) for words in map(str.split, lines)]

    busy, done = "busy high 2 2 <none> Admitted", "done medium 2 2 2 Finished"
    assert rows() == [busy, done, "next medium 2 <none> <none> QuotaReserved"]
    assert (rows("--filter-by-status RUNNING"), rows("--filter-by-status SUCCESSFUL")) == ([busy], [done])
    assert rows("--filter-by-status FAILED") == rows("--namespace other") == []


def test_a_wait_picks_the_first_name_that_starts_alike(reader):
    reader.submit("true", name="job-a")
    reader.submit("sleep 600", name="job")
    assert 'waited for "job-a" in its place' in reader.fails(f"{WAIT} job", 125)


def test_a_delete_returns_before_the_pods_have_ended(reader):
    reader.submit("trap '' TERM; sleep 600 & wait", "$ON_BASE -tgps 600")
    until(lambda: len(started_in(reader.scratch, "sleep")) == 2)
    assert 'jobset.jobset.x-k8s.io "job" deleted' in reader.ok("xpk workload delete $AT --workload job")
    assert reader.ok("kubectl get pods").count("Terminating") == 2
    assert "job " not in reader.ok("xpk workload list $AT")


def test_a_dry_run_writes_the_manifest_and_needs_no_cluster(reader):
    flags = "--cluster absent --tpu-type v6e-256 --num-slices 2 --dry-run --output-manifest-file job.yaml"
    manifest = yaml.safe_load(reader.ok(f"{CREATE} {flags} --command true > /dev/null; cat job.yaml"))
    (job,) = manifest["spec"]["replicatedJobs"]
    assert (job["replicas"], job["template"]["spec"]["parallelism"]) == (2, 64)
    assert not reader.session.workloads()


def test_a_workload_runs_only_on_what_its_cluster_has(reader):
    at = "--project $PROJECT_ID --zone $ZONE --cluster"
    reader.ok(f"xpk cluster create {at} pair --tpu-type v6e-8 --num-slices 2 --spot")
    on_pair = f"{at} pair --tpu-type v6e-8 --docker-image $BASE_IMAGE"
    seen = reader.outputs("echo $MEGASCALE_SLICE_ID $TPU_WORKER_ID", f"{on_pair} --num-slices 2")
    assert sorted(seen) == [["0 0"], ["0 1"], ["1 0"], ["1 1"]]
    assert "only contains 4" in reader.fails(f"{CREATE} {on_pair} --num-slices 3 --command true")
    assert "The cluster has 2 v6e-8 slices" in reader.fails(f"{CREATE} {on_pair} --tpu-type v6e-16 --command true")
    assert "no node pool cpu-np" in reader.fails(f"xpk workload create-pathways --workload job {on_pair} --headless")
    reader.ok("gcloud container clusters create bare --project $PROJECT_ID --zone $ZONE")
    assert "bare has no Kueue" in reader.fails(f"{CREATE} {on_pair} --cluster bare --command true")
    assert states(reader) == ["succeeded"]


def test_the_hosts_of_a_cpu_workload_are_told_of_their_coordinator(reader):
    on_cpus = "--project $PROJECT_ID --zone $ZONE --cluster cpus --device-type n2-standard-4-2"
    reader.ok(f"xpk cluster create {on_cpus} --on-demand")
    seen = reader.outputs("echo $JOB_COMPLETION_INDEX $JAX_PROCESS_COUNT", f"{on_cpus} --docker-image $BASE_IMAGE")
    assert seen == [["0 2"], ["1 2"]]
    smaller = f"{CREATE} {on_cpus} --device-type n2-standard-4-1 --command true"
    assert "The cluster has n2-standard-4-2" in reader.fails(smaller)


def test_a_cluster_that_makes_its_own_pools_takes_any_slice_within_its_limit(reader):
    at = "--project $PROJECT_ID --zone $ZONE --cluster auto"
    reader.ok(f"xpk cluster create {at} --tpu-type v6e-16 --spot --enable-autoprovisioning")
    on_auto = f"{at} --docker-image $BASE_IMAGE --output-manifest-file job.yaml"
    assert reader.outputs("echo ran", f"{on_auto} --tpu-type v6e-4") == [["ran"]]
    assert "cloud.google.com/gke-spot" in reader.ok("cat job.yaml")
    create = f"{CREATE} {on_auto} --command true --tpu-type"
    assert "supports up to 16" in reader.fails(f"{create} v6e-32")
    assert "not present" in reader.fails(f"{create} v5p-8")
    assert "only one of" in reader.fails(f"{create} v6e-4 --spot --on-demand")


def test_storages_are_mounted_when_named_or_attached_for_all(reader):
    attach = "xpk storage attach $AT --type gcsfuse --bucket $BUCKET --size 1 --readonly false"
    reader.ok(f"{attach} shared --mount-point /shared --auto-mount true")
    reader.ok(f"{attach} named --mount-point /named --auto-mount false")
    reader.outputs("test ! -e /named && echo $TPU_WORKER_ID > /shared/$TPU_WORKER_ID")
    assert reader.outputs("cat /named/0 /shared/1", "$ON_BASE --storage named")[0] == ["0", "1"]
    assert "no such volume" in reader.fails("xpk workload create-pathways --workload job $ON_BASE --command true")
    assert "beside --ramdisk-directory" in reader.fails(f"{CREATE} {WITH_RAM_DISK} --command true")


def test_a_headless_pathways_workload_is_judged_by_becoming_ready_and_stays_up(reader):
    reader.ok("xpk workload create-pathways --workload job $SLICE --headless")
    assert reader.ended().state == "succeeded"
    assert reader.ok("kubectl get pods").count("Running") == 3
    assert "runs until it is deleted" in reader.fails(f"{WAIT} job", 124)
    reader.submit("true", name="next")
    assert 'queued behind "job"' in reader.fails(f"{WAIT} next", 124)
    reader.ok(f"xpk workload delete $AT --workload job; {WAIT} next")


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
outside = {address for address in addresses if not address.startswith("127.")}
print("\\nmesh", jax.device_count(), jax.local_device_count(), total, outside)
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
