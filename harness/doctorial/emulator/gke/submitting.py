"""What a submit does alike through xpk and through gcluster."""

import functools
from dataclasses import replace

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.client import path_of, send
from doctorial.emulator.gke.clusters import store_credentials
from doctorial.emulator.gke.manifests import jobset_manifest
from doctorial.emulator.gke.model import JobSet, Spec
from doctorial.emulator.gke.objects import JOBSET
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.images.files import absolute
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.emulator.storage.store import Store
from doctorial.machine import SYSTEM_FOLDERS
from doctorial.tools import Invocation, Tool
from doctorial.tools.tool import Launcher

DEBUG_VARIABLES = {"TPU_STDERR_LOG_LEVEL": "0", "TPU_MIN_LOG_LEVEL": "0", "TF_CPP_MIN_LOG_LEVEL": "0"}


def with_storage(call: Call, spec: Spec, folder_flag: str, switch: str) -> Spec:
    """Check Pathways' scratch location, and give the hosts their node's RAM disk if the two flags ask for it."""
    if spec.pathways:
        check_scratch_location(call)
    if call.cloud.only_admits or not (folder := call.parsed.value(folder_flag)):
        return spec
    if not call.parsed.on(switch):
        raise NotModelled(f"{folder_flag} without {switch}", f"Add {switch} to use a CheckpointConfiguration.")
    if (path := absolute(folder.lstrip("/"))) in SYSTEM_FOLDERS:
        raise NotModelled(f"a RAM disk in place of {path}", "Mount it at a folder of its own, such as /local.")
    return replace(spec, ramdisk=path)


def check_scratch_location(call: Call) -> None:
    location = call.parsed.value("--pathways-gcs-location")
    buckets = [f"gs://{bucket['name']}/" for bucket in call.service(Store).buckets()]
    if not location:
        call.ledger.note("not checked", "xpk's default Pathways scratch location", "it is not in your project")
    elif not f"{location}/".startswith(tuple(buckets)):
        raise NotModelled(f"a Pathways scratch location outside the project's buckets, {location},")


def note_capacity(call: Call, count: int, device: str) -> None:
    call.ledger.note("not checked", f"that the cluster has {count} x {device}", "a rehearsal admits any")


def submit_spec(call: Call, spec: Spec) -> JobSet:
    """Send the workload's manifest to the cluster."""
    scheduler = call.service(Scheduler)
    manifest = jobset_manifest(replace(spec, tpu_type=scheduler.pool.name))
    made = send(call, "POST", path_of(JOBSET), manifest, spec.image_flag)
    if "--priority" in call.parsed.given and not call.cloud.only_admits:
        call.ledger.note("not checked", "preemption by priority", "priority only orders the queue")
    return next(jobset for jobset in scheduler.jobsets if jobset.uid == made["metadata"]["uid"])


def plain_stand_in(tool: Tool, launcher: Launcher) -> StandIn:
    """For a launcher with no stand-in of its own. The ledger lists the flags that its tool file does not explain."""
    modelled = " ".join([launcher.name, launcher.command, launcher.image, launcher.grace])
    handler = Handler(
        functools.partial(_submit, tool, launcher), modelled, " ".join(f.name for f in tool.root.all_flags)
    )
    return StandIn(dict.fromkeys(launcher.submits, handler), f"{tool.name}: ")


def _submit(tool: Tool, launcher: Launcher, call: Call) -> None:
    invocation, scheduler = Invocation(tool, call.parsed), call.service(Scheduler)
    if not (submit := invocation.submit):
        return
    if not call.cloud.only_admits and submit.chips != (own := scheduler.pool.slice).chips:
        raise Failure(f"the cluster has one {own.name} slice, of {own.chips} chips")
    known = call.cloud.project_names  # its flags for these are not known
    store_credentials(call, known.projects[0], known.locations[0], known.clusters[0])
    image, flag = invocation.value(launcher.image), launcher.image.split()[0]
    spec = Spec(submit.name, tool.name, submit.command, image, flag, "main-job", "main", {})
    submit_spec(call, replace(spec, grace_seconds=int(submit.grace)))
