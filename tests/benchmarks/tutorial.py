"""`rl_multihost` under the harness, beside the same trainer commands started by hand on an emulated bucket."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import Cost, MemoryWatch, cost_of

from harness.emulator.storage import StorageServer

ROOT = Path(__file__).resolve().parents[2]
VARIANTS = {"A process per host": "Local sources", "Pathways": "Release package"}
BASE, OUTPUT = "gs://bench/model/0/items", "gs://bench/runs"
RL = [f"load_parameters_path={BASE}", f"base_output_directory={OUTPUT}", "num_batches=20", "learning_rate=3e-4"]
RL += ["seed=0", "rl.num_generations=8", "rl.num_iterations=2"]


def trained(name):
    return f"load_parameters_path={OUTPUT}/{name}/checkpoints/actor/latest/model_params"


def start(environment, words, *, hosts=1, devices=1, status=0):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    variables = environment | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    if hosts > 1:
        variables |= dict.fromkeys(["JAX_COORDINATOR_ADDRESS", "JAX_COORDINATOR_BIND_ADDRESS"], address)
        variables["TPU_WORKER_HOSTNAMES"] = ",".join(["127.0.0.1"] * hosts)
    command = [sys.executable, "-m", f"trainer.{words[0]}", *words[1:]]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    running = [subprocess.Popen(command, env=variables | {"TPU_WORKER_ID": str(n)}, **quiet) for n in range(hosts)]
    try:
        if (statuses := [process.wait(600) for process in running]) != [status] * hosts:
            raise SystemExit(f"{words} ended with {statuses}")
    finally:
        for process in running:
            process.kill()


def by_hand(launcher, folder):
    two_hosts = {"hosts": 2, "devices": 4}
    slice_ = {"devices": 8} if launcher == "Pathways" else two_hosts
    with StorageServer(folder) as storage, MemoryWatch(include_self=True) as watch:
        storage.create_bucket("bench")
        environment, started = os.environ | storage.environment, time.perf_counter()
        start(environment, ["convert", "hf_model_path=doctorial-tiny", "base_output_directory=gs://bench/model"])
        for algorithm in ("grpo", "gspo-token"):
            start(environment, ["rl", *RL, f"run_name={algorithm}", f"rl.loss_algo={algorithm}"], **slice_)
        for algorithm in ("grpo", "gspo-token"):
            start(
                environment, ["evaluate", trained(algorithm), f"baseline_parameters_path={BASE}", "min_reward_gain=0.2"]
            )
        start(
            environment, ["decode", f"load_parameters_path={OUTPUT}/grpo", "prompt=Sort 42367"], status=2, **two_hosts
        )
        start(environment, ["decode", trained("gspo-token"), "prompt=Sort 42367"], **two_hosts)
        return Cost(time.perf_counter() - started, watch.peak_mb)


def main():
    for launcher, image in VARIANTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            command = [
                sys.executable,
                "-m",
                "harness",
                "run",
                "rl_multihost",
                "--variant",
                launcher,
                "--variant",
                image,
            ]
            ours = cost_of(command, cwd=ROOT, env=os.environ | {"DOCTORIAL_HOME": f"{scratch}/state"})
            plain = by_hand(launcher, Path(scratch, "buckets"))
        print(f"{image} + {launcher}")
        print(f"  under the harness {ours.seconds:6.1f} s {ours.peak_mb:6.0f} MB")
        print(f"  by hand           {plain.seconds:6.1f} s {plain.peak_mb:6.0f} MB")
        print(f"  ratio             {ours.seconds / plain.seconds:6.2f}   {ours.peak_mb / plain.peak_mb:6.2f}")


if __name__ == "__main__":
    main()
