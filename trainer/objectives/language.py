"""Next-token prediction."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from trainer.objectives.sums import Sums

_LEAST_IN_A_CHUNK, _MOST_CHUNKS = 256, 8


def cross_entropy(logits: Array, targets: Array, weights: Array) -> Sums:
    """Weighted by token. `logits` is (rows, length, vocab); `targets` and `weights` are (rows, length)."""
    log_probs = jnp.take_along_axis(jax.nn.log_softmax(logits), targets[..., None], -1)[..., 0]
    weights = weights.astype(jnp.float32)
    return Sums(-(log_probs * weights).sum(), weights.sum(), {})


def chunked_cross_entropy(features: Array, head: Array, targets: Array, weights: Array) -> Sums:
    """The same for the logits `features @ head.T`, made a chunk at a time and only for the tokens that have weight.

    `features` is (rows, length, embed), and `head` (vocab, embed). It moves tokens between rows, so it is for arrays
    on one device.
    """
    count = weights.size
    size = min(max(_LEAST_IN_A_CHUNK, -(-count // _MOST_CHUNKS)), count)
    order = jnp.argsort(weights.ravel() == 0)

    def in_chunks(x: Array) -> Array:
        x = jnp.asarray(x).reshape(count, *x.shape[2:]).at[order].get(unique_indices=True)
        return jnp.pad(x, [(0, -count % size), *[(0, 0)] * (x.ndim - 1)]).reshape(-1, size, *x.shape[1:])

    weights = weights.astype(jnp.float32)
    return Sums(_summed(in_chunks(features), head, in_chunks(targets), in_chunks(weights)), weights.sum(), {})


def _over_chunks(features: Array, head: Array, targets: Array, weights: Array, wanted: tuple[bool, bool]) -> Any:
    """The loss, and those of its gradients by `features` and `head` that are `wanted`, while the logits are at hand."""

    def add(index: Array, totals: Any) -> Any:
        loss, (by_features, by_head) = totals
        x, target, weight = features[index], targets[index][:, None], weights[index][:, None]
        logits = jnp.einsum("td,vd->tv", x, head, preferred_element_type=jnp.float32)
        normaliser = jax.nn.logsumexp(logits, -1, keepdims=True)
        loss += (weight * (normaliser - jnp.take_along_axis(logits, target, -1))).sum()
        slopes = (weight * (jnp.exp(logits - normaliser) - (jnp.arange(len(head)) == target))).astype(x.dtype)
        if by_features is not None:
            by_features = by_features.at[index].set(slopes @ head)
        if by_head is not None:
            by_head += jnp.einsum("tv,td->vd", slopes, x, preferred_element_type=jnp.float32)
        return loss, (by_features, by_head)

    zeros = jnp.zeros_like(features) if wanted[0] else None, jnp.zeros(head.shape) if wanted[1] else None
    return lax.fori_loop(0, weights.any(-1).sum(), add, (jnp.float32(0), zeros))


@jax.custom_vjp
def _summed(features: Array, head: Array, targets: Array, weights: Array) -> Array:
    return _over_chunks(features, head, targets, weights, (False, False))[0]


def _forward(features: Any, head: Any, targets: Any, weights: Any) -> Any:
    wanted = features.perturbed, head.perturbed  # under an adapter, the head is frozen
    loss, gradients = _over_chunks(features.value, head.value, targets.value, weights.value, wanted)
    return loss, jax.tree.map(lambda gradient: gradient.astype(head.value.dtype), gradients)


def _backward(gradients: Any, scale: Array) -> Any:
    return *jax.tree.map(lambda gradient: gradient * scale.astype(gradient.dtype), gradients), None, None


_summed.defvjp(_forward, _backward, symbolic_zeros=True)
