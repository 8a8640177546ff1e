"""Confines Ray to one emulated machine: to loopback, free ports and its own processes. It also keeps Ray small.

A copy lies beside `_google_cloud.py` in each Python environment of the emulated cluster, and uses its import hook.
"""

# Importing pathlib would slow every start.
# ruff: noqa: PTH103, PTH118, PTH123

import os
import sys

import _google_cloud

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

LOOPBACK, DASHBOARD_PORT, CLOSED_PORT = "127.0.0.1", 8265, -1
THIS_MACHINE = ("localhost", LOOPBACK, "::1", "", "0.0.0.0", "::")
OBJECT_STORE_BYTES = 100 << 20
LONGEST_FOLDER = 20
SETTINGS = {
    "RAY_enable_worker_prestart": "0",  # one for each CPU that the config claims
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # it would judge by the whole of this machine
    "RAY_health_check_initial_delay_ms": "1000",
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_failure_threshold": "3",
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "AUTOSCALER_METRIC_PORT": "0",
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "180",
    "RAY_agent_register_timeout_ms": "180000",
}
# These serve Ray's other libraries, or look for Prometheus and Grafana on this machine.
UNUSED_MODULES = ("serve", "train", "data", "metrics", "usage_stats", "platform_events", "tests")

# These would use this machine's ssh or sudo, or call a service outside it.
OUT_OF_REACH = ("cluster-dump", "stack", "check-open-ports", "metrics")

roll = ""  # a file that lists the processes which Ray has started here
real_ports: "dict[int, int]" = {}


def install(roll_file: str) -> None:
    global roll
    if not roll:
        roll = roll_file
        _google_cloud.add_patches(PATCHES)


def ask(question: str, value: object, service: str = "machine") -> str:
    from urllib.parse import quote
    from urllib.request import ProxyHandler, build_opener

    url = f"{_google_cloud.emulator}/{service}/{question}?value={quote(str(value))}"
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read().decode()


def refuse(subject: str) -> None:
    """The emulator records it, so the page fails even if this exit is handled."""
    try:
        ask("not-modelled", subject)
    except OSError:
        sys.exit(f"doctorial: {subject} is not modelled by the emulated cluster")


def own_processes() -> "list[Any]":
    import psutil

    found: dict[int, Any] = {}
    try:
        with open(roll) as file:
            lines = file.read().splitlines()
    except FileNotFoundError:
        return []
    for pid, born in map(str.split, lines):
        try:
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(born)) < 1.5:  # not a later one with the same id
                found |= {each.pid: each for each in [process, *process.children(recursive=True)]}
        except psutil.Error:
            continue
    return list(found.values())


def patch_socket(module: "Any") -> None:
    """Port 8265 of this machine may be another cluster's dashboard."""

    def moved(name: str) -> "Any":
        original = getattr(module.socket, name)

        def method(self: "Any", address: "Any") -> object:
            if isinstance(address, tuple) and address[1:2] == (DASHBOARD_PORT,):
                # The firewall lets only a node reach the head by its address.
                is_open = address[0] in THIS_MACHINE or "DOCTORIAL_HOST" in os.environ
                port = DASHBOARD_PORT if is_open else CLOSED_PORT
                real_ports[port] = real_ports.get(port) or int(ask("claim-port", port))
                self.setsockopt(module.SOL_SOCKET, module.SO_REUSEADDR, 1)  # the emulator holds the port for us
                address = ("::1" if self.family == module.AF_INET6 else LOOPBACK, real_ports[port])
            return original(self, address)

        return method

    for name in ("bind", "connect", "connect_ex"):
        setattr(module.socket, name, moved(name))


def patch_ray(_: "Any") -> None:
    """Ray looks through all processes to find a cluster, and to end one."""
    import psutil

    def process_iter(attrs: "Any" = None, ad_value: object = None) -> "Iterator[Any]":
        for process in own_processes():
            try:
                process.info = process.as_dict(attrs, ad_value) if attrs else {}
            except psutil.Error:
                continue
            yield process

    process_iter.cache_clear = lambda: None  # type: ignore[attr-defined]
    psutil.process_iter = process_iter  # type: ignore[assignment]


