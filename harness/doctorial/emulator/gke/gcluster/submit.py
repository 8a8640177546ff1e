"""`gcluster job submit`: what it finds out and checks before it sends its manifest, and the wait for the end."""

import re
import secrets

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.client import current_cluster, send
from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.furnishings import CLUSTER_QUEUE_NAME, furnish_for_launchers
from doctorial.emulator.gke.gcluster.common import connect, say, status
from doctorial.emulator.gke.gcluster.hardware import requested_device
from doctorial.emulator.gke.gcluster.jobsets import Request, jobset_for
from doctorial.emulator.gke.gcluster.mounts import Mount, read_mounts
from doctorial.emulator.gke.kinds import JOBSET, LOCAL_QUEUE, PRIORITY_CLASS
from doctorial.emulator.gke.objects import QUEUE, name_of
from doctorial.emulator.gke.submissions import Submission
from doctorial.emulator.gke.submitting import (
    await_end,
    blockage,
    check_scratch_location,
    note_capacity,
    submit_jobset,
    write_manifest,
)
from doctorial.emulator.images.copying import add_folder, pull_base
from doctorial.emulator.images.files import Context
from doctorial.emulator.images.registry import DockerLogins, Images
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools import Parsed
from doctorial.tools.gcluster import DEFAULTS, NEEDS
from doctorial.tools.grammar import go_duration, seconds
from doctorial.tools.locations import region_of

NEVER_IN_IMAGE = ".git .terraform .ghpc .ansible vendor bin pkg node_modules *.log tmp/ .DS_Store __pycache__"
HEAD_POOLS = ("cpu-np", "pathways-np")
BUCKET_ACCESS = (
    "its pods use the host's network, so they act as their node and not through Workload Identity, "
    "and the toolkit's TPU blueprint lets nodes only read"
)


def submit(call: Call) -> None:
    parsed, name, draft = call.parsed, call.parsed.value("--name"), call.parsed.value("--dry-run-out")
    check_flags(parsed)
    mounts = modelled_mounts(call)
    target, cluster = connect(call), current_cluster(call)
    head_pool = ""
    if parsed.on("--pathways"):
        check_pathways(call)
        head_pool = choose_head_pool(call, cluster)
    if not draft:
        install_addons(call, cluster)
        check_priority(call, cluster)
    queue = choose_queue(call, cluster)
    hardware = parsed.value("--compute-type"), parsed.value("--topology")
    device = requested_device(*hardware, cluster)
    if cluster.spec.autoprovisions or cluster.has_any_nodes:
        note_capacity(call, cluster, int(parsed.value("--num-slices")), " ".join(hardware).rstrip())
    elif parsed.value("--gke-nap-provisioning"):
        fix = "Leave out --gke-nap-provisioning, or make the cluster with auto-provisioning."
        raise Failure("GKE NAP provisioning options are only supported on clusters with Node Auto-Provisioning", fix)
    for existing in (jobset for jobset in cluster.store.of_kind(JOBSET) if name_of(jobset) == name):
        fix = f"Run `gcluster job cancel {name}` first, or pick another --name."
        raise Failure(f"job with name '{name}' already exists in state '{status(existing)}'", fix)
    image = parsed.value("--image") or build_image(call, target)
    manifest = jobset_for(Request(parsed, device, image, queue, mounts, head_pool))
    if draft:
        write_manifest(call, draft, manifest)
        say(call, "GKE manifest saved successfully.")
    else:
        job = submit_jobset(call, manifest, "--image" if parsed.value("--image") else "--base-image")
        note_logins(call, target)
        call.ledger.note("not checked", "a gcluster job's right to write to buckets", BUCKET_ACCESS)
        say(call, "GKE workload deployed successfully.")
        say(call, f"Follow your workload with: gcluster job logs {name}")
        if parsed.on("--await-job-completion") or parsed.value("--timeout") != DEFAULTS["--timeout"]:
            wait(call, job)
    say(call, "gcluster job submit workflow completed.")


