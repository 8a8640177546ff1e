"""Read and write a model's config.json and generation_config.json, as transformers means them. Imports no JAX."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from typing import Any, TypeVar

import pydantic
from etils import epath
from pydantic import PositiveFloat, PositiveInt

from trainer import files
from trainer.errors import InputError, warn
from trainer.model.architecture import Architecture

CLASSES = {"llama": "LlamaForCausalLM", "qwen2": "Qwen2ForCausalLM", "qwen3": "Qwen3ForCausalLM"}
_QWEN = {"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32, "max_position_embeddings": 32768}
# What a missing field means, where that depends on the model's type.
_DEFAULTS: dict[str, dict[str, int]] = {
    "llama": {"vocab_size": 32000, "intermediate_size": 11008, "max_position_embeddings": 2048},
    "qwen2": {**_QWEN, "sliding_window": 4096},
    "qwen3": {**_QWEN, "sliding_window": 4096, "head_dim": 128},
}
# Fields that change what transformers computes, with the values for which the decoder computes the same.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "hidden_act": ("silu", "swish"),
    "is_causal": (True,),
    "partial_rotary_factor": (1,),
    "quantization_config": (),
    "per_layer_config": ({},),
    "attention_chunk_size": (),
    "configuration_files": (),
    "transformers_weights": (),
}
_ORIGINAL = "original_max_position_embeddings"
_YARN_OPTIONS = ("attention_factor", "beta_fast", "beta_slow", "mscale", "mscale_all_dim", "truncate")
_SCALINGS = {
    "default": (),
    "linear": ("factor",),
    "dynamic": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor", _ORIGINAL),
    "yarn": ("factor", _ORIGINAL, *_YARN_OPTIONS),
}
_MARKERS = ("bos_token_id", "pad_token_id")


class Fields(pydantic.BaseModel):
    """Some of a JSON file's fields."""

    model_config = pydantic.ConfigDict(allow_inf_nan=False, protected_namespaces=(), defer_build=True)


class _Tokens(Fields):
    eos_token_id: list[int] | int | None = None
    bos_token_id: int | None = None
    pad_token_id: int | None = None


class _Generation(_Tokens):
    model_config = pydantic.ConfigDict(extra="allow")

    do_sample: bool | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    repetition_penalty: float | None = None


class _Config(_Tokens):
    model_type: str
    architectures: list[str] | None = None
    vocab_size: PositiveInt
    hidden_size: PositiveInt = 4096
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt = 32
    num_attention_heads: PositiveInt = 32
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: PositiveInt
    rms_norm_eps: pydantic.NonNegativeFloat = 1e-6
    tie_word_embeddings: bool | None = None
    attention_bias: bool | None = None
    mlp_bias: bool | None = None
    rope_scaling: dict[str, Any] | None = None
    rope_parameters: dict[str, Any] | None = None
    use_sliding_window: bool | None = None
    sliding_window: int | None = None
    max_window_layers: int | None = 28
    layer_types: list[str] | None = None


class _Rope(Fields):
    rope_type: str
    rope_theta: float = pydantic.Field(10000.0, gt=1)
    partial_rotary_factor: float | None = None
    factor: PositiveFloat | None = None
    original_max_position_embeddings: PositiveInt
    low_freq_factor: PositiveFloat | None = None
    high_freq_factor: PositiveFloat | None = None
    attention_factor: float | None = None
    beta_fast: pydantic.NonNegativeFloat | None = None
    beta_slow: pydantic.NonNegativeFloat | None = None
    mscale: float | None = None
    mscale_all_dim: float | None = None
    truncate: bool = True


FieldsT = TypeVar("FieldsT", bound=Fields)


def checked(schema: type[FieldsT], values: dict[str, Any], path: epath.Path) -> FieldsT:
    try:
        return schema.model_validate(values)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key, problem = str(fault["loc"][0]), fault["msg"].replace("Input should", "it should")
        found = f"{key}={json.dumps(values[key])}: {problem}" if key in values else f"{key} is missing"
        raise InputError(f"{path}: {found}. Correct the file, or restore it.") from None


def read(folder: epath.Path) -> Architecture:
    path = folder / "config.json"
    if "adapter_config.json" in (present := files.children(folder)):
        raise InputError(
            f"{folder} has an adapter_config.json, so transformers would apply an adapter. Import its base from a "
            "folder without that file, and then the adapter with hf_lora_adapter_path."
        )
    given = files.read_json(path)
    if (model_type := str(given.get("model_type"))) not in CLASSES:
        raise _unsupported(path, f"model_type={model_type}")
    config = checked(_Config, _DEFAULTS[model_type] | given, path)
    if cause := next(_unsupported_settings(config, given), None):
        raise _unsupported(path, cause)
    if "AutoModelForCausalLM" in str(given.get("auto_map")):
        warn(f"{path} names its own code in auto_map. As in transformers by default, that code is not run.")
    heads, kv_heads = config.num_attention_heads, config.num_key_value_heads or config.num_attention_heads
    if heads % kv_heads:
        raise InputError(f"{path}: num_key_value_heads={kv_heads} does not divide {heads} heads. Correct the file.")
    theta, scaling = _read_rope(config, given, path)
    stops, generation = _read_generation(config, folder / "generation_config.json", present)
    return Architecture(
        vocab_size=config.vocab_size,
        hidden_size=config.hidden_size,
        intermediate_size=config.intermediate_size,
        num_hidden_layers=config.num_hidden_layers,
        num_attention_heads=heads,
        num_key_value_heads=kv_heads,
        head_dim=config.head_dim or config.hidden_size // heads,
        max_position_embeddings=config.max_position_embeddings,
        model_type=model_type,
        rms_norm_eps=config.rms_norm_eps,
        rope_theta=theta,
        rope_scaling=scaling,
        tie_word_embeddings=bool(config.tie_word_embeddings),
        eos_token_ids=stops,
        attention_bias=bool(config.attention_bias) and model_type != "qwen2",
        mlp_bias=bool(config.mlp_bias) and model_type == "llama",
        generation=generation,
    )


