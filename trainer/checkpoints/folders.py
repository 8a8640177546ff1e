"""Find checkpoints, and read and write what they hold besides arrays. Imports no JAX."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import json
from dataclasses import dataclass
from typing import Any

import pydantic
from etils import epath

from trainer import files
from trainer.config.groups import HubKeys, TokenizerKeys, TrainingKeys
from trainer.errors import InputError, nearest
from trainer.model import hub, tokenizer_classes
from trainer.model.adapter import Adapter
from trainer.model.architecture import Architecture, Weight
from trainer.model.tokenizer import Tokenizer

VERSION = 1
MANIFEST = "doctorial.json"
"""Written last, so a folder that has it is complete."""

_ITEMS = ("items", "model_params")


@dataclass(frozen=True)
class Model:
    """All that is needed to use a set of parameters."""

    architecture: Architecture
    tokenizer: Tokenizer

    def __post_init__(self) -> None:
        if self.tokenizer.own_size > self.architecture.vocab_size:
            raise InputError(
                f"the tokenizer has {self.tokenizer.own_size} tokens, but the model only "
                f"{self.architecture.vocab_size}. Set tokenizer_path to the model's own tokenizer, or leave it out."
            )

    @property
    def stop_tokens(self) -> tuple[int, ...]:
        return tuple(sorted({*self.architecture.eos_token_ids, *self.tokenizer.eos_token_ids}))


@dataclass(frozen=True)
class Checkpoint:
    path: epath.Path
    model: Model
    origin: dict[str, Any]  # the settings that made it
    adapter: Adapter | None = None  # if there is one, the arrays are its factors alone

    def weights(self) -> dict[str, Weight]:
        return self.adapter.weights(self.model.architecture) if self.adapter else self.model.architecture.weights()

    def with_tokenizer(self, tokenizer: Tokenizer) -> Checkpoint:
        return dataclasses.replace(self, model=Model(self.model.architecture, tokenizer))

    @property
    def identity(self) -> str:
        """Differs for parameters that were made differently: an import's checksum, or a run's settings and step."""
        made = json.dumps([self.origin, self.path.parent.name], sort_keys=True)
        return str(self.origin.get("sha256") or hashlib.sha256(made.encode()).hexdigest())


def find(key: str, name: str, config: TokenizerKeys | None = None) -> Checkpoint:
    """The checkpoint that `key=name` means. `latest` in place of the step means the newest complete one."""
    path = files.locate(name)
    if path.parent.name == "latest" and (step := latest_step(path.parent.parent, path.name)) is not None:
        path = path.parent.parent / str(step) / path.name
    if not is_complete(path):
        raise InputError(f"{key}={name}: no checkpoint is there. {_advice(path)}")
    manifest = files.read_json(path / MANIFEST)
    if manifest.get("version") != VERSION:
        raise InputError(
            f"{path / MANIFEST} has format version {manifest.get('version')}, and this trainer reads {VERSION}. "
            "Use the release of doctorial that wrote it."
        )
    try:
        architecture = pydantic.TypeAdapter(Architecture).validate_python(manifest.get("architecture"))
        adapter = pydantic.TypeAdapter(Adapter).validate_python(manifest["adapter"]) if "adapter" in manifest else None
    except pydantic.ValidationError:
        raise InputError(f"{path / MANIFEST} does not describe a model. Restore the file.") from None
    if config and config.tokenizer_path:
        tokenizer = named_tokenizer(config.tokenizer_path, config)
    else:
        tokenizer = Tokenizer.read(path)
    return Checkpoint(path, Model(architecture, tokenizer), manifest.get("origin", {}), adapter)


def named_tokenizer(name: str, config: HubKeys) -> Tokenizer:
    """What `tokenizer_path=name` means. A run that release 0.1.0 began with it goes on with the tokens that it had."""
    tokenizer = hub.find_tokenizer(name, config.hub_token)
    if isinstance(config, TrainingKeys) and tokenizer_classes.has_rules(tokenizer.settings.get("tokenizer_class")):
        saved = files.locate(config.base_output_directory, config.run_name) / "checkpoints"
        for steps, item in itertools.product((saved, saved / "actor"), _ITEMS):
            if (step := latest_step(steps, item)) is not None:
                with contextlib.suppress(InputError):  # resuming reports a damaged checkpoint
                    if (own := Tokenizer.read(steps / str(step) / item)).is_json_only_form_of(tokenizer):
                        return own
    return tokenizer


def require_same_vocabulary(first: Checkpoint, second: Checkpoint, key: str) -> None:
    """For models whose scores are compared token by token. The setting `key` named the second."""
    if difference := first.model.tokenizer.difference(second.model.tokenizer):
        raise InputError(
            f"{first.path} and {second.path} have different vocabularies: {difference}. "
            f"Set {key} to a model with the first one's tokenizer."
        )


def complete(checkpoint: Checkpoint) -> None:
    """Finish a checkpoint whose arrays are saved."""
    checkpoint.model.tokenizer.write(checkpoint.path, in_checkpoint=True)
    architecture = dataclasses.asdict(checkpoint.model.architecture)
    manifest = {"version": VERSION, "architecture": architecture, "origin": checkpoint.origin}
    if checkpoint.adapter:
        manifest["adapter"] = dataclasses.asdict(checkpoint.adapter)
    files.write_json(checkpoint.path / MANIFEST, manifest)


def is_complete(path: epath.Path) -> bool:
    return files.exists(path / MANIFEST)


def latest_step(steps: epath.Path, item: str) -> int | None:
    numbers = sorted((int(name) for name in files.children(steps) if name.isdecimal()), reverse=True)
    return next((step for step in numbers if is_complete(steps / str(step) / item)), None)


def _advice(path: epath.Path) -> str:
    """Say what does exist, at the deepest part of the path that does."""
    missing, folder = "", path
    while not (names := files.children(folder)):
        if len(folder.parts) <= (3 if str(folder).startswith("gs://") else 1):
            return f"{folder} is empty or does not exist. Check its name, or run trainer.convert first."
        missing, folder = folder.name, folder.parent
    for steps in (folder, folder / "checkpoints", folder / "checkpoints" / "actor", folder.parent):
        for item in _ITEMS if len(steps.parts) > 2 else ():
            if (step := latest_step(steps, item)) is not None:
                return f"Did you mean {steps / str(step) / item}?"
    if not missing:
        return f"It has no {MANIFEST}, so it is unfinished, or in another format. trainer.convert makes checkpoints."
    return f"{folder} holds no '{missing}'; the nearest is '{nearest(missing, names)}'. Check the path."