def patch_constants(module: "Any") -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_TMPDIR", temporary_folder())
    module.ENABLE_RAY_CLUSTER = True  # on macOS too
    module.RAY_DASHBOARD_STARTUP_TIMEOUT_S = int(SETTINGS["RAY_DASHBOARD_STARTUP_TIMEOUT_S"])


def patch_network(module: "Any") -> None:
    """Given this address, Ray listens on no other. It would otherwise find its own by way of a public DNS server."""
    module.node_ip_address_from_perspective = lambda address=None: LOOPBACK
    module.get_all_interfaces_ip = lambda: LOOPBACK


def patch_services(module: "Any") -> None:
    start, canonical = module.start_ray_process, module.canonicalize_bootstrap_address

    def start_and_enrol(command: "list[str]", *args: object, **options: object) -> object:
        import psutil

        for word in command:
            if word.startswith("--node_id="):
                ask("claim-node", word.partition("=")[2])
        started = start(command, *args, **options)
        with open(roll, "a") as file:
            print(started.process.pid, psutil.Process(started.process.pid).create_time(), file=file)
        return started

    def own_address(addr: "str | None", temp_dir: "str | None" = None) -> "str | None":
        if (address := canonical(addr, temp_dir)) is None or address in module.find_gcs_addresses():
            return address
        host, _, port = address.rpartition(":")
        if host.startswith("127.") and port.isdecimal() and (real := ask("find-port", port)):
            return f"{LOOPBACK}:{real}"
        raise ConnectionError(f"No Ray cluster that this machine can reach is at {address}.")

    module.start_ray_process, module.canonicalize_bootstrap_address = start_and_enrol, own_address


def patch_node(module: "Any") -> None:
    start = module.Node.__init__

    def start_confined(self: object, ray_params: "Any", *args: object, **options: object) -> None:
        if not options.get("connect_only"):
            confine(ray_params)
        start(self, ray_params, *args, **options)

    module.Node.__init__ = start_confined


def confine(params: "Any") -> None:
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    os.environ["TMPDIR"] = short(os.environ.get("TMPDIR") or os.environ["RAY_TMPDIR"])
    os.makedirs(folder := params.temp_dir or os.path.join(os.environ["RAY_TMPDIR"], "ray"), exist_ok=True)
    params.temp_dir = short(folder)
    params.node_ip_address = params.dashboard_host = LOOPBACK
    if params.gcs_server_port:
        params.gcs_server_port = int(ask("claim-port", params.gcs_server_port))
    if params.dashboard_port:
        params.dashboard_port = int(ask("claim-port", params.dashboard_port))
    params.object_manager_port = params.node_manager_port = params.min_worker_port = params.max_worker_port = 0
    params.metrics_agent_port = params.metrics_export_port = 0
    params.dashboard_agent_listen_port = params.runtime_env_agent_port = 0
    params.worker_port_list = params.ray_client_server_port = None
    params.object_store_memory = min(params.object_store_memory or OBJECT_STORE_BYTES, OBJECT_STORE_BYTES)
    params.num_gpus = params.num_gpus or 0


def short(folder: str) -> str:
    """Ray's Unix sockets may have paths of only about 100 bytes. A machine with a /tmp of its own needs no link."""
    return folder if len(folder) <= LONGEST_FOLDER else ask("short-path", folder)