def _unsupported(path: epath.Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause} is not supported. Use a plain {', '.join(CLASSES)} model.")


def _unsupported_settings(config: _Config, given: dict[str, Any]) -> Iterator[str]:
    headless = CLASSES[config.model_type].replace("ForCausalLM", "Model")
    if not all(name.endswith("ForCausalLM") or name == headless for name in config.architectures or ()):
        yield f"architectures={config.architectures}"  # such as a classifier
    for key, values in _SUPPORTED.items():
        if given.get(key) not in (None, *values):
            yield key if isinstance(given[key], dict) else f"{key}={given[key]}"
    # Llama has no setting for a window, but the cache of transformers' `generate` obeys one all the same.
    is_llama = config.model_type == "llama"
    window = config.sliding_window if is_llama or config.use_sliding_window else None
    slides = window is not None and (is_llama or (config.max_window_layers or 0) < config.num_hidden_layers)
    kinds = set(config.layer_types or ["sliding_attention"] * slides) - {"full_attention"}
    if kinds - {"sliding_attention"} or (kinds and window is None):
        yield f"layer_types with {min(kinds)}"
    elif kinds and window is not None and window < config.max_position_embeddings:
        yield f"sliding_window={window}, which is below max_position_embeddings,"


def _read_rope(config: _Config, given: dict[str, Any], path: epath.Path) -> tuple[float, dict[str, Any] | None]:
    """The base of the frequencies, and their scaling."""
    block = config.rope_scaling or config.rope_parameters or {}
    if any(isinstance(value, dict) for value in block.values()):
        raise _unsupported(path, "rope_parameters for each type of layer")
    # Later entries win. transformers prefers the block's rope_theta, but the top level's original context.
    values = {"rope_type": block.get("type", "default"), _ORIGINAL: config.max_position_embeddings}
    values |= _pick(given, "rope_theta") | block | _pick(given, _ORIGINAL)
    rope = checked(_Rope, values, path)
    if rope.rope_type not in _SCALINGS:
        raise _unsupported(path, f"rope_type={rope.rope_type}")
    if "factor" in block and not _pick(block, "rope_type", "type"):
        raise InputError(f"{path}: the RoPE scaling has a factor but no rope_type. Add that, or remove the factor.")
    if rope.partial_rotary_factor not in (None, 1):
        raise _unsupported(path, f"partial_rotary_factor={rope.partial_rotary_factor}")
    if "rope_theta" not in values and (hidden := (config.rope_parameters or {}).get("rope_theta", 10000)) != 10000:
        raise InputError(
            f"{path}: rope_scaling replaces all of rope_parameters, so transformers would use rope_theta=10000 and not "
            f"{hidden}. Move the fields of rope_scaling into rope_parameters."
        )
    if rope.rope_type == "yarn" and "factor" in block and rope.factor is None:
        rope.factor = config.max_position_embeddings / rope.original_max_position_embeddings
    keys = _SCALINGS[rope.rope_type]
    scaling = rope.model_dump(include={"rope_type", *keys}, exclude_defaults=True)
    if missing := [key for key in keys if key not in scaling and key not in _YARN_OPTIONS]:
        raise InputError(f"{path}: rope_type={rope.rope_type} needs {missing[0]}. Correct the file, or restore it.")
    return rope.rope_theta, scaling if keys else None


def _read_generation(config: _Config, path: epath.Path, present: list[str]) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The stop tokens, and the other settings of `generate`. generation_config.json wins over config.json."""
    given = files.read_json(path) if path.name in present else {}
    settings = config.model_dump(include=set(_Tokens.model_fields), exclude_none=True)
    generation = checked(_Generation, given, path)
    settings |= generation.model_dump(exclude={"transformers_version", "_from_model_config"}, exclude_none=True)
    stops = settings.pop("eos_token_id", [])
    for key, token in _pick(settings, *_MARKERS).items():
        if not 0 <= token < config.vocab_size:  # early Llama configs pad with -1, which transformers will not save
            del settings[key]
    return tuple(stops) if isinstance(stops, list) else (stops,), settings


def write(folder: epath.Path, architecture: Architecture, dtype: str) -> None:
    """In the spellings that both transformers 4 and 5 read."""
    config: dict[str, Any] = {"architectures": [CLASSES[architecture.model_type]], **dataclasses.asdict(architecture)}
    del config["eos_token_ids"], config["generation"]
    config |= {"hidden_act": "silu", "torch_dtype": dtype, **_token_ids(architecture)}
    files.write_json(folder / "config.json", config)
    write_generation(folder, architecture)


def write_generation(folder: epath.Path, architecture: Architecture) -> None:
    files.write_json(folder / "generation_config.json", architecture.generation | _token_ids(architecture))


def _token_ids(architecture: Architecture) -> dict[str, Any]:
    """With null for those that there are not, since Llama's config would else assume its own."""
    markers = {key: architecture.generation.get(key) for key in _MARKERS}
    return markers | {"eos_token_id": list(architecture.eos_token_ids) or None}


def _pick(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: values[key] for key in keys if key in values}
