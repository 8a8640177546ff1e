"""Ray's cluster configs: reading one, and finding it by region."""

from __future__ import annotations

import importlib.util
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainer.cluster import terminal
from trainer.cluster.yaml_file import YamlFile
from trainer.errors import InputError, nearest
from trainer.files import read_text

FOLDER = Path("infra")
_NOT_CONFIGS = ("clusters.yaml", "template.yaml")


@dataclass(frozen=True)
class Cluster:
    path: Path
    name: str
    project: str
    region: str
    zone: str
    images: tuple[str, ...]
    tpu_types: tuple[str, ...]
    secrets: tuple[str, ...]
    prefix: str | None
    internal_ips: bool


def load(path: Path) -> Cluster:
    return parse(path, read_text(path))


def parse(path: Path, text: str) -> Cluster:
    document = YamlFile(path, text)
    _check_schema(document)
    config = document.value
    provider, docker, types = config["provider"], config.get("docker", {}), config.get("available_node_types", {})
    if provider["type"] != "gcp":
        raise document.fault(["provider", "type"], f"only `type: gcp` is managed here, and this is {provider['type']}.")
    for key in ("project_id", "region", "availability_zone"):
        if not provider.get(key):
            raise document.fault(["provider", key], f"provider.{key} is not set.")
    if config.get("head_node_type") not in types:
        raise document.fault(["head_node_type"], "head_node_type must name one of available_node_types.")
    machines = [node_type.get("node_config", {}) for node_type in types.values()]
    commands = " ".join(line for key, lines in config.items() if key.endswith("_commands") for line in lines)
    prefix = re.search(r"TRAINER_PREFIX=(gs://[\w./-]+)", " ".join(map(str, docker.get("run_options", []))))
    return Cluster(
        path=path,
        name=config["cluster_name"],
        project=provider["project_id"],
        region=provider["region"],
        zone=provider["availability_zone"],
        images=tuple(docker[key] for key in ("image", "head_image", "worker_image") if docker.get(key)),
        tpu_types=tuple(str(machine["acceleratorType"]) for machine in machines if "acceleratorType" in machine),
        secrets=tuple(dict.fromkeys(re.findall(r"secrets versions access \S+ --secret[= ]([\w-]+)", commands))),
        prefix=prefix[1] if prefix else None,
        internal_ips=provider.get("use_internal_ips", False),
    )


def _check_schema(document: YamlFile) -> None:
    import jsonschema

    # Ray's own check costs a second of imports, and knows no lines.
    package = importlib.util.find_spec("ray")
    assert package and package.origin
    schema = json.loads((Path(package.origin).parent / "autoscaler" / "ray-schema.json").read_text())
    value = json.loads(json.dumps(document.value, default=str, skipkeys=True))
    error = jsonschema.exceptions.best_match(jsonschema.validators.validator_for(schema)(schema).iter_errors(value))
    if error is None:
        return
    path: list[Any] = list(error.absolute_path)
    if error.validator == "additionalProperties" and (known := error.schema.get("properties")):
        key = next(key for key in error.instance if key not in known)
        raise document.fault([*path, key], f"Ray has no key '{key}' here. Did you mean '{nearest(key, known)}'?")
    raise document.fault(path, f"Ray's schema refuses {'.'.join(map(str, path)) or 'this'}: {error.message[:200]}.")


def load_all(folder: Path) -> list[Cluster]:
    """The configs in a folder. A bad one is passed over with a warning, so that it does not block the others."""
    clusters = []
    for path in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
        try:
            if path.name not in _NOT_CONFIGS:
                clusters.append(load(path))
        except InputError as error:
            terminal.warn(str(error))
    if not clusters:
        raise InputError(f"{folder}/ holds no valid config. Make them with: python3 -m trainer.cluster update-configs")
    return clusters


def choose(config: Path | None, region: str | None, folder: Path) -> Cluster:
    if config and region:
        raise InputError("pass --config or --region, and not both.")
    if config:
        return load(config)
    if not region:
        raise InputError("name the cluster with --config FILE or --region REGION. `list-configs` shows them.")
    clusters = load_all(folder)
    matches = [cluster for cluster in clusters if region in (cluster.region, cluster.name)]
    if not matches:
        regions = ", ".join(sorted({cluster.region for cluster in clusters}))
        raise InputError(f"{folder}/ has no config for {region}. It has {regions}.")
    if len(matches) > 1:
        raise InputError(f"{', '.join(str(match.path) for match in matches)} are all in {region}. Pass --config.")
    return matches[0]


def show_all(folder: Path) -> None:
    rows = [(c.name, c.zone, ",".join(c.tpu_types), c.path) for c in load_all(folder)]
    terminal.table(("CLUSTER", "ZONE", "TPUS", "CONFIG"), rows)
