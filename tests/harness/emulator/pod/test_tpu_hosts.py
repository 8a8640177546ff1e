"""What GKE gives a TPU pod, and how JAX finds the other hosts with it."""

import functools
import importlib

import pytest

from doctorial.emulator.apis.hooks import POD_MODULES
from doctorial.emulator.gke import kinds
from doctorial.emulator.gke.kubelet.tpu_hosts import host_variables
from doctorial.emulator.gke.pools import slice_pool, slice_selector
from doctorial.emulator.names import BASE_IMAGE
from doctorial.tools.tpus import find_slice
from tests.harness.emulator.gke.test_controllers import Stage
from tests.harness.emulator.pod.test_network import apply, service

WITH_FILES = "$SLICE --base-docker-image $BASE_IMAGE"


def variables_of(folder, tpu_type, *, slices=0, size=None, subdomain=None, **job):
    """Of each pod of a JobSet with this many slices, or else of a Job."""
    stage, shape = Stage(folder, slices=0), find_slice(tpu_type)
    stage.cluster.spec.pools += [slice_pool(f"s{number}", shape) for number in range(slices or 1)]
    main = {"name": "main", "image": "image", "resources": {"limits": {"google.com/tpu": shape.chips_per_host}}}
    spec = {"containers": [main], "nodeSelector": slice_selector(shape), "restartPolicy": "Never"}
    spec |= {"subdomain": subdomain} if subdomain else {}
    job |= dict.fromkeys(["parallelism", "completions"], size or shape.hosts) | {"template": {"spec": spec}}
    if slices:
        stage.add(kinds.JOBSET, "w", {"replicatedJobs": [{"name": "s", "replicas": slices, "template": {"spec": job}}]})
    else:
        stage.add(kinds.JOB, "w", job)
    return [host_variables(stage.cluster, pod, main) for pod in stage.pods()]


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.syspath_prepend(POD_MODULES)
    return importlib.import_module("_slice")


def place_with(hook, variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        return hook.find_place()


def test_each_job_of_a_jobset_is_a_slice_whose_hosts_have_names(tmp_path, hook):
    pods = variables_of(tmp_path, "v5p-16", slices=2)
    assert {name: value for name, value in pods[3].items() if name.startswith(("TPU_WORKER", "MEGASCALE"))} == {
        "TPU_WORKER_ID": "1",
        "TPU_WORKER_HOSTNAMES": "w-s-1-0.w,w-s-1-1.w",
        "MEGASCALE_COORDINATOR_ADDRESS": "w-s-0-0.w",
        "MEGASCALE_NUM_SLICES": "2",
        "MEGASCALE_SLICE_ID": "1",
    }
    assert (pods[0]["TPU_ACCELERATOR_TYPE"], pods[0]["TPU_HOST_BOUNDS"]) == ("v5p-16", "1,1,2")
    assert not {"JAX_COORDINATOR_ADDRESS", "JAX_PLATFORMS"} & pods[0].keys()
    assert [place_with(hook, pod) for pod in pods] == [(number, 2, 2, "w-s-0-0.w") for number in range(4)]


@pytest.mark.parametrize(("tpu_type", "devices"), [("v6e-1", "1"), ("v5p-8", "4"), ("tpu7x-8", "8")])
def test_a_single_host_needs_no_names(tmp_path, hook, tpu_type, devices):
    (pod,) = variables_of(tmp_path, tpu_type)
    assert (pod["TPU_WORKER_ID"], pod["TPU_WORKER_HOSTNAMES"]) == ("0", "localhost")
    assert (pod["JAX_NUM_CPU_DEVICES"], place_with(hook, pod).total) == (devices, 1)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"subdomain": "hosts"}, "lacks TPU_WORKER_HOSTNAMES"),
        ({"completionMode": "Indexed"}, "lacks TPU_WORKER_HOSTNAMES"),
        ({"completionMode": "Indexed", "subdomain": "hosts", "size": 1}, "2 hosts, and TPU_WORKER_HOSTNAMES names 1"),
    ],
    ids=["not indexed", "no subdomain", "part of a slice"],
)
def test_jax_fails_with_the_cause_where_a_real_host_would_hang(tmp_path, hook, job, cause):
    with pytest.raises(RuntimeError, match=cause):
        place_with(hook, variables_of(tmp_path, "v5p-16", **job)[0])


def test_a_program_that_asks_for_one_hosts_chips_has_no_peers(hook):
    worker = {"DOCTORIAL_TPU_WORKER": "1/2"}
    assert place_with(hook, worker)[:2] == (1, 2)
    assert place_with(hook, worker | {"TPU_PROCESS_BOUNDS": "1,1,1"})[:2] == (0, 1)


def test_a_jax_from_before_heartbeat_timeouts_also_waits_for_ever(hook):
    def old_client(address, number, max_missing_heartbeats=10):
        return max_missing_heartbeats

    assert 10 * hook._without_heartbeat(old_client, "127.0.0.1:1", 0) == hook.FOREVER


UNINITIALISED = """
import os, subprocess, sys, jax
from jax.experimental import multihost_utils

total = multihost_utils.process_allgather(jax.process_index() + 1).sum()
print("\\nslice", len(jax.devices("tpu")), total, jax.distributed.is_initialized())
try:
    jax.distributed.initialize()
except RuntimeError as error:
    print("too late:", "must be called before" in str(error), flush=True)
if jax.process_index():  # so it also goes on after the first host is done
    child = [sys.executable, "-c", "import jax; print('child', jax.device_count())"]
    print("in use:", b"TPU is already in use" in subprocess.run(child, capture_output=True).stderr, flush=True)
    subprocess.run(child, check=True, env=os.environ | {"TPU_CHIPS_PER_PROCESS_BOUNDS": "1,1,1"})
"""


