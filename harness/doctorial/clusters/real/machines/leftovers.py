"""The machines that an ended run has left, for `doctorial clean`. These functions raise ToolError."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from doctorial.clusters.real.journal import Record
from doctorial.clusters.real.machines.kinds import Machine
from doctorial.clusters.real.machines.records import title
from doctorial.clusters.real.machines.removal import remove
from doctorial.clusters.real.machines.survey import Survey
from doctorial.config import Target


def describe_left(record: Record, survey: Survey) -> list[str]:
    """A line for each of its machines that is still there."""
    whose = f", of {title(record)}" if record.details["ray_cluster"] else ""
    return [
        f"{one} in {one.place.location}{whose}: {one.state}" + (f", with {one.chips} chips" if one.chips else "")
        for one in survey.made_by(record)
    ]


def remove_left(
    records: Sequence[Record], environment: Mapping[str, str], target: Target, on_deleted: Callable[[Machine], object]
) -> None:
    """Side by side, since each takes minutes, and so that one which cannot be deleted does not spare the rest."""

    def remove_one(record: Record) -> None:
        remove(lambda: Survey(environment).made_by(record), environment, target, on_deleted)
        record.is_gone = True

    with ThreadPoolExecutor(32) as pool:
        removals = [pool.submit(remove_one, record) for record in records]
    for removal in removals:
        removal.result()
