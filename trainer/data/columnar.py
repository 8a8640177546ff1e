"""The rows of an Arrow table, which is what Parquet files and data sets hold."""

from __future__ import annotations

import json
from typing import Any


class _Struct(dict[str, Any]):
    """An object that has every field of any object in its column, with null for those that it was not given."""


def table_rows(table: Any) -> list[dict[str, Any]]:
    kinds = dict(zip(table.schema.names, table.schema.types, strict=True))
    return [{name: _plain(value, kinds[name]) for name, value in row.items()} for row in table.to_pylist()]


def without_padding(value: Any) -> Any:
    """The value without the null fields that a table added, which a template would write into a tool's schema."""
    if isinstance(value, list):
        return list(map(without_padding, value))
    if isinstance(value, dict):
        is_padded = isinstance(value, _Struct)
        return {key: without_padding(item) for key, item in value.items() if item is not None or not is_padded}
    return value


def _plain(value: Any, kind: Any) -> Any:
    if isinstance(value, str):  # `datasets` stores an object whose shape varies as JSON
        return json.loads(value) if getattr(kind, "extension_name", None) == "arrow.json" else value
    if isinstance(value, dict) and kind.num_fields:
        return _Struct({key: _plain(item, kind.field(key).type) for key, item in value.items()})
    if isinstance(value, list) and hasattr(kind, "item_type"):  # a map, as a list of pairs
        return {key: _plain(item, kind.item_type) for key, item in value}
    if isinstance(value, list) and hasattr(kind, "value_field"):
        return [_plain(item, kind.value_type) for item in value]
    return value
