"""How much work a step is, and so how fast the devices go."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trainer.model.architecture import Architecture

TRAINING, THROUGH_FROZEN = 3, 2
"""Forward passes that a forward and backward pass are worth: with the weights' gradients, and without."""


class Work(NamedTuple):
    """Over all hosts. Padding and recomputation do not count."""

    tokens: int
    flops: float

    @classmethod
    def of(cls, lengths: ArrayLike, *passes: tuple[Architecture, int], after: np.ndarray | int = 0) -> Work:
        """Sequences of these lengths, each `after` some tokens, through each model so many times."""
        lengths = np.asarray(lengths, np.float64)
        tokens, pairs = lengths.sum(), (lengths * (after + (lengths + 1) / 2)).sum()
        return cls(int(tokens), float(sum(times * model.forward_flops(tokens, pairs) for model, times in passes)))

    def plus(self, other: Work) -> Work:
        return Work(self.tokens + other.tokens, self.flops + other.flops)

    def rates(self, seconds: float, peak_flops: float | None) -> dict[str, float]:
        """Model FLOP utilisation is given only for devices whose peak is known."""
        rates = {"tokens_per_second": self.tokens / seconds}
        return rates | ({"mfu": self.flops / seconds / peak_flops} if peak_flops else {})
