"""`rl_multihost` under the harness, beside the same trainer commands started by hand on an emulated bucket."""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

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


def measure_pair(launcher):
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "harness", "run", "rl_multihost"]
        command += ["--variant", launcher, "--variant", VARIANTS[launcher]]
        ours = cost_of(command, cwd=ROOT, env=os.environ | {"DOCTORIAL_HOME": f"{scratch}/state"})
        return ours, by_hand(launcher, Path(scratch, "buckets"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="one pair alone can be a third out on a shared machine")
    parser.add_argument("--launcher", choices=VARIANTS)
    arguments = parser.parse_args()
    for launcher in [arguments.launcher] if arguments.launcher else VARIANTS:
        pairs = [measure_pair(launcher) for _ in range(arguments.rounds)]
        print(f"{VARIANTS[launcher]} + {launcher}")
        for name, costs in zip(("under the harness", "by hand"), zip(*pairs, strict=True), strict=True):
            times = " ".join(f"{cost.seconds:6.1f}" for cost in costs)
            print(f"  {name:18}{times} s {max(cost.peak_mb for cost in costs):6.0f} MB")
        print(f"  median ratio of times: {median(ours.seconds / plain.seconds for ours, plain in pairs):.2f}")


if __name__ == "__main__":
    main()
