"""What the journals of ended runs say is theirs, checked against the cluster."""

from doctorial.clusters.real import kinds, status
from doctorial.clusters.real.journal import Journal, Record
from doctorial.clusters.real.kinds import Json
from doctorial.clusters.real.kube import Kube
from doctorial.clusters.real.machines.records import is_machine

CLOCK_SECONDS = 120  # how far the cluster's clock may be from this machine's


def find_own(kube: Kube, journal: Journal, record: Record) -> Json | None:
    """The record's object, and never another that has its name."""
    found = None if record.is_gone or is_machine(record) else kube.find(record)
    if not found or (uid := status.uid_of(found)) in ("", record.earlier_uid):
        return None
    if record.uid:
        return found if uid == record.uid else None
    # The run ended before the cluster's answer came, so the object must have its command and date from its time.
    latest = journal.last_heartbeat + kube.target.poll_interval + CLOCK_SECONDS
    is_in_time = record.announced - CLOCK_SECONDS <= status.created(found) <= latest
    return found if is_in_time and record.is_run_by(kinds.scripts(found) or [""]) else None


def describe(record: Record, found: Json) -> str:
    if status.outcome(found):
        state = "it has ended"
    else:
        state = f"{'queued for' if status.is_queued(found) else 'holds'} {kinds.chips(found)} chips"
    return f"{record.name}: submitted by {record.launcher} at {found['metadata']['creationTimestamp']}; {state}"
