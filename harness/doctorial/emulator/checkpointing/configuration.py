"""A CheckpointConfiguration: reading its manifest, and the nodes on which it puts a driver."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.errors import suggest

GROUP, KIND = "checkpointing.gke.io", "CheckpointConfiguration"
API_VERSION = f"{GROUP}/v1"
DRIVER = "multitier-checkpoint.csi.storage.gke.io"
TPU_TAINT = {"key": "google.com/tpu", "value": "present", "effect": "NoSchedule"}
NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
UNITS = {"": 1, **{unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}}
UNITS |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}

# A mapping lists its fields, or has `str` for any key. A list holds the shape of its items.
SHAPE = {
    "apiVersion": str,
    "kind": str,
    "metadata": {"name": str, "namespace": str, "labels": {str: str}, "annotations": {str: str}},
    "spec": {
        "cloudStorageBucketName": str,
        "inMemoryVolumeSize": str,
        "nodeSelector": {str: str},
        "tolerations": [{"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}],
        "csiEphemeralLimit": str,
        "gcsFuseMountOptions": [str],
        "enableExternalJaxProcessIds": bool,
    },
}
TYPE_NAMES = {str: "a string", int: "an integer", bool: "a boolean", dict: "an object", list: "an array"}


@dataclass(frozen=True)
class Configuration:
    name: str
    spec: dict[str, Any]
    labels: dict[str, str] = field(default_factory=dict)
    created: float = field(default_factory=time.time, compare=False)

    @property
    def bucket(self) -> str:
        return self.spec["cloudStorageBucketName"]

    @property
    def capacity(self) -> float:
        return quantity(self.spec["inMemoryVolumeSize"])

    def mismatch(self, node_labels: Mapping[str, str]) -> str:
        """Why its driver does not run on a TPU node with these labels, or nothing if it does."""
        for label, wanted in self.spec.get("nodeSelector", {}).items():
            if node_labels.get(label) != wanted:
                return f"it selects {label}={wanted}, and the node has {node_labels.get(label, 'no such label')}"
        if not any(map(_tolerates_tpus, self.spec.get("tolerations", []))):
            return f"it does not tolerate the taint {TPU_TAINT['key']}:{TPU_TAINT['effect']}"
        return ""


def _tolerates_tpus(toleration: dict[str, str]) -> bool:
    if toleration.get("effect", "") not in ("", TPU_TAINT["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key", "") in ("", TPU_TAINT["key"])
    return all(toleration.get(part) == TPU_TAINT[part] for part in ("key", "value"))


def quantity(text: str) -> float:
    """The bytes in a size such as 20Gi, or 0 if it is not one."""
    match = re.fullmatch(r"\+?([0-9]+\.?[0-9]*(?:[eE][0-9]{1,2})?)([A-Za-z]*)", text)
    return float(match[1]) * UNITS.get(match[2], 0) if match else 0


def read_configuration(text: bytes) -> Configuration:
    return read_manifests(text, "the request")[0].configuration()


def read_manifests(text: bytes, source: str) -> list["Manifest"]:
    """Of any kind."""
    import yaml

    try:
        roots = yaml.compose_all(text, yaml.SafeLoader)
        documents = [
            Manifest(source, root, data) for root, data in zip(roots, yaml.safe_load_all(text), strict=True) if data
        ]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it is not YAML"
        raise Failure(f"error: error parsing {source}:{mark.line + 1 if mark else 1}: {problem}") from None
    if not documents:
        raise Failure(f"error: no objects passed in {source}")
    return documents


@dataclass
class Manifest:
    source: str
    root: Any  # the YAML node, which knows its lines
    data: Any

    @property
    def place(self) -> str:
        return f"{self.source}:{self.root.start_mark.line + 1}"

    def kind(self) -> tuple[str, str]:
        """With its apiVersion first."""
        if not isinstance(self.data, dict) or not self.data.get("kind") or not self.data.get("apiVersion"):
            raise self._invalid((), "apiVersion and kind must be set")
        return str(self.data["apiVersion"]), str(self.data["kind"])

    def name(self) -> str:
        version, kind = self.kind()
        if (version, kind) != (API_VERSION, KIND):
            if "checkpoint" not in f"{version} {kind}".lower():
                raise NotModelled(f"a manifest of kind {kind}")
            problem = f'no matches for kind "{kind}" in version "{version}"'
            raise self._invalid(("kind",), problem, f"Write apiVersion: {API_VERSION} and kind: {KIND}.")
        name = metadata.get("name") if isinstance(metadata := self.data.get("metadata"), dict) else None
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise self._invalid(("metadata", "name"), "metadata.name must be lower-case letters, digits, '-' and '.'")
        return name

    def configuration(self) -> Configuration:
        name, checked = self.name(), self._check(self.data, SHAPE, ())
        spec = checked.get("spec", {})
        for key in ("cloudStorageBucketName", "inMemoryVolumeSize"):
            if not spec.get(key):
                raise self._invalid(("spec", key), f"spec.{key} is required")
        if spec["cloudStorageBucketName"].startswith("gs://"):
            raise self._invalid(("spec", "cloudStorageBucketName"), "this is a URL", "Give the name without gs://.")
        for key in ("inMemoryVolumeSize", "csiEphemeralLimit"):
            if key in spec and not quantity(spec[key]):
                raise self._invalid(("spec", key), f"spec.{key}: {spec[key]!r} is not a size", "Write one like 20Gi.")
        for index, toleration in enumerate(spec.get("tolerations", [])):
            if toleration.get("operator", "Equal") not in ("Equal", "Exists"):
                raise self._invalid(("spec", "tolerations", index, "operator"), "operator must be Equal or Exists")
        if spec.get("enableExternalJaxProcessIds") or "/" in spec["cloudStorageBucketName"]:
            raise NotModelled("enableExternalJaxProcessIds, or a folder in cloudStorageBucketName,")
        return Configuration(name, spec, checked["metadata"].get("labels", {}))

    def _check(self, value: Any, shape: Any, path: tuple) -> Any:
        """The value without its null fields, which the API server drops."""
        wanted, dotted = shape if isinstance(shape, type) else type(shape), ".".join(map(str, path))
        if type(value) is not wanted:
            raise self._invalid(path, f"{dotted} must be {TYPE_NAMES[wanted]}")
        if isinstance(value, list):
            return [self._check(item, shape[0], (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in shape and str not in shape:
                unknown = f"{dotted}.{key}".lstrip(".")
                raise self._invalid((*path, key), f'unknown field "{unknown}"', suggest(str(key), shape))
        present = {str(key): inner for key, inner in value.items() if inner is not None}
        return {key: self._check(inner, shape.get(key, str), (*path, key)) for key, inner in present.items()}

    def _invalid(self, path: tuple, problem: str, fix: str = "") -> Failure:
        node = place = self.root
        for part in path:
            if node.id == "sequence" and isinstance(part, int):
                node = place = node.value[part]
            elif node.id == "mapping":
                place, node = next(((key, value) for key, value in node.value if key.value == part), (place, node))
        return Failure(f"error: {self.source}:{place.start_mark.line + 1}: the manifest is invalid: {problem}", fix)
