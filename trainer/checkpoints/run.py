"""The checkpoints of one training run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from etils import epath

from trainer import files, hosts
from trainer.checkpoints import arrays, folders
from trainer.config.diagnostics import DiagnosticsKeys
from trainer.config.groups import DeviceKeys, TrainingKeys
from trainer.config.tiers import TierKeys
from trainer.errors import InputError
from trainer.model.adapter import Adapter
from trainer.model.architecture import Params
from trainer.model.hardware import Hardware

# A run may resume with other values of these: they change where and how it computes, not what.
_FREE_KEYS = {
    *(key for key in DeviceKeys.model_fields if key.startswith("ici_")),
    *("run_name", "base_output_directory", "checkpoint_period", "log_period", "remat_policy", "steps", "num_batches"),
    *TierKeys.model_fields,
    *DiagnosticsKeys.model_fields,
    *("eval_interval", "eval_steps", "attention"),
}
# What a change in one of the `inputs` means, by the end of its name.
_CAUSES = {
    "data_sha256": "the data or its tokens have changed",
    "reward_sha256": "the file of rewards has changed",
    "tokenizer_sha256": "the tokenizer has changed",
    "_identity": "a checkpoint that it starts from has changed",
}
_CHECKSUM, _CHECKSUM_VERSION = "checksum.json", 1


class State(NamedTuple):
    params: Params
    optimizer: Any


class RunCheckpoints:
    """`BASE/RUN/FOLDER/STEP/ITEM` holds the parameters after STEP, with `optimizer_state` beside it."""

    def __init__(
        self,
        config: TrainingKeys,
        model: folders.Model,
        folder: str,
        item: str,
        *,
        adapter: Adapter | None = None,
        inputs: dict[str, Any] | None = None,
    ) -> None:
        """With an `adapter`, the parameters are its factors. `inputs` are facts that must hold still, as keys must."""
        self.adapter = adapter
        self.run_folder = files.locate(config.base_output_directory, config.run_name)
        files.require_bucket("base_output_directory", self.run_folder)
        self._steps, self._item, self._model = self.run_folder / folder, item, model
        self.settings = _flatten(config.model_dump(mode="json", exclude={"hf_access_token"})) | (inputs or {})
        self.settings["tokenizer_sha256"] = model.tokenizer.identity
        self.settings["dtype"] = Hardware.here().dtype(config.dtype)
        names = files.children(self._steps) if config.enable_checkpointing else []
        self.saved_steps = sorted(int(n) for n in names if n.isdecimal() and folders.is_complete(self.path(int(n))))
        """Those that were complete when the run began."""
        self._check_newest()

    def path(self, step: int) -> epath.Path:
        return self._steps / str(step) / self._item

    def claim(self) -> None:
        """Record the settings, and so learn before training that the folder is writable and shared."""
        path, failure = self.run_folder / "config.json", None
        if hosts.is_first():
            try:
                files.write_json(path, self.settings)
            except InputError as error:
                failure = error
        if not hosts.on_all(failure is None):
            raise failure or InputError(f"the first host cannot write {path}. Check base_output_directory.")
        if not str(path).startswith("gs://") and not hosts.on_all(files.exists(path)):
            raise InputError(
                f"the hosts do not share {self.run_folder}. Set base_output_directory to gs://BUCKET/PATH."
            )

    def start_save(self, step: int, state: State, *, in_background: bool) -> Callable[[], None]:
        """Returns what completes the checkpoint. That uses no device, so another thread may call it."""
        path, checksum = self.path(step), arrays.checksum_on_host(state)
        waits = []
        for place, tree in (path.parent / "optimizer_state", state.optimizer), (path, state.params):
            if in_background:
                waits.append(arrays.start_save(place, tree))
            else:
                arrays.save(place, tree)

        def complete() -> None:
            for wait in waits:
                wait()
            if hosts.is_first():
                files.write_json(path.parent / _CHECKSUM, {"version": _CHECKSUM_VERSION, "checksum": checksum})
                folders.complete(folders.Checkpoint(path, self._model, self.settings, self.adapter))

        return complete

    def restore(self, step: int, like: State) -> tuple[State, int | None]:
        """The state, and its checksum if one was recorded."""
        path = self.path(step)
        folders.find("run_name", str(path))
        recorded = files.read_json(path.parent / _CHECKSUM) if files.exists(path.parent / _CHECKSUM) else {}
        params = arrays.restore_alone(path, like.params)
        state = State(params, arrays.restore_alone(path.parent / "optimizer_state", like.optimizer))
        return state, recorded.get("checksum") if recorded.get("version") == _CHECKSUM_VERSION else None

    def refuse_other_settings(self, origin: dict[str, Any], place: epath.Path, remedy: str, also: str = "") -> None:
        for key, value in self.settings.items():
            if (key not in _FREE_KEYS or key == also) and origin.get(key, value) != value:
                cause = next((f": {cause}" for ending, cause in _CAUSES.items() if key.endswith(ending)), "")
                raise InputError(
                    f"{place} holds a run with {key}={origin[key]}, which cannot resume with {key}={value}{cause}. "
                    f"Choose another run_name, or {remedy}."
                )

    def _check_newest(self) -> None:
        """Another format or other settings are an error. Damage is not: resuming will pass over it."""
        for path in map(self.path, reversed(self.saved_steps)):
            manifest = {}
            with contextlib.suppress(InputError):
                manifest = files.read_json(path / folders.MANIFEST)
            if manifest.get("version", folders.VERSION) != folders.VERSION:
                folders.find("run_name", str(path))  # which refuses it
            if isinstance(origin := manifest.get("origin"), dict):
                self.refuse_other_settings(origin, self.run_folder, "delete that folder")
                return


def _flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
