"""What the journals of ended runs say is theirs, checked against the cluster."""

from doctorial.clusters.real import jobsets
from doctorial.clusters.real.journal import Journal, Record
from doctorial.clusters.real.kube import Json, Kube

CLOCK_SECONDS = 120  # how far the cluster's clock may be from this machine's


def find_own(kube: Kube, journal: Journal, record: Record) -> Json | None:
    """The record's JobSet, and never another that has its name."""
    jobset = None if record.is_gone else kube.jobset(record.namespace, record.name)
    if not jobset or (uid := jobsets.uid_of(jobset)) in ("", record.earlier_uid):
        return None
    if record.uid:
        return jobset if uid == record.uid else None
    # The run ended before it saw the JobSet, which must then have its command and date from its time.
    latest = journal.last_heartbeat + kube.target.poll_interval + CLOCK_SECONDS
    is_in_time = record.announced - CLOCK_SECONDS <= jobsets.created(jobset) <= latest
    return jobset if is_in_time and record.is_run_by(jobsets.scripts(jobset)) else None


def describe(record: Record, jobset: Json) -> str:
    if jobsets.is_over(jobset):
        state = "it has ended"
    else:
        state = f"{'queued for' if jobset['spec'].get('suspend') else 'holds'} {jobsets.chips(jobset)} chips"
    return f"{record.name}: submitted by {record.launcher} at {jobset['metadata']['creationTimestamp']}; {state}"
