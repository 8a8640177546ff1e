"""What every objective returns."""

from __future__ import annotations

from typing import NamedTuple

from jax import Array


class Sums(NamedTuple):
    """A loss and its metrics, summed over rows, with the weight that turns them into means.

    Sums from devices and from accumulation steps add up to exactly those of the whole batch.
    """

    loss: Array
    weight: Array
    metrics: dict[str, Array]
