"""What xpk's and gcluster's Pathways JobSets have in common: a head with two servers, and a worker on each TPU host."""

from collections.abc import Sequence
from dataclasses import dataclass

from doctorial.emulator.failures import Failure
from doctorial.emulator.gke.kinds import Json
from doctorial.emulator.gke.manifests import (
    JOB_NAME,
    JOBSET_NAME,
    POOL_FOR_EACH_JOB,
    device_limits,
    environment,
    from_jobset,
    replicated_job,
)
from doctorial.emulator.gke.objects import EXCLUSIVE
from doctorial.emulator.gke.pools import HOSTNAME_LABEL
from doctorial.tools.devices import Device
from doctorial.tools.gcluster import LONGEST_PATHWAYS_NAME
from doctorial.tools.pathways import IMAGES

HEAD, WORKER, HEAD_POOL = "pathways-head", "worker", "cpu-np"
PROXY_IMAGE, SERVER_IMAGE = f"{IMAGES}/proxy_server:latest", f"{IMAGES}/server:latest"
PROXY_PORT, MANAGER_PORT, WORKER_PORT = 29000, 29001, 29005
VERSIONS = {"v4": "tpuv4", "v5litepod": "tpuv5e", "v5p": "tpuv5", "v6e": "tpuv6e"}  # the others are as in xpk
HEAD_ADDRESS = from_jobset("PATHWAYS_HEAD", "coordinator")
CLIENT_VARIABLES = [
    HEAD_ADDRESS,
    *environment({"JAX_PLATFORMS": "proxy", "XCLOUD_ENVIRONMENT": "GCP"}),
    *environment({"JAX_BACKEND_TARGET": f"grpc://$(PATHWAYS_HEAD):{PROXY_PORT}"}),
]
SHARED_TMP = {"name": "shared-tmp", "hostPath": {"path": "/tmp", "type": "DirectoryOrCreate"}}
TMP_MOUNT = {"name": "shared-tmp", "mountPath": "/tmp"}


@dataclass(frozen=True)
class Server:
    """What a launcher's flags say of one of Pathways' containers."""

    image: str
    scratch: str
    arguments: Sequence[str] = ()
    variables: Sequence[Json] = ()


def proxy(server: Server, elastic_slices: int) -> Json:
    own = [f"--resource_manager_address=$(PATHWAYS_HEAD):{MANAGER_PORT}", f"--gcs_scratch_location={server.scratch}"]
    own += [f"--num_elastic_slices={elastic_slices}"] if elastic_slices > 0 else []
    return _container("pathways-proxy", server, [PROXY_PORT], own, [HEAD_ADDRESS])


def resource_manager(server: Server, device: Device, slices: int) -> Json:
    family = device.name.partition("-")[0]
    own = [f"--gcs_scratch_location={server.scratch}", "--node_type=resource_manager", f"--instance_count={slices}"]
    own += [f"--instance_type={VERSIONS.get(family, family)}:{device.topology}"]
    variables = [JOB_NAME, JOBSET_NAME, from_jobset("HOST_ADDRESS", "coordinator")]
    variables += environment({"TPU_SKIP_MDS_QUERY": "true"})
    return _container("pathways-rm", server, [MANAGER_PORT, 29002], own, variables)


def worker(server: Server, device: Device, *, is_verbose: bool) -> Json:
    own = [f"--resource_manager_address=$(PATHWAYS_HEAD):{MANAGER_PORT}", f"--gcs_scratch_location={server.scratch}"]
    variables = [
        *environment({"TPU_MIN_LOG_LEVEL": "0", "TF_CPP_MIN_LOG_LEVEL": "0"} if is_verbose else {}),
        *environment({"XCLOUD_ENVIRONMENT": "GCP", "MEGASCALE_GRPC_ENABLE_XOR_TRACER": "false"}),
        *(from_jobset("MEGASCALE_NUM_SLICES", "replicatedjob-replicas"), JOBSET_NAME, JOB_NAME),
        *(from_jobset("MEGASCALE_SLICE_ID", "job-index"), HEAD_ADDRESS),
        from_jobset("MEGASCALE_COORDINATOR_ADDRESS", "coordinator"),
    ]
    container = _container("pathways-worker", server, [WORKER_PORT, 29006, 8471, 8080], own, variables)
    return container | {"resources": device_limits(device)}


def _container(name: str, server: Server, ports: list[int], arguments: list[str], variables: list[Json]) -> Json:
    return {
        "name": name,
        "image": server.image,
        "args": [f"--server_port={ports[0]}", *arguments, *server.arguments],
        "env": [*variables, *server.variables],
        "ports": [{"containerPort": port, "protocol": "TCP"} for port in ports],
    }


def head_job(pod: Json, **fields: object) -> Json:
    return replicated_job(HEAD, 1, 1, pod, {EXCLUSIVE: HOSTNAME_LABEL}, completionMode="Indexed", **fields)


def worker_jobs(pod: Json, slices: int, hosts: int, elastic_slices: int, restarts: int, **fields: object) -> Json:
    fields |= {"backoffLimit": hosts * (restarts if elastic_slices > 0 else 4), "completionMode": "Indexed"}
    return replicated_job(WORKER, slices, hosts, pod, POOL_FOR_EACH_JOB, **fields)


def jobset_spec(head: Json, workers: Json, *, is_headless: bool) -> Json:
    """It succeeds with its head. Headless, it runs until it is deleted."""
    return {
        "coordinator": {"replicatedJob": HEAD},
        "network": {"enableDNSHostnames": True, "publishNotReadyAddresses": True},
        "startupPolicy": {"startupPolicyOrder": "InOrder"},
        "successPolicy": None if is_headless else {"operator": "All", "targetReplicatedJobs": [HEAD]},
        "replicatedJobs": [head, workers],
    }


def check_name(name: str) -> None:
    if len(name) > LONGEST_PATHWAYS_NAME:
        problem = f"The JobSet is invalid: the coordinator's label '{name}-{HEAD}-0-0.{name}' is over 63 characters"
        raise Failure(problem, f"A Pathways workload's name can have at most {LONGEST_PATHWAYS_NAME} characters.")
