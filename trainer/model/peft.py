"""Read and write adapters in the format of the PEFT library. Imports no JAX."""

from __future__ import annotations

import math

import numpy as np
import safetensors
import safetensors.numpy
from etils import epath

from trainer import files
from trainer.errors import InputError
from trainer.model.adapter import MODULES, Adapter
from trainer.model.architecture import Architecture, Params
from trainer.model.huggingface import layer_name

FILES = CONFIG, WEIGHTS = ["adapter_config.json", "adapter_model.safetensors"]
# Variants whose arithmetic is not plain LoRA's. Each is off when it is missing, empty or false.
_VARIANTS = (
    *("use_dora", "use_qalora", "use_bdlora", "lora_bias", "fan_in_fan_out", "rank_pattern", "alpha_pattern"),
    *("modules_to_save", "layer_replication", "target_parameters", "alora_invocation_tokens", "arrow_config"),
)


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
    rank, alpha = _read_scale(folder / CONFIG)
    try:
        with files.explained("read", folder / WEIGHTS):
            tensors = safetensors.numpy.load_file(str(folder / WEIGHTS))
    except safetensors.SafetensorError as error:
        raise InputError(f"cannot read {folder / WEIGHTS} ({error}). Download it again.") from None
    modules = tuple(module for module in MODULES if any(f".{module}." in name for name in tensors))
    adapter, factors = Adapter(rank, alpha, modules, base_path, base_identity), {}
    present = set(tensors)
    for name, (shape, _) in adapter.weights(architecture).items():
        layers = []
        for layer in range(shape[0]):
            tensor = _tensor_name(name, layer)
            matrix = tensors.pop(tensor, None)
            if not present & {_tensor_name(name[:-1] + factor, layer) for factor in "ab"}:
                matrix = np.zeros(shape[:0:-1], np.float32)  # PEFT can leave layers out
            if matrix is None or matrix.shape != shape[:0:-1]:
                raise InputError(
                    f"{folder / WEIGHTS}: {tensor} is {'missing' if matrix is None else matrix.shape}, but the base "
                    f"calls for {shape[:0:-1]}. Set load_parameters_path to the model that the adapter was made for."
                )
            layers.append(matrix.T.astype(np.float32))
        factors[name] = np.stack(layers)
    if tensors or not modules:
        raise InputError(
            f"{folder / WEIGHTS}: {min(tensors, default='an empty adapter')} is not supported. "
            f"Use an adapter for this model's {', '.join(MODULES)} only."
        )
    return adapter, factors


def _read_scale(path: epath.Path) -> tuple[int, float]:
    config = files.read_json(path)
    unsupported = [key for key in _VARIANTS if config.get(key)]
    unsupported += [key for key, only in {"peft_type": "LORA", "bias": "none"}.items() if config.get(key, only) != only]
    # The other initialisations, such as PiSSA, change the base when PEFT loads them.
    if config.get("init_lora_weights", True) not in (True, False, "gaussian", "eva", "orthogonal"):
        unsupported.append("init_lora_weights")
    if unsupported:
        key = unsupported[0]
        raise InputError(f"{path}: {key}={config[key]} is not supported. Merge it in PEFT, and convert that model.")
    rank, alpha = config.get("r"), config.get("lora_alpha")
    if not isinstance(rank, int) or rank < 1 or not isinstance(alpha, int | float):
        raise InputError(f"{path}: r or lora_alpha is missing or wrong. Restore the file.")
    return rank, alpha * (math.sqrt(rank) if config.get("use_rslora") else 1.0)


def _tensor_name(name: str, layer: int) -> str:
    module, _, factor = name.rpartition("_")
    return f"base_model.model.{layer_name(module, layer).removesuffix('.weight')}.lora_{factor.upper()}.weight"
