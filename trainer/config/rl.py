"""The keys of `trainer.rl`."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from trainer.config.groups import LoadKeys, Location, RewardKeys, SamplingKeys, Seed, TrainingKeys
from trainer.config.loading import Schema


class AlgorithmKeys(Schema):
    loss_algo: Literal["grpo", "gspo-token"] = "grpo"
    """grpo weighs and clips each token's ratio; gspo-token, each completion's."""
    num_generations: Annotated[int, Field(ge=2)] = 8
    """The completions sampled for each prompt, which are compared with each other."""
    num_iterations: PositiveInt = 1
    """The updates made from each batch. Clipping acts, and the algorithms differ, from the second on."""
    grpo_beta: NonNegativeFloat = 0.08
    """The weight of the KL to the model that training started from."""
    grpo_epsilon: PositiveFloat = 0.2
    """How far the importance ratio may move from 1 before it is clipped."""
    epsilon_high: PositiveFloat | None = None
    """A separate limit above 1. Default: rl.grpo_epsilon."""


class Config(TrainingKeys, LoadKeys, SamplingKeys, RewardKeys):
    """Train a model on verifiable rewards, with GRPO or GSPO."""

    rl: AlgorithmKeys = AlgorithmKeys()
    num_batches: PositiveInt = 20
    """The number of steps. Each samples one batch."""
    batch_size: PositiveInt = 16
    """The prompts in a batch, over all hosts."""
    learning_rate: NonNegativeFloat = 3e-6
    """AdamW's peak learning rate."""
    decode_sampling_temperature: PositiveFloat = 1.0
    """Divides the logits before sampling."""
    hf_train_files: Location | None = None
    """JSON Lines files with a "prompt" in each row, separated by commas. Default: a generated task, sorting digits."""
    data_shuffle_seed: Seed = 0
    """Seeds the order of the prompts. Default: seed."""

    @model_validator(mode="before")
    @classmethod
    def _one_seed_is_enough(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"data_shuffle_seed": values["seed"], **values} if "seed" in values else values
