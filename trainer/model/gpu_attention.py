"""FlashAttention-2 (Dao, 2023) for packed rows, as Pallas kernels that Triton compiles for NVIDIA GPUs.

JAX's own kernel and cuDNN's masked one compute the scores between a row's examples and then discard them. These skip
the blocks that hold only such scores. A program owns one block of one head's tokens, and loops over the others.
Scores are in units of log 2, because a GPU has an instruction for 2**x.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

_HIDDEN = -1e30  # finite, because a query may see nothing in the first blocks that it meets
_LOG2_E = math.log2(math.e)


def attend(q: Array, k: Array, v: Array, segments: Array, interpret: bool) -> Array:
    """As `attention.plain`, for as many queries as keys, in a multiple of `attention.BLOCK`."""
    size = q.shape[-1]
    spare = max(pl.next_power_of_2(size), 16) - size  # Triton multiplies no other sizes
    q, k, v = (jnp.pad(x, [(0, 0), (0, 0), (0, 0), (0, spare)]) for x in (q, k, v))
    return _attend(q, k, v, segments, size**-0.5, interpret)[..., :size]


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _attend(q: Array, k: Array, v: Array, segments: Array, scale: float, interpret: bool) -> Array:
    return _forward(q, k, v, segments, scale, interpret)[0]


def _forward(q: Array, k: Array, v: Array, segments: Array, scale: float, interpret: bool) -> tuple[Array, Any]:
    rows, length, heads, _ = q.shape
    results = q, jax.ShapeDtypeStruct((rows, heads, length), jnp.float32)
    out, normalisers = _launch(_outputs, (q, k, v, segments, _extents(segments)[0]), results, scale, interpret)
    return out, (q, k, v, segments, out, normalisers)


def _backward(scale: float, interpret: bool, saved: Any, d_out: Array) -> tuple[Array, Array, Array, None]:
    q, k, v, segments, out, normalisers = saved
    firsts, lasts = _extents(segments)
    means = (out.astype(jnp.float32) * d_out).sum(-1).swapaxes(1, 2)  # of the weights' gradients, by weight
    shared = q, k, v, segments, d_out, normalisers, means
    (d_q,) = _launch(_query_gradients, (*shared, firsts), (q,), scale, interpret)
    by_query_head = _launch(_key_value_gradients, (*shared, lasts), (q, q), scale, interpret)
    d_k, d_v = (x.reshape(*k.shape[:3], -1, k.shape[3]).sum(3) for x in by_query_head)
    return d_q, d_k, d_v, None


_attend.defvjp(_forward, _backward)


def _extents(segments: Array) -> tuple[Array, Array]:
    """For each token, the first and the last place of its segment. They only limit the loops, so wider is safe."""
    rows, length = segments.shape
    slots, places = (jnp.arange(rows)[:, None], segments % length), jnp.arange(length)
    firsts = jnp.full(segments.shape, length).at[slots].min(places)
    lasts = jnp.zeros(segments.shape, int).at[slots].max(places)
    return firsts[slots], lasts[slots]


def _launch(kernel: Callable[..., None], inputs: Any, results: Any, scale: float, interpret: bool) -> Any:
    """Each program is given its row and head of every array, and reads and writes the places that it needs."""
    rows, length, heads, size = inputs[0].shape
    # On an H100, 64 tokens in 2 stages are within 6% of the best tiling of each kernel, for heads of 64 and of 128.
    # Wider heads take less, to fit in shared memory.
    block, stages = (64, 2) if size * inputs[0].dtype.itemsize <= 256 else (32, 1)

    def part(x: Array) -> pl.BlockSpec:
        if x.ndim == 2:
            return pl.BlockSpec((None, length), lambda _, head, row: (row, 0))
        if x.ndim == 3:
            return pl.BlockSpec((None, None, length), lambda _, head, row: (row, head, 0))
        group = heads // x.shape[2]
        return pl.BlockSpec((None, length, None, size), lambda _, head, row: (row, 0, lax.div(head, group), 0))

    return pl.pallas_call(
        partial(kernel, block, scale),
        [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in results],
        grid=(length // block, heads, rows),
        in_specs=[part(x) for x in inputs],
        out_specs=[part(x) for x in results],
        compiler_params=triton.CompilerParams(num_warps=4, num_stages=stages),
        interpret=interpret,
        name=f"attention{kernel.__name__}",
    )(*inputs)


def _block(index: Array, size: int) -> Any:
    return pl.ds(pl.multiple_of(index * size, size), size)


def _seen(segments: Any, own: Any, other: Any, in_order: Callable[[Array, Array], Array]) -> Array:
    """(own, other): whether two tokens share a segment, and their places are `in_order`."""
    ordered = in_order((own.start + jnp.arange(own.size))[:, None], (other.start + jnp.arange(other.size))[None, :])
    return ordered & (segments[own][:, None] == segments[other][None, :])


def _over_blocks(first: Array, last: Array, block: int, add: Callable[[Any, Any], Any], totals: Any) -> Any:
    """`add` each block, from the one that holds the place `first` to the one that holds `last`."""
    start, stop = lax.div(first, block), lax.div(last, block) + 1
    return lax.fori_loop(start, stop, lambda index, totals: add(_block(index, block), totals), totals)


def _outputs(block: int, scale: float, *refs: Any) -> None:
    q, k, v, segments, firsts, out, normalisers = refs
    own = _block(pl.num_programs(0) - 1 - pl.program_id(0), block)  # the longest loops start first
    queries = q[own, :]

    def add(other: Any, totals: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        weighted, total, highest = totals
        scores = triton.dot(queries, k[other, :].T) * (scale * _LOG2_E)
        scores = jnp.where(_seen(segments, own, other, jnp.greater_equal), scores, _HIDDEN)
        raised = jnp.maximum(highest, scores.max(1))
        weights, kept = jnp.exp2(scores - raised[:, None]), jnp.exp2(highest - raised)
        weighted = weighted * kept[:, None] + triton.dot(weights.astype(v.dtype), v[other, :])
        return weighted, total * kept + weights.sum(1), raised

    nothing = jnp.zeros(queries.shape), jnp.zeros(own.size), jnp.full(own.size, _HIDDEN, jnp.float32)
    weighted, total, highest = _over_blocks(firsts[own].min(), own.start, block, add, nothing)
    out[own, :] = (weighted / total[:, None]).astype(out.dtype)
    normalisers[own] = highest + jnp.log2(total)


def _query_gradients(block: int, scale: float, *refs: Any) -> None:
    q, k, v, segments, d_out, normalisers, means, firsts, d_q = refs
    own = _block(pl.num_programs(0) - 1 - pl.program_id(0), block)
    queries, slopes, normaliser, mean = q[own, :], d_out[own, :], normalisers[own], means[own]

    def add(other: Any, total: Array) -> Array:
        keys = k[other, :]
        weights = jnp.exp2(triton.dot(queries, keys.T) * (scale * _LOG2_E) - normaliser[:, None])
        weights = jnp.where(_seen(segments, own, other, jnp.greater_equal), weights, 0.0)
        d_scores = weights * (triton.dot(slopes, v[other, :].T) - mean[:, None])
        return total + triton.dot(d_scores.astype(k.dtype), keys)

    total = _over_blocks(firsts[own].min(), own.start, block, add, jnp.zeros(queries.shape))
    d_q[own, :] = (total * scale).astype(d_q.dtype)


def _key_value_gradients(block: int, scale: float, *refs: Any) -> None:
    """Its scores are (keys, queries), so that no product needs a transposed result of another."""
    q, k, v, segments, d_out, normalisers, means, lasts, d_k, d_v = refs
    own = _block(pl.program_id(0), block)
    keys, values = k[own, :], v[own, :]

    def add(other: Any, totals: tuple[Array, Array]) -> tuple[Array, Array]:
        queries, slopes = q[other, :], d_out[other, :]
        weights = jnp.exp2(triton.dot(keys, queries.T) * (scale * _LOG2_E) - normalisers[other][None, :])
        weights = jnp.where(_seen(segments, own, other, jnp.less_equal), weights, 0.0)
        by_values = totals[1] + triton.dot(weights.astype(q.dtype), slopes)
        d_scores = weights * (triton.dot(values, slopes.T) - means[other][None, :])
        return totals[0] + triton.dot(d_scores.astype(q.dtype), queries), by_values

    by_keys, by_values = _over_blocks(own.start, lasts[own].max(), block, add, (jnp.zeros(keys.shape),) * 2)
    d_k[own, :], d_v[own, :] = (by_keys * scale).astype(d_k.dtype), by_values.astype(d_v.dtype)