def check_flags(parsed: Parsed) -> None:
    def has(flag: str) -> bool:
        return parsed.value(flag) not in ("", DEFAULTS.get(flag)) and (flag != "--pathways" or parsed.on(flag))

    if not has("--image") and not has("--base-image"):
        raise Failure("either --image or --base-image must be provided")
    for flag, needed in NEEDS.items():
        if has(flag) and not has(needed):
            raise Failure(f"{needed} is required when using {flag}")
    if (parsed.value("--gke-nap-provisioning").lower() == "reservation") != has("--gke-nap-reservation"):
        raise Failure("--gke-nap-reservation and --gke-nap-provisioning=reservation must be given together")
    if not has("--pathways") and (
        stray := [flag for flag in parsed.given if flag.startswith("--pathways-") and has(flag)]
    ):
        raise Failure(f"{stray[0]} is given, but the --pathways flag is missing")
    if "--num-nodes" in parsed.given and re.match(r"ct|tpu|v\d", parsed.value("--compute-type").lower()):
        raise Failure("--num-nodes cannot be used with TPU jobs: it is calculated from the topology")
    if int(parsed.value("--num-slices")) < 1:
        raise NotModelled("a workload of no slices")


def modelled_mounts(call: Call) -> list[Mount]:
    """Refuses the storage that a pod cannot have here, unless no pod is to run."""
    parsed, mounts = call.parsed, read_mounts(call.parsed)
    lacking = ["a Filestore share"] if any(mount.is_filestore for mount in mounts) else []
    if parsed.on("--gke-mtc-enabled") != bool(parsed.value("--gke-mtc-ramdisk-dir")):
        lacking += ["only one of --gke-mtc-enabled and --gke-mtc-ramdisk-dir"]
    elif parsed.on("--gke-mtc-enabled") and parsed.on("--pathways"):
        lacking += ["a RAM disk for Pathways' workers"]
    for subject in lacking:
        if not call.cloud.only_admits:
            raise NotModelled(f"a job with {subject}")
        call.ledger.note("not checked", subject, "a rehearsal")
    return [mount for mount in mounts if not mount.is_filestore]


def check_pathways(call: Call) -> None:
    check_scratch_location(call)
    command, variables = call.parsed.value("--command"), call.parsed.given.get("--env", [])
    if "JAX_BACKEND_TARGET" not in " ".join([command, *variables]):
        why = "gcluster sets them only from July 2026 on"
        call.ledger.note("not checked", "JAX_PLATFORMS and JAX_BACKEND_TARGET", why)


def choose_head_pool(call: Call, cluster: Cluster) -> str:
    found = [pool.name for pool in cluster.spec.pools if pool.name in HEAD_POOLS and not pool.chips]
    if not (name := call.parsed.value("--pathways-head-np") or next(iter(found), "")):
        fix = f"Add a pool named {' or '.join(HEAD_POOLS)}, or pass --pathways-head-np."
        raise Failure("failed to auto-detect a suitable CPU node pool for Pathways head job", fix)
    return name


def agrees(call: Call, question: str) -> bool:
    while (answer := call.ask(f"{question} [Y/n]: ", stream=b"1")) is not None:
        if answer.lower() in ("", "y", "yes", "n", "no"):
            return not answer.lower().startswith("n")
    raise Failure(f"EOF: nobody answered the question: {question}", "Pipe an answer to it, as in `yes | gcluster ...`.")


def install_addons(call: Call, cluster: Cluster) -> None:
    """It asks before it installs Kueue, and installs JobSet without asking."""
    if "kueue" not in cluster.spec.addons and not agrees(call, "Kueue installation is incomplete. Install it?"):
        fix = "The cluster has no Kueue. Answer yes, or make the cluster with xpk."
        raise Failure("user declined to re-install Kueue. Exiting.", fix)
    if not {"kueue", "jobset"} <= cluster.spec.addons:
        with cluster.changing():
            furnish_for_launchers(cluster)


