"""Read and write a model's config and weights in Hugging Face format. Imports no JAX."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy its bfloat16)
import numpy as np
import pydantic
import safetensors
import safetensors.numpy
from etils import epath

from trainer import files
from trainer.errors import InputError
from trainer.model.architecture import Architecture, Params

CLASSES = {"llama": "LlamaForCausalLM", "qwen2": "Qwen2ForCausalLM", "qwen3": "Qwen3ForCausalLM"}
_NAMES = {
    "embedding": "model.embed_tokens.weight",
    "final_norm": "model.norm.weight",
    "lm_head": "lm_head.weight",
    "layers.attention_norm": "input_layernorm.weight",
    "layers.mlp_norm": "post_attention_layernorm.weight",
    **{f"layers.{x}_proj": f"self_attn.{x}_proj.weight" for x in "qkvo"},
    **{f"layers.{x}_bias": f"self_attn.{x}_proj.bias" for x in "qkv"},
    **{f"layers.{x}_norm": f"self_attn.{x}_norm.weight" for x in "qk"},
    **{f"layers.{x}_proj": f"mlp.{x}_proj.weight" for x in ("gate", "up", "down")},
}
_INDEX = "model.safetensors.index.json"
_ONLY_VALUES = {"hidden_act": "silu", "attention_bias": False, "mlp_bias": False, "use_sliding_window": False}
_ROPE_SCALING = ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings")


def read_architecture(folder: epath.Path) -> Architecture:
    path = folder / "config.json"
    config = {key: value for key, value in files.read_json(path).items() if value is not None}
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}  # transformers 5, and before
    rope_type = rope.get("rope_type", rope.get("type", "default"))
    unsupported = [f"{key}={config[key]}" for key, only in _ONLY_VALUES.items() if config.get(key, only) != only]
    if rope_type not in ("default", "llama3"):
        unsupported = [f"rope_type={rope_type}"]
    if "quantization_config" in config:
        unsupported = ["quantization_config"]
    if not all(str(name).endswith("ForCausalLM") for name in config.get("architectures", ())):  # such as a classifier
        unsupported = [f"architectures={config['architectures']}"]
    if config.get("model_type") not in CLASSES:
        unsupported = [f"model_type={config.get('model_type')}"]
    if unsupported:
        raise InputError(f"{path}: {unsupported[0]} is not supported. Use a plain {', '.join(CLASSES)} model.")
    generation = folder / "generation_config.json"
    stops = (files.read_json(generation) if files.exists(generation) else {}).get("eos_token_id")
    stops = config.get("eos_token_id", []) if stops is None else stops
    try:
        heads = config["num_attention_heads"]
        head_dim = 128 if config["model_type"] == "qwen3" else config["hidden_size"] // heads
        fields = {"num_key_value_heads": heads, "head_dim": head_dim, **config}
        fields["rope_theta"] = rope.get("rope_theta", config.get("rope_theta", 10000.0))
        fields["rope_scaling"] = {key: rope[key] for key in _ROPE_SCALING} if rope_type == "llama3" else None
        fields["eos_token_ids"] = stops if isinstance(stops, list) else [stops]
        return pydantic.TypeAdapter(Architecture).validate_python(fields)
    except (KeyError, TypeError, ZeroDivisionError, pydantic.ValidationError) as error:
        field = error.errors()[0]["loc"][0] if isinstance(error, pydantic.ValidationError) else error
        raise InputError(f"{path}: a field is missing or wrong ({field}). Restore the file.") from None


def read_weights(folder: epath.Path, architecture: Architecture, layers: Sequence[int] | None = None) -> Params:
    """NumPy arrays in the files' own type, from one safetensors file or the shards of an index. Default: all layers."""
    index = folder / _INDEX
    shards = set(files.read_json(index).get("weight_map", {}).values()) if files.exists(index) else None
    with ExitStack() as stack:
        holders: dict[str, Any] = {}
        for shard in sorted(shards or ["model.safetensors"]):
            try:
                opened = stack.enter_context(safetensors.safe_open(str(folder / shard), framework="numpy"))
            except (OSError, safetensors.SafetensorError) as error:
                raise InputError(f"cannot read {folder / shard} ({error}). Download the safetensors again.") from None
            holders |= dict.fromkeys(opened.keys(), opened)

        def read(name: str, shape: tuple[int, ...]) -> np.ndarray:
            found = tuple(holders[name].get_slice(name).get_shape()) if name in holders else "missing"
            if found != shape:
                raise InputError(f"{folder}: {name} is {found}, but config.json calls for {shape}. Restore the files.")
            return holders[name].get_tensor(name)

        params = {}
        for name, (shape, _) in architecture.weights().items():
            if name.startswith("layers."):  # transformers keeps a projection as (outputs, inputs)
                params[name] = np.stack([read(layer_name(name, i), shape[:0:-1]).T for i in layers or range(shape[0])])
            else:
                params[name] = read(_NAMES[name], shape)
        return params


def write(folder: epath.Path, architecture: Architecture, params: Params, shard_bytes: int = 5 * 10**9) -> None:
    tensors: Params = {}
    for name, value in params.items():
        if name.startswith("layers."):
            tensors |= {layer_name(name, i): np.ascontiguousarray(layer.T) for i, layer in enumerate(value)}
        else:
            tensors[_NAMES[name]] = np.ascontiguousarray(value)
    config: dict[str, Any] = {"architectures": [CLASSES[architecture.model_type]], **dataclasses.asdict(architecture)}
    config |= {"hidden_act": "silu", "torch_dtype": params["embedding"].dtype.name, "bos_token_id": None}
    config["eos_token_id"] = list(config.pop("eos_token_ids")) or None
    if architecture.rope_scaling:
        config["rope_scaling"] = {"rope_type": "llama3", **architecture.rope_scaling}
    files.write_json(folder / "config.json", config)
    _write_weights(folder, tensors, shard_bytes)


def _write_weights(folder: epath.Path, tensors: Params, shard_bytes: int) -> None:
    groups = _group_by_size(tensors, shard_bytes)
    names = [f"model-{number:05}-of-{len(groups):05}.safetensors" for number in range(1, len(groups) + 1)]
    shards = dict(zip(names if len(groups) > 1 else ["model.safetensors"], groups, strict=True))
    for shard, group in shards.items():
        data = safetensors.numpy.save({name: tensors[name] for name in group}, metadata={"format": "pt"})
        files.write_bytes(folder / shard, data)
    if len(shards) > 1:
        size = sum(tensor.nbytes for tensor in tensors.values())
        holders = {name: shard for shard, group in shards.items() for name in group}
        files.write_json(folder / _INDEX, {"metadata": {"total_size": size}, "weight_map": holders})


def _group_by_size(tensors: Params, shard_bytes: int) -> list[list[str]]:
    """The names in each file, in order. A tensor that is larger than a shard gets a file of its own."""
    groups: list[list[str]] = []
    used = 0
    for name, tensor in tensors.items():
        if not groups or used + tensor.nbytes > shard_bytes:
            groups.append([])
            used = 0
        groups[-1].append(name)
        used += tensor.nbytes
    return groups


def layer_name(name: str, layer: int) -> str:
    return f"model.layers.{layer}.{_NAMES[name]}"
