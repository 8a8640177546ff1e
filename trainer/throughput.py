"""How much work a step is, and so how fast the devices go."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trainer.model.architecture import Architecture

TRAINING, THROUGH_FROZEN = 3, 2
"""Forward passes that a forward and backward pass are worth: with the weights' gradients, and without."""


class Work(NamedTuple):
    """Over all hosts. Padding, recomputation and logits that no loss reads do not count."""

    tokens: int
    flops: float
    flops_per_target: float = 0
    """The logits of each token in the loss, which only the update counts over all hosts."""

    @classmethod
    def of(cls, lengths: ArrayLike, *passes: tuple[Architecture, int], after: np.ndarray | int = 0) -> Work:
        """Sequences of these lengths, each `after` some tokens, through each model so many times."""
        lengths = np.asarray(lengths, np.float64)
        tokens, pairs = lengths.sum(), (lengths * (after + (lengths + 1) / 2)).sum()
        layers = sum(times * model.layer_flops(tokens, pairs) for model, times in passes)
        return cls(int(tokens), float(layers), sum(times * model.logit_flops for model, times in passes))

    def then(self, completions: Work) -> Work:
        """These prompts, and completions with logits for every token."""
        flops = self.flops + completions.flops + completions.tokens * completions.flops_per_target
        return Work(self.tokens + completions.tokens, flops)

    def rates(self, seconds: float, targets: float, peak_flops: float | None) -> dict[str, float]:
        """Model FLOP utilisation is given only for devices whose peak is known."""
        rates, flops = {"tokens_per_second": self.tokens / seconds}, self.flops + targets * self.flops_per_target
        return rates | ({"mfu": flops / seconds / peak_flops} if peak_flops else {})
