"""The `--json` report."""

from __future__ import annotations

import json
from typing import Any

from doctorial.results.records import RunResult

VERSION = 1
SIMPLE = (str, int, float, type(None))


def plain(value: Any) -> Any:
    """A result as JSON data. A step has `failure` only when it failed."""
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if isinstance(value, SIMPLE):
        return value
    data = {name: item if isinstance(item, SIMPLE) else plain(item) for name, item in vars(value).items()}
    if data.get("failure", True) is None:
        del data["failure"]
    return data


def to_json(result: RunResult) -> str:
    report = {"version": VERSION, "status": result.status, "pages": plain(result.pages)}
    return json.dumps(report | ({"refusal": result.refusal} if result.refusal else {}), indent=2) + "\n"
