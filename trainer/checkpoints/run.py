"""The checkpoints of one training run."""

from __future__ import annotations

from typing import Any, NamedTuple

from trainer import files, hosts
from trainer.checkpoints import arrays, folders
from trainer.config.groups import DeviceKeys, TrainingKeys
from trainer.errors import InputError
from trainer.model.adapter import Adapter
from trainer.model.architecture import Params

# A run may resume with other values of these: they change where and how it computes, not what.
_FREE_KEYS = {
    *(key for key in DeviceKeys.model_fields if key.startswith("ici_")),
    *("run_name", "base_output_directory", "checkpoint_period", "log_period", "remat_policy", "steps", "num_batches"),
    *("eval_interval", "eval_steps"),
}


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
        self.run_folder = files.locate(config.base_output_directory) / config.run_name
        files.require_bucket("base_output_directory", self.run_folder)
        self._steps, self._item, self._model = self.run_folder / folder, item, model
        self._settings = _flatten(config.model_dump(mode="json", exclude={"hf_access_token"})) | (inputs or {})
        self.latest = folders.latest_step(self._steps, item) if config.enable_checkpointing else None
        if self.latest is not None:
            self._refuse_other_settings(folders.find("run_name", str(self._steps / str(self.latest) / item)))

    def claim(self) -> None:
        """Record the settings, and so learn before training that the folder is writable and shared."""
        path, failure = self.run_folder / "config.json", None
        if hosts.is_first():
            try:
                files.write_json(path, self._settings)
            except InputError as error:
                failure = error
        if not hosts.on_all(failure is None):
            raise failure or InputError(f"the first host cannot write {path}. Check base_output_directory.")
        if not str(path).startswith("gs://") and not hosts.on_all(files.exists(path)):
            raise InputError(
                f"the hosts do not share {self.run_folder}. Set base_output_directory to gs://BUCKET/PATH."
            )

    def save(self, step: int, state: State) -> str:
        folder = self._steps / str(step)
        arrays.save(folder / "optimizer_state", state.optimizer)
        checkpoint = folders.Checkpoint(folder / self._item, self._model, self._settings, self.adapter)
        arrays.save_checkpoint(checkpoint, state.params)
        return str(folder / self._item)

    def restore(self, step: int, like: State) -> State:
        folder = self._steps / str(step)
        params = arrays.restore(folder / self._item, like.params)
        return State(params, arrays.restore(folder / "optimizer_state", like.optimizer))

    def _refuse_other_settings(self, saved: folders.Checkpoint) -> None:
        for key, value in self._settings.items():
            if key not in _FREE_KEYS and saved.origin.get(key, value) != value:
                raise InputError(
                    f"{self.run_folder} holds a run with {key}={saved.origin[key]}, which cannot resume with "
                    f"{key}={value}. Choose another run_name, or delete that folder."
                )


def _flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
