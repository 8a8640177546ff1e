"""The keys of `trainer.sft`."""

from __future__ import annotations

import re
from typing import Annotated, Self

from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from trainer.config.groups import LoadKeys, Seed, Text
from trainer.config.tuning import RestoreKeys, TuningKeys, split_list
from trainer.model.adapter import MODULES


def _check_modules(value: str) -> str:
    """The modules that some names or patterns select, in one order."""
    chosen = set()
    for pattern in split_list(value) or [value]:
        try:
            matches = [module for module in MODULES if re.fullmatch(pattern, module)]
        except re.error as error:
            raise ValueError(f"'{pattern}' is not a regular expression ({error})") from None
        if not matches:
            raise ValueError(f"'{pattern}' matches no module. Choose among {', '.join(MODULES)}")
        chosen.update(matches)
    return ",".join(module for module in MODULES if module in chosen)


class LoraKeys(RestoreKeys):
    enable_lora: bool = False
    """Train a low-rank adapter, and leave the model itself frozen."""
    lora_rank: PositiveInt = 8
    """The inner size of each pair of factors."""
    lora_alpha: PositiveFloat | None = None
    """The adapter's output is scaled by this over the rank. Default: twice the rank."""
    lora_module_path: Annotated[Text, AfterValidator(_check_modules)] = ",".join(MODULES)
    """The projections to adapt: names or regular expressions, separated by commas."""

    @model_validator(mode="after")
    def _keys_have_an_effect(self) -> Self:
        shape = "lora_rank", "lora_alpha", "lora_module_path"
        if not self.enable_lora:
            self.refuse_ignored("without lora.enable_lora=true", *shape, "lora_restore_path")
        if self.lora_restore_path:
            self.refuse_ignored("with lora.lora_restore_path, whose adapter has its own", *shape)
        return self


class Config(TuningKeys, LoadKeys):
    """Fine-tune a model on examples: all of its parameters, or with lora.enable_lora=true a small adapter."""

    lora: LoraKeys = LoraKeys()
    learning_rate: NonNegativeFloat = 2e-5
    """AdamW's peak learning rate. An adapter needs about ten times more."""
    init_weights_seed: Seed = 0
    """Seeds a new adapter."""

    @model_validator(mode="after")
    def _a_seed_needs_a_new_adapter(self) -> Self:
        if not self.lora.enable_lora or self.lora.lora_restore_path:
            self.refuse_ignored("when no new adapter is made", "init_weights_seed")
        return self
