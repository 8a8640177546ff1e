"""Loaded as a guest's Python starts. It gives JAX what it would learn from a TPU node, when JAX is first imported."""

import os
import sys

import _google_cloud

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_LIBTPU = 'libtpu is not installed. Install "jax[tpu]" in the image, or on the VM'
NO_CHIPS = "DOCTORIAL_NO_CHIPS"  # why a container on a TPU host cannot use its chips
OUR_CHOICE = "DOCTORIAL_CHOSE_CPUS"
COORDINATOR_SECONDS = 3  # after which JAX does the waiting, and reports a failure in its own words

was_given_libtpu, installs = False, ""


def install(has_libtpu: bool, installs_log: str) -> None:
    global was_given_libtpu, installs
    if installs:
        return
    was_given_libtpu, installs = has_libtpu, installs_log
    patches: dict[str, Any] = {"pathwaysutils": patch_pathways}
    if is_in_slice() or NO_CHIPS in os.environ:
        patches |= {"jax.version": choose_cpus, "jax": patch_jax}  # JAX imports its version before any setting
    _google_cloud.add_patches(patches)


def is_in_slice() -> bool:
    return "TPU_WORKER_ID" in os.environ or "DOCTORIAL_TPU_WORKER" in os.environ


def obstacle() -> str:
    """What would keep JAX from the chips of a real host."""
    from importlib.util import find_spec
    from pathlib import Path

    log = Path(installs)
    has_libtpu = was_given_libtpu or find_spec("libtpu") or (log.exists() and b'"libtpu' in log.read_bytes())
    return os.environ.get(NO_CHIPS) or ("" if has_libtpu else NO_LIBTPU)


def choose_cpus(_: object) -> None:
    if "tpu" in (os.environ.get("JAX_PLATFORMS") or "tpu"):
        os.environ["JAX_PLATFORMS"] = os.environ[OUR_CHOICE] = "cpu"


def patch_jax(_: object) -> None:
    source = sys.modules["jax._src"]
    if OUR_CHOICE in os.environ and (reason := obstacle()):
        # A real host would at best go on with one CPU device, which no page means.
        def refuse(*_: object) -> None:
            raise RuntimeError(f"JAX cannot use this host's TPU: {reason}. To do without, set JAX_PLATFORMS=cpu.")

        source.xla_bridge.backends = refuse
    if is_in_slice():
        describe_slice(source)


def place() -> "tuple[int, int]":
    """This host's index, and the number of hosts: in a pod, or else on a TPU VM."""
    if "TPU_WORKER_ID" in os.environ:
        return int(os.environ["TPU_WORKER_ID"]), os.environ["TPU_WORKER_HOSTNAMES"].count(",") + 1
    index, count = os.environ["DOCTORIAL_TPU_WORKER"].split("/")
    return int(index), int(count)


def describe_slice(source: "Any") -> None:
    """Let a bare `jax.distributed.initialize()` find its peers, and keep their traffic on loopback."""
    import functools

    class EmulatedSlice(source.clusters.ClusterEnv):
        name = "emulated"
        is_env_present = staticmethod(lambda: True)
        get_process_count = staticmethod(lambda: place()[1])
        get_process_id = staticmethod(lambda: place()[0])

    known = source.clusters.ClusterEnv._cluster_types
    known.insert(0, known.pop())  # ahead of Kubernetes, which would look for its API server

    native = getattr(source.lib, "_jax", None) or source.lib.xla_extension  # its name before JAX 0.6
    native.make_gloo_tcp_collectives = functools.partial(native.make_gloo_tcp_collectives, hostname="127.0.0.1")
    make_client = native.get_distributed_runtime_client

    def make_client_once_served(address: str, *args: object, **options: object) -> object:
        await_coordinator(address)
        return make_client(address, *args, **options)

    native.get_distributed_runtime_client = make_client_once_served


def await_coordinator(address: str) -> None:
    """Hosts start together, and one that calls a moment too soon would wait a second before it called again."""
    import socket
    import time

    host, _, port = address.rpartition(":")
    if host != "127.0.0.1" or not port.isdecimal() or int(port) >= 1 << 16:
        return
    deadline = time.monotonic() + COORDINATOR_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            probe.settimeout(COORDINATOR_SECONDS)
            if not probe.connect_ex((host, int(port))):
                return
        time.sleep(0.01)


def join_pathways() -> None:
    """In place of `pathwaysutils.initialize`: give JAX a CPU device for every chip of the slice."""
    import importlib

    config = importlib.import_module("jax").config
    if "proxy" in (config.jax_platforms or "") and "DOCTORIAL_SLICE_CHIPS" in os.environ:
        config.update("jax_platforms", "cpu")
        config.update("jax_num_cpu_devices", int(os.environ["DOCTORIAL_SLICE_CHIPS"]))


def patch_pathways(module: "Any") -> None:
    module.initialize = join_pathways
