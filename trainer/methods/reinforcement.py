"""GRPO and GSPO on the training loop: sample groups, reward them, and learn from the differences."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax import Array

from trainer import loop
from trainer.checkpoints.folders import Checkpoint
from trainer.checkpoints.run import RunCheckpoints
from trainer.data.prompts import PromptSet
from trainer.data.rows import batch_indices
from trainer.methods import generation
from trainer.model.architecture import Params
from trainer.model.decoder import Decoder
from trainer.model.sampling import ENDED, Prompts
from trainer.objectives import Sums, policy
from trainer.progress import say
from trainer.rewards import Reward

if TYPE_CHECKING:
    from trainer.rl import Config


class Rollouts(NamedTuple):
    prompts: Prompts
    completions: Any
    old_log_probs: Array
    reference_log_probs: Array
    advantages: Any


def train(config: Config, base: Checkpoint, prompts: PromptSet, reward: Reward) -> None:
    rl, model, layout = config.rl, base.model, generation.open_layout(config)
    multiple = layout.row_shards * config.gradient_accumulation_steps
    loop.require_divisible(
        config,
        layout,
        config.batch_size * rl.num_generations,
        f"batch_size={config.batch_size} x rl.num_generations={rl.num_generations}",
        f"Make batch_size a multiple of {multiple // math.gcd(multiple, rl.num_generations)}.",
    )
    checkpoints = RunCheckpoints(config, model, "checkpoints/actor", "model_params")
    reference = generation.load_parameters(config, layout, base)
    decoder = Decoder(model.architecture, config.dtype, config.remat_policy, layout.keep_rows_sharded)
    sampler = generation.make_sampler(config, decoder, model, prompts.new_tokens)

    def roll_out(both: tuple[Params, Params], rows: Prompts) -> tuple[Array, Array, Array]:
        tokens, log_probs = sampler.sample(both[0], rows)
        return tokens, log_probs, sampler.score(both[1], rows, tokens)

    # Gathering the tokens, for the rewards, is the only collective.
    sample = jax.jit(layout.map_rows(roll_out), out_shardings=(layout.replicated, layout.by_rows, layout.by_rows))

    def next_batch(step: int, params: Params) -> tuple[Rollouts, dict[str, float]]:
        chosen = batch_indices(len(prompts.rows), config.batch_size, config.data_shuffle_seed, step)
        indices = [index for index in chosen for _ in range(rl.num_generations)]
        rows = layout.put_rows(Prompts(*prompts.batch(indices, config.seed, step)))
        tokens, old_log_probs, reference_log_probs = sample((params, reference), rows)
        tokens = np.asarray(tokens)
        pairs = zip(generation.texts(model, tokens), indices, strict=True)
        rewards = np.array([reward(text, prompts.rows[index]) for text, index in pairs])
        advantages = policy.group_advantages(rewards.reshape(-1, rl.num_generations)).ravel().astype(np.float32)
        metrics = {"reward": float(rewards.mean()), "completion_length": float((tokens != ENDED).sum(-1).mean())}
        return Rollouts(rows, tokens, old_log_probs, reference_log_probs, advantages), metrics

    def objective(params: Params, _: None, batch: Rollouts) -> Sums:
        return policy.policy_loss(
            sampler.score(params, batch.prompts, batch.completions),
            batch.old_log_probs,
            batch.reference_log_probs,
            batch.advantages,
            batch.completions != ENDED,
            ratio=policy.RATIOS[rl.loss_algo],
            epsilon_low=rl.grpo_epsilon,
            epsilon_high=rl.epsilon_high or rl.grpo_epsilon,
            beta=rl.grpo_beta,
        )

    say(
        f"training with {rl.loss_algo}: {config.num_batches} steps of {config.batch_size} prompts "
        f"x {rl.num_generations} completions"
    )
    method = loop.Method(objective, next_batch, config.num_batches, updates_per_batch=rl.num_iterations)
    loop.train(config, layout, method, reference, checkpoints)
