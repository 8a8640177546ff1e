"""Rotary positions, and the scalings that stretch them over a longer context. Imports no JAX."""

from __future__ import annotations

import math

import numpy as np

from trainer.model.architecture import Architecture


def frequencies(architecture: Architecture) -> np.ndarray:
    """Radians a position for each pair of a head's dimensions."""
    plain = architecture.rope_theta ** -(np.arange(0, architecture.head_dim, 2) / architecture.head_dim)
    scaling = architecture.rope_scaling
    # Dynamic scaling starts beyond max_position_embeddings, where no command goes.
    if not scaling or scaling["rope_type"] == "dynamic":
        return plain.astype(np.float32)
    kept: np.ndarray | float = 0.0  # the share of each wave's speed that is not scaled
    if scaling["rope_type"] == "llama3":
        # Llama 3 slows the waves that turn rarely within the original context, and blends those in between.
        turns = scaling["original_max_position_embeddings"] * plain / (2 * np.pi)
        kept = np.interp(turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
    elif scaling["rope_type"] == "yarn":
        kept = _kept_by_yarn(architecture, scaling)
    return (plain * (kept + (1 - kept) / scaling["factor"])).astype(np.float32)


def magnitude(architecture: Architecture) -> float:
    """The factor by which a rotation lengthens queries and keys. Only YaRN's does."""
    scaling = architecture.rope_scaling
    if not scaling or scaling["rope_type"] != "yarn":
        return 1.0
    if "attention_factor" in scaling:
        return scaling["attention_factor"]
    growth = 0.1 * math.log(max(scaling["factor"], 1))
    if scaling.get("mscale") and scaling.get("mscale_all_dim"):
        return (1 + growth * scaling["mscale"]) / (1 + growth * scaling["mscale_all_dim"])
    return 1 + growth


def _kept_by_yarn(architecture: Architecture, scaling: dict[str, float]) -> np.ndarray:
    """YaRN (Peng et al., 2023, https://arxiv.org/abs/2309.00071) blends by the pair's number, not by its turns."""
    size = architecture.head_dim

    def pair_that_turns(times: float) -> float:
        wavelength = scaling["original_max_position_embeddings"] / times
        return size / 2 * math.log(wavelength / (2 * math.pi), architecture.rope_theta)

    first, last = pair_that_turns(scaling.get("beta_fast") or 32), pair_that_turns(scaling.get("beta_slow") or 1)
    if scaling.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, size - 1)
    return 1 - np.clip((np.arange(size // 2) - first) / (last - first or 0.001), 0, 1)
