"""Gives each pod that runs a process its place in its workload, which names its log."""

import itertools

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.shrinking import jobset_as_run
from doctorial.emulator.gke.kinds import JOBSET, Json
from doctorial.emulator.gke.objects import COMPLETION_INDEX, JOBSET_LABEL, labels_of, status_of, uid_of
from doctorial.emulator.gke.submissions import Host, Submission


def take_place(cluster: Cluster, submission: Submission, pod: Json) -> Host:
    """Asking again gives the same. Its log exists from then on."""
    name = next((name for name, uid in submission.hosts.items() if uid == uid_of(pod)), "")
    host = cluster.submissions.host(submission, name or _new_name(cluster, submission, pod))
    host.log.parent.mkdir(parents=True, exist_ok=True)
    host.log.touch()
    submission.hosts = submission.hosts | {host.name: uid_of(pod)}  # a new one, since it is read without the lock
    return host


def _new_name(cluster: Cluster, submission: Submission, pod: Json) -> str:
    labels, start, first = labels_of(pod), "host", 0
    if submission.kind == JOBSET.title and (jobset := cluster.store.with_uid(submission.uid)):
        jobs = {job["name"]: job for job in jobset_as_run(cluster, jobset)["spec"]["replicatedJobs"]}
        job = jobs[labels[f"{JOBSET_LABEL}replicatedjob-name"]]
        wanted = job["template"]["spec"]
        each = wanted.get("completions") or wanted.get("parallelism", 1)
        start, first = job["name"] if len(jobs) > 1 else start, int(labels[f"{JOBSET_LABEL}job-index"]) * each
        if len(jobs) > 1 and job.get("replicas", 1) * each == 1:
            return start
    if COMPLETION_INDEX in labels:
        return f"{start}-{first + int(labels[COMPLETION_INDEX])}"
    holders = {name: cluster.store.with_uid(uid) for name, uid in submission.hosts.items()}
    held = {name for name, holder in holders.items() if holder and status_of(holder).get("phase") != "Failed"}
    return next(name for number in itertools.count(first) if (name := f"{start}-{number}") not in held)
