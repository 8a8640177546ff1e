"""Causal attention within segments: plain, or by a fused kernel that never stores the scores.

`q` is (rows, queries, heads, head_dim), `k` and `v` are (rows, length, kv_heads, head_dim), and `segments` is
(rows, length). The queries are those of the last places.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

Attend = Callable[[Array, Array, Array, Array], Array]
BLOCK = 128
"""The kernels work on this many tokens at a time."""


def plain(q: Array, k: Array, v: Array, segments: Array) -> Array:
    start = k.shape[1] - q.shape[1]
    return masked(q, k.swapaxes(1, 2), v.swapaxes(1, 2), visible(segments[:, start:], segments, start))


def visible(own: Array, segments: Array, start: Array | int) -> Array:
    """(rows, queries, length), for queries in the segments `own` at the places from `start`."""
    causal = jnp.arange(segments.shape[1]) <= start + jnp.arange(own.shape[1])[:, None]
    return causal & (own[:, :, None] == segments[:, None, :])


def masked(q: Array, k: Array, v: Array, mask: Array) -> Array:
    """Here `k` and `v` are (rows, kv_heads, length, head_dim). Heads that share them are one matrix product."""
    (rows, queries, heads, size), (_, kv_heads, length, _) = q.shape, k.shape
    stacked = q.swapaxes(1, 2).reshape(rows, kv_heads, -1, size)
    scores = jnp.einsum("rhqd,rhkd->rhqk", stacked, k, preferred_element_type=jnp.float32) * size**-0.5
    scores = jnp.where(mask[:, None], scores.reshape(rows, heads, queries, length), jnp.finfo(jnp.float32).min)
    weights = jax.nn.softmax(scores).astype(v.dtype).reshape(rows, kv_heads, -1, length)
    return jnp.einsum("rhqk,rhkd->rhqd", weights, v).reshape(rows, heads, queries, size).swapaxes(1, 2)


def fused(platform: str, *, interpret: bool = False) -> Attend:
    """For one device's share of the arrays. `interpret` runs the platform's kernel as ordinary JAX."""
    kernel = _triton if platform == "gpu" else _splash

    def attend(q: Array, k: Array, v: Array, segments: Array) -> Array:
        length = k.shape[1]
        start, spare = length - q.shape[1], -length % BLOCK

        def padded(x: Array, before: int = 0) -> Array:  # no token attends to later ones, so they may be anything
            return jnp.pad(x, [(0, 0), (before, spare), *[(0, 0)] * (x.ndim - 2)])

        return kernel(padded(q, start), padded(k), padded(v), padded(segments), interpret)[:, start:length]

    return attend


def _splash(q: Array, k: Array, v: Array, segments: Array, interpret: bool) -> Array:
    from jax.experimental.pallas.ops.tpu import splash_attention as splash

    _, length, heads, size = q.shape
    block = math.gcd(length, 4 * BLOCK)
    blocks = splash.BlockSizes(block, block, block_q_dkv=block, block_kv_dkv=block, block_q_dq=block, block_kv_dq=block)
    mask = splash.MultiHeadMask([splash.CausalMask((length, length))] * heads)
    kernel = splash.make_splash_mha_single_device(mask, block_sizes=blocks, interpret=interpret)
    by_head = (x.swapaxes(1, 2) for x in (q * size**-0.5, k, v))
    return jax.vmap(kernel)(*by_head, splash.SegmentIds(segments, segments)).swapaxes(1, 2)


def _triton(q: Array, k: Array, v: Array, segments: Array, interpret: bool) -> Array:
    from trainer.model import gpu_attention  # importing Pallas takes time that a CPU need not spend

    return gpu_attention.attend(q, k, v, segments, interpret)


def branched(attend: Attend, stem: int, branches: int) -> Attend:
    """For rows of `stem` tokens and then `branches` equal parts, each of which follows the stem as if alone."""

    def own(x: Array) -> Array:
        return x[:, stem:].reshape(len(x) * branches, -1, *x.shape[2:])

    def whole(x: Array) -> Array:
        return jnp.concatenate([jnp.repeat(x[:, :stem], branches, 0), own(x)], 1)

    def attend_in_parts(q: Array, k: Array, v: Array, segments: Array) -> Array:
        first = attend(q[:, :stem], k[:, :stem], v[:, :stem], segments[:, :stem])
        rest = attend(own(q), whole(k), whole(v), whole(segments))
        return jnp.concatenate([first, rest.reshape(len(q), -1, *q.shape[2:])], 1)

    return attend_in_parts
