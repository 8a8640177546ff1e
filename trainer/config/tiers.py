"""The keys that say how checkpoints are written, and whether to RAM disks too."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from trainer.config.loading import Schema

_REQUIRED = ("local_checkpoint_directory", "local_checkpoint_period")
_INTERVALS = ("multi_tier_checkpointing_backup_interval_minutes", "multi_tier_checkpointing_backup_interval_steps")


class TierKeys(Schema):
    async_checkpointing: bool = True
    """Whether training goes on while a checkpoint is written to base_output_directory."""
    save_checkpoint_on_start: bool = False
    """Whether step 0 is saved to base_output_directory. A RAM disk always gets it."""
    enable_multi_tier_checkpointing: bool = False
    """Whether to save to each node's RAM disk too, for GKE's replicator to copy."""
    local_checkpoint_directory: Annotated[str, Field(min_length=1)] | None = None
    """Where the workload mounts the RAM disk."""
    local_checkpoint_period: PositiveInt | None = None
    """The steps between saves to the RAM disk. The first and last steps are always saved."""
    multi_tier_checkpointing_backup_interval_minutes: PositiveInt | None = None
    """The minutes between the replicator's backups. Set this or the steps."""
    multi_tier_checkpointing_backup_interval_steps: PositiveInt | None = None
    """The steps between the replicator's backups. Set this or the minutes."""

    @model_validator(mode="after")
    def _tiers_fit(self) -> Self:
        if not self.enable_multi_tier_checkpointing:
            self.refuse_ignored("without enable_multi_tier_checkpointing=true", *_REQUIRED, *_INTERVALS)
        elif missing := [key for key in _REQUIRED if getattr(self, key) is None]:
            raise ValueError(f"enable_multi_tier_checkpointing=true needs {' and '.join(missing)}")
        elif sum(getattr(self, key) is not None for key in _INTERVALS) != 1:
            raise ValueError(f"enable_multi_tier_checkpointing=true needs exactly one of {' and '.join(_INTERVALS)}")
        return self
