"""Imported as a pod's Python starts. It gives JAX what it would learn from a TPU node, when JAX is first imported."""

import functools
import os
import sys

import _google_cloud


def choose_cpus(_: object) -> None:
    if "tpu" in (os.environ.get("JAX_PLATFORMS") or "tpu"):
        os.environ["JAX_PLATFORMS"] = "cpu"


def place() -> tuple[int, int]:
    """This host's index, and the number of hosts: in a pod, or else on a TPU VM."""
    if "TPU_WORKER_ID" in os.environ:
        return int(os.environ["TPU_WORKER_ID"]), os.environ["TPU_WORKER_HOSTNAMES"].count(",") + 1
    index, count = os.environ["DOCTORIAL_TPU_WORKER"].split("/")
    return int(index), int(count)


def describe_slice(_: object) -> None:
    """Let a bare `jax.distributed.initialize()` find its peers, and keep their traffic on loopback."""
    source = sys.modules["jax._src"]

    class EmulatedSlice(source.clusters.ClusterEnv):  # type: ignore[name-defined]
        name = "emulated"
        is_env_present = staticmethod(lambda: True)
        get_process_count = staticmethod(lambda: place()[1])
        get_process_id = staticmethod(lambda: place()[0])

    known = source.clusters.ClusterEnv._cluster_types
    known.insert(0, known.pop())  # ahead of Kubernetes, which would look for its API server

    native = source.lib._jax
    native.make_gloo_tcp_collectives = functools.partial(native.make_gloo_tcp_collectives, hostname="127.0.0.1")


if "TPU_WORKER_ID" in os.environ or "DOCTORIAL_TPU_WORKER" in os.environ:
    # JAX imports its version first, before it reads any setting.
    _google_cloud.add_patches({"jax.version": choose_cpus, "jax": describe_slice})
