"""The classes whose fields are a program's `key=value` arguments."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from doctorial.checks.programs.fields import MODELS, Place, Record
from doctorial.checks.programs.outline import outline_at
from doctorial.checks.reading.repository import Repository
from doctorial.python_trees import parse_expression

CLASS_NAME = re.compile(r"\b(?:[a-z_]\w*\.)*[A-Z]\w*\b")
REWRITES = re.compile(r"""mode *= *["'](?:before|wrap|plain)|pre *= *True""")


class MissingPart(NamedTuple):
    """The first part of a dotted key that its section does not have."""

    section: str  # with its last dot
    part: str
    known: list[str]


class Choices(NamedTuple):
    values: set[str]
    is_enforced: bool  # pydantic refuses other values, while a dataclass takes them


def classes_named_in(repository: Repository, path: str) -> list[Record]:
    place = Place(outline_at(repository, path))
    names = dict.fromkeys(CLASS_NAME.findall(repository.text(path)))
    records = (place.record(parse_expression(name)) for name in names if not name.isupper())
    return list(dict.fromkeys(record for record in records if record and record.fields))


def gap_in(root: Record, key: str) -> MissingPart | None:
    """None if the class has the key, or may have it."""
    records, section = [root], ""
    for part in key.split("."):
        fields = [field for record in records for field in record.fields.get(part, ())]
        if not all(record.is_complete and not _has_setting(record, "allow") for record in records):
            return None
        if not fields:
            return MissingPart(section, part, sorted({name for record in records for name in record.fields}))
        if any(one.allowed.has_unknown or one.allowed.has_mapping or one.allowed.has_sequence for one in fields):
            return None
        records, section = [record for field in fields for record in field.allowed.records], f"{section}{part}."
    return None


def forbids_other_keys(record: Record) -> bool:
    return bool(record.outside_bases & MODELS) and _has_setting(record, "forbid")


def _has_setting(record: Record, value: str) -> bool:
    """Whether pydantic's `extra` is set to this, as a keyword or in a nested `Config`."""
    settings = (
        node
        for one in record.lineage
        for holder in (*one.node.keywords, *one.node.body)
        if not isinstance(holder, ast.FunctionDef)
        and (not isinstance(holder, ast.AnnAssign) or getattr(holder.target, "id", "") == "model_config")
        for node in ast.walk(holder)
    )
    return any(value in (getattr(node, "value", None), getattr(node, "attr", None)) for node in settings)


def declares(repository: Repository, files: Sequence[str], name: str) -> bool:
    return any(name in outline_at(repository, path).annotated for path in files)


def choices_for(repository: Repository, files: Sequence[str], key: str) -> Choices | None:
    """What a key takes, if each field of its name in these files has a Literal or an enum for its type."""
    first, *rest = key.split(".")
    outlines = [outline_at(repository, path) for path in files]
    found = [(outline, owner) for outline in outlines for owner in outline.annotated.get(first, ())]
    records = [Place(outline).record(ast.Name(owner, ast.Load())) for outline, owner in found]
    fields = [record.own_fields[first] for record in records if record and first in record.own_fields]
    for part in rest:
        if any(field.allowed.has_unknown or field.allowed.has_mapping for field in fields):
            return None
        records = [record for field in fields for record in field.allowed.records]
        fields = [field for record in records if record for field in record.fields.get(part, ())]
    is_enforced = all(record and record.outside_bases & MODELS for record in records)
    # pydantic takes an enum's values, and OmegaConf its names.
    lists = [field.allowed.choices(names=not is_enforced, values=True) for field in fields]
    if not fields or None in lists or any(field.allowed.markers for field in fields):
        return None
    return Choices({value for one in lists for value in one or ()}, is_enforced)


def is_rewritten(repository: Repository, files: Sequence[str], name: str) -> bool:
    """Whether a validator that runs before pydantic's own names this field, or all of them."""
    quoted = re.compile(rf"""["'](?:{re.escape(name)}|\*)["']""")
    methods = (part for path in files for part in re.split(r"\n\s*\n(?= {2,4}@|\S)", repository.text(path)))
    return any(REWRITES.search(method) and quoted.search(method) for method in methods)
