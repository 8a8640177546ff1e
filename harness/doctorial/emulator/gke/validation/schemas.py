"""The fields of each type of object that the cluster serves, built in or custom."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from doctorial.emulator.gke.kinds import Json, Kind
from doctorial.emulator.gke.validation.custom_schemas import CUSTOM
from doctorial.tools.kubernetes_types import PLAIN, Schema, built_in_schema, unwrapped


class Part(NamedTuple):
    """An object, or one inside it."""

    schema: Schema
    value: Json
    path: str


def type_of(kind: Kind) -> str:
    if kind.addon:
        return f"custom.{kind.title}"
    return f"{kind.group.partition('.')[0] or 'core'}_{kind.version.rpartition('/')[2]}.{kind.title}"


def inside(path: str, field: str) -> str:
    return f"{path}.{field}" if path else field


def parts_of(type: str, value: Any, path: str = "") -> Iterator[Part]:
    """Of a decoded value, outermost first. The caller may add fields to a part before the walk enters it."""
    wrapper, inner = unwrapped(type)
    if inner in PLAIN:
        return
    if wrapper:
        for index, item in enumerate(value):
            yield from parts_of(inner, item, f"{path}[{index}]")
        return
    yield Part(schema := schema_of(type), value, path)
    for field, held in value.items():
        yield from parts_of(schema.types[field], held, inside(path, field))


@functools.cache
def schema_of(type: str) -> Schema:
    module, _, name = type.partition(".")
    if module == "custom":
        types = {field.rstrip("!"): held for field, held in CUSTOM[name].items()}
        return Schema(name, types, tuple(field[:-1] for field in CUSTOM[name] if field.endswith("!")))
    return built_in_schema(type)
