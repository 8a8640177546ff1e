"""What Compute Engine and the Cloud TPU API accept as a new machine."""

import functools
import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.web import ApiError
from doctorial.errors import nearest, suggest
from doctorial.tools.tpus import Slice, find_slice

# By family: its runtime version, and the zones that offer it.
TPUS = {
    "v4": ("tpu-ubuntu2204-base", "us-central2-b"),
    "v5p": ("v2-alpha-tpuv5", "us-east5-a us-central1-a europe-west4-b"),
    "v5litepod": ("v2-alpha-tpuv5-lite", "us-central1-a us-south1-a us-west1-c us-west4-a europe-west4-b"),
    "v6e": ("v2-alpha-tpuv6e", "us-central1-b us-east1-d us-east5-a us-east5-b europe-west4-a asia-northeast1-b"),
}
ZONE_LETTERS = {"us-central1": "abcf", "us-central2": "abcd", "us-east1": "bcd", "europe-west1": "bcd"}
OTHER_REGIONS = """us-east4 us-east5 us-south1 us-west1 us-west2 us-west3 us-west4 europe-west2 europe-west3
    europe-west4 europe-north1 asia-east1 asia-northeast1 asia-south1 asia-southeast1"""
ZONE_LETTERS |= dict.fromkeys(OTHER_REGIONS.split(), "abc")
ZONES = [f"{region}-{letter}" for region, letters in ZONE_LETTERS.items() for letter in letters]
CPU_COUNTS = {
    "e2": "2 4 8 16 32",
    "n1": "1 2 4 8 16 32 64 96",
    "n2": "2 4 8 16 32 48 64 80 96 128",
    "n2d": "2 4 8 16 32 48 64 80 96 128 224",
}
DISK_TYPE = re.compile(r".*/diskTypes/(pd-(standard|balanced|ssd|extreme)|hyperdisk-[a-z-]+|local-ssd)")
NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")


def require_zone(zone: str) -> None:
    if zone in ZONES:
        return
    if re.fullmatch(r"[a-z]+-[a-z]+\d+-[a-z]", zone) and zone[:-2] not in ZONE_LETTERS:
        raise NotModelled(f"the zone {zone}", suggest(zone, ZONES))
    raise ApiError(400, f"Invalid value for field 'zone': '{zone}'. Unknown zone.")


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise ApiError(400, f"Invalid name '{name}': use at most 63 lower-case letters, digits and dashes.")


def check_labels(labels: dict[str, str]) -> None:
    for key, value in labels.items():
        if not (re.fullmatch(r"[a-z][a-z0-9_-]{0,62}", key) and re.fullmatch(r"[a-z0-9_-]{0,63}", str(value))):
            raise ApiError(400, f"Invalid label '{key}: {value}': use lower-case letters, digits, '_' and '-'.")


def check_network(settings: dict[str, Any], zone: str) -> None:
    if (found := re.search(r"regions/([^/]+)/", str(settings.get("subnetwork")))) and found[1] != zone[:-2]:
        raise ApiError(400, f"The subnetwork is in {found[1]}, and the zone {zone} is not.")
    for key in ("network", "subnetwork"):
        if (name := str(settings.get(key) or "default").rpartition("/")[2]) != "default":
            raise ApiError(404, f"The {key} '{name}' was not found. The project has only 'default'.")


def check_instance(body: dict[str, Any], zone: str) -> None:
    machine = body["machineType"].rpartition("/")[2]
    family, _, rest = machine.partition("-")
    size = re.fullmatch(r"(?:standard|highmem|highcpu)-(\d+)", rest)
    if body.get("guestAccelerators") or "custom" in machine or (size and family not in CPU_COUNTS):
        raise NotModelled(f"a {machine} machine or its GPUs", "Use an e2, n1, n2 or n2d machine without GPUs.")
    if machine not in ("e2-small", "e2-medium") and not (size and size[1] in CPU_COUNTS[family].split()):
        raise ApiError(400, f"Machine type with name '{machine}' does not exist in zone '{zone}'.")
    if not any(disk.get("boot") for disk in body.get("disks", [])):
        raise ApiError(400, "Invalid value for field 'resource.disks': no boot disk is specified.")
    for disk in body["disks"]:
        check_disk(disk)
    for interface in body.get("networkInterfaces", []):
        check_network(interface, zone)


def check_disk(disk: dict[str, Any]) -> None:
    made = disk.get("initializeParams", {})
    if disk.get("boot") and not (disk.get("source") or made.get("sourceImage") or made.get("sourceSnapshot")):
        raise ApiError(400, "Invalid value for field 'resource.disks': the boot disk has no sourceImage.")
    if not DISK_TYPE.fullmatch(kind := str(made.get("diskType", "/diskTypes/pd-standard"))):
        raise ApiError(400, f"Invalid value for field 'diskType': '{kind}' is not the path of a disk type.")


def tpu_slice(body: dict[str, Any], zone: str) -> Slice:
    check_fields(body, "Node", "node")
    if "acceleratorType" not in body:
        raise NotModelled("a TPU given by acceleratorConfig", "Name it by acceleratorType.")
    name, version = body["acceleratorType"], body.get("runtimeVersion")
    if (family := name.partition("-")[0]) not in TPUS or name in ("v5litepod-1", "v5litepod-4"):
        raise NotModelled(f"a TPU of type {name}")
    runtime, zones = TPUS[family]
    if not (shape := find_slice(name)) or zone not in zones.split():
        offered = f" {family} is offered in {', '.join(zones.split())}." if shape else ""
        raise ApiError(400, f'Accelerator type "{name}" was not found in zone {zone}.{offered}')
    if shape.family.cores_per_chip == 1 and shape.chips == 8:
        raise NotModelled(f"a {name}, whose one host has eight chips,")
    if not version:
        raise ApiError(400, "The field runtimeVersion is required.")
    if version not in (known for known, _ in TPUS.values()) and nearest(version, [runtime], 0.9):
        raise ApiError(400, f'Runtime version "{version}" was not found. Did you mean {runtime}?')
    if version != runtime:
        raise NotModelled(f"the runtime version {version} on a {name}", f"Use {runtime}.")
    check_network(body.get("networkConfig", {}), zone)
    return shape


def check_fields(value: Any, schema: str, where: str) -> None:
    """The TPU API refuses a field that its published description lacks."""
    if not isinstance(value, dict):
        raise ApiError(400, f"Invalid JSON payload received. Expected an object at '{where}'.")
    known = tpu_schemas()[schema].get("properties", {})
    for name, inner in value.items():
        field = known.get(re.sub(r"_(.)", lambda found: found[1].upper(), name))
        if field is None:
            raise ApiError(400, f"Invalid JSON payload received. Unknown name \"{name}\" at '{where}'.")
        if "$ref" in field:
            check_fields(inner, field["$ref"], f"{where}.{name}")


@functools.cache
def tpu_schemas() -> dict[str, Any]:
    """Google's client library, which Ray's launcher needs, carries the description."""
    spec = find_spec("googleapiclient")
    if not (spec and spec.origin):
        raise NotModelled("a TPU node without google-api-python-client in Doctorial's own environment")
    return json.loads((Path(spec.origin).parent / "discovery_cache/documents/tpu.v2alpha1.json").read_bytes())[
        "schemas"
    ]
