"""Pack tokenized examples into rows for next-token prediction."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

Item = TypeVar("Item")


class Example(NamedTuple):
    tokens: list[int]
    context: int = 1  # the leading tokens, which are read but not predicted
    gaps: tuple[tuple[int, int], ...] = ()  # later ranges of such tokens, such as a user's further turns


class Packed(NamedTuple):
    """Each field is (rows, length)."""

    tokens: Any
    positions: Any  # from 0 in each example
    segments: Any  # an example's number in its row, from 1; 0 on padding
    targets: Any
    weights: Any  # 1 where the target counts


def fill_rows(examples: Iterable[Example], length: int) -> Iterator[list[Example]]:
    """Group the examples, in order, into rows of at most `length` inputs. Each must fit in a row."""
    row: list[Example] = []
    used = 0
    for example in examples:
        size = len(example.tokens) - 1
        if row and used + size > length:
            yield row
            row, used = [], 0
        row.append(example)
        used += size
    if row:
        yield row


def fit_rows(examples: Iterable[Item], length: int, inputs: Callable[[Item], int]) -> list[list[Item]]:
    """Put each example in the fullest row that has room for it, which leaves less padding than filling in order."""
    rows: list[list[Item]] = []
    spaces: list[tuple[int, int]] = []  # a row's free places and its number, sorted
    for example in examples:
        size = inputs(example)
        if (found := bisect.bisect_left(spaces, (size, 0))) < len(spaces):
            free, number = spaces.pop(found)
        else:
            free, number = length, len(rows)
            rows.append([])
        rows[number].append(example)
        if free > size:
            bisect.insort(spaces, (free - size, number))
    return rows


def pack(rows: Sequence[Sequence[Example]], length: int) -> Packed:
    packed = Packed(*np.zeros((5, len(rows), length), np.int32))
    for index, row in enumerate(rows):
        start = 0
        for segment, (tokens, context, gaps) in enumerate(row, 1):
            end = start + len(tokens) - 1
            packed.tokens[index, start:end], packed.targets[index, start:end] = tokens[:-1], tokens[1:]
            packed.positions[index, start:end], packed.segments[index, start:end] = np.arange(end - start), segment
            packed.weights[index, start + context - 1 : end] = 1
            for first, last in gaps:
                packed.weights[index, start + first - 1 : min(start + last - 1, end)] = 0
            start = end
    return packed
