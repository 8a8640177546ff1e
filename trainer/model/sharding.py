"""The mesh, and the one table that says how arrays lie on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental import mesh_utils
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from trainer.errors import InputError
from trainer.model.architecture import Architecture, Weight
from trainer.model.attention import Attend

AXES = ("data", "fsdp", "tensor")
RULES: dict[str, tuple[str, ...]] = {
    "rows": ("data", "fsdp"),
    "embed": ("fsdp",),
    "vocab": ("tensor",),
    "heads": ("tensor",),
    "kv_heads": ("tensor",),
    "mlp": ("tensor",),
}
"""Logical axis to mesh axes. An axis that is not listed, or that its devices do not divide, is replicated."""

_ROWS = PartitionSpec(RULES["rows"])
_SMALL_MODEL_PARAMETERS = 10**7
# With these, XLA compiles for a CPU in under half the time. A large model's steps may be slower.
_QUICK_COMPILER = {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 1}


@dataclass(frozen=True)
class Layout:
    mesh: Mesh
    compiler_options: dict[str, Any] | None = None

    @classmethod
    def over_all_devices(cls, parallelism: tuple[int, int, int] = (-1, 1, 1)) -> Layout:
        """`parallelism` divides one slice. The data axis also spans the slices, whose links are the slowest."""
        slices = len({getattr(device, "slice_index", 0) for device in jax.devices()})
        count, fixed = jax.device_count() // slices, abs(math.prod(parallelism))
        shape = [count // fixed if size == -1 else size for size in parallelism]
        if math.prod(shape) != count:
            asked = " x ".join(f"ici_{axis}_parallelism={size}" for axis, size in zip(AXES, parallelism, strict=True))
            raise InputError(f"{asked} does not fit {count} devices. Make their product {count}; -1 takes the rest.")
        if slices == 1:
            return cls(Mesh(mesh_utils.create_device_mesh(shape, allow_split_physical_axes=True), AXES))
        devices = mesh_utils.create_hybrid_device_mesh(shape, (slices, 1, 1), allow_split_physical_axes=True)
        return cls(Mesh(devices, AXES))

    def describe(self) -> str:
        axes = " ".join(f"{axis}={size}" for axis, size in self.mesh.shape.items())
        return f"hosts: {jax.process_count()}, devices: {self.mesh.size} ({self.platform}), mesh: {axes}"

    def for_models(self, architectures: Iterable[Architecture]) -> Layout:
        """With the compiler's options that suit them. On CPUs, compiling takes most of a small model's run."""
        is_small = sum(architecture.parameter_count for architecture in architectures) < _SMALL_MODEL_PARAMETERS
        return Layout(self.mesh, _QUICK_COMPILER if is_small and self.platform == "cpu" else None)

    def jit(self, function: Callable[..., Any], **options: Any) -> Any:
        return jax.jit(function, compiler_options=self.compiler_options, **options)

    @property
    def platform(self) -> str:
        return str(self.mesh.devices.flat[0].platform)

    @property
    def row_shards(self) -> int:
        """The number by which a batch's rows must divide."""
        return self._devices("rows")

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def by_rows(self) -> NamedSharding:
        return NamedSharding(self.mesh, _ROWS)

    def sharding(self, weight: Weight) -> NamedSharding:
        spec = [
            RULES.get(axis) if size % self._devices(axis) == 0 else None
            for size, axis in zip(weight.shape, weight.axes, strict=True)
        ]
        return self.replicated if self.copies_the_model else NamedSharding(self.mesh, PartitionSpec(*spec))

    def parameters(self, architecture: Architecture, dtype: str) -> dict[str, jax.ShapeDtypeStruct]:
        return self.arrays(architecture.weights(), dtype)

    def arrays(self, weights: dict[str, Weight], dtype: str) -> dict[str, jax.ShapeDtypeStruct]:
        return {
            name: jax.ShapeDtypeStruct(weight.shape, jax.numpy.dtype(dtype), sharding=self.sharding(weight))
            for name, weight in weights.items()
        }

    def local_rows(self, count: int) -> set[int]:
        """The rows of a batch that this host's devices get."""
        parts = self.by_rows.addressable_devices_indices_map((count,)).values()
        return {row for part in parts if part for row in range(count)[part[0]]}

    def put_rows(self, batch: Any) -> Any:
        """Shard a whole batch, of which a host reads its `local_rows`. Arrays on the devices stay as they are."""
        return jax.tree.map(lambda x: x if isinstance(x, Array) else put(x, self.by_rows), batch)

    def keep_rows_sharded(self, x: Array) -> Array:
        return x if self.copies_the_model else jax.lax.with_sharding_constraint(x, self.by_rows)

    def map_rows(self, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """For `function(shared, rows) -> rows`. Devices that hold the whole model run it with no collective."""
        return self._on_each_device(function, _ROWS) if self.copies_the_model else function

    def sum_rows(self, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """For `function(shared, rows) -> sums over rows`. Devices that hold the whole model use one collective."""

        def summed(shared: Any, rows: Any) -> Any:
            if self.mesh.size == 1:
                return function(shared, rows)
            if self.platform != "cpu":  # their compilers join collectives themselves
                return jax.lax.psum(function(shared, rows), RULES["rows"])
            flat, unravel = ravel_pytree(function(shared, rows))
            return unravel(jax.lax.psum(flat, RULES["rows"]))

        return self._on_each_device(summed, PartitionSpec()) if self.copies_the_model else function

    def split_attention(self, attend: Attend, kv_heads: int) -> Attend:
        """For a kernel, which the compiler cannot split by itself. Devices that hold the whole model have done so."""
        heads = PartitionSpec(RULES["rows"], None, RULES["heads"] if kv_heads % self._devices("heads") == 0 else None)
        specs = (heads, heads, heads, _ROWS)
        if self.copies_the_model:
            return attend
        return jax.shard_map(attend, mesh=self.mesh, in_specs=specs, out_specs=heads, check_vma=False)

    @property
    def copies_the_model(self) -> bool:
        return self.mesh.shape["data"] == self.mesh.size

    def _on_each_device(self, function: Callable[[Any, Any], Any], result: PartitionSpec) -> Callable[[Any, Any], Any]:
        # With check_vma, differentiation would add an all-reduce for each parameter.
        specs = (PartitionSpec(), _ROWS)
        return jax.shard_map(function, mesh=self.mesh, in_specs=specs, out_specs=result, check_vma=False)

    def _devices(self, axis: str) -> int:
        return math.prod(self.mesh.shape[name] for name in RULES.get(axis, ()))


def put(value: np.ndarray, sharding: jax.sharding.Sharding) -> Array:
    """Like `jax.device_put`, without the collective by which that compares the hosts' values."""
    return jax.make_array_from_callback(value.shape, sharding, lambda index: value[index])
