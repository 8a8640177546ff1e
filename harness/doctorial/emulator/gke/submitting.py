"""What every launcher does alike, and the stand-in for one that has only a tool file."""

import functools
import time

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke import manifests
from doctorial.emulator.gke.api.client import current_cluster, send
from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.clusters import Clusters
from doctorial.emulator.gke.controllers.delays import queued_behind
from doctorial.emulator.gke.gcloud.lookup import store_credentials
from doctorial.emulator.gke.kinds import JOBSET, Json, Kind
from doctorial.emulator.gke.objects import QUEUE, QUEUE_LABEL, uid_of
from doctorial.emulator.gke.submissions import Submission
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.emulator.storage.store import Store
from doctorial.tools import Invocation, Tool
from doctorial.tools.devices import tpu_device
from doctorial.tools.tool import Launcher


def require_kind(cluster: Cluster, kind: Kind) -> None:
    if kind not in cluster.kinds:
        addon = "Kueue" if kind.addon == "kueue" else "JobSet"
        fix = (
            f"The cluster {cluster.spec.name} has no {addon}. `xpk cluster create` and `xpk cluster adapt` install it."
        )
        raise Failure(f'error: the server doesn\'t have a resource type "{kind.resource}"', fix)


def submit_jobset(call: Call, manifest: Json, image_flag: str, namespace: str = "default") -> Submission:
    cluster = current_cluster(call)
    require_kind(cluster, JOBSET)
    made = send(call, "POST", JOBSET.path(namespace=namespace), manifest, image_flag)
    if "--priority" in call.parsed.given and not call.cloud.only_admits:
        call.ledger.note("not checked", "preemption by priority", "priority only orders the queue")
    submission = cluster.submissions.with_uid(uid_of(made))
    assert submission
    return submission


def note_capacity(call: Call, cluster: Cluster, count: int, device: str) -> None:
    """For a cluster that makes the nodes that are asked of it."""
    why = "a rehearsal admits any" if cluster.has_any_nodes else "auto-provisioning has no limit here"
    why = "shrinking takes any" if cluster.shrinks_to else why
    call.ledger.note("not checked", f"that the cluster has {count} x {device}", why)


def write_manifest(call: Call, path: str, manifest: Json) -> None:
    import yaml

    call.path(path).write_text(yaml.safe_dump(manifest, sort_keys=False), "utf-8")


def check_scratch_location(call: Call) -> None:
    """Pathways' servers write there, and those of the emulator do not."""
    location = call.parsed.value("--pathways-gcs-location")
    buckets = [f"gs://{bucket['name']}/" for bucket in call.service(Store).buckets()]
    if "--pathways-gcs-location" not in call.parsed.given:
        call.ledger.note("not checked", "xpk's default Pathways scratch location", "it is not in your project")
    elif not f"{location}/".startswith(tuple(buckets)):
        raise NotModelled(f"a Pathways scratch location outside the project's buckets, {location},")


def await_end(call: Call, workload: Submission, seconds: float) -> bool:
    """Whether it has finished in time. A negative time is no limit. It gives up at once on one that is blocked."""
    deadline = time.monotonic() + seconds if seconds >= 0 else float("inf")
    while not workload.finished or workload.is_server:
        if workload.deleted or blockage(call, workload) or time.monotonic() >= deadline:
            return False
        call.pause()
    return True


def blockage(call: Call, workload: Submission) -> tuple[str, str] | None:
    """Why it can never finish, and the fix."""
    if workload.is_server:
        return f'workload "{workload.name}" is headless, so it runs until it is deleted', "Leave out the wait."
    if not (stuck := call.service(Clusters).blocker(workload)):
        return None
    if stuck.phase != "stuck" or not (trouble := stuck.trouble):
        return f'workload "{workload.name}" is {queued_behind(stuck)}', "Delete that one first."
    holds = "holds the slice and " if stuck is not workload else ""
    return f'workload "{stuck.name}" {holds}can never start: {trouble.reason}', trouble.fix


def plain_stand_in(tool: Tool, launcher: Launcher) -> StandIn:
    """For a launcher with no stand-in of its own. The ledger lists the flags that its tool file does not explain."""
    modelled = " ".join([launcher.name, launcher.command, launcher.image, launcher.grace])
    handler = Handler(
        functools.partial(_submit, tool, launcher), modelled, " ".join(f.name for f in tool.root.all_flags)
    )
    return StandIn(dict.fromkeys(launcher.submits, handler), f"{tool.name}: ")


def _submit(tool: Tool, launcher: Launcher, call: Call) -> None:
    """Its flags for the cluster and the kind of TPU are not known, so it runs on whole slices of the profile's."""
    invocation, clusters = Invocation(tool, call.parsed), call.service(Clusters)
    if not (submit := invocation.submit):
        return
    if not (cluster := clusters.first):
        raise NotModelled(f"`{tool.name}` after the profile's cluster has been deleted")
    shape, count = clusters.profile.slice, clusters.profile.num_slices
    slices, rest = divmod(submit.chips or 0, shape.chips)
    if call.cloud.only_admits:
        slices = 1
    elif rest or not 0 < slices <= count:
        size = f"one {shape.name} slice, of" if count == 1 else f"{count} {shape.name} slices, each of"
        raise Failure(f"the cluster has {size} {shape.chips} chips")
    store_credentials(call, call.cloud.project_names.projects[0], cluster.spec.location, cluster.spec.name)
    device = tpu_device(shape)
    container = {"name": "main", "image": invocation.value(launcher.image), "command": ["bash", "-c", submit.command]}
    pod = {
        "containers": [container | {"resources": manifests.device_limits(device)}],
        "nodeSelector": manifests.device_selector(device),
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": int(submit.grace),
    }
    job = manifests.replicated_job("main-job", slices, device.hosts, manifests.pod_template(pod))
    manifest = manifests.jobset(
        submit.name, {QUEUE_LABEL: QUEUE}, {"replicatedJobs": [job]}, manifests.POOL_FOR_EACH_JOB
    )
    submit_jobset(call, manifest, launcher.image.split()[0])
