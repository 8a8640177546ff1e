"""Learning from a teacher's logits (Hinton et al., 2015, https://arxiv.org/abs/1503.02531)."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array

from trainer.objectives.language import cross_entropy
from trainer.objectives.sums import Sums


def kl_divergence(student: Array, teacher: Array, weights: Array, temperature: float = 1.0) -> Array:
    """KL(teacher || student) in nats, summed over tokens. Logits are (rows, length, vocab); `weights` lack the last."""
    # Models with one tokenizer may pad its vocabulary to different sizes.
    size = min(student.shape[-1], teacher.shape[-1])
    ours, theirs = (jax.nn.log_softmax(logits[..., :size] / temperature) for logits in (student, teacher))
    return ((jnp.exp(theirs) * (theirs - ours)).sum(-1) * weights).sum()


def distillation_loss(
    student: Array, teacher: Array, targets: Array, weights: Array, *, alpha: float, temperature: float
) -> Sums:
    """`alpha` of the KL at `temperature`, and the rest of the cross-entropy with `targets`."""
    hard = cross_entropy(student, targets, weights)
    # The KL's gradient shrinks with the square of the temperature, which would shift the mix.
    soft = temperature**2 * kl_divergence(student, teacher, weights, temperature)
    metrics = {"soft_loss": soft, "hard_loss": hard.loss, "kl": kl_divergence(student, teacher, weights)}
    return Sums(alpha * soft + (1 - alpha) * hard.loss, hard.weight, metrics)
