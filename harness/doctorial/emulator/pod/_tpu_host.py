"""Loaded as a guest's Python starts. When JAX is imported, it gives it CPU devices in place of the host's chips."""

import os
import sys

import _google_cloud
import _pod_network

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_LIBTPU = 'libtpu is not installed. Install "jax[tpu]" in the image, or on the VM'
NO_CHIPS = "DOCTORIAL_NO_CHIPS"  # why a container on a TPU host cannot use its chips
COORDINATOR_SECONDS = 3  # after which JAX does the waiting, and reports a failure in its own words

was_given_libtpu, installs = False, ""
has_proxy = False  # pathwaysutils has registered its backend


def install(has_libtpu: bool, installs_log: str, pathways_stand_in: str = "") -> None:
    global was_given_libtpu, installs
    if installs:
        return
    was_given_libtpu, installs = has_libtpu, installs_log
    if pathways_stand_in:
        sys.meta_path.append(LastResort("pathwaysutils", pathways_stand_in))
    patches = {
        "pathwaysutils._initialize": patch_pathways,
        "jax._src.xla_bridge": patch_backends,
        "jax._src.distributed": patch_coordinator,
    }
    if is_in_slice():
        patches |= {"jax._src.cloud_tpu_init": claim_tpu, "jax._src.clusters": patch_detection}
    _google_cloud.add_patches(patches)


class LastResort:
    """Finds a module that is not installed."""

    def __init__(self, name: str, file: str) -> None:
        self._name, self._file = name, file

    def find_spec(self, name: str, path: object = None, target: object = None) -> "Any":
        if name != self._name:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, self._file)


def is_in_slice() -> bool:
    return "DOCTORIAL_SLICE_HOSTS" in os.environ or "DOCTORIAL_TPU_WORKER" in os.environ


def obstacle() -> str:
    """What would keep JAX from the chips of a real host."""
    from importlib.util import find_spec
    from pathlib import Path

    log = Path(installs)
    has_libtpu = was_given_libtpu or find_spec("libtpu") or (log.exists() and b'"libtpu' in log.read_bytes())
    return os.environ.get(NO_CHIPS) or ("" if has_libtpu else NO_LIBTPU)


def native_module() -> "Any":
    library = sys.modules["jax._src.lib"]
    return getattr(library, "_jax", None) or library.xla_extension  # its name before JAX 0.6


def claim_tpu(module: "Any") -> None:
    module.running_in_cloud_tpu_vm = True


def patch_detection(clusters: "Any") -> None:
    """In a pod, JAX's own GkeTpuCluster finds the peers. A VM's would ask the metadata server."""
    import _slice

    if worker := os.environ.get("DOCTORIAL_TPU_WORKER"):
        number, total = map(int, worker.split("/"))  # the server's answers, whichever chips a process asks for

        class EmulatedVm(clusters.ClusterEnv):
            name = "emulated"
            is_env_present = staticmethod(lambda: True)
            get_coordinator_address = staticmethod(lambda **_: os.environ["DOCTORIAL_COORDINATOR"])
            get_process_count = staticmethod(lambda: total)
            get_process_id = staticmethod(lambda: number)

        known = clusters.ClusterEnv._cluster_types
        known.insert(0, known.pop())
        return
    module = clusters.cloud_tpu_cluster
    module.get_tpu_env_value_from_metadata = lambda key: None  # a node's tpu-env has nothing of other slices
    is_present = module.GkeTpuCluster.is_env_present

    def is_whole_slice_present() -> bool:
        if wants_tpu():
            _slice.find_place()
        return is_present()

    module.GkeTpuCluster.is_env_present = staticmethod(is_whole_slice_present)
    wait = staticmethod(lambda name, seconds: _slice.await_name(name, min(seconds, _slice.patience(0))))
    module.BaseTpuCluster.wait_for_coordinator = wait


def patch_coordinator(_: object) -> None:
    """Keep the hosts' traffic on loopback, where jaxlib would use every interface and this computer's DNS."""
    import functools

    native = native_module()
    native.make_gloo_tcp_collectives = functools.partial(native.make_gloo_tcp_collectives, hostname="127.0.0.1")
    make_service, make_client = native.get_distributed_runtime_service, native.get_distributed_runtime_client

    def make_service_on_loopback(address: str, *args: object, **options: object) -> object:
        return make_service(real_address(address, _pod_network.place_to_listen), *args, **options)

    def make_client_once_served(address: str, *args: object, **options: object) -> object:
        return make_client(await_coordinator(address), *args, **options)

    native.get_distributed_runtime_service = make_service_on_loopback
    native.get_distributed_runtime_client = make_client_once_served


def real_address(address: str, find_place: "Any") -> str:
    import _slice

    host, _, port = address.rpartition(":")
    if not _pod_network.address or os.environ.get("DOCTORIAL_COORDINATOR", "").endswith(f":{port}"):
        return f"127.0.0.1:{port}" if host in ("[::]", "0.0.0.0") else address
    if _slice.has_own_address() or host == "127.0.0.1":
        return _pod_network.moved(address, find_place)
    return os.environ["DOCTORIAL_COORDINATOR"]  # another run may be using the port that was asked for


