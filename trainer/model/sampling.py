"""Batched sampling with a KV cache."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from trainer.model import attention
from trainer.model.architecture import Params
from trainer.model.decoder import Cache, Decoder

ENDED = -1
"""Stands in a completion's places after its stop token."""


class Prompts(NamedTuple):
    tokens: Any  # (rows, length), padded on the left
    segments: Any  # 1 on the prompt, 0 on padding
    seeds: Any
    """(rows, 2) uint32, or (rows, samples, 2) for several completions of each prompt, which is then read only once.

    A completion depends on its own seed, and not on its device or its neighbours.
    """


class Completions(NamedTuple):
    tokens: Array  # (rows, [samples,] new_tokens): up to and with the stop token, then ENDED
    log_probs: Array  # at the temperature, before top-k and top-p; 0 where ENDED


@dataclass(frozen=True)
class Sampler:
    decoder: Decoder
    stop_tokens: tuple[int, ...]
    new_tokens: int
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0

    def sample(self, params: Params, prompts: Prompts) -> Completions:
        count, width = prompts.tokens.shape
        keys = jax.random.wrap_key_data(prompts.seeds.reshape(-1, 2), impl="threefry2x32")
        rows, samples = len(keys), len(keys) // count
        # Drawn before the loop, whose body then holds no random bits to compile.
        draws = jax.vmap(lambda key: jax.random.uniform(key, (self.new_tokens,)))(keys)
        positions = _positions(prompts.segments)
        cache = self.decoder.empty_cache(count, width + self.new_tokens)
        hidden, cache = self.decoder.extend(params, prompts.tokens, positions, prompts.segments, cache)
        last_places = jnp.repeat(positions[:, -1:], samples, 0)

        def unfinished(state: tuple[Array, Array, Array, Cache, Completions]) -> Array:
            index, stopped, *_ = state
            return (index < self.new_tokens) & ~stopped.all()

        def advance(state: tuple[Array, Array, Array, Cache, Completions]) -> tuple[Any, ...]:
            index, stopped, hidden, cache, made = state
            log_probs = self._log_probs(params, hidden)
            token = self._choose(log_probs, draws[:, index])[:, None]
            chosen = jnp.take_along_axis(log_probs, token, -1)
            made = Completions(
                lax.dynamic_update_slice_in_dim(made.tokens, jnp.where(stopped, ENDED, token), index, 1),
                lax.dynamic_update_slice_in_dim(made.log_probs, jnp.where(stopped, 0.0, chosen), index, 1),
            )
            stopped |= (token == jnp.array(self.stop_tokens, jnp.int32)).any(-1, keepdims=True)
            place = last_places + 1 + index
            hidden, cache = self.decoder.extend(params, token, place, jnp.ones_like(token), cache)
            return index + 1, stopped, hidden[:, 0], cache, made

        empty = Completions(jnp.full((rows, self.new_tokens), ENDED, jnp.int32), jnp.zeros((rows, self.new_tokens)))
        start = (
            jnp.int32(0),
            jnp.zeros((rows, 1), bool),
            jnp.repeat(hidden[:, -1], samples, 0),
            cache.repeat(samples),
            empty,
        )
        made = lax.while_loop(unfinished, advance, start)[-1]
        return Completions(*(field.reshape(*prompts.seeds.shape[:-1], -1) for field in made))

    def score(self, params: Params, prompts: Prompts, completions: Array) -> Array:
        """The `log_probs` that `sample` would give these completions, from one differentiable pass."""
        (rows, width), length = prompts.tokens.shape, completions.shape[-1]
        made = completions.reshape(rows, -1, length)
        samples, live, targets = made.shape[1], made != ENDED, jnp.maximum(made, 0)
        positions = _positions(prompts.segments)
        later = jnp.broadcast_to(positions[:, -1:, None] + 1 + jnp.arange(length), made.shape)

        def in_one_row(prompt: Array, completions: Array) -> Array:
            return jnp.concatenate([prompt, completions[..., :-1].reshape(rows, -1).astype(jnp.int32)], 1)

        decoder = self.decoder
        if samples > 1 and length > 1:
            decoder = replace(decoder, attend=attention.branched(decoder.attend, width, samples))
        inputs = in_one_row(prompts.tokens, targets), in_one_row(positions, later), in_one_row(prompts.segments, live)
        hidden = decoder.hidden(params, *inputs)
        first = jnp.repeat(hidden[:, None, width - 1 : width], samples, 1)
        rest = hidden[:, width:].reshape(rows, samples, length - 1, hidden.shape[-1])
        log_probs = self._log_probs(params, jnp.concatenate([first, rest], 2))
        chosen = jnp.take_along_axis(log_probs, targets[..., None], -1)[..., 0]
        return jnp.where(live, chosen, 0.0).reshape(completions.shape)

    def _log_probs(self, params: Params, hidden: Array) -> Array:
        return jax.nn.log_softmax(self.decoder.logits(params, hidden) / (self.temperature or 1.0))

    def _choose(self, log_probs: Array, draws: Array) -> Array:
        if self.temperature == 0:
            return log_probs.argmax(-1)
        weights = truncate(jnp.exp(log_probs), self.top_k, self.top_p)
        # First a block of the vocabulary and then a token in it, because long running totals are slow.
        size = 1 << (weights.shape[-1].bit_length() // 2)
        blocks = jnp.pad(weights, [(0, 0), (0, -weights.shape[-1] % size)]).reshape(len(weights), -1, size)
        totals = blocks.sum(-1)
        block, left = _reach(totals, draws * totals.sum(-1))
        return block * size + _reach(blocks[jnp.arange(len(blocks)), block], left)[0]


def _reach(weights: Array, goals: Array) -> tuple[Array, Array]:
    """In each row, the first place whose running total reaches the goal, and how far into that place the goal lies."""
    totals = jnp.cumsum(weights, -1)
    reached = (totals >= goals[:, None]) & (weights > 0)  # rounding must not select one of no weight
    place = jnp.where(reached.any(-1), reached.argmax(-1), weights.argmax(-1))
    return place, goals - jnp.take_along_axis(totals - weights, place[:, None], -1)[:, 0]


def truncate(probabilities: Array, top_k: int, top_p: float) -> Array:
    """Zero all but the `top_k` likeliest tokens, then all but the fewest that hold `top_p` of what is left."""
    if not top_k and top_p == 1:
        return probabilities
    size = probabilities.shape[-1]
    ranked = lax.top_k(probabilities, min(top_k or size, size))[0]
    kept = jnp.cumsum(ranked, -1) - ranked < top_p * ranked.sum(-1, keepdims=True)
    least = jnp.where(kept, ranked, jnp.inf).min(-1, keepdims=True)
    return jnp.where(probabilities >= least, probabilities, 0.0)


def _positions(segments: Array) -> Array:
    return jnp.maximum(jnp.cumsum(segments, -1) - 1, 0)
