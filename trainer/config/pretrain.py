"""The keys of `trainer.pretrain`."""

from __future__ import annotations

from typing import Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from trainer.config.groups import Location, Seed, TokenizerKeys, TrainingKeys


class Config(TrainingKeys, TokenizerKeys):
    """Train a Llama model from random parameters. The defaults make the bundled model."""

    steps: PositiveInt = 3000
    """The number of updates."""
    learning_rate: NonNegativeFloat = 5e-3
    """AdamW's peak learning rate."""
    per_device_batch_size: PositiveInt = 24
    """Rows for each device and accumulation step."""
    max_target_length: PositiveInt = 64
    """Tokens in a row, into which examples are packed."""
    hf_train_files: Location | None = None
    """JSON Lines files with a "text" in each row, separated by commas. Default: a generated corpus."""
    init_weights_seed: Seed = 0
    """Seeds the first parameters."""
    base_emb_dim: PositiveInt = 64
    """The model's width."""
    base_mlp_dim: PositiveInt = 192
    """The hidden units of a layer's MLP."""
    base_num_decoder_layers: PositiveInt = 3
    """The number of layers."""
    base_num_query_heads: PositiveInt = 4
    """Attention heads."""
    base_num_kv_heads: PositiveInt = 2
    """Key and value heads, each shared by a group of attention heads."""
    head_dim: PositiveInt = 16
    """The width of a head."""
    max_position_embeddings: PositiveInt = 256
    """The longest sequence that the model accepts."""
    logits_via_embedding: bool = True
    """Whether the output layer shares the embedding's parameters."""

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        if self.base_num_query_heads % self.base_num_kv_heads:
            raise ValueError("base_num_query_heads should be a multiple of base_num_kv_heads")
        if self.head_dim % 2:
            raise ValueError("head_dim should be even, because positions rotate pairs of dimensions")
        if self.max_target_length > self.max_position_embeddings:
            raise ValueError("max_target_length is above max_position_embeddings. Raise that too")
        return self
