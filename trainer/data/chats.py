"""Rows as conversations, and conversations as tokens with the assistant's turns marked."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence

from trainer.data.packing import Example
from trainer.data.rows import Row
from trainer.errors import InputError
from trainer.model.tokenizer import Messages, Tokenizer

Chat = Messages | str
"""A conversation, or plain text."""

_ROLES = ("system", "developer", "user", "assistant", "tool")
_MESSAGES = 'a list of {"role": TEXT, "content": TEXT}'


def as_messages(row: Row, column: str, role: str) -> Messages:
    """A column's messages. Text stands for one message of `role`."""
    value = row.require(column)
    messages = [{"role": role, "content": value}] if isinstance(value, str) else value
    if not (value and isinstance(messages, list) and all(map(_is_message, messages))):
        row.refuse(f'"{column}" should be some text, or {_MESSAGES}.')
    # Parquet gives every message the fields of any, and templates test whether a field is there.
    return [{key: field for key, field in message.items() if field is not None} for message in messages]


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), str) for key in ("role", "content"))


def read_chat(row: Row, columns: Sequence[str], key: str) -> Chat:
    """One column holds messages or plain text, and two a prompt and its completion. The setting `key` named them."""
    for column in columns:
        if column not in row.fields:
            found = json.dumps(list(row.fields))
            row.refuse(f'the row has no "{column}", only {found}. Correct the row, or set {key}.')
    if len(columns) == 2:
        messages = [*as_messages(row, columns[0], "user"), *as_messages(row, columns[1], "assistant")]
    elif columns[0] != "messages" and isinstance(text := row.fields[columns[0]], str):
        return text or row.refuse(f'"{columns[0]}" is empty. Correct the row, or remove it.')
    elif isinstance(row.fields[columns[0]], str):
        row.refuse(f'"messages" is text, and should be {_MESSAGES}. Correct the row, or remove it.')
    else:
        messages = list(as_messages(row, columns[0], "user"))
    for message in messages:
        if message["role"] not in _ROLES:  # a misspelt "assistant" would drop out of the loss unseen
            row.refuse(f"the role {json.dumps(message['role'])} is unknown. Use one of: {', '.join(_ROLES)}.")
    if not _replies(messages):
        row.refuse('no "assistant" message follows another, so there is nothing to learn. Add one, or remove the row.')
    return messages


def encode(chat: Chat, tokenizer: Tokenizer, completions_only: bool) -> Example:
    if isinstance(chat, str):
        return Example([*tokenizer.encode(chat), *tokenizer.eos_token_ids])
    tokens, spans = (
        _with_template(chat, tokenizer, completions_only) if tokenizer.has_template else _bare(chat, tokenizer)
    )
    if not completions_only:
        return Example(tokens)
    gaps = tuple((end, start) for (_, end), (start, _) in itertools.pairwise(spans))
    return Example(tokens[: spans[-1][1]], max(spans[0][0], 1), gaps)


def _replies(messages: Messages) -> list[int]:
    return [index for index, message in enumerate(messages) if index and message["role"] == "assistant"]


def _bare(messages: Messages, tokenizer: Tokenizer) -> tuple[list[int], list[tuple[int, int]]]:
    if _replies(messages) != [len(messages) - 1]:
        raise InputError("a chat of several turns needs a chat template. Set tokenizer_path to a tokenizer with one.")
    prompt = tokenizer.encode_chat(messages[:-1])
    tokens = [*prompt, *tokenizer.encode(messages[-1]["content"], add_special_tokens=False), *tokenizer.eos_token_ids]
    return tokens, [(len(prompt), len(tokens))]


def _with_template(messages: Messages, tokenizer: Tokenizer, marked: bool) -> tuple[list[int], list[tuple[int, int]]]:
    """The tokens of the whole chat, and where each reply starts and ends in them, with the tokens that close it."""
    text = tokenizer.render(messages, add_generation_prompt=False)
    tokens = tokenizer.encode(text, add_special_tokens=False)

    def tokens_before(offset: int) -> int:
        if offset == len(text):
            return len(tokens)
        pairs = zip(tokenizer.encode(text[:offset], add_special_tokens=False), tokens, strict=False)
        return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))

    spans = []
    for index in _replies(messages) if marked else ():
        prompt = tokenizer.render(messages[:index], add_generation_prompt=True)
        end = len(text) if index == len(messages) - 1 else _end_of_reply(messages[: index + 1], tokenizer, text, prompt)
        if not text.startswith(prompt) or end is None:
            raise InputError(
                "the chat template rewrites earlier turns, so the replies cannot be found in it. "
                "Set sft_train_on_completion_only=false, or tokenizer_path to another template."
            )
        spans.append((tokens_before(len(prompt)), tokens_before(end)))
    return tokens, spans


def _end_of_reply(messages: Messages, tokenizer: Tokenizer, text: str, prompt: str) -> int | None:
    if text.startswith(so_far := tokenizer.render(messages, add_generation_prompt=False)):
        return len(so_far)
    # Qwen 3 writes a reply differently once it is not the last, but closes it in the same way.
    probe = tokenizer.render([*messages[:-1], {"role": "assistant", "content": "\0"}], add_generation_prompt=False)
    closing = probe.rpartition("\0")[2]
    found = text.find(closing, len(prompt)) if closing else -1
    return found + len(closing) if found >= 0 else None
