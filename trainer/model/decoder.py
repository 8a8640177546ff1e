"""The forward pass of the Llama family: RMSNorm, rotary positions, grouped-query attention and SwiGLU."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from trainer.model import attention, rope
from trainer.model.architecture import Architecture, Params

_REMAT_POLICIES = {"minimal": jax.checkpoint_policies.dots_with_no_batch_dims_saveable, "full": None}


class Cache(NamedTuple):
    keys: Array  # (layers, rows, kv_heads, slots, head_dim)
    values: Array
    segments: Array  # (rows, slots)
    length: Array  # the slots in use

    def repeat(self, count: int) -> Cache:
        """With each row `count` times over."""
        keys, values = jnp.repeat(self.keys, count, 1), jnp.repeat(self.values, count, 1)
        return Cache(keys, values, jnp.repeat(self.segments, count, 0), self.length)


@dataclass(frozen=True)
class Decoder:
    """Pure functions of the parameters.

    `tokens`, `positions` and `segments` are (rows, length). A token attends to the earlier ones of its own
    segment, so a row may pack several examples. Segment 0 is padding.
    """

    architecture: Architecture
    dtype: str = "float32"
    remat_policy: str = "none"
    keep_rows_sharded: Callable[[Array], Array] = lambda x: x
    attend: attention.Attend = attention.plain  # where there is no cache
    unrolled: bool = False  # likewise: whether the program has each layer written out, in place of a loop

    def hidden(self, params: Params, tokens: Array, positions: Array, segments: Array) -> Array:
        """The last layer's output, (rows, length, embed). `logits` takes any slice of it."""
        return self._layers(params, tokens, positions, segments, None)[0]

    def extend(
        self, params: Params, tokens: Array, positions: Array, segments: Array, cache: Cache
    ) -> tuple[Array, Cache]:
        """Like `hidden`, for tokens that follow those in the cache."""
        hidden, extended = self._layers(params, tokens, positions, segments, cache)
        assert extended is not None
        return hidden, extended

    def logits(self, params: Params, hidden: Array) -> Array:
        """Scores over the vocabulary, in float32."""
        return jnp.einsum("...d,vd->...v", *self.logit_factors(params, hidden), preferred_element_type=jnp.float32)

    def logit_factors(self, params: Params, hidden: Array) -> tuple[Array, Array]:
        """The last features and the head, (vocab, embed), whose product is the logits."""
        head = params["embedding" if self.architecture.tie_word_embeddings else "lm_head"].astype(self.dtype)
        return self._norm(hidden, params["final_norm"]), head

    def empty_cache(self, rows: int, slots: int) -> Cache:
        a = self.architecture
        zeros = jnp.zeros((a.num_hidden_layers, rows, a.num_key_value_heads, slots, a.head_dim), self.dtype)
        return Cache(zeros, zeros, jnp.zeros((rows, slots), jnp.int32), jnp.int32(0))

    def _layers(
        self, params: Params, tokens: Array, positions: Array, segments: Array, cache: Cache | None
    ) -> tuple[Array, Cache | None]:
        start, seen = jnp.int32(0), segments
        if cache is not None:
            start, seen = cache.length, lax.dynamic_update_slice_in_dim(cache.segments, segments, cache.length, 1)
        angles = positions[:, :, None, None] * rope.frequencies(self.architecture)
        rotation = jnp.cos(angles), jnp.sin(angles)
        if (magnitude := rope.magnitude(self.architecture)) != 1:
            rotation = rotation[0] * magnitude, rotation[1] * magnitude

        # The cache is carried, not scanned over, so that each layer writes its slots in place.
        def layer(
            carry: tuple[Array, Cache | None], numbered: tuple[Array, Params]
        ) -> tuple[tuple[Array, Cache | None], None]:
            (x, cache), (index, weights) = carry, numbered
            weights = {name: weight.astype(self.dtype) for name, weight in weights.items()}
            q, k, v = self._project(weights, self._norm(x, weights["attention_norm"]), rotation)
            if cache is None:
                attended = self.attend(q, k, v, segments)
            else:
                keys = lax.dynamic_update_slice(cache.keys, k.swapaxes(1, 2)[None], (index, 0, 0, start, 0))
                values = lax.dynamic_update_slice(cache.values, v.swapaxes(1, 2)[None], (index, 0, 0, start, 0))
                attended = attention.masked(q, keys[index], values[index], attention.visible(segments, seen, start))
                cache = cache._replace(keys=keys, values=values)
            x = x + _linear(weights, "o_proj", attended.reshape(*x.shape[:2], -1))
            h = self._norm(x, weights["mlp_norm"])
            h = jax.nn.silu(_linear(weights, "gate_proj", h)) * _linear(weights, "up_proj", h)
            x = x + _linear(weights, "down_proj", h)
            return (self.keep_rows_sharded(x), cache), None

        step: Callable = layer
        unroll = self.unrolled and cache is None
        if self.remat_policy != "none":
            # Outside a loop, the compiler would merge the recomputation with the forward pass and save no memory.
            step = jax.checkpoint(layer, policy=_REMAT_POLICIES[self.remat_policy], prevent_cse=unroll)
        stacked = {name.removeprefix("layers."): w for name, w in params.items() if name.startswith("layers.")}
        x = self.keep_rows_sharded(jnp.take(params["embedding"], tokens, axis=0, mode="clip").astype(self.dtype))
        numbered = jnp.arange(self.architecture.num_hidden_layers), stacked
        (x, cache), _ = lax.scan(step, (x, cache), numbered, unroll=unroll)
        return x, None if cache is None else cache._replace(segments=seen, length=start + tokens.shape[1])

    def _project(self, weights: Params, x: Array, rotation: tuple[Array, Array]) -> tuple[Array, Array, Array]:
        def heads(name: str) -> Array:
            return _linear(weights, f"{name}_proj", x).reshape(*x.shape[:2], -1, self.architecture.head_dim)

        q, k, v = heads("q"), heads("k"), heads("v")
        if self.architecture.qk_norm:
            q, k = self._norm(q, weights["q_norm"]), self._norm(k, weights["k_norm"])
        return _rotate(q, *rotation), _rotate(k, *rotation), v

    def _norm(self, x: Array, scale: Array) -> Array:
        wide = x.astype(jnp.float32)  # bfloat16 loses the sum of squares
        normed = wide * lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + self.architecture.rms_norm_eps)
        return normed.astype(self.dtype) * scale.astype(self.dtype)


def _linear(weights: Params, name: str, x: Array) -> Array:
    """A projection, with its bias if it has one, and the factors that an adapter has attached to it."""
    y = x @ weights[name]
    if f"{name}_a" in weights:
        y = y + (x @ weights[f"{name}_a"]) @ weights[f"{name}_b"]
    bias = name.replace("_proj", "_bias")
    return y + weights[bias] if bias in weights else y


def _rotate(x: Array, cos: Array, sin: Array) -> Array:
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1).astype(x.dtype)


def random_parameters(architecture: Architecture, seed: int) -> Params:
    """Fresh parameters as NumPy arrays, the same on every host."""
    generator = np.random.default_rng(seed)

    def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name.endswith(("_norm", "_bias")):
            return np.full(shape, name.endswith("_norm"), np.float32)
        inputs = shape[-2] if name.endswith("_proj") else shape[-1]
        # Narrower on the way into the residual stream, which sums two outputs a layer.
        terms = 2 * architecture.num_hidden_layers if name.endswith(("o_proj", "down_proj")) else 1
        return generator.standard_normal(shape, np.float32) * (inputs * terms) ** -0.5

    return {name: draw(name, weight.shape) for name, weight in architecture.weights().items()}
