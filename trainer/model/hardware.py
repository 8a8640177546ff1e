"""What suits a kind of device, and what it can do at best."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax

from trainer.model import attention
from trainer.model.attention import Attend

# The makers' dense bfloat16 TFLOP/s for one JAX device, by how its kind starts. The first match stands.
_PEAKS = {
    "TPU v4 lite": 137,
    "TPU v4": 275,
    "TPU v5 lite": 197,
    "TPU v5e": 197,
    "TPU v5": 459,
    "TPU v6": 918,
    "TPU7": 2307 / 2,  # a chip is two devices
    "NVIDIA A100": 312,
    "NVIDIA H100 80GB HBM3": 989,
    "NVIDIA H100 PCIe": 756,
    "NVIDIA H200 NVL": 835,
    "NVIDIA H200": 989,
    "NVIDIA B200": 2250,
}


@dataclass(frozen=True)
class Hardware:
    platform: str
    kind: str
    has_bfloat16: bool  # and, on a GPU, all that the attention kernel needs

    @classmethod
    def of(cls, device: Any) -> Hardware:
        major = str(getattr(device, "compute_capability", "")).partition(".")[0]
        is_recent_gpu = device.platform == "gpu" and major.isdecimal() and int(major) >= 8
        return cls(device.platform, device.device_kind, device.platform == "tpu" or is_recent_gpu)

    @classmethod
    def here(cls) -> Hardware:
        return cls.of(jax.local_devices()[0])

    @property
    def peak_flops(self) -> float | None:
        return next((peak * 1e12 for kind, peak in _PEAKS.items() if self.kind.startswith(kind)), None)

    def dtype(self, asked: str | None) -> str:
        return asked or ("bfloat16" if self.has_bfloat16 else "float32")

    def fused_attention(self, asked: str, head_dim: int) -> Attend | None:
        """The kernel that `attention=asked` calls for, if any."""
        if asked == "flash":
            return attention.fused(self.platform, interpret=self.platform == "cpu")
        if asked == "dot_product" or not self.has_bfloat16 or head_dim not in (64, 128):
            return None
        kernel = attention.fused(self.platform)
        # A row that is shorter than a block has few scores to store.
        return lambda q, k, *rest: (kernel if k.shape[1] >= attention.BLOCK else attention.plain)(q, k, *rest)
