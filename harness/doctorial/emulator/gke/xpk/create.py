"""`xpk workload create` and `create-pathways`: what xpk finds out and checks before it sends its manifest."""

import secrets

from doctorial.emulator.failures import Failure
from doctorial.emulator.gke.api.client import send
from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.kinds import SERVICE_ACCOUNT, STORAGE, Json
from doctorial.emulator.gke.objects import name_of
from doctorial.emulator.gke.pathways import HEAD_POOL
from doctorial.emulator.gke.submitting import check_scratch_location, submit_jobset, write_manifest
from doctorial.emulator.gke.xpk.capacity import capacity_selector, check_fit
from doctorial.emulator.gke.xpk.common import connect, consent, finish, namespace, say
from doctorial.emulator.gke.xpk.containers import GPU_DIRECT, Request
from doctorial.emulator.gke.xpk.jobsets import XPK_ACCOUNT, jobset_for
from doctorial.emulator.gke.xpk.variables import read_variables
from doctorial.emulator.gke.xpk.workloads import delete_jobsets, queued_workloads
from doctorial.emulator.images.copying import add_folder, pull_base
from doctorial.emulator.images.files import Context
from doctorial.emulator.images.registry import DockerLogins, Images
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools.devices import device_named


def create(call: Call) -> None:
    parsed, name = call.parsed, call.parsed.value("--workload")
    device = device_named(parsed.value("--tpu-type") or parsed.value("--device-type"))
    is_pathways, is_dry_run = parsed.path[-1] == "create-pathways", parsed.on("--dry-run")
    if parsed.on("--use-pathways"):
        problem = "AttributeError: 'Namespace' object has no attribute 'headless'"
        raise Failure(problem, "xpk 1.16.0 takes --use-pathways, and then crashes. Use `xpk workload create-pathways`.")
    capacity, storages = {}, []
    if not is_dry_run:
        cluster = connect(call)
        add_account(call, cluster)
        make_way(call, cluster, name)
        check_fit(call, cluster, device)
        capacity = capacity_selector(call, cluster, device)
        storages = storages_to_mount(call, cluster)
        if is_pathways:
            check_pathways(call, cluster)
        if device.accelerator in GPU_DIRECT:
            call.ledger.note("not checked", "the network between GPU hosts", "xpk's sidecars for it are left out")
    variables = read_variables(call)
    if "--command" not in parsed.given and not parsed.on("--headless"):
        raise Failure('Please provide a command using "--command" for the docker container to execute.')
    image = "" if parsed.on("--headless") else choose_image(call)
    manifest = jobset_for(Request(parsed, device, image, variables, capacity, storages))
    if path := parsed.value("--output-manifest-file"):
        write_manifest(call, path, manifest)
        say(call, f"Workload {name} manifest written to {path}")
    if not is_dry_run:
        image_flag = "--docker-image" if "--docker-image" in parsed.given else "--base-docker-image"
        submit_jobset(call, manifest, image_flag, namespace(call))
        call.say(f"jobset.jobset.x-k8s.io/{name} created")
        say(call, f"Follow your workload with: kubectl logs -f -l jobset.sigs.k8s.io/jobset-name={name}")
    finish(call)


def add_account(call: Call, cluster: Cluster) -> None:
    if not cluster.store.get(SERVICE_ACCOUNT, XPK_ACCOUNT, namespace(call)):
        account = {"apiVersion": "v1", "kind": SERVICE_ACCOUNT.title, "metadata": {"name": XPK_ACCOUNT}}
        send(call, "POST", SERVICE_ACCOUNT.path(namespace=namespace(call)), account)


def make_way(call: Call, cluster: Cluster, name: str) -> None:
    if name in queued_workloads(call, cluster):
        if not consent(call, f"{name} already exists, do you want to overwrite it?"):
            problem = f"{name} already exists, XPK will not create this workload."
            raise Failure(problem, "Delete it, or pick a new name.")
        say(call, f"Deleting {name} to overwrite it...")
        delete_jobsets(call, cluster, [name])


def storages_to_mount(call: Call, cluster: Cluster) -> list[Json]:
    """Those that --storage names, and those that were attached to be mounted in every workload."""
    known = {name_of(storage): storage["spec"] for storage in cluster.store.of_kind(STORAGE)}
    named = call.parsed.given.get("--storage", [])
    for name in named:
        if name not in known and not cluster.has_any_nodes:
            raise Failure(f"Storage: {name} not found. Choose one of the available storages: {sorted(known)}")
        if name not in known:
            call.ledger.note("not checked", f"that the cluster has the Storage {name}", "a rehearsal")
    return [storage for name, storage in known.items() if name in named or storage["auto_mount"]]


def check_pathways(call: Call, cluster: Cluster) -> None:
    if not cluster.has_any_nodes and all(pool.name != HEAD_POOL for pool in cluster.spec.pools):
        problem = "Cluster needs to be created with `xpk create-pathways` to run Pathways workloads."
        raise Failure(problem, f"It has no node pool {HEAD_POOL}. Make it with `xpk cluster create-pathways`.")
    check_scratch_location(call)


def choose_image(call: Call) -> str:
    parsed, images = call.parsed, call.service(Images)
    if "--docker-image" in parsed.given:
        for flag in ("--script-dir", "--base-docker-image"):
            if flag in parsed.given:
                raise Failure(f"`{flag}` and --docker-image can not be used together.")
        image = parsed.value("--docker-image")
        # The only names that xpk looks up before it submits.
        if ("gcr.io" in image or "docker.pkg.dev" in image) and not parsed.on("--dry-run"):
            try:
                images.pull(image)
            except Failure as failure:
                raise Failure(f"Failed to validate your docker image: {failure.message}", failure.fix) from None
        if not image.strip():
            raise Failure("The JobSet is invalid: spec.containers[0].image: Required value")
        return image

    folder, base = call.path(parsed.value("--script-dir")), parsed.value("--base-docker-image")
    if not folder.is_dir():
        raise Failure(f"argument --script-dir: {parsed.value('--script-dir')} is not a directory", status=2)
    name = f"gcr.io/{call.cloud.project_names.projects[0]}/reader-runner:{secrets.token_hex(4)}"
    if parsed.on("--dry-run"):
        return name
    say(call, f"Adding {call.folder / parsed.value('--script-dir')} to container image")
    if call.environment.get("CRANE_WORKLOADS_ENABLED", "").lower() == "false":  # so it builds with Docker
        start = images.find_local(base) or images.pull(base)
    else:
        start = pull_base(images, base)
    built = add_folder(images, start, Context(folder, folder / ".dockerignore"), "/app")
    built.workdir = "/app"
    if "gcr.io" not in call.service(DockerLogins):
        call.ledger.note("not checked", "xpk's own push to gcr.io", "it needs `gcloud auth configure-docker` once")
    images.push(name, built)
    return name
