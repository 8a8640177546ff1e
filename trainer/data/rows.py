"""Rows of data, each with the place that it came from."""

from __future__ import annotations

import importlib
import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np
from etils import epath

from trainer import files
from trainer.data.columnar import table_rows
from trainer.errors import InputError


@dataclass(frozen=True)
class Row:
    place: str  # FILE:LINE, or the row's number where there are no lines
    fields: dict[str, Any]

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.place}: {problem}")

    def require(self, name: str) -> Any:
        if self.fields.get(name) is None:
            self.refuse(f'the row has no "{name}", only {json.dumps(list(self.fields))}. Add it, or remove the row.')
        return self.fields[name]


def read_rows(names: str) -> list[Row]:
    """The rows of JSON Lines or Parquet files, local or on gs://, named with commas between. A name may hold a `*`."""
    patterns = filter(None, map(str.strip, names.split(",")))
    if not (rows := [row for pattern in patterns for name in _matches(pattern) for row in read_file(name)]):
        raise InputError(f"{names} has no rows. Write one JSON object a line.")
    return rows


def read_file(name: str, shown: str | None = None) -> list[Row]:
    """One file's rows. Messages call it `shown`, if it is a copy."""
    path, shown = files.locate(name), shown or name
    if name.lower().endswith(".parquet"):
        return _read_parquet(path, shown)
    lines = re.split(r"[\r\n]", files.read_text(path))  # not splitlines: a JSON string may hold U+2028 as it stands
    return [_parse(f"{shown}:{number}", line) for number, line in enumerate(lines, 1) if line.strip()]


def data_library(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {error.name}. In a clone, run `pip install '.[trainer,data]'`; "
            "for a workload, add the `data` extra to its image."
        ) from None


def _matches(pattern: str) -> list[str]:
    if "*" not in pattern:
        return [pattern]
    parts = (path := files.locate(pattern)).parts
    fixed = next(index for index, part in enumerate(parts) if "*" in part)
    found = [path.parents[len(parts) - fixed - 1]]
    for part in parts[fixed:]:
        shape = re.compile(r"(?!\.)" + ".*".join(map(re.escape, part.split("*"))))
        found = [folder / name for folder in found for name in files.children(folder) if shape.fullmatch(name)]
    if not found:
        raise InputError(f"no file matches {pattern}. Check the path.")
    return list(map(str, found))


def _read_parquet(path: epath.Path, shown: str) -> list[Row]:
    parquet, arrow = data_library("pyarrow.parquet", shown), data_library("pyarrow", shown)
    with files.explained("read", path):
        data = path.read_bytes()
    try:
        table = parquet.ParquetFile(arrow.BufferReader(data)).read()
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{shown}: not a Parquet file ({str(error).splitlines()[0]}). Write it again.") from None
    return [Row(f"{shown}, row {number}", fields) for number, fields in enumerate(table_rows(table), 1)]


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
