"""Reads a run's manifest, whole or partial. What is damaged is refused here, and not far away in a report or a site."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from doctorial.archive import FORMAT_VERSION, JOURNAL, MANIFEST
from doctorial.archive.stored import RunStore, StoredRun, read_text, stored_run
from doctorial.errors import Refusal
from doctorial.results.records import PageResult

_hints = cache(get_type_hints)


def read_run(store: RunStore, run: str) -> StoredRun:
    return run_from(store, run, read_manifest(store, run))


def read_manifest(store: RunStore, run: str) -> dict[str, Any]:
    """That of a run which has not ended is given the steps in its journal."""
    with _refusing_damage(store, run):
        manifest: dict[str, Any] = json.loads(read_text(store, run, MANIFEST))
        if manifest["version"] == FORMAT_VERSION and manifest["status"] == "running":
            manifest["status"] = "running" if store.is_running(run) else "killed"
            manifest["steps"] = _journal_steps(read_text(store, run, JOURNAL))
            manifest["spans"] = {}  # written when a run ends
        return manifest


def run_from(store: RunStore, run: str, manifest: dict[str, Any]) -> StoredRun:
    with _refusing_damage(store, run):
        if manifest["version"] != FORMAT_VERSION:
            fix = "Upgrade doctorial to read it."
            raise Refusal(f"is of version {manifest['version']}", path=_manifest_address(store, run), fix=fix)
        if "steps" not in manifest:
            raise KeyError("steps")
        result = _as_type(PageResult, manifest | {"run": run, "archive": store.address(run)}, "the run")
        found = stored_run(store, run, manifest, result)
        hints = {name: hint for name, hint in _hints(StoredRun).items() if name not in ("store", "result")}
        return found._replace(**{name: _as_type(hint, getattr(found, name), name) for name, hint in hints.items()})


@contextmanager
def _refusing_damage(store: RunStore, run: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        line, problem = getattr(error, "lineno", None), getattr(error, "msg", repr(error))
        problem = f"it has no field {error}" if isinstance(error, KeyError) else problem
        where, fix = _manifest_address(store, run), "Restore the file, or delete this run."
        raise Refusal(f"is missing or damaged: {problem}", path=where, line=line, fix=fix) from None


def _manifest_address(store: RunStore, run: str) -> str:
    return f"{store.address(run).rstrip('/')}/{MANIFEST}"


def _journal_steps(journal: str) -> list[dict[str, Any]]:
    whole_lines = journal.split("\n")[:-1]  # the last may have been cut off
    steps = {}
    for line in whole_lines:
        try:
            step = json.loads(line)
        except ValueError:  # cut off by a full disk
            continue
        steps[step["log"]] = step
    return list(steps.values())


def _as_type(hint: Any, value: Any, name: str) -> Any:
    """JSON data as the type that `hint` names. Fields and words that a later release added are let through."""
    if hint in (str, bool) and type(value) is hint:
        return value
    if hint in (int, float) and type(value) in (int, hint) and abs(value) < 1e12:
        return value
    origin, inner = get_origin(hint), get_args(hint)
    if origin is Literal:
        return _as_type(str, value, name)
    if origin is UnionType:
        return None if value is None else _as_type(inner[0], value, name)
    if isinstance(value, dict) and is_dataclass(hint) and isinstance(hint, type):
        fields = _hints(hint)
        return hint(**{key: _as_type(fields[key], item, key) for key, item in value.items() if key in fields})
    if isinstance(value, dict) and origin in (dict, Mapping):
        return {key: _as_type(inner[1], item, name) for key, item in value.items()}
    if isinstance(value, list | tuple) and origin and origin not in (dict, Mapping):
        kinds = inner if origin is tuple and ... not in inner else inner[:1] * len(value)
        return tuple(_as_type(kind, item, name) for kind, item in zip(kinds, value, strict=True))
    raise ValueError(f"{name} has the wrong type")
