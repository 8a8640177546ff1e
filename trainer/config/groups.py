"""Groups of keys that several commands share. Names are MaxText's wherever it has one."""

from __future__ import annotations

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, model_validator

from trainer.config.diagnostics import DiagnosticsKeys
from trainer.config.loading import Schema
from trainer.config.tiers import TierKeys


def _check_location(value: str) -> str:
    if re.match(r"\w+:/", value) and not re.match(r"gs://[^/]", value):
        raise ValueError("it should be a local path or gs://BUCKET/PATH")
    return value.rstrip("/") or value


def _check_name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", value):
        raise ValueError("use only letters, digits, '_', '-' and '.'")
    return value


def _check_parallelism(value: int) -> int:
    if value < 1 and value != -1:
        raise ValueError("it should be a number of devices, or -1 for all that are left")
    return value


Text = Annotated[str, Field(min_length=1)]
Location = Annotated[Text, AfterValidator(_check_location)]
Name = Annotated[Text, AfterValidator(_check_name)]
Parallelism = Annotated[int, AfterValidator(_check_parallelism)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
DType = Literal["float32", "bfloat16"]


class DeviceKeys(Schema):
    dtype: DType | None = None
    """The type of activations: float32 or bfloat16. Default: bfloat16 on TPUs and recent GPUs, float32 elsewhere."""
    attention: Literal["autoselected", "dot_product", "flash"] = "autoselected"
    """flash is a fused kernel, which a CPU only imitates, slowly; autoselected takes it where an accelerator gains."""
    weight_dtype: DType = "float32"
    """The type in which parameters are held: float32 or bfloat16."""
    ici_data_parallelism: Parallelism | None = None
    """Devices that each hold a copy of the model. Default: all that the other two leave."""
    ici_fsdp_parallelism: Parallelism = 1
    """Devices that split both the parameters and the batch; -1 for all that are left."""
    ici_tensor_parallelism: Parallelism = 1
    """Devices that split each layer's heads and hidden units; -1 for all that are left."""

    @property
    def parallelism(self) -> tuple[int, int, int]:
        others = (self.ici_fsdp_parallelism, self.ici_tensor_parallelism)
        return (self.ici_data_parallelism or (1 if -1 in others else -1), *others)

    @model_validator(mode="after")
    def _one_axis_takes_the_rest(self) -> Self:
        if self.parallelism.count(-1) > 1:
            raise ValueError("only one ici_*_parallelism can be -1. Give the others a number")
        return self


class HubKeys(Schema):
    hf_access_token: SecretStr | None = None
    """A token for gated models on the Hugging Face Hub. Default: HF_TOKEN, or the saved login."""

    @property
    def hub_token(self) -> str | None:
        return (self.hf_access_token and self.hf_access_token.get_secret_value()) or None


class TokenizerKeys(HubKeys):
    tokenizer_path: Location | None = None
    """A folder or Hub name whose tokenizer replaces the model's own."""


class LoadKeys(TokenizerKeys):
    load_parameters_path: Location
    """The checkpoint, such as gs://BUCKET/base/0/items. `latest` may stand for the step."""


class SamplingKeys(Schema):
    decode_sampling_temperature: NonNegativeFloat = 1.0
    """Divides the logits before sampling; 0 takes the likeliest token."""
    decode_sampling_top_k: Annotated[int, Field(ge=0)] = 0
    """Sample among this many likeliest tokens; 0 for all."""
    decode_sampling_nucleus_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Sample among the likeliest tokens that make up this much probability."""
    max_prefill_predict_length: PositiveInt | None = None
    """The tokens to which prompts are padded. Default: the longest prompt's."""
    max_target_length: PositiveInt | None = None
    """The tokens of a padded prompt and its completion together. Default: enough for the data."""
    seed: Seed = 0
    """Seeds the sampling."""

    @model_validator(mode="after")
    def _greedy_draws_nothing(self) -> Self:
        if self.decode_sampling_temperature == 0:
            self.refuse_ignored(
                "with decode_sampling_temperature=0", "decode_sampling_top_k", "decode_sampling_nucleus_p", "seed"
            )
        return self


class RewardKeys(Schema):
    reward_functions_path: Location | None = None
    """A Python file with your reward functions. Default: the built-in ones."""
    reward_functions: Text | None = None
    """Function names, separated by commas; the reward is their mean. Default: exact_match, or `reward` in your file."""


class TrainingKeys(DiagnosticsKeys, TierKeys, DeviceKeys):
    run_name: Name
    """The run's folder under base_output_directory. A run that has checkpoints resumes."""
    base_output_directory: Location
    """Where runs are written: gs://BUCKET/PATH, or a folder that every host shares."""
    learning_rate: NonNegativeFloat = 3e-5
    """AdamW's peak learning rate."""
    warmup_steps_fraction: Decay = 0.1
    """The share of the updates over which the learning rate rises to its peak."""
    learning_rate_final_fraction: Fraction = 0.1
    """The share of the peak at which the decay ends; 1 keeps the rate constant."""
    lr_schedule_type: Literal["cosine", "wsd"] = "cosine"
    """After the warm-up, cosine decays at once; wsd holds the peak, and decays linearly at the end."""
    wsd_decay_steps_fraction: Fraction = 0.1
    """The share of the updates over which wsd decays."""
    learning_rate_schedule_steps: PositiveInt | None = None
    """The updates that the schedule spans, after which its last rate holds. Default: all of the run's."""
    adam_b1: Decay = 0.9
    """AdamW's decay of the mean gradient."""
    adam_b2: Decay = 0.95
    """AdamW's decay of the mean squared gradient."""
    adam_eps: PositiveFloat = 1e-8
    """Added to AdamW's denominator."""
    adam_weight_decay: NonNegativeFloat = 0.1
    """Weight decay, on all but norms and biases."""
    gradient_clipping_threshold: NonNegativeFloat = 1.0
    """The largest gradient norm; 0 for no clipping."""
    gradient_accumulation_steps: PositiveInt = 1
    """The passes over which each update's batch is split, to save memory."""
    remat_policy: Literal["none", "minimal", "full"] = "none"
    """What the backward pass recomputes: none, minimal (all but matrix products) or full."""
    data_shuffle_seed: Seed = 0
    """Seeds the order of the data."""
    enable_checkpointing: bool = True
    """Whether to save checkpoints, and resume from them."""
    checkpoint_period: PositiveInt = 10000
    """The steps between checkpoints. The last step is always saved."""
    log_period: PositiveInt = 100
    """The steps between writes of the metrics files, and between uploads to ML Diagnostics."""

    @model_validator(mode="after")
    def _schedule_fits(self) -> Self:
        if self.lr_schedule_type != "wsd":
            self.refuse_ignored("without lr_schedule_type=wsd", "wsd_decay_steps_fraction")
        elif self.warmup_steps_fraction + self.wsd_decay_steps_fraction > 1:
            raise ValueError("warmup_steps_fraction and wsd_decay_steps_fraction add up to more than 1. Lower one")
        return self

    @model_validator(mode="after")
    def _period_needs_checkpoints(self) -> Self:
        if not self.enable_checkpointing:
            self.refuse_ignored("with enable_checkpointing=false", "checkpoint_period", *TierKeys.model_fields)
        return self
