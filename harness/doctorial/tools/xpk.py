"""xpk 1.16.0. The conformance tests compare all of this with its own parser."""

import re
from collections.abc import Iterator

from doctorial.tools.grammar import Check, Command, OneOf, choice, flags, integer
from doctorial.tools.parser import Parsed
from doctorial.tools.tool import Delete, Launcher, Tool, total_chips
from doctorial.tools.tpus import device_type, find_slice, tpu_type

LONGEST_NAME = 40
NAME = r"[a-z]([-a-z0-9]*[a-z0-9])?"
RESTART_EXIT_CODES = (42, *range(127, 256))
FROM_GCLOUD = (("--project", "project"), ("--zone", "compute/zone"))  # each flag, and the property behind it
PRIORITIES = "very-low low medium high very-high"


def name(value: str) -> str | None:
    if re.fullmatch(NAME, value) and len(value) <= LONGEST_NAME:
        return None
    return (
        f"invalid name {value!r}: it must match `{NAME}` (lower-case letters, digits and dashes)"
        f" and have at most {LONGEST_NAME} characters"
    )


INTEGERS = """--num-nodes --num-slices --ttl-seconds-after-finished --elastic-slices --max-slice-restarts --timeout
    --default-pool-cpu-num-nodes --num-cubes --autoprovisioning-min-chips --autoprovisioning-max-chips --cpu-limit"""
CHECKS: dict[str, Check] = dict.fromkeys(INTEGERS.split(), integer) | {
    "--workload": name,
    "--cluster": name,
    "--tpu-type": tpu_type,
    "--device-type": device_type,
    "--priority": choice(PRIORITIES),
    "--filter-by-status": choice("EVERYTHING FINISHED RUNNING QUEUED FAILED SUCCESSFUL"),
    "--host-maintenance-interval": choice("AS_NEEDED PERIODIC"),
}
DEFAULTS = {
    "--docker-name": "jax-tpu",
    "--num-slices": "1",
    "--priority": "medium",
    "--max-restarts": "0",
    "--ttl-seconds-after-finished": "43200",
    "--termination-grace-period-seconds": "30",
    "--base-docker-image": "python:3.10",
    "--filter-by-status": "EVERYTHING",
    "--default-pool-cpu-machine-type": "e2-standard-16",
    "--default-pool-cpu-num-nodes": "6",
    "--pathways-gce-machine-type": "n2-standard-64",
    "--scheduler": "default-scheduler",
    "--pathways-gcs-location": "gs://cloud-pathways-staging/tmp",
    "--elastic-slices": "0",
    "--max-slice-restarts": "1",
}

SHARED = """--project= --project-number= --zone= --namespace= --[no-]dry-run --[no-]skip-validation --[no-]quiet
    --[no-]sandbox-kubeconfig --[no-]dependency-auto-download"""
DEVICE = "--tpu-type= --device-type="
ONE_DEVICE = OneOf(("--tpu-type", "--device-type"), required=True)
ONE_ENV = OneOf(("--env-file", "--env"))
CAPACITY = "--on-demand --spot --flex --reservation="
SUBMIT = f"""--workload=! --cluster=! --docker-name= --[no-]use-parallel-containers --output-manifest-file=
    --num-slices= --priority= --max-restarts= --ttl-seconds-after-finished= --termination-grace-period-seconds|-tgps=
    --colocated-python-sidecar-image= --enable-debug-logs --env-file= --env= --base-docker-image= --script-dir=
    --docker-image= --docker-image-pull-secret= --use-vertex-tensorboard --experiment-name= --storage= {CAPACITY}"""
FILTERS = "--filter-by-job= --filter-by-status="

ANY_CLUSTER = f"""--cluster=! --num-slices= --enable-workload-identity --ignore-nodepool-creation-errors
    --enable-gcsfuse-csi-driver --enable-gcpfilestore-csi-driver --enable-parallelstore-csi-driver
    --enable-pd-csi-driver --enable-lustre-csi-driver --enable-legacy-lustre-port --create-vertex-tensorboard
    --tensorboard-region= --tensorboard-name= --memory-limit= --cpu-limit= {CAPACITY}"""
NEW_CLUSTER = f"""{ANY_CLUSTER} --host-maintenance-interval= --gke-version= --pathways-gce-machine-type=
    --default-pool-cpu-machine-type= --managed-mldiagnostics --cluster-cpu-machine-type= --default-pool-cpu-num-nodes=
    --custom-cluster-arguments= --custom-nodepool-arguments= --force --custom-tpu-nodepool-arguments= --private
    --enable-private-endpoint --private-endpoint-subnetwork= --enable-master-global-access --adapt-from-ct
    --enable-mtc --mtc-ramdisk-size= --mtc-gcs-bucket= --mtc-toleration-key= --authorized-networks="""
SCALING = """--super-slicing --num-cubes= --enable-autoprovisioning --autoprovisioning-min-chips=
    --autoprovisioning-max-chips="""
MOUNT = "--type=! --cluster=! --mount-point=! --readonly=! --instance= --access-mode= --manifest= --mount-options="
TIERS = "BASIC_HDD BASIC_SSD ZONAL REGIONAL ENTERPRISE"
ACCESS = choice("ReadWriteOnce ReadOnlyMany ReadWriteMany")


def command(words: str, *one_of: OneOf, arguments: str = "") -> Command:
    return Command(flags(f"{words} {SHARED}", CHECKS, DEFAULTS), arguments=arguments, one_of=one_of, complete=True)


def new_cluster(words: str, *one_of: OneOf) -> Command:
    # The arguments are the second and later values of --authorized-networks.
    return command(f"{NEW_CLUSTER} {words}", *one_of, arguments="[NETWORK...]")


