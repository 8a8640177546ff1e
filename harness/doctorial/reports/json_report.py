"""The `--json` report."""

import json
from typing import Any

from doctorial.results.records import RunResult

VERSION = 1


def fields_of(record: object) -> dict[str, Any]:
    """A result's fields, as json's `default`. A step has `failure` only when it failed."""
    fields = vars(record).copy()
    if fields.get("failure", True) is None:
        del fields["failure"]
    return fields


def to_json(result: RunResult) -> str:
    report = {"version": VERSION, "status": result.status, "pages": result.pages}
    report |= {"refusal": result.refusal} if result.refusal else {}
    report |= {"notes": result.notes} if result.notes else {}
    return json.dumps(report, indent=2, default=fields_of) + "\n"
