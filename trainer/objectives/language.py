"""Next-token prediction."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array

from trainer.objectives import Sums


def cross_entropy(logits: Array, targets: Array, weights: Array) -> Sums:
    """Weighted by token. `logits` is (rows, length, vocab); `targets` and `weights` are (rows, length)."""
    log_probs = jnp.take_along_axis(jax.nn.log_softmax(logits), targets[..., None], -1)[..., 0]
    weights = weights.astype(jnp.float32)
    return Sums(-(log_probs * weights).sum(), weights.sum(), {})
