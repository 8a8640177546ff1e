"""Read and write adapters in the format of the PEFT library. Imports no JAX."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from etils import epath
from pydantic import PositiveInt

from trainer import files
from trainer.errors import InputError
from trainer.model.adapter import MODULES, Adapter
from trainer.model.architecture import Architecture, Params
from trainer.model.huggingface import layer_name
from trainer.model.huggingface_config import Fields, checked

FILES = CONFIG, WEIGHTS = ["adapter_config.json", "adapter_model.safetensors"]
# Fields that do not change a loaded adapter's arithmetic, or do so only through tensors, which are all accounted for.
_HARMLESS = {
    *("auto_mapping", "base_model_name_or_path", "revision", "peft_version", "inference_mode", "runtime_config"),
    *("lora_dropout", "bias", "fan_in_fan_out", "ensure_weight_tying", "megatron_core", "qalora_group_size"),
    *("eva_config", "loftq_config", "merge_weights"),
}
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "peft_type": ("LORA",),
    "task_type": ("CAUSAL_LM",),
    # The other initialisations, such as PiSSA, change the base when PEFT loads them.
    "init_lora_weights": (True, "gaussian", "eva", "orthogonal"),
}
_MERGE = "Merge the adapter in PEFT, and convert that model."


class _Config(Fields):
    r: PositiveInt
    lora_alpha: float
    use_rslora: bool | None = None
    target_modules: list[str] | re.Pattern[str] | None = None
    exclude_modules: list[str] | re.Pattern[str] | None = None
    layers_to_transform: list[int] | int | None = None
    layers_pattern: list[str] | str | None = None  # "layers" is the only one that these models match

    def targets(self, module: str, layer: int) -> bool:
        """Whether PEFT puts factors on this projection."""
        path = layer_name(f"layers.{module}", layer).removesuffix(".weight")
        if _names(self.exclude_modules or [], path):
            return False
        chosen = self.target_modules or ["q_proj", "v_proj"]
        if isinstance(chosen, re.Pattern):
            return chosen.pattern == "all-linear" or _names(chosen, path)
        layers = [self.layers_to_transform] if isinstance(self.layers_to_transform, int) else self.layers_to_transform
        return path in chosen or (_names(chosen, path) and (not layers or layer in layers))


def _names(chosen: list[str] | re.Pattern[str], path: str) -> bool:
    if isinstance(chosen, re.Pattern):
        return bool(chosen.fullmatch(path))
    return any(f".{path}".endswith(f".{name}") for name in chosen)


def write(folder: epath.Path, adapter: Adapter, factors: Params, base_name: str | None) -> None:
    tensors = {
        _tensor_name(name, layer): np.ascontiguousarray(matrix.T)
        for name, stacked in factors.items()
        for layer, matrix in enumerate(stacked)
    }
    files.write_bytes(folder / WEIGHTS, safetensors.numpy.save(tensors, metadata={"format": "pt"}))
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base_name,
        "r": adapter.rank,
        "lora_alpha": adapter.alpha,
        "target_modules": list(adapter.modules),
        "inference_mode": True,
    }
    files.write_json(folder / CONFIG, config)


def read(folder: epath.Path, architecture: Architecture, base_path: str, base_identity: str) -> tuple[Adapter, Params]:
    config = _read_config(folder / CONFIG)
    try:
        with files.explained("read", folder / WEIGHTS):
            tensors = safetensors.numpy.load_file(str(folder / WEIGHTS))
    except safetensors.SafetensorError as error:
        raise InputError(f"cannot read {folder / WEIGHTS} ({error}). Download it again.") from None
    indices = range(architecture.num_hidden_layers)
    modules = tuple(module for module in MODULES if any(config.targets(module, layer) for layer in indices))
    alpha = config.lora_alpha * (math.sqrt(config.r) if config.use_rslora else 1.0)
    adapter, factors = Adapter(config.r, alpha, modules, base_path, base_identity), {}
    for name, (shape, _) in adapter.weights(architecture).items():
        layers = []
        for layer in range(shape[0]):
            tensor = _tensor_name(name, layer)
            targeted = config.targets(name.removeprefix("layers.").rpartition("_")[0], layer)
            matrix = tensors.pop(tensor, None) if targeted else np.zeros(shape[:0:-1], np.float32)
            if matrix is None or matrix.shape != shape[:0:-1]:
                raise InputError(
                    f"{folder / WEIGHTS}: {tensor} is {'missing' if matrix is None else matrix.shape}, but {CONFIG} "
                    f"and the base call for {shape[:0:-1]}. Set load_parameters_path to the adapter's own base."
                )
            layers.append(matrix.T.astype(np.float32))
        factors[name] = np.stack(layers)
    if tensors or not modules:
        raise InputError(
            f"{folder / WEIGHTS}: {min(tensors, default='an empty adapter')} is not supported. "
            f"Only factors for those of {', '.join(MODULES)} that {CONFIG} targets are. {_MERGE}"
        )
    return adapter, factors


def _read_config(path: epath.Path) -> _Config:
    given = files.read_json(path)
    # Each variant of LoRA is off when its field is empty or false. So one that PEFT adds later is refused too.
    for key, value in given.items():
        if value and key not in {*_HARMLESS, *_Config.model_fields} and value not in _SUPPORTED.get(key, ()):
            raise InputError(f"{path}: {key}={value} is not supported. {_MERGE}")
    return checked(_Config, given, path)


def _tensor_name(name: str, layer: int) -> str:
    module, _, factor = name.rpartition("_")
    return f"base_model.model.{layer_name(module, layer).removesuffix('.weight')}.lora_{factor.upper()}.weight"
