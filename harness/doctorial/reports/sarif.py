"""The `--sarif` report, in SARIF 2.1.0."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from doctorial import __version__
from doctorial.reports.problems import REFUSED, RULES, Problem
from doctorial.reports.text import CONTROL

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def to_sarif(problems: Sequence[Problem], top: Path, descriptions: Mapping[str, str]) -> str:
    """Code scanning refuses a result with no file, so such a problem is a notification of the tool's."""
    placed = [problem for problem in problems if problem.path]
    known = {**RULES, **descriptions}
    rules = [
        {"id": rule, "shortDescription": {"text": known.get(rule, rule)}}
        for rule in sorted({problem.rule for problem in placed})
    ]
    invocation = {
        "executionSuccessful": not any(problem.rule == REFUSED for problem in problems),
        "toolExecutionNotifications": [_level_and_message(problem) for problem in problems if not problem.path],
    }
    run = {
        "tool": {"driver": {"name": "doctorial", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": [_result(problem, top) for problem in placed],
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(problem: Problem, top: Path) -> dict[str, Any]:
    result = {"ruleId": problem.rule, **_level_and_message(problem), "locations": [_location(problem, top)]}
    return result | ({"properties": {"cause": problem.cause}} if problem.cause else {})


def _level_and_message(problem: Problem) -> dict[str, Any]:
    # Viewers show `[text](address)` in a message as a link.
    return {"level": problem.severity, "message": {"text": CONTROL.sub("?", problem.text).replace("](", "] (")}}


def _location(problem: Problem, top: Path) -> dict[str, Any]:
    uri = quote(os.fsencode(problem.path_from(top))) or Path(problem.path).absolute().as_uri()
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": max(problem.line, 1)}}}
