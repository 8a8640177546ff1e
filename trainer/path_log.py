"""The paths that a job's trainer commands use. Ray's supervisor asks for them, to know what a result rests on."""

from __future__ import annotations

import json
import os
import time
from typing import NamedTuple

VARIABLE = "TRAINER_PATH_LOG"
"""Names the file to which each use is added, as a line of JSON."""


class Use(NamedTuple):
    path: str
    is_write: bool
    time: float


def note(path: object, *, is_write: bool = False) -> None:
    if log := os.environ.get(VARIABLE):
        with open(log, "a") as file:  # noqa: PTH123
            file.write(json.dumps(Use(str(path), is_write, time.time())) + "\n")


def parse(text: str) -> list[Use]:
    return [Use(*json.loads(line)) for line in text.splitlines()]
