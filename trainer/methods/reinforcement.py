"""GRPO and GSPO on the training loop: sample groups, reward them, and learn from the differences."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from trainer import loop, throughput
from trainer.checkpoints.folders import Checkpoint
from trainer.checkpoints.run import RunCheckpoints
from trainer.config.rl import Config
from trainer.data.prompts import PromptSet
from trainer.data.rows import batch_indices
from trainer.methods import generation
from trainer.model.architecture import Params
from trainer.model.sampling import ENDED, Prompts
from trainer.model.sharding import put
from trainer.objectives import policy
from trainer.objectives.sums import Sums
from trainer.progress import say
from trainer.rewards import Reward


class Rollouts(NamedTuple):
    """A row is a prompt with some of its completions, so the fields after `prompts` are (rows, samples, ...)."""

    prompts: Prompts
    completions: Any
    old_log_probs: Array
    reference_log_probs: Array
    advantages: Any


def train(config: Config, base: Checkpoint, prompts: PromptSet, reward: Reward) -> None:
    rl, model, layout = config.rl, base.model, generation.open_layout(config, base.model)
    multiple = layout.row_shards * config.gradient_accumulation_steps
    loop.require_divisible(
        config,
        layout,
        config.batch_size * rl.num_generations,
        f"batch_size={config.batch_size} x rl.num_generations={rl.num_generations}",
        f"Make batch_size a multiple of {multiple // math.gcd(multiple, rl.num_generations)}.",
    )
    inputs = {"data_sha256": prompts.digest(), "reward_sha256": reward.digest, "start_identity": base.identity}
    checkpoints = RunCheckpoints(config, model, "checkpoints/actor", "model_params", inputs=inputs)
    reference = generation.load_parameters(config, layout, base)
    decoder = generation.make_decoder(config, layout, model.architecture, config.remat_policy)
    sampler = generation.make_sampler(config, decoder, model, prompts.new_tokens)
    # Completions in one row share the work on their prompt. A group is split only to give every device a row.
    samples = math.gcd(rl.num_generations, config.batch_size * rl.num_generations // multiple)
    passes = model.architecture, 2 + throughput.TRAINING * rl.num_iterations  # sampling and the reference come first

    def roll_out(both: tuple[Params, Params], rows: Prompts) -> tuple[Array, Array, Array]:
        tokens, log_probs = sampler.sample(both[0], rows)
        return tokens, log_probs, sampler.score(both[1], rows, tokens)

    # Gathering the tokens, for the rewards, is the only collective.
    sample = layout.jit(layout.map_rows(roll_out), out_shardings=(layout.replicated, layout.by_rows, layout.by_rows))

    def next_batch(step: int, params: Params) -> tuple[Rollouts, dict[str, float], throughput.Work]:
        chosen = batch_indices(len(prompts.rows), config.batch_size, config.data_shuffle_seed, step)
        indices = [index for index in chosen for _ in range(rl.num_generations)]
        padded, segments, seeds = prompts.batch(indices, config.seed, step)
        rows = layout.put_rows(Prompts(padded[::samples], segments[::samples], seeds.reshape(-1, samples, 2)))
        tokens, old_log_probs, reference_log_probs = sample((params, reference), rows)
        tokens = np.asarray(tokens)
        pairs = zip(generation.texts(model, _each(tokens)), indices, strict=True)
        rewards = np.array([reward(text, prompts.rows[index]) for text, index in pairs])
        advantages = policy.group_advantages(rewards.reshape(-1, rl.num_generations)).astype(np.float32)
        asked, answered = segments.sum(-1), (_each(tokens) != ENDED).sum(-1)
        metrics = {"reward": float(rewards.mean()), "completion_length": float(answered.mean())}
        work = throughput.Work.of(asked[:: rl.num_generations], passes).then(
            throughput.Work.of(answered, passes, after=asked)
        )
        batch = Rollouts(rows, tokens, old_log_probs, reference_log_probs, advantages.reshape(-1, samples))
        return batch, metrics, work

    def objective(params: Params, by_sequence: Array, batch: Rollouts) -> Sums:
        return policy.policy_loss(
            _each(sampler.score(params, batch.prompts, batch.completions)),
            _each(batch.old_log_probs),
            _each(batch.reference_log_probs),
            _each(batch.advantages),
            _each(batch.completions) != ENDED,
            by_sequence=by_sequence,
            epsilon_low=rl.grpo_epsilon,
            epsilon_high=rl.epsilon_high or rl.grpo_epsilon,
            beta=rl.grpo_beta,
        )

    say(
        f"training with {rl.loss_algo}: {config.num_batches} steps of {config.batch_size} prompts "
        f"x {rl.num_generations} completions"
    )
    by_sequence = put(np.asarray(rl.loss_algo == "gspo-token"), layout.replicated)
    method = loop.Method(objective, next_batch, config.num_batches, by_sequence, updates_per_batch=rl.num_iterations)
    loop.train(config, layout, method, reference, checkpoints)


def _each(by_row: Any) -> Any:
    """From (rows, samples, ...) to (completions, ...)."""
    return by_row.reshape(-1, *by_row.shape[2:])
