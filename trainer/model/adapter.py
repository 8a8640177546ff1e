"""Low-rank adapters (LoRA; Hu et al., 2021, https://arxiv.org/abs/2106.09685). Imports no JAX."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from trainer.model.architecture import Architecture, Params, Weight

MODULES = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")


@dataclass(frozen=True)
class Adapter:
    """Adds `alpha / rank * a @ b` to each layer's `modules`. The factors are `layers.MODULE_a` and `..._b`."""

    rank: int
    alpha: float
    modules: tuple[str, ...]
    base_path: str
    base_identity: str  # tells the base from another model that is saved at its path later

    def weights(self, architecture: Architecture) -> dict[str, Weight]:
        table, base = {}, architecture.weights()
        for module in self.modules:
            (layers, inputs, outputs), axes = base[f"layers.{module}"]
            table[f"layers.{module}_a"] = Weight((layers, inputs, self.rank), (*axes[:2], "rank"))
            table[f"layers.{module}_b"] = Weight((layers, self.rank, outputs), (axes[0], "rank", axes[2]))
        return table

    def parameter_count(self, architecture: Architecture) -> int:
        return sum(math.prod(weight.shape) for weight in self.weights(architecture).values())

    def fresh(self, architecture: Architecture, seed: int) -> Params:
        """Factors that change nothing yet, since `b` is zero. They are the same on every host."""
        generator, factors = np.random.default_rng(seed), {}
        for name, (shape, _) in self.weights(architecture).items():
            bound = shape[1] ** -0.5 if name.endswith("_a") else 0.0
            factors[name] = generator.uniform(-bound, bound, shape).astype(np.float32)
        return factors

    def attach(self, base: Params, factors: Params) -> Params:
        """Parameters for the decoder that keep the factors apart, so that no gradient has the size of the base."""
        scale = self.alpha / self.rank
        return base | {name: factor * scale if name.endswith("_b") else factor for name, factor in factors.items()}

    def merge(self, base: Params, factors: Params) -> Params:
        """A plain model with the same outputs. Takes NumPy or JAX arrays."""
        merged = dict(base)
        for name in (f"layers.{module}" for module in self.modules):
            change = factors[f"{name}_a"].astype("float32") @ factors[f"{name}_b"].astype("float32")
            merged[name] = (base[name].astype("float32") + change * (self.alpha / self.rank)).astype(base[name].dtype)
        return merged
