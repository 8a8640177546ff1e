"""A workload, as any cluster reports it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from doctorial.results.records import Cause

# "failed" includes a workload that can never start, and stays so after the workload is deleted.
# "deleted" is one that was deleted before it ended, and "admitted" one that a rehearsal accepted and did not run.
WorkloadState = Literal["running", "succeeded", "failed", "deleted", "admitted"]


@dataclass(frozen=True)
class Workload:
    """One submission, as it stands now."""

    id: str  # unique in the session even when a name is used again; safe as a folder name
    name: str
    launcher: str  # the command that submitted it, such as "xpk"
    state: WorkloadState
    reason: str = ""  # why it failed
    fix: str = ""
    blamed_flag: str = ""  # the launcher's flag at fault, when one is
    logs: Mapping[str, Path] = field(default_factory=dict)  # by host; append-only and unmasked
    failed_host: str = ""  # the host that failed first; in one that is "running", its failure will follow
    is_abandoned: bool = False  # "failed" with its fate unknown, as at the cap, which is not what workload=fails means
    unset_variables: Sequence[str] = ()  # those that its command read and its pods lacked, where that is seen
    is_queued: bool = False  # where that is seen
    is_blocked: bool = False  # queued behind one that will never end, where that is seen
    failures: int = 0  # how often a host has failed, though it may have been started again, where that is seen
    lost_every_pod: bool = False  # "failed" only because the page deleted all its pods, where that is seen
    cause: Cause = "workload"  # of its failure, or of its not having ended
    peak_bytes: int = 0  # of this machine's memory, for all its hosts, where that is seen
    is_server: bool = False  # it runs until it is stopped, as a Deployment does, so nobody waits for its end
