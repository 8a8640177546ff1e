"""Read and write a model's weights in Hugging Face format. Imports no JAX."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy its bfloat16)
import numpy as np
import safetensors
import safetensors.numpy
from etils import epath

from trainer import files
from trainer.errors import InputError, warn
from trainer.model import huggingface_config
from trainer.model.architecture import Architecture, Params

_NAMES = {
    "embedding": "model.embed_tokens.weight",
    "final_norm": "model.norm.weight",
    "lm_head": "lm_head.weight",
    "layers.attention_norm": "input_layernorm.weight",
    "layers.mlp_norm": "post_attention_layernorm.weight",
    **{f"layers.{x}_proj": f"self_attn.{x}_proj.weight" for x in "qkvo"},
    **{f"layers.{x}_bias": f"self_attn.{x}_proj.bias" for x in "qkvo"},
    **{f"layers.{x}_norm": f"self_attn.{x}_norm.weight" for x in "qk"},
    **{f"layers.{x}_proj": f"mlp.{x}_proj.weight" for x in ("gate", "up", "down")},
    **{f"layers.{x}_bias": f"mlp.{x}_proj.bias" for x in ("gate", "up", "down")},
}
FILES = _SINGLE, _INDEX = ["model.safetensors", "model.safetensors.index.json"]


class _Tensors:
    """The tensors in a model's files, by the names that a language model gives them."""

    def __init__(self, folder: epath.Path, stack: ExitStack) -> None:
        self._folder = folder
        self.places: dict[str, tuple[Any, str]] = {}
        for shard in shards(folder):
            try:
                opened = stack.enter_context(safetensors.safe_open(str(folder / shard), framework="numpy"))
            except (OSError, safetensors.SafetensorError) as error:
                raise InputError(f"cannot read {folder / shard} ({error}). Download the safetensors again.") from None
            for stored in opened.keys():  # noqa: SIM118  (it is no dict)
                # A model that was saved without its head has no prefix.
                self.places[re.sub(r"^(?=(embed_tokens|layers|norm)\.)", "model.", stored)] = opened, stored

    def read(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        found: object = "missing"
        if name in self.places:
            opened, stored = self.places[name]
            header = opened.get_slice(stored)
            if (dtype := header.get_dtype()) not in ("BF16", "F16", "F32", "F64"):
                raise InputError(f"{self._folder}: {name} is quantised to {dtype}. Use the model's unquantised form.")
            if (found := tuple(header.get_shape())) == shape:
                return opened.get_tensor(stored).astype(np.float32) if dtype == "F64" else opened.get_tensor(stored)
        raise InputError(f"{self._folder}: {name} is {found}, but config.json calls for {shape}. Restore the files.")


def shards(folder: epath.Path) -> list[str]:
    """The files that hold the weights. As in transformers, a single file wins over an index."""
    present = files.children(folder)
    if _SINGLE in present:
        return [_SINGLE]
    if _INDEX not in present:
        raise InputError(
            f"{folder} has no {_SINGLE} or {_INDEX}. If its weights are in another form, such as pytorch_model.bin, "
            "load the model in transformers and save it with save_pretrained."
        )
    holders = files.read_json(folder / _INDEX).get("weight_map")
    if not isinstance(holders, dict):
        raise InputError(f"{folder / _INDEX} has no weight_map. Restore the file.")
    return sorted(set(map(str, holders.values())))


def read(
    folder: epath.Path, architecture: Architecture, layers: Sequence[int] | None = None
) -> tuple[Architecture, Params]:
    """The model that the files hold, with NumPy arrays in the files' own type. Default: all layers."""
    layers = layers or range(architecture.num_hidden_layers)
    with ExitStack() as stack:
        tensors = _Tensors(folder, stack)
        if architecture.tie_word_embeddings and _head_differs(tensors, architecture):
            warn(f"lm_head differs from the embedding in {folder}. As in transformers, the two are not tied.")
            architecture = dataclasses.replace(architecture, tie_word_embeddings=False)
        if architecture.tie_word_embeddings and _NAMES["lm_head"] in tensors.places:
            tensors.places.setdefault(_NAMES["embedding"], tensors.places.pop(_NAMES["lm_head"]))
        params = {}
        for name, (shape, _) in architecture.weights().items():
            if name.startswith("layers."):  # transformers keeps a projection as (outputs, inputs)
                parts = [tensors.read(layer_name(name, layer), shape[:0:-1]).T for layer in layers]
                mixed = len({part.dtype for part in parts}) > 1
                params[name] = np.stack([part.astype(np.float32) for part in parts] if mixed else parts)
            else:
                params[name] = tensors.read(_NAMES[name], shape)
        _account_for_the_rest(folder, set(tensors.places), architecture)
    return dataclasses.replace(architecture, num_hidden_layers=len(layers)), params


def _head_differs(tensors: _Tensors, architecture: Architecture) -> bool:
    names, shape = (_NAMES["embedding"], _NAMES["lm_head"]), architecture.weights()["embedding"].shape
    if not all(name in tensors.places for name in names):
        return False
    embedding, head = (tensors.read(name, shape).astype(np.float32, copy=False) for name in names)
    return not np.array_equal(embedding, head)


def _account_for_the_rest(folder: epath.Path, stored: set[str], architecture: Architecture) -> None:
    """Refuse an unknown tensor within the decoder, which was made to be used. Name those beside it."""
    layers = range(architecture.num_hidden_layers)
    for name in architecture.weights():
        stored -= {layer_name(name, layer) for layer in layers} if name.startswith("layers.") else {_NAMES[name]}
    rest = sorted(name for name in stored if not name.endswith("rotary_emb.inv_freq"))  # which the config gives
    decoder = ("model.embed_tokens.", "model.norm.", "lm_head.", *(f"model.layers.{layer}." for layer in layers))
    if within := [name for name in rest if name.startswith(decoder)]:
        raise InputError(
            f"{folder}: {within[0]} has no place in the {architecture.model_type} model that config.json describes. "
            "Correct that file, or use a plain model."
        )
    if rest:
        names = rest[0] + (f" and {len(rest) - 1} more" if rest[1:] else "")
        warn(f"as in transformers, tensors that config.json does not call for are left out: {names}")


def write(folder: epath.Path, architecture: Architecture, params: Params, shard_bytes: int = 5 * 10**9) -> None:
    tensors: Params = {}
    for name, value in params.items():
        if name.startswith("layers."):
            tensors |= {layer_name(name, i): np.ascontiguousarray(layer.T) for i, layer in enumerate(value)}
        else:
            tensors[_NAMES[name]] = np.ascontiguousarray(value)
    huggingface_config.write(folder, architecture, params["embedding"].dtype.name)
    _write_weights(folder, tensors, shard_bytes)


def _write_weights(folder: epath.Path, tensors: Params, shard_bytes: int) -> None:
    groups = _group_by_size(tensors, shard_bytes)
    names = [f"model-{number:05}-of-{len(groups):05}.safetensors" for number in range(1, len(groups) + 1)]
    contents = dict(zip(names if len(groups) > 1 else [_SINGLE], groups, strict=True))
    for shard, group in contents.items():
        data = safetensors.numpy.save({name: tensors[name] for name in group}, metadata={"format": "pt"})
        files.write_bytes(folder / shard, data)
    if len(contents) > 1:
        size = sum(tensor.nbytes for tensor in tensors.values())
        holders = {name: shard for shard, group in contents.items() for name in group}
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