def check_priority(call: Call, cluster: Cluster) -> None:
    priority, known = call.parsed.value("--priority").lower(), list(map(name_of, cluster.store.of_kind(PRIORITY_CLASS)))
    if priority and priority not in known and not cluster.has_any_nodes:
        raise Failure(f'priority class "{priority}" does not exist in the cluster', f"It has {', '.join(known)}.")


def choose_queue(call: Call, cluster: Cluster) -> str:
    known = [name_of(queue) for queue in cluster.store.of_kind(LOCAL_QUEUE, "default")]
    name = call.parsed.value("--queue") or ("default-queue" if len(known) > 1 else next(iter(known), QUEUE))
    if name in known or cluster.has_any_nodes or call.parsed.value("--dry-run-out"):
        return name
    if not agrees(call, f"LocalQueue '{name}' does not exist. Do you want gcluster to create it?"):
        fix = f"Pass --queue with one that exists: {', '.join(known) or 'there is none'}."
        raise Failure(f"LocalQueue '{name}' does not exist and user declined to create default queues", fix)
    queue = {"apiVersion": LOCAL_QUEUE.version, "kind": LOCAL_QUEUE.title, "metadata": {"name": name}}
    send(call, "POST", LOCAL_QUEUE.path(), queue | {"spec": {"clusterQueue": CLUSTER_QUEUE_NAME}})
    return name


def build_image(call: Call, target: dict[str, str]) -> str:
    """Unlike xpk, gcluster puts the folder's files at the image's root, and leaves its working folder alone."""
    parsed, images = call.parsed, call.service(Images)
    if not (repository := call.environment.get("GCLUSTER_IMAGE_REPO")):
        fix = "Set it to the name of an Artifact Registry repository."
        raise Failure("GCLUSTER_IMAGE_REPO environment variable is required when using --build-context", fix)
    folder, base = call.path(parsed.value("--build-context")), parsed.value("--base-image")
    if not folder.is_dir():
        raise Failure(f"image build failed: the build context {parsed.value('--build-context')} is not a directory")
    registry = f"{region_of(target['location'])}-docker.pkg.dev"
    name = f"{registry}/{target['project']}/{repository}/reader-runner:{secrets.token_hex(4)}"
    if parsed.value("--dry-run-out"):
        return name
    context = Context(folder, folder / ".dockerignore", NEVER_IN_IMAGE.split())
    built = add_folder(images, pull_base(images, base), context, "/")
    built.platform = parsed.value("--platform")
    images.push(name, built)
    say(call, f"Built image will be available at: {name}")
    return name


def note_logins(call: Call, target: dict[str, str]) -> None:
    """A machine needs these once, so a page may fairly take them as given."""
    registries = ["gcr.io", f"{region_of(target['location'])}-docker.pkg.dev"]
    if missing := [name for name in registries if name not in call.service(DockerLogins)]:
        needs = f"it needs `gcloud auth configure-docker {','.join(missing)}` once"
        call.ledger.note("not checked", "gcluster's prerequisites", needs)


def wait(call: Call, job: Submission) -> None:
    timeout = call.parsed.value("--timeout")
    if problem := go_duration(timeout):  # only kubectl reads it, by which time the job is submitted
        raise Failure(f"error waiting for job completion: {problem}")
    say(call, f"Waiting for job '{job.name}' to complete...")
    if not await_end(call, job, seconds(timeout)):
        if job.deleted:
            raise Failure(f"job '{job.name}' was deleted before it finished")
        if blocked := blockage(call, job):
            raise Failure(f"job timed out: {blocked[0]}", blocked[1])
        raise Failure(f"job timed out after {timeout}")
    if job.phase == "failed":
        why = f" ({job.trouble.reason})" if job.trouble else ""
        raise Failure(f"job completed unsuccessfully with status: Failed{why}")
    say(call, f"Job '{job.name}' completed successfully.")
