"""Imported as a pod's Python starts. It gives JAX what it would learn from a TPU node, when JAX is first imported."""

import functools
import os
import sys


class Watcher:
    """An import hook for `jax` alone."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "jax":
            return None
        from importlib.util import find_spec

        sys.meta_path.remove(self)  # type: ignore[arg-type]
        try:
            spec = find_spec(name)
        finally:
            sys.meta_path.insert(0, self)  # type: ignore[arg-type]
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_on_a_tpu_node(module: object) -> None:
                if "tpu" in (os.environ.get("JAX_PLATFORMS") or "tpu"):
                    os.environ["JAX_PLATFORMS"] = "cpu"
                execute(module)  # type: ignore[arg-type]
                describe_slice()

            spec.loader.exec_module = execute_on_a_tpu_node  # type: ignore[method-assign]
        return spec


def place() -> tuple[int, int]:
    """This host's index, and the number of hosts: in a pod, or else on a TPU VM."""
    if "TPU_WORKER_ID" in os.environ:
        return int(os.environ["TPU_WORKER_ID"]), os.environ["TPU_WORKER_HOSTNAMES"].count(",") + 1
    index, count = os.environ["DOCTORIAL_TPU_WORKER"].split("/")
    return int(index), int(count)


def describe_slice() -> None:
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


has_chips = "TPU_WORKER_ID" in os.environ or "DOCTORIAL_TPU_WORKER" in os.environ
if has_chips and not any(isinstance(finder, Watcher) for finder in sys.meta_path):
    sys.meta_path.insert(0, Watcher())  # type: ignore[arg-type]
