"""gcluster: `job list`, `logs`, `cancel` and `config`, and the table of what is modelled."""

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.client import current_cluster, delete_workloads
from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.gcluster.common import LABEL, connect, read_defaults, say, status, write_defaults
from doctorial.emulator.gke.gcluster.submit import submit
from doctorial.emulator.gke.kinds import JOBSET, Json
from doctorial.emulator.gke.kubectl.logs import SELECTOR_TAIL, print_logs
from doctorial.emulator.gke.objects import name_of, outcome_of, uid_of
from doctorial.emulator.gke.played import containers_of, is_played
from doctorial.emulator.gke.selectors import selected
from doctorial.emulator.gke.submissions import Submission
from doctorial.emulator.gke.submitting import require_kind
from doctorial.emulator.stand_ins.call import Call, Handler, StandIn
from doctorial.errors import suggest
from doctorial.tools.gcluster import CONFIG_KEYS

MOST_FOLLOWED = 10


def own_jobs(cluster: Cluster) -> list[Json]:
    """Of every namespace. xpk's workloads share the cluster and its names, but gcluster does not see them."""
    require_kind(cluster, JOBSET)
    return selected(cluster.store.of_kind(JOBSET), LABEL)


def named_job(call: Call) -> tuple[Cluster, Submission]:
    connect(call)
    cluster, name = current_cluster(call), call.parsed.arguments[0]
    jobs = {name_of(jobset): cluster.submissions.with_uid(uid_of(jobset)) for jobset in own_jobs(cluster)}
    if not (job := jobs.get(name)):
        others = [one.launcher for one in cluster.own_submissions() if one.name == name]
        fix = f"{others[0]} submitted it, and gcluster sees only its own jobs." if others else suggest(name, jobs)
        raise Failure(f"job '{name}' not found in any namespace", fix)
    return cluster, job


def list_jobs(call: Call) -> None:
    connect(call)
    say(call, "Listing jobs in the cluster...")
    rows = [
        [name_of(job), status(job), job["metadata"]["creationTimestamp"], outcome_of(job).get("lastTransitionTime", "")]
        for job in own_jobs(current_cluster(call))
        if call.parsed.value("--name-contains") in name_of(job) and call.parsed.value("--status") in ("", status(job))
    ]
    call.table([["NAME", "STATUS", "CREATION_TIME", "COMPLETION_TIME"], *rows])


def logs(call: Call) -> None:
    """The real one runs `kubectl logs` with a selector, so it starts from the last ten lines of each container."""
    (cluster, job), follow = named_job(call), call.parsed.on("--follow")
    say(call, f"Fetching logs for job '{job.name}'...")
    while any(map(is_starting, pods := cluster.pods_of(job.uid))):
        if job.phase == "stuck" and job.trouble:
            raise Failure(f"timed out waiting for job to start: {job.trouble.reason}", job.trouble.fix)
        call.pause()
    containers = [(pod, container) for pod in selected(pods) for container in containers_of(pod)]
    if follow and len(containers) > MOST_FOLLOWED:
        problem = f"you are attempting to follow {len(containers)} log streams, but the maximum is {MOST_FOLLOWED}"
        raise Failure(problem, "Leave out --follow, or follow one pod with `kubectl logs`.")
    sources = [(pod, container["name"]) for pod, container in containers if not is_played(container)]
    if len(sources) < len(containers):
        call.ledger.note("replaced", "the logs of Pathways' servers", "they are empty")
    if not sources and not follow:
        call.complain("Job exists but has no live logs available (it may have finished or failed to start pods)")
    # As with the real one, a pipe gets nothing without --follow.
    print_logs(call, cluster, sources, tail=SELECTOR_TAIL, follow=follow, prefix=False, output=b"1" if follow else b"2")


def is_starting(pod: Json) -> bool:
    return "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending"


def cancel(call: Call) -> None:
    """It returns at once, and the pods end later."""
    _, job = named_job(call)
    delete_workloads(call, [job])
    say(call, f"{'Cleanup' if job.finished else 'Cancel'} operation on Job '{job.name}' completed successfully.")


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
    --timeout --verbose --gke-mtc-enabled --gke-mtc-ramdisk-dir --gke-ttl-after-finished --service-account --mount
    --gke-disable-parallel-containers --gke-nap-provisioning --placement-policy --node-constraint --dry-run-out
    --pathways --pathways-headless --pathways-gcs-location --pathways-head-np --pathways-max-slice-restarts
    --pathways-server-image --pathways-proxy-server-image --pathways-worker-image"""
# Most of these reach the manifest, but nothing here acts on them.
NO_EFFECT = """--image-pull-secret --gke-nap-reservation --cpu-affinity --gke-scheduler --pathways-elastic-slices
    --pathways-proxy-args --pathways-server-args --pathways-worker-args --pathways-proxy-env --pathways-server-env
    --pathways-worker-env --pathways-colocated-python-sidecar-image"""
HANDLERS = {
    "": Handler(version, "--version"),
    "job submit": Handler(submit, SUBMIT, NO_EFFECT),
    "job list": Handler(list_jobs, "--status --name-contains"),
    "job logs": Handler(logs, "--follow"),
    "job cancel": Handler(cancel),
    "job config set": Handler(set_default),
    "job config list": Handler(list_defaults),
}
STAND_IN = StandIn(HANDLERS, "Error: ", "--cluster --location --project --no-color", "--download-dependencies")
