"""The JSON Schema of `doctorial.yaml`, for editors. `doctorial.config` is what reads the file."""

from __future__ import annotations

import re
from typing import Any

from doctorial.config import BUILT_IN, CONFIG_VERSION, KINDS
from doctorial.config.target import NAMES, REQUIRED, SECRET_ID
from doctorial.pages.front_matter import VARIABLE_NAME

Schema = dict[str, Any]
# An editor gives YAML's scalars types. We read each as the text that was written.
TEXT: Schema = {"type": ["string", "number", "boolean", "null"]}
FLAG: Schema = {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]}
NUMBER = r"(?=[0-9.]*[1-9])([0-9]+\.?[0-9]*|\.[0-9]+)"
NAMED = {
    "project": "The Google Cloud project. It fills PROJECT_ID.",
    "location": "The cluster's zone or region. It fills ZONE.",
    "cluster": "The GKE cluster. It fills GKE_CLUSTER.",
    "tpu_type": "The slice, as xpk spells it. It fills TPU_TYPE, COMPUTE_TYPE and TOPOLOGY.",
    "bucket": "A bucket, without gs://. It fills BUCKET.",
    "registry": "The image registry that `doctor` checks. The default is gcr.io/PROJECT.",
}


def config_schema() -> Schema:
    by_name = {name: _profile(name, [kind for kind in KINDS if kind != "real"]) for name in BUILT_IN}
    clusters = {
        "type": ["object", "null"],
        "properties": by_name | {"real": _profile("real", list(KINDS))},
        "additionalProperties": _profile(None, list(KINDS)),
    }
    keys = {
        "version": _said("The version of this file's format.", {"enum": [int(CONFIG_VERSION), CONFIG_VERSION]}),
        "clusters": _said("Profiles, by the name that --cluster takes.", clusters),
    }
    kinds = {"emulated": _shared() | _emulated(), "local": _shared(), "real": _shared() | _real()}
    definitions = {kind: _mapping(fields) for kind, fields in kinds.items()}
    definitions["real"] |= {"type": "object", "required": list(REQUIRED)}
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "doctorial.yaml"}
    return heading | _mapping(keys) | {"definitions": definitions}


def _profile(default: str | None, kinds: list[str]) -> Schema:
    """A profile that is named after a kind need not say its kind."""
    cases = []
    for kind in kinds:
        said = {} if kind == default else {"type": "object", "required": ["kind"]}
        cases.append(
            {"if": said | {"properties": {"kind": {"const": kind}}}, "then": {"$ref": f"#/definitions/{kind}"}}
        )
    shape = {"type": ["object", "null"]} if default else {"type": "object", "required": ["kind"]}
    return shape | {"properties": {"kind": {"enum": kinds}}, "allOf": cases}


def _shared() -> Schema:
    return {
        "kind": _said("`emulated`, `local` or `real`. A profile with one of these names needs none.", {}),
        "values": _said("Values for the pages' variables.", _by_variable(TEXT)),
        "archive": _said("Where runs are kept: a folder, from the project's root, or gs://BUCKET/PREFIX.", TEXT),
    }


def _emulated() -> Schema:
    command = {"type": "string", "pattern": r"[^\s.]", "not": {"pattern": r"(^|\s)(\|\|?|&&|;)(\s|$)"}}
    commands = {"anyOf": [command, {"type": ["array", "null"], "items": command}]}
    rehearse = {
        "workloads": _said("Admit workloads, and do not run them.", FLAG),
        "skip": _said("The first words of commands that are not run.", commands),
        "stand_ins": _said("A folder of executables that come first on PATH.", {"type": "string", "minLength": 1}),
    }
    return {
        "tpu_type": _said("The slice, as xpk spells it. The default is v5p-16.", _matching(NAMES["tpu_type"][0])),
        "rehearse": _said("What to leave out, for jobs that are too large for this machine.", _mapping(rehearse)),
    }


def _real() -> Schema:
    above_zero = {"type": "number", "exclusiveMinimum": 0}
    duration = _matching(f"{NUMBER}[smh]")
    sources = {
        "env": _said("A variable of the environment.", _matching(VARIABLE_NAME.pattern)),
        "secret_manager": _said("A secret's name or path in Secret Manager.", _matching(SECRET_ID.pattern)),
    }
    source = _mapping(sources) | {"type": "object", "minProperties": 1, "maxProperties": 1}
    names = {key: _said(NAMED[key], _matching(form) | {"examples": [like]}) for key, (form, like) in NAMES.items()}
    return names | {
        "max_chip_hours": _said("The most that one `run` may use.", {"anyOf": [above_zero, _matching(NUMBER)]}),
        "secrets": _said("Where each secret value is read from: `env` or `secret_manager`.", _by_variable(source)),
        "poll_interval": _said("How often workloads are looked at, such as 5s.", duration),
        "connection_timeout": _said("How long the cluster may be out of reach, such as 2m.", duration),
    }


def _said(description: str, schema: Schema) -> Schema:
    return {"description": description, **schema}


def _mapping(keys: Schema) -> Schema:
    return {"type": ["object", "null"], "properties": keys, "additionalProperties": False}


def _by_variable(value: Schema) -> Schema:
    return {
        "type": ["object", "null"],
        "propertyNames": _matching(VARIABLE_NAME.pattern),
        "additionalProperties": value,
    }


def _matching(pattern: str) -> Schema:
    """Without names for groups, which an editor's regular expressions spell otherwise."""
    unnamed = re.sub(r"\?P<\w+>", "", pattern)
    return {"type": "string", "pattern": f"^({unnamed})$"}