def stop(**_: object) -> None:
    """In place of Ray's `ray stop`, which ends processes by name."""
    import contextlib
    from importlib.util import find_spec

    ray: Any = find_spec("ray")
    sys.path.append(os.path.join(ray.submodule_search_locations[0], "thirdparty_files"))  # Ray's own psutil
    import psutil

    processes = own_processes()
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=30)
    if processes:
        import _ray_jobs

        _ray_jobs.tell("ray-stopped")
    with contextlib.suppress(FileNotFoundError):
        os.remove(os.path.join(temporary_folder(), "ray", "ray_current_cluster"))  # noqa: PTH107
    print(f"Stopped all {len(processes)} Ray processes." if processes else "Did not find any active Ray processes.")


def temporary_folder() -> str:
    return os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"


def patch_commands(module: "Any") -> None:
    module.stop.callback = stop
    for name in OUT_OF_REACH:
        module.cli.commands[name].callback = lambda name=name, **_: refuse(f"`ray {name}`")


def patch_client(module: "Any") -> None:
    module.ClientBuilder.connect = lambda self: refuse("Ray Client (a ray:// address)")


def patch_dashboard(module: "Any") -> None:
    from types import SimpleNamespace

    packages = module.pkgutil

    def walk_packages(path: "Any", prefix: str) -> "Iterator[Any]":
        for found in packages.iter_modules(path, prefix):
            if (name := found.name.rpartition(".")[2]) not in UNUSED_MODULES:
                yield found
                if found.ispkg:
                    yield from walk_packages([os.path.join(found.module_finder.path, name)], f"{found.name}.")

    module.pkgutil = SimpleNamespace(walk_packages=walk_packages)


def patch_load_metrics(module: "Any") -> None:
    """The first autoscaler tells nodes apart by address, and all here listen on the same one."""
    update = module.LoadMetrics.update
    known: dict[bytes, str] = {}

    def update_by_host(self: object, ip: str, node_id: bytes, *args: object, **options: object) -> None:
        if node_id not in known:
            known[node_id] = ask("find-node", node_id.hex()) or ip
        update(self, known[node_id], node_id, *args, **options)

    module.LoadMetrics.update = update_by_host


def patch_chips(module: "Any") -> None:
    import functools

    chips = int(os.environ.get("JAX_NUM_CPU_DEVICES") or 0) if "DOCTORIAL_TPU_DEVICE" in os.environ else 0
    module.TPUAcceleratorManager.get_current_node_num_accelerators = staticmethod(functools.cache(lambda: chips))


def hold_chips(_: "Any") -> None:
    """Scripts find the processes that use a TPU by its open device."""
    if device := os.environ.get("DOCTORIAL_TPU_DEVICE"):
        os.open(device, os.O_RDONLY | os.O_CREAT)


def patch_from(file: str, function: str) -> "Any":
    """A patch in another file, which is not imported until it is needed."""
    return lambda module: getattr(__import__(file), function)(module)


PATCHES = {
    "socket": patch_socket,
    "jax._src.xla_bridge": hold_chips,
    "ray": patch_ray,
    "ray._common.network_utils": patch_network,
    "ray._private.accelerators.tpu": patch_chips,
    "ray._private.node": patch_node,
    "ray._private.ray_constants": patch_constants,
    "ray._private.services": patch_services,
    "ray.autoscaler._private.command_runner": patch_from("_ray_launcher", "patch_runners"),
    "ray.autoscaler._private.commands": patch_from("_ray_launcher", "patch_commands"),
    "ray.autoscaler._private.gcp.config": patch_from("_ray_launcher", "patch_gcp"),
    "ray.autoscaler._private.gcp.node_provider": patch_from("_ray_launcher", "patch_gcp_provider"),
    "ray.autoscaler._private.load_metrics": patch_load_metrics,
    "ray.autoscaler._private.providers": patch_from("_ray_launcher", "patch_providers"),
    "ray.client_builder": patch_client,
    "ray.dashboard.modules.job.cli": patch_from("_ray_jobs", "patch_commands"),
    "ray.dashboard.modules.job.common": patch_from("_ray_jobs", "patch_store"),
    "ray.dashboard.utils": patch_dashboard,
    "ray.scripts.scripts": patch_commands,
}
