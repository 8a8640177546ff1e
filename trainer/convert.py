"""python3 -m trainer.convert"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

import dataclasses
import fnmatch
import hashlib
from typing import Annotated, Self

from etils import epath
from pydantic import AfterValidator, ByteSize, model_validator

from trainer import command, files, hosts
from trainer.checkpoints import adapters, folders
from trainer.config.groups import DType, Location, Text, TokenizerKeys
from trainer.config.tuning import RestoreKeys, split_list
from trainer.errors import InputError, warn
from trainer.model import hub, tokenizer_classes, tokenizer_files
from trainer.model.architecture import Architecture, Params
from trainer.model.tokenizer import Tokenizer
from trainer.progress import say

# What an earlier export left, and a loader might prefer to this one's files.
_STALE = [
    *("config.json", "model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json"),
    *("adapter_config.json", "adapter_model.safetensors", "tokenizer.model", "vocab.json", "merges.txt"),
    *("chat_template.json", *tokenizer_files.OVERRIDING),
]


def _check_layers(value: str) -> str:
    if not (numbers := split_list(value)) or not all(number.isdecimal() for number in numbers):
        raise ValueError("it should be layer numbers from 0, separated by commas")
    return ",".join(numbers)


class Config(TokenizerKeys):
    """Convert a model or an adapter from Hugging Face format, or to it."""

    hf_model_path: Location | None = None
    """The model to import: doctorial-tiny (bundled), a local folder, or a Hub name."""
    keep_layers: Annotated[Text, AfterValidator(_check_layers)] | None = None
    """Import only these layers, such as 0,2, to make a student. Default: all."""
    hf_lora_adapter_path: Location | None = None
    """An adapter to import from PEFT's format: a local folder or a Hub name. load_parameters_path is its base."""
    load_parameters_path: Location | None = None
    """The checkpoint to export. `latest` may stand for the step."""
    lora: RestoreKeys = RestoreKeys()
    merge_lora: bool = False
    """Export an adapter merged with its base, as a whole model, and not in PEFT's format."""
    max_shard_size: ByteSize = ByteSize(5 * 10**9)
    """An exported model is split into files of this size, such as 2GB."""
    base_output_directory: Location
    """An import writes BASE/0/items; an export writes its files in BASE."""
    save_dtype: DType | None = None
    """float32 or bfloat16. Default: the source's type."""
    overwrite: bool = False
    """Whether to replace another model at the destination."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.hf_lora_adapter_path and (self.hf_model_path or not self.load_parameters_path):
            raise ValueError("hf_lora_adapter_path needs its base as load_parameters_path. Import that model first")
        if bool(self.hf_model_path) == bool(self.load_parameters_path):
            raise ValueError("set one of hf_model_path (to import a model) and load_parameters_path (to export one)")
        for key in ("hf_model_path", "hf_lora_adapter_path"):
            if (getattr(self, key) or "").startswith("gs://"):
                raise ValueError(f"{key} cannot be on gs://. Copy the folder here with `gcloud storage cp -r`")
        if not self.hf_model_path:
            self.refuse_ignored("without hf_model_path", "keep_layers")
        if self.hf_model_path or self.hf_lora_adapter_path:
            self.refuse_ignored("in an import", "merge_lora", "max_shard_size", "lora")
        return self


def main(config: Config) -> None:
    folder = files.locate(config.base_output_directory)
    files.require_bucket("base_output_directory", folder)
    if config.hf_model_path:
        _import_model(config, config.hf_model_path, folder / "0" / "items")
        return
    checkpoint = folders.find("load_parameters_path", str(config.load_parameters_path), config)
    if config.hf_lora_adapter_path:
        _import_adapter(config, config.hf_lora_adapter_path, checkpoint, folder / "0" / "items")
    else:
        _export(config, adapters.apply(checkpoint, config.lora.lora_restore_path, config), folder)


def _import_model(config: Config, name: str, path: epath.Path) -> None:
    from trainer.model import huggingface, huggingface_config

    # The small files first, so that an unsupported model is refused before its weights are downloaded.
    folder = hub.find("hf_model_path", name, hub.CONFIG_FILES + hub.TOKENIZER_FILES, config.hub_token)
    whole = huggingface_config.read(folder)
    layers = _kept_layers(config.keep_layers, whole)
    tokenizer = (
        folders.named_tokenizer(config.tokenizer_path, config) if config.tokenizer_path else Tokenizer.read(folder)
    )
    model = folders.Model(whole, tokenizer)
    folder = hub.find("hf_model_path", name, huggingface.FILES, config.hub_token)
    if missing := sorted(set(huggingface.shards(folder)) - set(files.children(folder))):
        folder = hub.find("hf_model_path", name, missing, config.hub_token)
    architecture, params = huggingface.read(folder, whole, layers)
    model, params = dataclasses.replace(model, architecture=architecture), _cast(params, config.save_dtype)
    origin = {"hf_model_path": name, "keep_layers": config.keep_layers, "sha256": _digest(params)}
    _save(config, folders.Checkpoint(path, model, origin), params, name)


def _kept_layers(chosen: str | None, architecture: Architecture) -> list[int]:
    count = architecture.num_hidden_layers
    layers = list(map(int, chosen.split(",")) if chosen else range(count))
    if any(layer >= count for layer in layers):
        raise InputError(f"keep_layers={chosen}: the model has layers 0 to {count - 1}. Choose among those.")
    return layers


def _import_adapter(config: Config, name: str, base: folders.Checkpoint, path: epath.Path) -> None:
    from trainer.model import peft

    adapters.require_whole(base)
    if path == base.path:
        raise InputError(f"the adapter would replace its base, {path}. Choose another base_output_directory.")
    folder = hub.find("hf_lora_adapter_path", name, peft.FILES + hub.TOKENIZER_FILES, config.hub_token)
    adapter, factors = peft.read(folder, base.model.architecture, str(base.path), base.identity)
    factors = _cast(factors, config.save_dtype)
    origin = {"hf_lora_adapter_path": name, "sha256": _digest(factors)}
    checkpoint = folders.Checkpoint(path, base.model, origin, adapter)
    if not config.tokenizer_path and "tokenizer.json" in files.children(folder):
        checkpoint = checkpoint.with_tokenizer(_tuned_with(Tokenizer.read(folder), base.model.tokenizer))
    _save(config, checkpoint, factors, name)


def _tuned_with(own: Tokenizer, base: Tokenizer) -> Tokenizer:
    """An adapter's own tokenizer, unless that is only its base's, saved again."""
    same_template = not own.has_template or own.settings["chat_template"] == base.settings.get("chat_template")
    return base if same_template and own.eos_token_ids == base.eos_token_ids and not own.difference(base) else own


def _save(config: Config, checkpoint: folders.Checkpoint, params: Params, name: str) -> None:
    path = checkpoint.path
    if folders.is_complete(path) and not config.overwrite:
        present = folders.find("base_output_directory", str(path))
        stored, read = present.model.tokenizer, checkpoint.model.tokenizer
        has_every_token = stored.size == read.size and stored.special_tokens == read.special_tokens
        if has_every_token and stored.is_json_only_form_of(read):  # runs that start from it must keep their tokens
            checkpoint = checkpoint.with_tokenizer(stored)
        if any(getattr(present, part) != getattr(checkpoint, part) for part in ("model", "adapter", "identity")):
            raise InputError(
                f"{path} holds another model. Choose another base_output_directory, or add overwrite=true."
            )
        if present.model.architecture.generation != checkpoint.model.architecture.generation:
            folders.complete(checkpoint)
    else:
        hosts.start()
        from trainer.checkpoints import arrays

        arrays.save_checkpoint(checkpoint, params)
    say(f"converted {name}: {sum(value.size for value in params.values()):,} parameters\nsaved checkpoint: {path}")


def _export(config: Config, checkpoint: folders.Checkpoint, folder: epath.Path) -> None:
    from trainer.model import huggingface, huggingface_config, peft

    adapter, base = checkpoint.adapter, adapters.base_of(checkpoint)
    if config.merge_lora and not adapter:
        raise InputError(f"merge_lora would be ignored, because {checkpoint.path} is not an adapter. Remove it.")
    if adapter and not config.merge_lora and "max_shard_size" in config.model_fields_set:
        raise InputError("max_shard_size would be ignored for an adapter. Remove it, or add merge_lora=true.")
    if files.children(folder) and not config.overwrite:
        raise InputError(f"{folder} is not empty. Choose another base_output_directory, or add overwrite=true.")
    hosts.start()
    from trainer.checkpoints import arrays

    params = arrays.restore_to_host(checkpoint)
    if adapter and config.merge_lora:
        # Cast first: with save_dtype=float32, the sum must not be rounded to a bfloat16 base's type.
        params, adapter = adapter.merge(_cast(arrays.restore_to_host(base), config.save_dtype), params), None
    params = _cast(params, config.save_dtype)
    architecture = _for_generate(checkpoint.model)
    if hosts.is_first():
        _remove_stale(folder)
        if adapter:
            source = None if base.origin.get("keep_layers") else base.origin.get("hf_model_path")
            peft.write(folder, adapter, params, source)
            huggingface_config.write_generation(folder, architecture)
        else:
            huggingface.write(folder, architecture, params, config.max_shard_size)
        checkpoint.model.tokenizer.write(folder)
    hosts.wait_for_all("exported")
    say(f"saved in {'PEFT' if adapter else 'Hugging Face'} format: {folder}")
    if not adapter and (other := checkpoint.model.tokenizer.overriding_class(architecture.model_type)):
        own = checkpoint.model.tokenizer.settings.get("tokenizer_class") or tokenizer_classes.PLAIN_CLASS
        warn(
            f"AutoTokenizer reads a {architecture.model_type} model's tokenizer as a {other}, which splits text "
            f"differently from this one. Load it with {own}.from_pretrained({str(folder)!r})."
        )
    if adapter and set(architecture.eos_token_ids) != set(base.model.architecture.eos_token_ids):
        warn(
            "PEFT takes its stop tokens from the base, which lacks this tokenizer's. After loading, set "
            f"model.generation_config = GenerationConfig.from_pretrained({str(folder)!r}), or use merge_lora=true."
        )


def _remove_stale(folder: epath.Path) -> None:
    with files.explained("write", folder):
        for pattern in (folder / name for name in _STALE):  # not `glob`, which takes the folder for a pattern too
            for name in fnmatch.filter(files.children(pattern.parent), pattern.name):
                (pattern.parent / name).unlink()


def _for_generate(model: folders.Model) -> Architecture:
    """With the tokenizer's special tokens, since transformers' `generate` does not ask the tokenizer."""
    architecture, generation = model.architecture, dict(model.architecture.generation)
    for name in ("bos_token", "pad_token"):
        if (token := model.tokenizer.special_token_id(name)) is not None and token < architecture.vocab_size:
            generation.setdefault(f"{name}_id", token)
    return dataclasses.replace(architecture, eos_token_ids=model.stop_tokens, generation=generation)


def _cast(params: Params, dtype: str | None) -> Params:
    return {name: value.astype(dtype or value.dtype, order="C", copy=False) for name, value in params.items()}


def _digest(params: Params) -> str:
    digest = hashlib.sha256()
    for name in sorted(params):
        digest.update(params[name].view("uint8"))
    return digest.hexdigest()


if __name__ == "__main__":
    command.run("convert", Config, main)
