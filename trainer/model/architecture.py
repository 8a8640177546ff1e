"""The shape of a decoder, and the table of its parameters. Imports no JAX."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Params = dict[str, Any]
"""Arrays by the names in `Architecture.weights`. Names under `layers.` are stacked over the layers."""


class Weight(NamedTuple):
    shape: tuple[int, ...]
    axes: tuple[str, ...]  # logical names, which sharding.RULES maps to the mesh


@dataclass(frozen=True)
class Architecture:
    """Field names are those of a Hugging Face config.json wherever it has one."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    max_position_embeddings: int
    model_type: str = "llama"
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10000.0
    rope_scaling: dict[str, Any] | None = None
    tie_word_embeddings: bool = False
    eos_token_ids: tuple[int, ...] = ()
    attention_bias: bool = False
    mlp_bias: bool = False
    generation: dict[str, Any] = field(default_factory=dict, compare=False)
    """The rest of generation_config.json. Only an export uses it, so it does not make a model another."""

    def __post_init__(self) -> None:
        if self.rope_scaling:  # a checkpoint that names no type has Llama 3's
            object.__setattr__(self, "rope_scaling", {"rope_type": "llama3", **self.rope_scaling})

    @property
    def qk_norm(self) -> bool:
        return self.model_type == "qwen3"

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(weight.shape) for weight in self.weights().values())

    @property
    def logit_flops(self) -> int:
        """The matrix product that gives one token's logits."""
        return 2 * self.vocab_size * self.hidden_size

    def layer_flops(self, tokens: float, pairs: float) -> float:
        """The layers' matrix products for this many tokens, with this many pairs in which one attends to the other."""
        projections = (math.prod(weight.shape) for name, weight in self.weights().items() if name.endswith("_proj"))
        attention = 4 * self.num_hidden_layers * self.num_attention_heads * self.head_dim
        return 2 * sum(projections) * tokens + attention * pairs

    def weights(self) -> dict[str, Weight]:
        """Every parameter. Projections are (inputs, outputs)."""
        sizes = {
            "layers": self.num_hidden_layers,
            "vocab": self.vocab_size,
            "embed": self.hidden_size,
            "norm": self.hidden_size,
            "mlp": self.intermediate_size,
            "heads": self.num_attention_heads * self.head_dim,
            "kv_heads": self.num_key_value_heads * self.head_dim,
            "head_dim": self.head_dim,
        }
        layer: dict[str, tuple[str, ...]] = {
            "attention_norm": ("norm",),
            "q_proj": ("embed", "heads"),
            "k_proj": ("embed", "kv_heads"),
            "v_proj": ("embed", "kv_heads"),
            "o_proj": ("heads", "embed"),
            "mlp_norm": ("norm",),
            "gate_proj": ("embed", "mlp"),
            "up_proj": ("embed", "mlp"),
            "down_proj": ("mlp", "embed"),
        }
        if self.attention_bias or self.model_type == "qwen2":
            layer |= {"q_bias": ("heads",), "k_bias": ("kv_heads",), "v_bias": ("kv_heads",)}
        if self.attention_bias:
            layer["o_bias"] = ("norm",)
        if self.mlp_bias:
            layer |= {"gate_bias": ("mlp",), "up_bias": ("mlp",), "down_bias": ("norm",)}
        if self.qk_norm:
            layer |= {"q_norm": ("head_dim",), "k_norm": ("head_dim",)}
        table: dict[str, tuple[str, ...]] = {"embedding": ("vocab", "embed"), "final_norm": ("norm",)}
        table |= {f"layers.{name}": ("layers", *axes) for name, axes in layer.items()}
        if not self.tie_word_embeddings:
            table["lm_head"] = ("vocab", "embed")
        return {name: Weight(tuple(sizes[axis] for axis in axes), axes) for name, axes in table.items()}
