"""What a `kind: real` profile names, and its limits."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from doctorial.pages.front_matter import VARIABLE_NAME
from doctorial.pages.tags import duration
from doctorial.tools.tpus import find_slice, tpu_type
from doctorial.yaml_input import Entry

# By key: the form of its value, and an example. None can begin with a dash, since each becomes a tool's argument.
NAMES = {
    "project": (r"([a-z0-9][a-z0-9.-]*:)?[a-z][a-z0-9-]*", "my-project"),
    "location": (r"[a-z]+-[a-z]+[0-9]+(-[a-z0-9]+)?", "us-east5-a"),
    "cluster": (r"[a-z]([-a-z0-9]*[a-z0-9])?", "my-cluster"),
    "tpu_type": (r"[a-z0-9]+-[0-9x]+", "v5p-16"),
    "bucket": (r"[a-z0-9][a-z0-9._-]+[a-z0-9]", "my-bucket"),
    "registry": (r"([a-z]+\.)?gcr\.io/[\w./-]+|[a-z0-9-]+-docker\.pkg\.dev(/[\w.-]+){2}", "gcr.io/my-project"),
}
REQUIRED = ("project", "location", "cluster", "tpu_type", "bucket", "max_chip_hours")
DURATIONS = ("poll_interval", "connection_timeout")
TARGET_KEYS = (*NAMES, "max_chip_hours", "secrets", *DURATIONS)
SECRET_ID = re.compile(
    r"(projects/(?P<project>[a-z0-9][\w.:-]*)/secrets/)?(?P<name>\w[\w-]*)(/versions/(?P<version>\w[\w-]*))?", re.ASCII
)


@dataclass(frozen=True)
class SecretSource:
    """A variable of the harness's environment, or else a version in Secret Manager."""

    entry: Entry  # where the profile says so
    variable: str = ""
    project: str = ""
    name: str = ""
    version: str = "latest"


@dataclass(frozen=True)
class Target:
    project: str
    location: str
    cluster: str
    tpu_type: str
    bucket: str
    registry: str
    max_chip_hours: float
    secrets: Mapping[str, SecretSource] = field(default_factory=dict)
    poll_interval: float = 5.0
    connection_timeout: float = 120.0  # how long the cluster may be out of reach

    def __str__(self) -> str:
        return f"{self.cluster} in {self.project}, {self.location}"

    @property
    def values(self) -> dict[str, str]:
        """Under the names that the emulated cluster gives its own."""
        shape = find_slice(self.tpu_type)
        assert shape
        machine = shape.family.machine_type.replace("-4t", f"-{shape.chips_per_host}t")
        names = {"PROJECT_ID": self.project, "ZONE": self.location, "GKE_CLUSTER": self.cluster, "BUCKET": self.bucket}
        return names | {"TPU_TYPE": self.tpu_type, "COMPUTE_TYPE": machine, "TOPOLOGY": shape.topology}


def read_target(profile: Entry) -> Target:
    fields = profile.mapping()
    if missing := [key for key in REQUIRED if key not in fields]:
        lines = (f"{key}: {NAMES[key][1] if key in NAMES else 20}" for key in missing)
        raise profile.refuse(f"the real cluster {profile.name} has no {', '.join(missing)}", "\n".join(lines))
    names = {key: _name(key, fields[key]) for key in NAMES if key in fields}
    names.setdefault("registry", f"gcr.io/{names['project'].replace(':', '/')}")
    if problem := tpu_type(names["tpu_type"]):
        raise fields["tpu_type"].refuse(f"tpu_type: {problem}", "Write it as xpk's --tpu-type takes it.")
    sources = fields["secrets"].mapping() if "secrets" in fields else {}
    values = fields["values"].mapping() if "values" in fields else {}
    for name in sources.keys() & values.keys():
        raise values[name].refuse(f"{name} is under both values and secrets", "Remove it from values.")
    given: dict[str, Any] = {**names, **{key: _seconds(fields[key]) for key in DURATIONS if key in fields}}
    return Target(
        max_chip_hours=_cap(fields["max_chip_hours"]),
        secrets={name: _secret(name, entry, names["project"]) for name, entry in sources.items()},
        **given,
    )


def _name(key: str, entry: Entry) -> str:
    form, example = NAMES[key]
    if not re.fullmatch(form, entry.text()):
        raise entry.refuse(f'"{entry.text()}" is not a valid {key}', f"Write it like {key}: {example}")
    return entry.text()


def _cap(entry: Entry) -> float:
    try:
        hours = float(entry.text())
    except ValueError:
        hours = 0
    if not 0 < hours < math.inf:
        raise entry.refuse("max_chip_hours must be a number above zero", "Eight chips for half an hour are 4.")
    return hours


def _seconds(entry: Entry) -> float:
    try:
        return duration(entry.text())
    except ValueError as error:
        raise entry.refuse(f'{entry.name} cannot be "{entry.text()}"', str(error)) from None


def _secret(name: str, entry: Entry, project: str) -> SecretSource:
    """What was written is never repeated: it may be the secret itself."""
    if not VARIABLE_NAME.fullmatch(name):
        raise entry.refuse(f'"{name}" is not a variable name', "Use letters, digits and underscores.")
    fields = entry.mapping(("env", "secret_manager")) if isinstance(entry.value, dict) else {}
    if list(fields) == ["env"] and VARIABLE_NAME.fullmatch(fields["env"].text()):
        return SecretSource(entry, fields["env"].text())
    if list(fields) == ["secret_manager"] and (found := SECRET_ID.fullmatch(fields["secret_manager"].text())):
        return SecretSource(entry, "", found["project"] or project, found["name"], found["version"] or "latest")
    fix = f"Write {name}: {{env: VARIABLE}} or {name}: {{secret_manager: NAME}}. Never put the secret in this file."
    raise entry.refuse(f"the secret {name} needs one source", fix)
