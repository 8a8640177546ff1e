"""clusters.yaml: the values that the template takes, for each region."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from trainer.cluster.shapes import shape
from trainer.cluster.yaml_file import YamlFile
from trainer.config.loading import Schema
from trainer.errors import InputError, nearest
from trainer.files import read_text

VERSION = 1
FILE = "clusters.yaml"
_EXAMPLE = """
version: 1
project: my-project
image: ray/trainer:v1
regions:
  us-east5:
    zone: us-east5-a
    prefix: gs://my-bucket/ray
    tpus:
      v5p-16: {max_slices: 2}"""


def _matching(pattern: str, wanted: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"'{value}' is not {wanted}")
        return value

    return AfterValidator(check)


def _tpu_type(value: str) -> str:
    shape(value)
    return value


def _as_text(value: object) -> object:
    if not isinstance(value, str) and type(value) is not int:
        raise ValueError("YAML does not read this as text. Put it in quotes")
    return str(value)


Word = Annotated[str, _matching(r"[\w.:/@-]+", "a name")]
Variable = Annotated[str, _matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name")]


class Tpu(Schema):
    min_slices: NonNegativeInt = 0
    max_slices: PositiveInt = 1
    preemptible: bool = True
    runtime_version: Word | None = None
    cpus: NonNegativeInt = 16

    @pydantic.model_validator(mode="after")
    def _limits_are_in_order(self) -> Tpu:
        if self.min_slices > self.max_slices:
            raise ValueError(f"min_slices is above max_slices, which is {self.max_slices}")
        return self


class Region(Schema):
    # With the region and Ray's own suffixes, a node's name must stay within 63 characters.
    name: Annotated[str, _matching(r"[a-z][a-z0-9-]{0,11}", "1 to 12 small letters, digits and dashes")] = "trainer"
    project: Annotated[str, _matching(r"[a-z][a-z0-9-]{4,28}[a-z0-9]", "a project's id")]
    zone: Annotated[str, _matching(r"[a-z]+-[a-z]+[0-9]+-[a-z]", "a zone, such as us-east5-a")]
    prefix: Annotated[str, _matching(r"gs://[a-z0-9][a-z0-9._-]+(/[\w./-]*)?", "gs://BUCKET or gs://BUCKET/FOLDER")]
    image: Annotated[str, _matching(r"[a-z][a-z0-9-]*/[a-z0-9._/-]+(:[\w.-]+|@sha256:\w+)", "REPOSITORY/NAME:TAG")]
    tpus: Annotated[
        dict[Annotated[str, AfterValidator(_tpu_type)], Annotated[Tpu, BeforeValidator(lambda value: value or {})]],
        Field(min_length=1),
    ]
    idle_minutes: PositiveFloat = 5
    head_machine_type: Word = "n2-standard-8"
    head_disk_gb: Annotated[int, Field(ge=10)] = 200
    head_disk_type: Word = "pd-balanced"
    head_disk_image: Word = "projects/ubuntu-os-cloud/global/images/family/ubuntu-2204-lts"
    subnetwork: Word = "default"
    external_ips: bool = True
    service_account: Word | None = None
    setup_commands: list[str] = Field(default_factory=list)
    env: dict[Variable, Annotated[str, BeforeValidator(_as_text)]] = Field(default_factory=dict)
    secrets: dict[Variable, Annotated[str, _matching(r"[\w-]+", "a secret's name")]] = Field(default_factory=dict)


def load(folder: Path) -> dict[str, Region]:
    """Each region's values: its own, over those at the top of the file."""
    if not (path := folder / FILE).exists():
        raise InputError(f"{path} does not exist. Write it first, like this:\n{_EXAMPLE}")
    document = YamlFile(path, read_text(path))
    shared = dict(document.value)
    if (version := shared.pop("version", None)) not in (VERSION, str(VERSION)):
        advice = "Add `version: 1`" if version is None else "Upgrade the trainer"
        raise document.fault(
            ["version"], f"this trainer reads version {VERSION}, and the file has {version}. {advice}."
        )
    regions = shared.pop("regions", None)
    if not isinstance(regions, dict) or not regions:
        raise document.fault(["regions"], f"`regions` must hold at least one region, like this:\n{_EXAMPLE}")
    return {name: _region(document, name, shared, own) for name, own in regions.items()}


def _region(document: YamlFile, name: str, shared: dict[str, Any], own: object) -> Region:
    if not isinstance(own, dict):
        raise document.fault(["regions", name], f"expected `key: value` lines under {name}, such as `zone: {name}-a`.")
    values = shared | own
    for key in ("env", "secrets"):
        if isinstance(shared.get(key), dict) and isinstance(own.get(key), dict):
            values[key] = shared[key] | own[key]
    try:
        region = Region.model_validate(values)
    except pydantic.ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the news.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        path = [part for part in fault["loc"] if part != "[key]"]
        is_shared = document.find(path)[0] > document.find(["regions", name, *path])[0] - 2
        raise document.fault(path if is_shared else ["regions", name, *path], _explain(dict(fault), path)) from None
    if region.zone.rpartition("-")[0] != name:
        raise document.fault(["regions", name, "zone"], f"the zone {region.zone} is not in {name}.")
    return region


def _explain(fault: dict[str, Any], path: list[Any]) -> str:
    key = ".".join(map(str, path))
    if fault["type"] == "extra_forbidden":
        known = (Tpu if len(path) > 1 else Region).model_fields
        return f"unknown key '{path[-1]}'. Did you mean '{nearest(str(path[-1]), known)}'?"
    if fault["type"] == "missing":
        return f"{key} is not set. Set it for this region, or at the top for all."
    return f"{key}: {fault['msg'].removeprefix('Value error, ').replace('Input should', 'it should')}."
