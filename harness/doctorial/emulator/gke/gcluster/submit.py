"""`gcluster job submit`: from flags to a workload's spec, and the wait for its end."""

import re
import secrets
import time

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.gcluster.common import LABEL, connect, say, status
from doctorial.emulator.gke.gcluster.hardware import requested_slice
from doctorial.emulator.gke.model import QUEUE, JobSet, Spec
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.gke.submitting import DEBUG_VARIABLES, note_capacity, submit_spec, with_storage
from doctorial.emulator.images.copying import add_folder
from doctorial.emulator.images.files import Context
from doctorial.emulator.images.registry import DockerLogins, Images
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools import Parsed
from doctorial.tools.gcluster import DEFAULTS, LONGEST_PATHWAYS_NAME, NEEDS
from doctorial.tools.grammar import go_duration, seconds
from doctorial.tools.xpk import PRIORITIES

COMMAND_INDENT = " " * 16  # of the YAML block into which gcluster pastes a Pathways command
NEVER_IN_IMAGE = ".git .terraform .ghpc .ansible vendor bin pkg node_modules *.log tmp/ .DS_Store __pycache__"


def submit(call: Call) -> None:
    parsed, scheduler = call.parsed, call.service(Scheduler)
    name = parsed.value("--name")
    check_flags(parsed)
    target = connect(call)
    check_fit(call)
    if existing := scheduler.find(name):
        fix = f"Run `gcluster job cancel {name}` first, or pick another --name."
        raise Failure(f"job with name '{name}' already exists in state '{status(existing)}'", fix)
    spec = make_spec(parsed, parsed.value("--image") or build_image(call, target))
    spec = with_storage(call, spec, "--gke-mtc-ramdisk-dir", "--gke-mtc-enabled")
    if not scheduler.only_admits and parsed.on("--gke-mtc-enabled") and (spec.pathways or not spec.ramdisk):
        raise NotModelled("--gke-mtc-enabled with --pathways, or without --gke-mtc-ramdisk-dir,")
    jobset = submit_spec(call, spec)
    note_logins(call, target)
    if spec.pathways and "JAX_BACKEND_TARGET" not in " ".join([spec.command, *spec.variables]):
        why = "the emulator sets them, and the real gcluster may not"
        call.ledger.note("not checked", "JAX_PLATFORMS and JAX_BACKEND_TARGET", why)
    say(call, "GKE workload deployed successfully.")
    say(call, f"Follow your workload with: gcluster job logs {name}")
    if parsed.on("--await-job-completion") or parsed.value("--timeout") != DEFAULTS["--timeout"]:
        wait(call, jobset)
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


def check_fit(call: Call) -> None:
    parsed = call.parsed
    compute_type, topology = parsed.value("--compute-type"), parsed.value("--topology")
    own = call.service(Scheduler).pool.slice
    wanted, count = requested_slice(compute_type, topology, own), int(parsed.value("--num-slices"))
    if count < 1:
        raise NotModelled("a workload of no slices")
    if call.cloud.only_admits:
        note_capacity(call, count, f"{compute_type} {topology}".rstrip())
        return
    if not wanted:
        raise NotModelled(f"the compute type {compute_type}")
    if parsed.value("--queue") not in ("", QUEUE):
        raise NotModelled(f"a queue other than {QUEUE}")
    fix = f"The cluster has one slice: --compute-type {own.family.machine_type} --topology {own.topology}."
    if wanted.family != own.family:
        raise Failure(f"no node pool of the cluster has the machine type {wanted.family.machine_type}", fix)
    if wanted.chips > own.chips:
        counting = "" if topology else " gcluster's sizes count chips, where xpk's count cores."
        raise Failure(f"requested topology {wanted.topology} is not valid for the cluster", fix + counting)
    if wanted != own or count > 1:  # gcluster submits these, and they wait for nodes that never come
        raise NotModelled(f"a workload of {count} x {wanted.topology}, which would stay queued,", fix)


def region_of(location: str) -> str:
    return "-".join(location.split("-")[:2])


