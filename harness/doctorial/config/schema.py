"""The JSON Schema of `doctorial.yaml`, for editors: msgspec's schema of the model, with YAML's other spellings."""

from collections.abc import Mapping
from typing import Any

import msgspec

from doctorial.config.model import BUILT_IN, KINDS, Config, Profile, Target
from doctorial.config.reader import profile_keys

Schema = dict[str, Any]
# An editor gives YAML's scalars types. We read each as the text that was written.
TEXT: Schema = {"type": ["string", "number", "boolean", "null"]}
FLAG: Schema = {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]}


def config_schema() -> Schema:
    references, models = msgspec.json.schema_components(
        [Config, Profile, Target], schema_hook=lambda _: {"type": "string"}, ref_template="{name}"
    )
    models["SecretSource"] |= {"minProperties": 1, "maxProperties": 1}
    config, profile, target = (_as_written(reference, models) for reference in references)

    definitions = {}
    for kind in KINDS:
        model = target if kind == "real" else profile
        known = profile["properties"] | model["properties"]
        definitions[kind] = model | {"properties": {name: known[name] for name in profile_keys(kind)}}
    config["properties"]["clusters"] |= {
        "properties": {name: _by_kind(name, BUILT_IN if name in BUILT_IN else KINDS) for name in KINDS},
        "additionalProperties": _by_kind(None, KINDS),
    }
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "doctorial.yaml"}
    return heading | config | {"definitions": definitions}


def _as_written(schema: Schema, models: Mapping[str, Schema]) -> Schema:
    """Allows what the reader does: any scalar as text, yes and no, one value for a list, and nothing for a mapping."""
    notes = {name: schema[name] for name in ("description", "examples") if name in schema}
    if "written" in schema:
        return notes | schema["written"]
    if "anyOf" in schema:  # a key that may be left out
        return notes | _as_written(schema["anyOf"][0], models)
    if "$ref" in schema:
        return notes | _model(models[schema["$ref"]], models)
    if schema.get("type") == "object":
        parts = (name for name in ("propertyNames", "additionalProperties") if name in schema)
        return notes | {"type": ["object", "null"]} | {name: _as_written(schema[name], models) for name in parts}
    if schema.get("type") == "array":
        item = _as_written(schema["items"], models)
        return notes | {"anyOf": [item, {"type": ["array", "null"], "items": item}]}
    if schema.get("type") == "boolean":
        return notes | FLAG
    rules = {name: rule for name, rule in schema.items() if name not in (*notes, "default")}
    return notes | (TEXT if rules == {"type": "string"} else rules)


def _model(model: Schema, models: Mapping[str, Schema]) -> Schema:
    keys = {name: _as_written(field, models) for name, field in model["properties"].items() if "description" in field}
    schema: Schema = {"type": ["object", "null"], "properties": keys, "additionalProperties": False}
    rules: Schema = {name: model[name] for name in ("minProperties", "maxProperties") if name in model}
    if required := [name for name in model["required"] if name in keys]:
        rules["required"] = required
    return schema | {"type": "object"} | rules if rules else schema


def _by_kind(default: str | None, kinds: tuple[str, ...]) -> Schema:
    """Picks a profile's definition by its kind. One that is named after a kind need not say it."""
    explicit = {"type": "object", "required": ["kind"]}
    cases = []
    for kind in kinds:
        condition = ({} if kind == default else explicit) | {"properties": {"kind": {"const": kind}}}
        cases.append({"if": condition, "then": {"$ref": f"#/definitions/{kind}"}})
    shape = {"type": ["object", "null"]} if default else explicit
    return shape | {"properties": {"kind": {"enum": list(kinds)}}, "allOf": cases}