def await_coordinator(address: str) -> str:
    """Its real address. Hosts start together, and one that calls too soon would wait a second to call again."""
    import socket
    import time

    import _slice

    if _pod_network.address:
        _slice.await_name(address.rpartition(":")[0], _slice.patience(0))
    deadline = time.monotonic() + COORDINATOR_SECONDS
    while (found := real_address(address, _pod_network.place_to_call)).startswith("127."):
        host, _, port = found.rpartition(":")
        with socket.socket() as probe:
            probe.settimeout(COORDINATOR_SECONDS)
            if not probe.connect_ex((host, int(port))) or time.monotonic() > deadline:
                break
        time.sleep(0.01)
    return found


def asked_platforms() -> str:
    return sys.modules["jax"].config.jax_platforms or "tpu"


def wants_tpu() -> bool:
    return "tpu" in asked_platforms() and (is_in_slice() or NO_CHIPS in os.environ)


def patch_backends(bridge: "Any") -> None:
    """Only when JAX first needs a device is it known whether the program has chosen CPUs."""
    import threading

    start, lock = bridge.backends, threading.RLock()

    def start_on_cpus(name: str) -> None:
        config = sys.modules["jax"].config
        asked = config.jax_platforms
        adapt_old_jax(config)
        config.update("jax_platforms", "cpu")
        try:
            started = start()
        finally:
            config.update("jax_platforms", asked)
        started[name] = started["cpu"]

    def backends() -> object:
        with lock:
            if not bridge._backends and has_proxy and "proxy" in asked_platforms():
                start_pathways(lambda: start_on_cpus("proxy"))
            elif not bridge._backends and wants_tpu():
                start_chips(lambda: start_on_cpus("tpu"))
        return start()

    bridge.backends = backends


def adapt_old_jax(config: "Any") -> None:
    """Its CPUs cannot work across hosts by default, and the oldest ignore JAX_NUM_CPU_DEVICES."""
    if config.values.get("jax_cpu_collectives_implementation", "absent") in (None, "none"):
        config.update("jax_cpu_collectives_implementation", "gloo")
    if "jax_num_cpu_devices" not in config.values and (devices := os.environ.get("JAX_NUM_CPU_DEVICES")):
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_force_host_platform_device_count={devices}"


def start_chips(start: "Any") -> None:
    """As libtpu does, join every host, and number each by its place, whatever `jax.distributed` was told."""
    import _slice

    if reason := obstacle():
        # A real host would at best go on with one CPU device, which no page means.
        raise RuntimeError(f"JAX cannot use this host's TPU: {reason}. To do without, set JAX_PLATFORMS=cpu.")
    place, state = _slice.find_place(), sys.modules["jax._src.distributed"].global_state
    is_first_user = take_chips()
    if not (is_first_user or may_share_chips()):
        raise RuntimeError(
            "The TPU is already in use by another process of this host. Wait for that one to end, "
            "or set JAX_PLATFORMS=cpu for the one that needs no TPU."
        )
    if place.total == 1 or state.num_processes > place.total or not (is_first_user or state.client):
        return start()
    told = {name: getattr(state, name) for name in ("client", "process_id", "num_processes")}
    if not state.client or state.num_processes < place.total:
        state.client = _slice.meet(place, native_module())
    state.process_id, state.num_processes = place.number, place.total
    try:
        start()
    finally:
        vars(state).update(told)
    if place.slices > 1:
        native_module().Device.slice_index = property(lambda device: device.process_index // place.hosts)


def take_chips() -> bool:
    """False if another process of this machine has them. It keeps them until it ends."""
    import fcntl

    try:
        fcntl.flock(os.open(f"{installs}.chips", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def may_share_chips() -> bool:
    """Where XLA's `TryAcquireTpuLock` takes no lock. A later process then has the host's devices to itself."""
    get = os.environ.get
    bounds = get("TPU_CHIPS_PER_PROCESS_BOUNDS") or get("TPU_CHIPS_PER_HOST_BOUNDS") or "2,2,1"
    is_allowed = get("ALLOW_MULTIPLE_LIBTPU_LOAD", "").lower() not in ("", "0", "false")
    return is_allowed or bounds != "2,2,1" or get("TPU_LOAD_LIBRARY") == "1"


def start_pathways(start: "Any") -> None:
    version = sys.modules["jax"].__version__
    if others := set(os.environ.get("DOCTORIAL_PATHWAYS_JAX", "").split()) - {version}:
        raise RuntimeError(
            f"Pathways' servers are for JAX {min(others)}, and this image has JAX {version}. "
            f"Give the server's and the proxy's images the tag jax-{version}, or install their JAX."
        )
    devices, slices = map(int, os.environ["DOCTORIAL_PATHWAYS"].split("/"))
    sys.modules["jax"].config.update("jax_num_cpu_devices", devices)
    start()
    native_module().Device.slice_index = property(lambda device: device.id * slices // devices)


def register_proxy() -> None:
    """In place of pathwaysutils' own backend, which would call the proxy."""
    global has_proxy
    if "DOCTORIAL_PATHWAYS" not in os.environ:
        import _ray_machine

        _ray_machine.refuse("a Pathways proxy outside the controller's own JobSet")
    has_proxy = True


def patch_pathways(module: "Any") -> None:
    """Its profiler and its checkpoint handler work through the proxy, so JAX and Orbax keep their own."""
    module.proxy_backend.register_backend_factory = register_proxy
    module.profiling.monkey_patch_jax = lambda: None
    module._is_persistence_enabled = lambda: False
