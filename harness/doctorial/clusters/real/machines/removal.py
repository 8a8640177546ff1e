"""Deletes the machines of one record, for a run and for `doctorial clean`."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from doctorial.clusters.real.machines.kinds import CHANGING, LEAVING, Machine, delete_command
from doctorial.clusters.real.run_tool import ToolError, run_tool
from doctorial.config import Target

LONGEST_SECONDS = 1200.0  # for a deletion, and for a machine that cannot be deleted while it is being made
BUSY_CLUSTER = "incompatible operation"  # GKE changes one node pool at a time


def remove(
    find: Callable[[], Sequence[Machine]],
    environment: Mapping[str, str],
    target: Target,
    on_deleted: Callable[[Machine], object],
) -> None:
    """Goes on until `find` finds none, since a Ray head may make a worker as it goes. Raises ToolError."""

    def delete(machine: Machine) -> None:
        words = delete_command(machine.kind, machine.place, machine.name)
        run_tool([*words, "--quiet"], environment, timeout=LONGEST_SECONDS)
        on_deleted(machine)

    failing_since = 0.0
    while True:
        found: Sequence[Machine] = ()
        try:
            if not (found := find()):
                return
            if not (staying := [machine for machine in found if machine.state != LEAVING]):
                raise ToolError(["gcloud"], "its deletion has begun, and has not ended")
            with ThreadPoolExecutor(32) as pool:
                deletions = [pool.submit(delete, machine) for machine in staying]
            for deletion in deletions:
                deletion.result()
            failing_since = 0.0
        except ToolError as error:
            failing_since = failing_since or time.monotonic()
            is_busy = BUSY_CLUSTER in error.said or any(machine.state in (*CHANGING, LEAVING) for machine in found)
            patience = LONGEST_SECONDS if is_busy and not error.cause else target.connection_timeout
            if time.monotonic() - failing_since > patience:
                raise
            time.sleep(min(target.poll_interval, 2))
