"""Verifiable rewards: the built-in functions, and a user's own from a file."""

from __future__ import annotations

import hashlib
import inspect
import math
import numbers
import re
import sys
import traceback
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from trainer import files
from trainer.config.groups import RewardKeys
from trainer.data.rows import Row
from trainer.errors import InputError

RewardFunction = Callable[[str, Mapping[str, Any]], float]
"""From a completion's text and its row of data to a score. Every host calls it, and must get the same."""


def exact_match(completion: str, row: Mapping[str, Any]) -> float:
    """1 if the completion is the answer, apart from space at the ends."""
    return float(completion.strip() == str(row["answer"]).strip())


def last_number(completion: str, row: Mapping[str, Any]) -> float:
    """1 if the last number in the completion equals the last in the answer."""
    given, wanted = (re.findall(r"-?\d+(?:,\d{3})*(?:\.\d+)?", str(text)) for text in (completion, row["answer"]))
    return float(bool(given and wanted) and Decimal(given[-1].replace(",", "")) == Decimal(wanted[-1].replace(",", "")))


BUILT_IN: dict[str, RewardFunction] = {"exact_match": exact_match, "last_number": last_number}


@dataclass(frozen=True)
class Reward:
    functions: dict[str, RewardFunction]
    source: str
    digest: str | None = None  # of the user's file

    def __call__(self, completion: str, row: Row) -> float:
        return sum(self._score(name, completion, row) for name in self.functions) / len(self.functions)

    def _score(self, name: str, completion: str, row: Row) -> float:
        try:
            score: Any = self.functions[name](completion, row.fields)
        except Exception as error:
            raise InputError(
                f"{_place(error, self.source)}: {name} raised {type(error).__name__}: {error}, on {row.place} with the "
                f"completion {completion!r}. Make it return a number for any completion."
            ) from None
        if not isinstance(score, numbers.Real | np.bool_) or not math.isfinite(score):
            raise InputError(f"{self.source}: {name} returned {score!r} on {row.place}. Return a finite number.")
        return float(score)


def load_reward(config: RewardKeys, rows: Sequence[Row]) -> Reward:
    source = config.reward_functions_path
    text = files.read_text(files.locate(source)) if source else ""
    available = BUILT_IN | (_functions_in(source, text) if source else {})
    names = [name.strip() for name in (config.reward_functions or ("reward" if source else "exact_match")).split(",")]
    for name in names:
        if name not in available:
            advice = f"Define `{name}(completion, row)` in {source}" if source else "Set reward_functions_path"
            raise InputError(
                f"no reward function '{name}'. {advice}, or set reward_functions to one of {[*available]}."
            )
    built_in = [available[name] in BUILT_IN.values() for name in names]
    if source and all(built_in):
        raise InputError(f"reward_functions_path would be ignored: reward_functions names nothing from {source}.")
    if any(built_in):
        for row in rows:
            row.require("answer")
    digest = hashlib.sha256(text.encode()).hexdigest() if source else None
    reward = Reward({name: available[name] for name in names}, source or __file__, digest)
    reward("", rows[0])  # a model may say nothing, so this finds a broken function before any compilation
    return reward


def _functions_in(source: str, text: str) -> dict[str, RewardFunction]:
    module = sys.modules["user_rewards"] = types.ModuleType("user_rewards")  # dataclasses look their module up
    module.__file__ = source
    try:
        exec(compile(text, source, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise InputError(f"{_place(error, source)}: {type(error).__name__}: {error}. Correct the file.") from None
    return {name: value for name, value in vars(module).items() if callable(value) and not inspect.isclass(value)}


def _place(error: Exception, source: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return f"{source}:{line}" if line else source
