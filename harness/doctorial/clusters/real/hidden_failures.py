"""Failures that a pod's script goes on from, as left of a pipe or of `;`, and so hides from the cluster.

The script writes them to its container's termination message, which the cluster shows in the pod's status.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial.clusters.real import kinds
from doctorial.clusters.real.kinds import Json
from doctorial.clusters.real.status import Container
from doctorial.results.ledger import LedgerEntry
from doctorial.shell.pod_failures import SHELL, TERMINATION_LOG, HiddenFailure, first_hidden, reports_in
from doctorial.shell.watching import Watch, watched

# The cluster replaces these before any shell reads the script, so what will run is not known.
REFERENCE = re.compile(r"\$\$|\$\([A-Z_][A-Z0-9_]*\)")


def is_watchable(found: Json) -> bool:
    """A server leaves no message, and an operator such as Ray's builds on the command that it is given."""
    return found.get("kind") in kinds.PLAIN and not kinds.is_server(found)


def watch_scripts(manifest: Json, name: str, *, may_change: bool = True) -> list[LedgerEntry]:
    """Rewrites each `bash -c` or `sh -c` that could hide a failure. `manifest` may be a patch."""
    subject, entries = f'the script of workload "{name}"', []
    for container in kinds.main_containers(manifest):
        words = [*(container.get("command") or []), *(container.get("args") or [])]
        if len(words) != 3 or not SHELL.fullmatch(str(words[0])) or words[1] != "-c" or not isinstance(words[2], str):
            continue
        reports = container.get("terminationMessagePath") or TERMINATION_LOG
        if (script := watched(words[2], Watch(reports, is_remote=True))) == words[2]:
            continue
        if may_change and not _has_reference(words[2], container):
            (container.get("args") or container["command"])[-1] = script
            entries.append(LedgerEntry("replaced", subject, f"it also notes its commands' failures in {reports}"))
        else:
            why = "only its exit status is seen, so a failure left of a pipe or of `;` passes"
            entries.append(LedgerEntry("not checked", subject, why))
    return list(dict.fromkeys(entries))


def hidden_failure(containers: Sequence[Container], logs: Mapping[str, Path]) -> HiddenFailure | None:
    """The first in those that succeeded. One that failed outright was tried again, or fails the workload anyway."""
    for one in containers:
        if one.state == "terminated" and one.details.get("exitCode") == 0:
            log = logs.get(one.host)
            reports = reports_in(one.details.get("message") or "")
            if found := first_hidden(one.host, reports, log.read_bytes if log and log.exists() else bytes):
                return found
    return None


def _has_reference(script: str, container: Json) -> bool:
    declared = (variable.get("name") for variable in container.get("env") or [])
    return bool(REFERENCE.search(script)) or any(f"$({name})" in script for name in declared)
