"""gcluster: `job list`, `logs`, `cancel` and `config`, and the table of what is modelled."""

import contextlib

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.client import delete_workloads
from doctorial.emulator.gke.gcluster.common import LABEL, connect, read_defaults, say, status, write_defaults
from doctorial.emulator.gke.gcluster.submit import submit
from doctorial.emulator.gke.kubectl.logs import SELECTOR_TAIL, Stream
from doctorial.emulator.gke.model import JobSet
from doctorial.emulator.gke.objects import pods, timestamp
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.errors import suggest
from doctorial.tools.gcluster import CONFIG_KEYS, MULTI_TIER


def own_jobs(call: Call) -> list[JobSet]:
    """xpk's workloads share the cluster and its names, but gcluster does not see them."""
    found = [one for one in call.service(Scheduler).listed() if LABEL in one.spec.labels and one.spec.kind == "JobSet"]
    return sorted(found, key=lambda jobset: jobset.spec.name)


def named_job(call: Call) -> JobSet:
    connect(call)
    name, jobs = call.parsed.arguments[0], {jobset.spec.name: jobset for jobset in own_jobs(call)}
    if name not in jobs:
        fix = "xpk submitted it, and gcluster sees only its own jobs." if call.service(Scheduler).find(name) else ""
        raise Failure(f"job '{name}' not found in any namespace", fix or suggest(name, jobs))
    return jobs[name]


def list_jobs(call: Call) -> None:
    connect(call)
    say(call, "Listing jobs in the cluster...")
    rows = [
        [jobset.spec.name, status(jobset), timestamp(jobset.created), timestamp(jobset.changed) * jobset.finished]
        for jobset in own_jobs(call)
        if call.parsed.value("--name-contains") in jobset.spec.name
        and call.parsed.value("--status") in ("", status(jobset))
    ]
    call.table([["NAME", "STATUS", "CREATION_TIME", "COMPLETION_TIME"], *rows])


def logs(call: Call) -> None:
    """The real one runs `kubectl logs` with a selector, so it starts from the last ten lines of each pod."""
    jobset, follow = named_job(call), call.parsed.on("--follow")
    say(call, f"Fetching logs for job '{jobset.spec.name}'...")
    if jobset.phase == "stuck":
        raise Failure(f"timed out waiting for job to start: {jobset.reason}", jobset.fix)
    with contextlib.ExitStack() as files:
        output = b"1" if follow else b"2"  # as the real one does, so a pipe gets nothing without --follow
        hosts = [item for item in pods([jobset]) if item.pod and item.pod.host]
        streams = [Stream(call, item, files, SELECTOR_TAIL, output) for item in hosts]
        if not follow and all(stream.reader.is_empty for stream in streams):
            call.complain("Job exists but has no live logs available")
        while streams := [stream for stream in streams if stream.pump(is_last=not follow)]:
            call.pause()


def cancel(call: Call) -> None:
    jobset = named_job(call)
    delete_workloads(call, [jobset])
    action = "Cleanup" if jobset.finished else "Cancel"
    say(call, f"{action} operation on Job '{jobset.spec.name}' completed successfully.")


def set_default(call: Call) -> None:
    key, value = call.parsed.arguments
    if key.lower() not in CONFIG_KEYS:
        raise Failure(f"invalid configuration key: {key}", f"The keys are {', '.join(CONFIG_KEYS)}.")
    write_defaults(call, read_defaults(call) | {key.lower(): value})
    say(call, "Configuration updated successfully.")


def list_defaults(call: Call) -> None:
    call.say("Current Configuration:")
    for key, value in read_defaults(call).items():
        call.say(f"  {key + ':':<9} {value}")


def version(call: Call) -> None:
    if not call.parsed.on("--version"):
        raise NotModelled("`gcluster` with no command")
    call.say("gcluster version v1.95.0")


SUBMIT = """--name --command --compute-type --topology --num-slices --num-nodes --image --base-image --build-context
    --platform --env --queue --priority --restarts --restart-on-exit-codes --grace-period --await-job-completion
    --timeout --verbose --pathways --gke-mtc-enabled --gke-mtc-ramdisk-dir"""
NO_EFFECT = """--gke-ttl-after-finished --gke-disable-parallel-containers --image-pull-secret --service-account
    --gke-nap-provisioning --gke-nap-reservation --pathways-gcs-location --pathways-proxy-server-image
    --pathways-server-image --pathways-worker-image --pathways-elastic-slices --pathways-max-slice-restarts
    --pathways-proxy-args --pathways-server-args --pathways-worker-args --pathways-proxy-env --pathways-server-env
    --pathways-worker-env --pathways-colocated-python-sidecar-image --pathways-head-np"""
PLACEMENT = "--mount --placement-policy --node-constraint --cpu-affinity --gke-scheduler"
HANDLERS = {
    "": Handler(version, "--version"),
    "job submit": Handler(submit, SUBMIT, NO_EFFECT, f"{PLACEMENT} {MULTI_TIER.replace('=', '')}"),
    "job list": Handler(list_jobs, "--status --name-contains"),
    "job logs": Handler(logs, "--follow"),
    "job cancel": Handler(cancel),
    "job config set": Handler(set_default),
    "job config list": Handler(list_defaults),
}
STAND_IN = StandIn(HANDLERS, "Error: ", "--cluster --location --project --no-color", "--download-dependencies")
