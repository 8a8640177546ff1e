"""What the journal holds of a machine."""

import re
import secrets
import shlex
import time
from collections.abc import Sequence

from doctorial.clusters.real.journal import Journal, Record
from doctorial.clusters.real.machines.kinds import (
    KINDS,
    RAY_CLUSTER_LABEL,
    TPU_VM,
    VM,
    Machine,
    Place,
    delete_command,
    list_command,
)
from doctorial.errors import Refusal

# Every key is there from the start, since another thread may be saving the journal while one is filled in.
NO_DETAILS = {
    "project": "",
    "cluster": "",  # a node pool's
    "label": "",  # the value of its OWNER_LABEL
    "created": "",  # by Google's clock, once it has been seen
    "gone_by": "",  # when it was first found to be gone
    "ray_cluster": "",  # of which it is the head
    "has_tpus": "",  # whether that cluster may have TPU workers
}


def new_record(asked: Machine) -> Record:
    details = NO_DETAILS | {"project": asked.place.project, "cluster": asked.place.cluster}
    details["label"] = secrets.token_hex(8)
    details["ray_cluster"] = asked.labels[RAY_CLUSTER_LABEL] if asked.is_ray_head else ""
    launcher = "ray" if asked.is_ray_head else "gcloud"
    return Record("", asked.name, asked.place.location, launcher, time.time(), kind=asked.kind.name, details=details)


def is_machine(record: Record) -> bool:
    return record.kind in KINDS


def require_details(journal: Journal) -> None:
    """Raises a Refusal unless each machine of a journal from disk can be looked for."""
    for details in (record.details for record in journal.records if is_machine(record)):
        is_whole = details.keys() >= NO_DETAILS.keys() and details["label"]
        if not is_whole or not all(re.fullmatch(r"(\d+\.\d+)?", details[key]) for key in ("created", "gone_by")):
            fix = "Delete the machines that it names with gcloud, and then the file."
            raise Refusal("this journal is damaged", path=journal.path, fix=fix)


def place_of(record: Record) -> Place:
    return Place(record.details["project"], record.namespace, record.details["cluster"])


def title(record: Record) -> str:
    if name := record.details["ray_cluster"]:
        return f'the Ray cluster "{name}"'
    return f'the {KINDS[record.kind].noun} "{record.name}"'


def describe_machine(record: Record, machine: Machine) -> str:
    whose = f", of {title(record)}" if record.details["ray_cluster"] else ""
    size = f", with {machine.chips} chips" if machine.chips else ""
    return f"{machine} in {machine.place.location}{whose}: {machine.state}{size}"


def removal_commands(record: Record, last_seen: Sequence[Machine] = ()) -> list[str]:
    """Those that delete it from any machine, and for a Ray cluster those that find any later workers."""
    place = place_of(record)
    commands = [delete_command(one.kind, place, one.name) for one in last_seen]
    commands = commands or [delete_command(KINDS[record.kind], place, record.name)]
    if name := record.details["ray_cluster"]:
        kinds = (VM, TPU_VM) if record.details["has_tpus"] else (VM,)
        commands += [[*list_command(kind, place), f"--filter=labels.{RAY_CLUSTER_LABEL}={name}"] for kind in kinds]
    return [shlex.join(words) for words in commands]