def storage(words: str, checks: dict[str, Check] | None = None, arguments: str = "NAME") -> Command:
    return Command(flags(f"{words} {SHARED}", checks), arguments=arguments, complete=True)


def group(commands: dict[str, Command], words: str = "") -> Command:
    return Command(flags(words), commands, complete=True)


WORKLOAD = {
    "create": command(
        f"""{SUBMIT} {DEVICE} --command=! --num-nodes= --scheduler= --ramdisk-directory= --mtc-enabled
        --debug-dump-gcs= --deploy-stacktrace-sidecar --use-pathways --restart-on-exit-codes=""",
        ONE_DEVICE,
        ONE_ENV,
    ),
    "create-pathways": command(
        f"""{SUBMIT} --tpu-type=! --command= --headless --proxy-server-image= --server-image= --pathways-gcs-location=
        --custom-pathways-server-args= --custom-pathways-proxy-server-args= --custom-pathways-worker-args=
        --elastic-slices= --max-slice-restarts=""",
        ONE_ENV,
    ),
    "delete": command(f"--cluster=! --workload= --force {FILTERS}"),
    "list": command(f"--cluster=! --wait-for-job-completion= --timeout= {FILTERS}"),
}
CLUSTER = {
    "create": new_cluster(f"{DEVICE} {SCALING} --cluster-state-gcs-bucket= --num-nodes= --enable-pathways", ONE_DEVICE),
    "create-pathways": new_cluster(f"--tpu-type=! {SCALING}"),
    "create-ray": new_cluster(f"{DEVICE} --ray-version=! --enable-pathways", ONE_DEVICE),
    "adapt": command(f"{ANY_CLUSTER} {DEVICE} {SCALING} --num-nodes=", ONE_DEVICE),
    "cacheimage": command(f"--cluster=! {DEVICE} --docker-image=! --cache-key=", ONE_DEVICE),
    "delete": command("--cluster=! --cluster-state-gcs-bucket= --force"),
    "describe": command("--cluster=!"),
    "list": command(""),
}
STORAGE = {
    "attach": storage(
        f"{MOUNT} --auto-mount=! --enable-legacy-lustre-port --size= --bucket= --[no-]prefetch-metadata --vol=",
        {"--type": choice("gcsfuse gcpfilestore parallelstore pd lustre"), "--size": integer, "--access-mode": ACCESS},
    ),
    "create": storage(
        f"{MOUNT} --auto-mount= --size=! --vol=! --tier=",
        {"--type": choice("gcpfilestore"), "--access-mode": ACCESS, "--tier": choice(TIERS)},
    ),
    "delete": storage("--cluster=! --force|-f"),
    "detach": storage("--cluster=!"),
    "list": storage("--cluster=", arguments=""),
}
CONFIG = {"set": Command(arguments="KEY VALUE", complete=True), "get": Command(arguments="KEY", complete=True)}
TOP = {
    "workload": group(WORKLOAD),
    "cluster": group(CLUSTER),
    "storage": group(STORAGE),
    "config": group(CONFIG, SHARED),
    "inspector": command("--cluster=! --workload= --print-to-terminal"),
    "info": command("--cluster=! --clusterqueue --localqueue", OneOf(("--clusterqueue", "--localqueue"))),
    "version": command(""),
}


def chips(parsed: Parsed) -> int | None:
    shape = find_slice(parsed.value("--tpu-type") or parsed.value("--device-type"))
    return total_chips(shape.chips if shape else None, parsed.value("--num-cubes") or parsed.value("--num-slices"))


def delete(parsed: Parsed) -> Delete:
    return Delete([parsed.value("--workload")] if parsed.value("--workload") else [])


def defaults(parsed: Parsed) -> dict[str, str]:
    is_on_cluster = len(parsed.path) == 2 and parsed.path[0] in ("workload", "cluster")
    return {flag: f"gcloud config set {key}" for flag, key in reversed(FROM_GCLOUD) if is_on_cluster}


def lacks(parsed: Parsed) -> Iterator[tuple[str, str]]:
    subcommand, given = " ".join(parsed.path), parsed.given.keys()
    capacities = CAPACITY.replace("=", "").split()
    if subcommand.startswith("cluster create") and given.isdisjoint(capacities):
        yield "needs a type of capacity", f"Add one of {', '.join(capacities)}."
    missing = [flag for flag in ("--mtc-ramdisk-size", "--mtc-gcs-bucket") if flag not in given]
    if "--enable-mtc" in given and missing:
        yield f"--enable-mtc needs {' and '.join(missing)}", "Add what is missing."
    if subcommand == "workload create-pathways" and given.isdisjoint(("--command", "--headless")):
        yield "needs --command, unless it is --headless", "Add one of the two."


TOOL = Tool(
    "xpk",
    "argparse",
    group(TOP),
    usage_status=2,
    everywhere=flags("--help|-h"),
    launcher=Launcher(
        submits=("workload create", "workload create-pathways"),
        name="--workload",
        command="--command",
        image="--docker-image",
        chips=chips,
        grace="--termination-grace-period-seconds",
        context="--script-dir",
        is_pathways=lambda parsed: parsed.path == ("workload", "create-pathways") or "--use-pathways" in parsed.given,
        pathways_images=("--server-image", "--proxy-server-image"),
    ),
    deletes={"workload delete": delete},
    reports={"workload list": "state"},
    name_filter="--filter-by-job",
    dry_run="--dry-run",
    lacks=lacks,
    defaults=defaults,
    switched_on={"--sub-slicing": "SUB_SLICING_ENABLED"},
    machines=r"cluster create\S*",
    billed=r"storage (create|delete)\b",
    python_names=("xpk", "xpk.main", "xpk.py"),
)
