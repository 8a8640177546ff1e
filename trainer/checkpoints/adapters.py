"""Pair an adapter's checkpoint with its base. Imports no JAX."""

from __future__ import annotations

import dataclasses

from trainer.checkpoints import folders
from trainer.checkpoints.folders import Checkpoint
from trainer.config.groups import LoadKeys, TokenizerKeys
from trainer.errors import InputError


def base_of(checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint that an adapter applies to, with the adapter's tokenizer. Any other is its own base."""
    if not checkpoint.adapter:
        return checkpoint
    path = checkpoint.adapter.base_path
    advice = f"Set load_parameters_path to its base, and lora.lora_restore_path={checkpoint.path}."
    try:
        base = folders.find("base_path", path)
    except InputError:
        raise InputError(f"{checkpoint.path} is an adapter for {path}, which cannot be read. {advice}") from None
    if base.identity != checkpoint.adapter.base_identity:
        raise InputError(f"{checkpoint.path} is an adapter for {path}, which now holds another model. {advice}")
    return dataclasses.replace(base, model=checkpoint.model)


def find(config: LoadKeys, restore_path: str | None) -> Checkpoint:
    """What load_parameters_path names, or else the adapter at `restore_path` with that as its base."""
    return apply(folders.find("load_parameters_path", config.load_parameters_path, config), restore_path, config)


def apply(base: Checkpoint, restore_path: str | None, config: TokenizerKeys) -> Checkpoint:
    if not restore_path:
        return base
    found = folders.find("lora.lora_restore_path", restore_path, config)
    if not found.adapter:
        raise InputError(f"lora.lora_restore_path={restore_path} is a whole model. Give it as load_parameters_path.")
    require_whole(base)
    if found.model.architecture.weights() != base.model.architecture.weights():
        raise InputError(
            f"{found.path} is an adapter for a model of another shape than {base.path}. "
            f"Set load_parameters_path to its base, which was {found.adapter.base_path}."
        )
    adapter = dataclasses.replace(found.adapter, base_path=str(base.path), base_identity=base.identity)
    return dataclasses.replace(
        found, model=folders.Model(base.model.architecture, found.model.tokenizer), adapter=adapter
    )


def require_whole(base: Checkpoint) -> None:
    if base.adapter:
        raise InputError(
            f"{base.path} is an adapter, and cannot be the base of another. Set load_parameters_path to "
            f"{base.adapter.base_path}, or merge the two with trainer.convert merge_lora=true."
        )
