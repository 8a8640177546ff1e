"""Batched sampling with a KV cache."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from trainer.model.architecture import Params
from trainer.model.decoder import Cache, Decoder

ENDED = -1
"""Stands in a completion's places after its stop token."""


class Prompts(NamedTuple):
    tokens: Any  # (rows, length), padded on the left
    segments: Any  # 1 on the prompt, 0 on padding
    seeds: Any  # (rows, 2) uint32. A row's sample depends on its own seed, not on its device or its neighbours.


class Completions(NamedTuple):
    tokens: Array  # (rows, new_tokens): up to and with the stop token, then ENDED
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
        rows, width = prompts.tokens.shape
        keys = jax.random.wrap_key_data(prompts.seeds, impl="threefry2x32")
        # Drawn before the loop, whose body then holds no random bits to compile.
        draws = jax.vmap(lambda key: jax.random.uniform(key, (self.new_tokens,)))(keys)
        positions = _positions(prompts.segments)
        cache = self.decoder.empty_cache(rows, width + self.new_tokens)
        hidden, cache = self.decoder.extend(params, prompts.tokens, positions, prompts.segments, cache)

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
            place = positions[:, -1:] + 1 + index
            hidden, cache = self.decoder.extend(params, token, place, jnp.ones_like(token), cache)
            return index + 1, stopped, hidden[:, 0], cache, made

        empty = Completions(jnp.full((rows, self.new_tokens), ENDED, jnp.int32), jnp.zeros((rows, self.new_tokens)))
        start = jnp.int32(0), jnp.zeros((rows, 1), bool), hidden[:, -1], cache, empty
        return lax.while_loop(unfinished, advance, start)[-1]

    def score(self, params: Params, prompts: Prompts, completions: Array) -> Array:
        """The `log_probs` that `sample` would give these completions, from one differentiable pass."""
        live, targets = completions != ENDED, jnp.maximum(completions, 0)
        tokens = jnp.concatenate([prompts.tokens, targets[:, :-1]], 1)
        segments = jnp.concatenate([prompts.segments, live[:, :-1].astype(jnp.int32)], 1)
        hidden = self.decoder.hidden(params, tokens, _positions(segments), segments)
        log_probs = self._log_probs(params, hidden[:, -completions.shape[1] :])
        return jnp.where(live, jnp.take_along_axis(log_probs, targets[..., None], -1)[..., 0], 0.0)

    def _log_probs(self, params: Params, hidden: Array) -> Array:
        return jax.nn.log_softmax(self.decoder.logits(params, hidden) / (self.temperature or 1.0))

    def _choose(self, log_probs: Array, draws: Array) -> Array:
        if self.temperature == 0:
            return log_probs.argmax(-1)
        weights = truncate(jnp.exp(log_probs), self.top_k, self.top_p)
        cumulative = jnp.cumsum(weights, -1)
        # The first token whose running total reaches the draw. Rounding must not select one of no weight.
        reached = (cumulative >= draws[:, None] * cumulative[:, -1:]) & (weights > 0)
        return jnp.where(reached.any(-1), reached.argmax(-1), weights.argmax(-1))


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
