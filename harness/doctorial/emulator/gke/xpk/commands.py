"""xpk: `workload list` and `delete`, and the table of what is modelled."""

import time

from doctorial.emulator.failures import Failure
from doctorial.emulator.gke.api.client import delete_workloads
from doctorial.emulator.gke.model import JobSet
from doctorial.emulator.gke.objects import is_queued_by_kueue, queue_status, timestamp
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.gke.xpk.common import connect, consent, finish, say
from doctorial.emulator.gke.xpk.create import create
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn

COLUMNS = ["Jobset Name", "Created Time", "Priority", "TPU/GPU VMs Needed", "TPU/GPU VMs Running/Ran"]
COLUMNS += ["TPU/GPU VMs Done", "Status", "Status Message", "Status Time"]
PHASES = {
    "EVERYTHING": "queued running stuck completed failed",
    "QUEUED": "queued",
    "RUNNING": "running stuck",
    "FINISHED": "completed failed",
    "FAILED": "failed",
    "SUCCESSFUL": "completed",
}
TIMED_OUT, UNSUCCESSFUL = 124, 125


def in_queue(call: Call) -> list[JobSet]:
    """xpk reads Kueue's list."""
    return [one for one in call.service(Scheduler).listed() if one.spec.kind == "JobSet" and is_queued_by_kueue(one)]


def matching(call: Call, part_of_name: str) -> list[JobSet]:
    phases = PHASES[call.parsed.value("--filter-by-status")].split()
    found = [jobset for jobset in in_queue(call) if part_of_name in jobset.spec.name]
    return sorted((jobset for jobset in found if jobset.phase in phases), key=lambda jobset: jobset.spec.name)


def row(jobset: JobSet) -> list[object]:
    hosts = jobset.spec.pool.slice.hosts
    admitted = "<none>" if jobset.phase == "queued" else hosts
    done = hosts if jobset.phase == "completed" else "<none>"
    start = [jobset.spec.name, timestamp(jobset.created), jobset.spec.priority, hosts, admitted, done]
    return [*start, *queue_status(jobset), timestamp(jobset.changed)]


def list_workloads(call: Call) -> None:
    connect(call)
    if awaited := call.parsed.value("--wait-for-job-completion"):
        wait(call, awaited)
    say(call, "Workload List Output:")
    call.table([COLUMNS, *map(row, matching(call, awaited or call.parsed.value("--filter-by-job")))])
    finish(call)


def wait(call: Call, name: str) -> None:
    scheduler, limit = call.service(Scheduler), int(call.parsed.value("--timeout") or -1)
    if not (jobset := scheduler.find(name)) or not is_queued_by_kueue(jobset):
        raise Failure(f"Workload named {name} does not exist.")
    deadline = time.monotonic() + limit if limit >= 0 else float("inf")
    # xpk waits for the first line of `kubectl get workloads | grep jobset-NAME`. Kueue ends each name with five hex
    # digits that nobody can foresee, so here they are the ones that sort last.
    alike = [other for other in in_queue(call) if other.spec.name.startswith(name)]
    first = min(alike, key=lambda other: f"{other.spec.name}-fffff")
    while not first.finished:
        if first.deleted:
            raise Failure(f"Workload {first.spec.name} was deleted before it finished.")
        if stuck := scheduler.blocker(first):  # the real one would get here too, after up to a week
            cause = f'workload "{stuck.spec.name}" holds the slice and can never start: {stuck.reason}'
            raise Failure(f"Timed out waiting for your workload: {cause}", stuck.fix, TIMED_OUT)
        if time.monotonic() >= deadline:
            raise Failure(f"Timed out waiting for your workload after {limit}s.", status=TIMED_OUT)
        call.pause()
    if not jobset.finished:
        problem = f'xpk waited for "{first.spec.name}" in its place, since that name starts with "{name}"'
        fix = "Delete that workload first, or give the two names of which neither starts with the other."
        raise Failure(f"Your workload did not complete successfully: {problem}", fix, UNSUCCESSFUL)
    say(call, f"Your workload finished with status: {jobset.phase.title()}")
    if jobset.phase == "failed":
        raise Failure(f"Your workload did not complete successfully: {jobset.reason}", status=UNSUCCESSFUL)


def delete(call: Call) -> None:
    connect(call)
    if name := call.parsed.value("--workload"):
        if not (jobset := call.service(Scheduler).find(name)):
            raise Failure(f'Error from server (NotFound): jobsets.jobset.x-k8s.io "{name}" not found')
        chosen = [jobset]
    elif not (chosen := matching(call, call.parsed.value("--filter-by-job"))):
        say(call, "There are no workloads to delete matching the filter in the cluster.")
    else:
        plan = f"Planning to delete {len(chosen)} workloads including {[jobset.spec.name for jobset in chosen]}."
        if not consent(call, f"{plan}\nDo you wish to delete?"):
            say(call, "Skipping delete command.")
            chosen = []
    delete_workloads(call, chosen)
    for jobset in chosen:
        call.say(f'jobset.jobset.x-k8s.io "{jobset.spec.name}" deleted')
    finish(call)


def version(call: Call) -> None:
    say(call, "xpk_version: v1.16.0")


SUBMIT = """--workload --command --tpu-type --num-slices --priority --max-restarts --docker-name --docker-image
    --base-docker-image --script-dir --env --env-file --enable-debug-logs --termination-grace-period-seconds"""
NO_EFFECT = """--ttl-seconds-after-finished --docker-image-pull-secret --on-demand
    --reservation --spot --flex --use-parallel-containers"""
PATHWAYS_ONLY = """--proxy-server-image --server-image --custom-pathways-server-args --custom-pathways-worker-args
    --custom-pathways-proxy-server-args --elastic-slices --max-slice-restarts --colocated-python-sidecar-image
    --pathways-gcs-location"""
ATTACHMENTS = "--storage --use-vertex-tensorboard --experiment-name"
FILTERS = "--filter-by-job --filter-by-status"
HANDLERS = {
    "workload create": Handler(
        create,
        f"{SUBMIT} --device-type --restart-on-exit-codes --ramdisk-directory --mtc-enabled",
        f"{NO_EFFECT} --deploy-stacktrace-sidecar",
        f"{ATTACHMENTS} --num-nodes --scheduler --debug-dump-gcs",
    ),
    "workload create-pathways": Handler(create, SUBMIT, f"{NO_EFFECT} {PATHWAYS_ONLY}", ATTACHMENTS),
    "workload list": Handler(list_workloads, f"{FILTERS} --wait-for-job-completion --timeout"),
    "workload delete": Handler(delete, f"{FILTERS} --workload --force"),
    "version": Handler(version),
}
STAND_IN = StandIn(
    HANDLERS, "[XPK] ", "--cluster --project --zone --namespace --quiet", ignored="--project-number --skip-validation"
)
