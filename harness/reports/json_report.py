"""The `--json` report."""

from __future__ import annotations

import json
from dataclasses import fields, is_dataclass
from typing import Any

from harness.reports.results import RunResult

VERSION = 1


def plain(value: Any) -> Any:
    """A result as JSON data. A step has `failure` only when it failed."""
    if is_dataclass(value):
        data = {field.name: plain(getattr(value, field.name)) for field in fields(value)}
        return {name: item for name, item in data.items() if item is not None or name != "failure"}
    return [plain(item) for item in value] if isinstance(value, tuple) else value


def to_json(result: RunResult) -> str:
    report = {"version": VERSION, "status": result.status, "pages": plain(result.pages)}
    return json.dumps(report | ({"refusal": result.refusal} if result.refusal else {}), indent=2) + "\n"
