"""A TPU VM's workers have none of a pod's variables, and must still join."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from doctorial.emulator.web import Response, WebServer
from tests.harness.emulator.reader import Reader
from tests.trainer.cluster import TINY
from trainer.hosts import has_peers

ROOT = Path(__file__).parents[2]
# JAX takes this machine for a TPU VM, but for two things that it does on finding no chips.
WORKER = """
import os, jax
del os.environ["TPU_SKIP_MDS_QUERY"]
jax.config.update("jax_platforms", "cpu")
from trainer import hosts
hosts.start()
print("joined", jax.distributed.is_initialized(), jax.process_index(), jax.device_count())
"""


def metadata_server(number, workers):
    endpoints = ",".join(f"t1v-n-0-w-{index}:{index}:127.0.0.1" for index in range(workers))
    known = {"agent-worker-number": str(number), "worker-network-endpoints": endpoints, "tpu-env": "ZONE: 'a'\n"}
    return WebServer(lambda request: Response(200, known[request.path.rpartition("/")[2]].encode()), 0)


@pytest.mark.parametrize(("workers", "expected"), [(1, ["False 0 2"]), (2, ["True 0 4", "True 1 4"])])
def test_jax_finds_the_workers_through_each_ones_metadata_server(workers, expected):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {"PATH": os.environ["PATH"], "JAX_FORCE_TPU_INIT": "1", "JAX_NUM_CPU_DEVICES": "2"}
    variables |= {"JAX_COORDINATOR_PORT": str(port), "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
    servers, processes = [metadata_server(number, workers) for number in range(workers)], []
    try:
        for server in servers:
            environment = variables | {"GCE_METADATA_IP": f"127.0.0.1:{server.port}"}
            command = [sys.executable, "-c", WORKER]
            processes.append(subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True))
        assert [
            process.communicate(timeout=200)[0].partition("joined ")[2].strip() for process in processes
        ] == expected
    finally:
        for process, server in zip(processes, servers, strict=False):
            process.kill()
            process.wait()
            server.close()


def test_a_process_with_one_hosts_chips_waits_for_no_other():
    assert not has_peers({"TPU_PROCESS_BOUNDS": "1,1,1"})
    assert not has_peers({"TPU_PROCESS_BOUNDS": "1,1,1", "TPU_WORKER_HOSTNAMES": "a,b"})
    assert not has_peers({"TPU_PROCESS_ADDRESSES": "local"})
    assert has_peers({"TPU_PROCESS_ADDRESSES": "a:8471,b:8471", "TPU_WORKER_HOSTNAMES": "localhost"})


@pytest.mark.slow
def test_two_emulated_workers_train_as_one_mesh_and_one_may_train_apart(tmp_path):
    shutil.copytree(ROOT / "trainer", tmp_path / "project/trainer", ignore=shutil.ignore_patterns("__pycache__"))
    reader, at = Reader(tmp_path / "project", tmp_path / "scratch"), "--project $PROJECT_ID --zone $ZONE"

    def train(workers, name, flags=""):
        run = f"sudo docker run --privileged --network host {flags} -v \\$HOME:/app -w /app $BASE_IMAGE"
        keys = f"{' '.join(TINY.split())} steps=2 base_output_directory=gs://$BUCKET run_name={name}"
        command = f"sudo gcloud auth configure-docker gcr.io -q && {run} python3 -m trainer.pretrain {keys}"
        return reader.ok(f'gcloud compute tpus tpu-vm ssh mine {at} --worker {workers} --command "{command}"')

    try:
        reader.ok(f"gcloud compute tpus tpu-vm create mine {at} --accelerator-type v5p-16 --version v2-alpha-tpuv5")
        reader.ok(f"gcloud compute tpus tpu-vm scp --recurse trainer mine: {at} --worker all")
        said = train("all", "both")
        assert "hosts: 2, devices: 8" in said and "saved checkpoint: gs://demo-bucket/both/checkpoints/1/items" in said
        assert "hosts: 1, devices: 4" in train("1", "apart", "-e TPU_PROCESS_BOUNDS=1,1,1")
    finally:
        reader.session.close()
