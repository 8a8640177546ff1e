"""Rows of data, each with the place that it came from."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np

from trainer import files
from trainer.errors import InputError


@dataclass(frozen=True)
class Row:
    place: str  # FILE:LINE
    fields: dict[str, Any]

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.place}: {problem}")

    def require(self, name: str) -> Any:
        if self.fields.get(name) is None:
            self.refuse(f'the row has no "{name}", only {json.dumps(list(self.fields))}. Add it, or remove the row.')
        return self.fields[name]


def read_rows(names: str) -> list[Row]:
    """The objects in JSON Lines files, local or on gs://, named with commas between."""
    rows = []
    for name in filter(None, map(str.strip, names.split(","))):
        # Not splitlines: a JSON string may hold U+2028 as it stands.
        for number, line in enumerate(files.read_text(files.locate(name)).split("\n"), 1):
            if line.strip():
                rows.append(_parse(f"{name}:{number}", line))
    if not rows:
        raise InputError(f"{names} has no rows. Write one JSON object a line.")
    return rows


def _parse(place: str, line: str) -> Row:
    try:
        fields = json.loads(line)
        json.dumps(fields, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: not valid JSON ({error.msg}). Write one JSON object a line.") from None
    except UnicodeEncodeError:
        raise InputError(f"{place}: a \\u escape is half of a surrogate pair. Complete it, or remove it.") from None
    if not isinstance(fields, dict):
        raise InputError(f"{place}: the row is not an object. Write one JSON object a line.")
    return Row(place, fields)


def batch_indices(count: int, size: int, seed: int, step: int) -> list[int]:
    """The examples of a step, reshuffled each epoch. A resumed run needs only the step to find its place."""
    places = (divmod(place, count) for place in range(step * size, (step + 1) * size))
    return [int(_shuffled(count, seed, epoch)[offset]) for epoch, offset in places]


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
