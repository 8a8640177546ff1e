"""Prompts, tokenized and padded for sampling."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trainer.checkpoints.folders import Model
from trainer.config.groups import SamplingKeys
from trainer.data import generated
from trainer.data.chats import as_messages, template_variables
from trainer.data.encoding import require_embeddings
from trainer.data.rows import Row, read_rows
from trainer.errors import InputError
from trainer.model.chat_template import text_of

DEFAULT_NEW_TOKENS = 256


@dataclass(frozen=True)
class PromptSet:
    rows: Sequence[Row]
    tokens: Sequence[list[int]]
    width: int  # to which every prompt is padded, so that one compilation serves all
    new_tokens: int
    is_dated: bool = False  # the chat template writes today's date

    def digest(self) -> str:
        """Of all that sampling and the rewards see. Tokens that hold the date are left out, so that a run resumes."""
        digest = hashlib.sha256()
        for row, tokens in zip(self.rows, self.tokens, strict=True):
            seen = [row.fields] if self.is_dated else [row.fields, tokens]
            digest.update(json.dumps(seen, default=str, sort_keys=True).encode())
        return digest.hexdigest()

    def batch(self, indices: Sequence[int], *seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fields of `sampling.Prompts` for these rows."""
        tokens = np.zeros((len(indices), self.width), np.int32)
        segments = np.zeros_like(tokens)
        for row, index in enumerate(indices):
            prompt = self.tokens[index]
            tokens[row, -len(prompt) :], segments[row, -len(prompt) :] = prompt, 1
        return tokens, segments, np.random.default_rng(seed).integers(2**32, size=(len(indices), 2), dtype=np.uint32)


def task_rows(names: str | None, split: Literal["train", "test"]) -> tuple[list[Row], int]:
    """The user's rows, or else the generated task's, and the tokens that a completion gets by default."""
    if names:
        return read_rows(names), DEFAULT_NEW_TOKENS
    return generated.sort_digits(split), generated.ANSWER_TOKENS


def prompt_set(
    rows: Sequence[Row], new_tokens: int, model: Model, config: SamplingKeys, *, chat: bool = True
) -> PromptSet:
    tokens = [_encode(row, model, chat) for row in rows]
    longest = max(range(len(rows)), key=lambda index: len(tokens[index]))
    needed, context = len(tokens[longest]), model.architecture.max_position_embeddings
    width = config.max_prefill_predict_length or needed
    total = config.max_target_length or min(width + new_tokens, context)
    if needed > width:
        rows[longest].refuse(
            f"the prompt has {needed} tokens. Shorten it, or raise max_prefill_predict_length to that."
        )
    if total > context:
        raise InputError(f"max_target_length={total} is beyond the model's {context} positions. Lower it.")
    if total <= width:
        limit = f"max_target_length={total}" if config.max_target_length else f"the model's context of {context}"
        problem = f"a prompt of {width} tokens leaves no room for a completion within {limit}."
        if config.max_prefill_predict_length:
            raise InputError(f"{problem} Lower max_prefill_predict_length.")
        rows[longest].refuse(f"{problem} Shorten it{', or raise the limit' if total < context else ''}.")
    return PromptSet(rows, tokens, width, total - width, chat and model.tokenizer.writes_date)


def _encode(row: Row, model: Model, chat: bool) -> list[int]:
    messages, tokenizer = as_messages(row, "prompt", "user"), model.tokenizer
    variables = template_variables(row) if chat else {}
    if variables.get("tools") and not tokenizer.has_template:
        row.refuse('"tools" need a chat template. Set tokenizer_path to a tokenizer with one.')
    try:
        tokens = tokenizer.encode_chat(messages, variables) if chat else tokenizer.encode(text_of(messages[-1]))
        require_embeddings(tokens, model)
    except InputError as error:
        row.refuse(str(error))
    return tokens or row.refuse("the prompt has no tokens. Write one, or remove the row.")