def test_hosts_see_the_whole_slice_without_initialising_and_one_process_has_the_chips(reader):
    pytest.importorskip("jax")
    reader.write({"slice.py": UNINITIALISED})
    first, second = reader.outputs("python3 slice.py", WITH_FILES)
    assert {"slice 8 3 False", "too late: True"} <= set(first) & set(second)
    assert {"in use: True", "child 4"} <= set(second)


def test_one_host_alone_may_use_its_cpu_but_not_the_slice(reader):
    pytest.importorskip("jax")
    count = "python3 -c 'import jax; print(\"hosts\", jax.process_count())'"
    alone = f"JAX_PLATFORMS=cpu {count} && DOCTORIAL_SECONDS_TO_MEET=0.1 {count}"
    reader.submit(f'if [ "$TPU_WORKER_ID" = 0 ]; then {alone}; fi')
    log = reader.ended().logs["host-0"].read_text()
    assert "hosts 1\n" in log and "for host 1, and" in log and "must run on all 2 hosts" in log


@pytest.mark.slow
@pytest.mark.parametrize("start", ["", "jax.distributed.initialize()"], ids=["by themselves", "initialised"])
def test_devices_know_their_slice(reader, start):
    program = f"import jax\n{start}\nprint('\\n', jax.process_index(), *(d.slice_index for d in jax.devices()[::4]))"
    reader.write({"slices.py": program})
    at = "--project $PROJECT_ID --zone $ZONE --cluster two --tpu-type v5p-16 --num-slices 2"
    reader.ok(f"xpk cluster create {at} --on-demand")
    hosts = reader.outputs("python3 slices.py", f"{at} --base-docker-image $BASE_IMAGE")
    assert [lines[-1] for lines in hosts] == [f" {number} 0 0 1 1" for number in range(4)]


PATHWAYS = {
    "pathwaysutils/__init__.py": "from pathwaysutils._initialize import initialize",
    "pathwaysutils/_initialize.py": """
from pathwaysutils import profiling, proxy_backend

def initialize():
    proxy_backend.register_backend_factory()
    profiling.monkey_patch_jax()
""",
    "pathwaysutils/proxy_backend.py": "def register_backend_factory(): raise SystemExit('it called the proxy')",
    "pathwaysutils/profiling.py": "def monkey_patch_jax(): raise SystemExit('it profiles through the proxy')",
    "pathwaysutils/elastic/__init__.py": "NAME = 'elastic'",
    "controller.py": """
import jax, pathwaysutils.elastic
pathwaysutils.initialize()
print(pathwaysutils.elastic.NAME, jax.device_count(), jax.devices()[-1].slice_index, jax.config.jax_platforms)
""",
}


def test_an_installed_pathwaysutils_keeps_its_parts_and_the_stand_ins_lack_is_a_gap(reader):
    pytest.importorskip("jax")
    reader.write(PATHWAYS)
    submit = functools.partial(reader.outputs, flags=WITH_FILES, verb="create-pathways")
    assert submit("python3 controller.py") == [["elastic 8 0 proxy"]]
    reader.submit("python3 -c 'from pathwaysutils import elastic'", verb="create-pathways")
    assert "has only a stand-in for pathwaysutils" in reader.ended().reason


def test_a_jobs_hosts_find_each_other_only_once_a_headless_service_names_them(reader):
    pytest.importorskip("jax")
    program = "import jax; jax.distributed.initialize(); print('\\ndevices', jax.device_count())"

    def job(name, *variables):
        main = {"name": "main", "image": BASE_IMAGE, "command": ["python3", "-c", program], "env": list(variables)}
        main["resources"] = {"limits": {"google.com/tpu": 4}}
        spec = {"containers": [main], "restartPolicy": "Never", "subdomain": "hosts"}
        wanted = {"template": {"spec": spec | {"nodeSelector": slice_selector(find_slice("v5p-16"))}}}
        wanted |= {"completionMode": "Indexed", "parallelism": 2, "completions": 2, "backoffLimit": 0}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": wanted}

    reader.ok("gcloud container clusters get-credentials $GKE_CLUSTER --zone $ZONE --project $PROJECT_ID")
    apply(reader, job("lost", {"name": "DOCTORIAL_SECONDS_TO_MEET", "value": "0.1"}))
    lost = reader.ended()
    assert "'lost-0.hosts' does not resolve" in lost.logs[lost.failed_host].read_text()
    apply(reader, service("hosts", clusterIP="None", selector={"job-name": "found"}), job("found"))
    assert ["devices 8\n" in log.read_text() for log in reader.ended().logs.values()] == [True, True]


def test_a_controller_is_told_the_jax_of_its_servers_and_refuses_another(reader, monkeypatch):
    jax = pytest.importorskip("jax")
    servers = "--server-image us/server:jax-0.1.2 --proxy-server-image us/proxy_server:20260608-jax_0.1.3"
    flags, echo = f"$SLICE {servers} --docker-image", "echo jax $DOCTORIAL_PATHWAYS_JAX"
    assert reader.outputs(echo, f"{flags} python:3-slim", verb="create-pathways") == [["jax 0.1.2 0.1.3"]]
    assert reader.outputs(echo, f"{flags} $BASE_IMAGE", verb="create-pathways") == [["jax"]]  # which is ready-made
    monkeypatch.syspath_prepend(POD_MODULES)
    monkeypatch.setenv("DOCTORIAL_PATHWAYS_JAX", f"0.1.2 {jax.__version__}")
    with pytest.raises(RuntimeError, match=f"are for JAX 0.1.2, and this image has JAX {jax.__version__}"):
        importlib.import_module("_tpu_host").start_pathways(lambda: None)