def build_image(call: Call, target: dict[str, str]) -> str:
    """Unlike xpk, gcluster puts the folder's files at the image's root, and leaves its working folder alone."""
    parsed, images = call.parsed, call.service(Images)
    if not (repository := call.environment.get("GCLUSTER_IMAGE_REPO")):
        fix = "Set it to the name of an Artifact Registry repository."
        raise Failure("GCLUSTER_IMAGE_REPO environment variable is required when using --build-context", fix)
    folder, base = call.path(parsed.value("--build-context")), parsed.value("--base-image")
    if not folder.is_dir():
        raise Failure(f"image build failed: the build context {parsed.value('--build-context')} is not a directory")
    built = add_folder(images, base, Context(folder, folder / ".dockerignore", NEVER_IN_IMAGE.split()), "/")
    built.platform = parsed.value("--platform")
    registry = f"{region_of(target['location'])}-docker.pkg.dev"
    name = f"{registry}/{target['project']}/{repository}/reader-runner:{secrets.token_hex(4)}"
    images.push(name, built)
    say(call, f"Built image will be available at: {name}")
    return name


def make_spec(parsed: Parsed, image: str) -> Spec:
    """Raises what Kubernetes would say of a manifest that gcluster lets through."""
    name, command, pathways = parsed.value("--name"), parsed.value("--command"), parsed.on("--pathways")
    if pathways:
        if len(name) > LONGEST_PATHWAYS_NAME:
            limit = f"a Pathways workload's name cannot exceed {LONGEST_PATHWAYS_NAME} characters"
            raise Failure(f"the JobSet is invalid: {limit}, and {name!r} has {len(name)}", "Shorten --name.")
        first, *rest = command.split("\n")
        if any(line.strip() and not line.startswith(COMMAND_INDENT) for line in rest):
            fix = "With --pathways, gcluster pastes --command into YAML, which a line break spoils. Use one line."
            raise Failure("failed to apply GKE manifest: error converting YAML to JSON", fix)
        command = "\n".join([first, *(line.removeprefix(COMMAND_INDENT) for line in rest)])
    priority = parsed.value("--priority").lower() or "medium"
    if priority not in PRIORITIES.split():
        raise Failure(f"no PriorityClass with name {priority} was found", f"The classes are {PRIORITIES}.")
    if (restarts := int(parsed.value("--restarts"))) < 0:
        raise Failure("the JobSet is invalid: --restarts cannot be negative")
    codes = {int(code) for listed in parsed.given.get("--restart-on-exit-codes", []) for code in listed.split(",")}
    variables = dict(word.partition("=")[::2] for word in parsed.given.get("--env", []))
    return Spec(
        name=name,
        launcher="gcluster",
        command=command,
        image=image,
        image_flag="--image" if parsed.value("--image") else "--base-image",
        job="main-job",
        container="workload-container",
        labels={LABEL: name},
        variables=variables | (DEBUG_VARIABLES if parsed.on("--verbose") else {}),
        pathways=pathways,
        priority=priority,
        max_restarts=restarts,
        restart_on=sorted(codes - {0}) or None,
        grace_seconds=whole_seconds(parsed.value("--grace-period")),
        ttl_seconds=whole_seconds(parsed.value("--gke-ttl-after-finished")),
    )


def whole_seconds(value: str) -> int:
    """A duration, or else the number that the value begins with."""
    number = re.match(r"[-+]?\d+", value)
    return int(number[0]) if number and go_duration(value) else int(seconds(value))


def note_logins(call: Call, target: dict[str, str]) -> None:
    """A machine needs these once, so a page may fairly take them as given."""
    registries = ["gcr.io", f"{region_of(target['location'])}-docker.pkg.dev"]
    if missing := [name for name in registries if name not in call.service(DockerLogins)]:
        needs = f"it needs `gcloud auth configure-docker {','.join(missing)}` once"
        call.ledger.note("not checked", "gcluster's prerequisites", needs)


def wait(call: Call, jobset: JobSet) -> None:
    name, timeout = jobset.spec.name, call.parsed.value("--timeout")
    if problem := go_duration(timeout):  # only kubectl reads it, by which time the job is submitted
        raise Failure(f"error waiting for job completion: {problem}")
    deadline = time.monotonic() + seconds(timeout) if seconds(timeout) >= 0 else float("inf")
    say(call, f"Waiting for job '{name}' to complete...")
    while not jobset.finished:
        if jobset.deleted:
            raise Failure(f"job '{name}' was deleted before it finished")
        if stuck := call.service(Scheduler).blocker(jobset):
            cause = f'workload "{stuck.spec.name}" holds the slice and can never start: {stuck.reason}'
            raise Failure(f"job timed out: {cause}", stuck.fix)
        if time.monotonic() >= deadline:
            raise Failure(f"job timed out after {timeout}")
        call.pause()
    if jobset.phase == "failed":
        raise Failure(f"job completed unsuccessfully with status: Failed ({jobset.reason})")
    say(call, f"Job '{name}' completed successfully.")
