"""python3 -m trainer.convert"""

from __future__ import annotations

import hashlib
from typing import Self

from pydantic import model_validator

from trainer import command, files, hosts
from trainer.checkpoints import folders
from trainer.config.groups import DType, Location, TokenizerKeys
from trainer.errors import InputError
from trainer.model import hub
from trainer.model.architecture import Params
from trainer.model.tokenizer import Tokenizer
from trainer.progress import say


class Config(TokenizerKeys):
    """Convert a model from Hugging Face format (hf_model_path) or to it (load_parameters_path)."""

    hf_model_path: Location | None = None
    """The model to import: doctorial-tiny (bundled), a local folder, or a Hub name."""
    load_parameters_path: Location | None = None
    """The checkpoint to export. `latest` may stand for the step."""
    base_output_directory: Location
    """An import writes BASE/0/items; an export writes its files in BASE."""
    save_dtype: DType | None = None
    """float32 or bfloat16. Default: the source's type."""
    overwrite: bool = False
    """Whether to replace another model at the destination."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.hf_model_path) == bool(self.load_parameters_path):
            raise ValueError("set one of hf_model_path (to import a model) and load_parameters_path (to export one)")
        if (self.hf_model_path or "").startswith("gs://"):
            raise ValueError("hf_model_path cannot be on gs://. Copy the folder here with `gcloud storage cp -r`")
        return self


def main(config: Config) -> None:
    if config.hf_model_path:
        _import(config, config.hf_model_path)
    elif config.load_parameters_path:
        _export(config, config.load_parameters_path)


def _import(config: Config, name: str) -> None:
    from trainer.model import huggingface

    path = files.locate(config.base_output_directory) / "0" / "items"
    files.require_bucket("base_output_directory", path)
    # The small files first, so that an unsupported model is refused before its weights are downloaded.
    folder = hub.find("hf_model_path", name, hub.CONFIG_FILES + hub.TOKENIZER_FILES, config.hub_token)
    architecture = huggingface.read_architecture(folder)
    tokenizer = (
        hub.find_tokenizer(config.tokenizer_path, config.hub_token) if config.tokenizer_path else Tokenizer.read(folder)
    )
    model = folders.Model(architecture, tokenizer)
    folder = hub.find("hf_model_path", name, hub.WEIGHT_FILES, config.hub_token)
    params = _cast(huggingface.read_weights(folder, architecture), config.save_dtype)
    checkpoint = folders.Checkpoint(path, model, {"hf_model_path": name, "sha256": _digest(params)})

    present = (
        folders.find("base_output_directory", str(path)) if folders.is_complete(path) and not config.overwrite else None
    )
    if present and (present.model, present.origin.get("sha256")) != (model, checkpoint.origin["sha256"]):
        raise InputError(f"{path} holds another model. Choose another base_output_directory, or add overwrite=true.")
    if not present:
        hosts.start()
        from trainer.checkpoints import arrays

        arrays.save_checkpoint(checkpoint, params)
    say(f"converted {name}: {architecture.parameter_count:,} parameters\nsaved checkpoint: {path}")


def _export(config: Config, name: str) -> None:
    from trainer.model import huggingface

    checkpoint, folder = folders.find("load_parameters_path", name, config), files.locate(config.base_output_directory)
    files.require_bucket("base_output_directory", folder)
    if files.children(folder) and not config.overwrite:
        raise InputError(f"{folder} is not empty. Choose another base_output_directory, or add overwrite=true.")
    hosts.start()
    from trainer.checkpoints import arrays

    params = _cast(arrays.restore_to_host(checkpoint), config.save_dtype)
    if hosts.is_first():
        huggingface.write(folder, checkpoint.model.architecture, params)
        checkpoint.model.tokenizer.write(folder)
    hosts.wait_for_all("exported")
    say(f"saved in Hugging Face format: {folder}")


def _cast(params: Params, dtype: str | None) -> Params:
    return {name: value.astype(dtype or value.dtype, order="C", copy=False) for name, value in params.items()}


def _digest(params: Params) -> str:
    digest = hashlib.sha256()
    for name in sorted(params):
        digest.update(params[name].view("uint8"))
    return digest.hexdigest()


if __name__ == "__main__":
    command.run("convert", Config, main)
