"""Policy gradients with group-relative advantages: GRPO (arXiv:2402.03300) and GSPO (arXiv:2507.18071)."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from trainer.objectives.sums import Sums


def group_advantages(rewards: np.ndarray) -> np.ndarray:
    """Standardise (prompts, generations) rewards within each prompt. A group that agrees gets zeros."""
    spread = rewards.std(-1, ddof=1, keepdims=True)
    return (rewards - rewards.mean(-1, keepdims=True)) / (spread + 1e-6)


def importance_ratios(log_ratio: Array, mask: Array, by_sequence: Array | bool) -> Array:
    """From each token's log(new / old). In GRPO a token has its own ratio.

    In GSPO-token, `by_sequence`, the value is the geometric mean over the completion, and the gradient is the token's
    own. That may be an array, so that one compiled program serves both.
    """
    shared = lax.stop_gradient(_mean_by_row(log_ratio, mask)[:, None]) + (log_ratio - lax.stop_gradient(log_ratio))
    return jnp.exp(jnp.where(by_sequence, shared, log_ratio))


def policy_loss(
    log_probs: Array,
    old_log_probs: Array,
    reference_log_probs: Array,
    advantages: Array,
    mask: Array,
    *,
    by_sequence: Array | bool,
    epsilon_low: float,
    epsilon_high: float,
    beta: float,
) -> Sums:
    """The clipped surrogate plus `beta` times the KL to the reference, averaged within each completion.

    `advantages` is (rows,), and the other arrays are (rows, length). Each completion weighs 1.
    """
    # Masked before exp, because an overflow on padding would make the gradient NaN.
    ratios = importance_ratios(jnp.where(mask, log_probs - old_log_probs, 0.0), mask, by_sequence)
    plain = ratios * advantages[:, None]
    clipped = jnp.clip(ratios, 1 - epsilon_low, 1 + epsilon_high) * advantages[:, None]
    is_clipped = clipped < plain
    gap = jnp.where(mask, reference_log_probs - log_probs, 0.0)
    kl = jnp.expm1(gap) - gap  # an unbiased estimate that is never negative
    loss = beta * kl - jnp.where(is_clipped, clipped, plain)
    metrics = {"kl": _mean_by_row(kl, mask).sum(), "clip_fraction": _mean_by_row(is_clipped, mask).sum()}
    return Sums(_mean_by_row(loss, mask).sum(), jnp.float32(len(advantages)), metrics)


def _mean_by_row(values: Array, mask: Array) -> Array:
    return jnp.where(mask, values, 0.0).sum(-1) / jnp.maximum(mask.sum(-1), 1)
