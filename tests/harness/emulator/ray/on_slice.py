"""A job that asks for a slice, and reports what each of its hosts sees."""

import os
import subprocess
import sys

import ray

MESH = "import jax; jax.distributed.initialize(); print(jax.process_index(), jax.device_count())"


@ray.remote(resources={"TPU-v5p-16-head": 1}, num_cpus=0)
def slice_name():
    return ray.util.tpu.get_current_pod_name()


@ray.remote(resources={"TPU-v5p-16-head": 1}, num_cpus=0, max_retries=0)
def hold():
    subprocess.run([sys.executable, "-c", "import jax, time; time.sleep(600)"], check=True)


@ray.remote(num_cpus=0)
def report(with_jax):
    labels = ray.get_runtime_context().get_node_labels()
    mesh = subprocess.check_output([sys.executable, "-c", MESH], text=True).splitlines()[-1] if with_jax else "-"
    return f"host {labels['ray.io/tpu-worker-id']} {labels['ray.io/tpu-topology']} {os.environ['WORD']} mesh {mesh}"


if __name__ == "__main__":
    import ray.util.tpu

    name = ray.get(slice_name.remote())
    on_each = report.options(resources={name: 1, "TPU": 4})
    print("\n".join(sorted(ray.get([on_each.remote("jax" in sys.argv) for _ in range(2)]))))
