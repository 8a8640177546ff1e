"""A conversation or a text as tokens, with those marked that count in the loss."""

from __future__ import annotations

import enum
import itertools
import json
from collections.abc import Sequence

from trainer.checkpoints.folders import Model
from trainer.data.chats import Chat
from trainer.data.packing import Example
from trainer.data.replies import Span, WrittenChat, shared_length
from trainer.errors import InputError
from trainer.model.chat_template import CALLS_LOST, reasoning_of, text_of
from trainer.model.tokenizer import Tokenizer


class Flaw(enum.IntFlag):
    """A likely mistake in an example. TRL trains on it too, so it gets a warning and not an error."""

    NO_STOP = enum.auto()
    TOOLS_LOST = enum.auto()
    REASONING_LOST = enum.auto()
    ARGUMENTS_QUOTED = enum.auto()


WARNINGS = {
    Flaw.NO_STOP: "end in no token that stops decoding, so the model will not learn to stop. "
    "Set tokenizer_path to a tokenizer whose eos_token is the one that closes a reply.",
    Flaw.TOOLS_LOST: 'have "tools" that the chat template leaves out. Set tokenizer_path to a template for tools.',
    Flaw.REASONING_LOST: "have reasoning in their last reply that the chat template leaves out, so it is not learned. "
    "Set tokenizer_path to a template that keeps it.",
    Flaw.ARGUMENTS_QUOTED: 'have a tool call whose "arguments" are text, which the chat template quotes again. '
    "Give them as an object.",
}


def encode(chat: Chat | str, model: Model, completions_only: bool) -> tuple[Example, Flaw]:
    tokenizer, flaws = model.tokenizer, Flaw(0)
    spans: list[Span] | None = None
    if isinstance(chat, str):
        tokens = tokenizer.encode_document(chat)
    elif tokenizer.has_template:
        written = WrittenChat(chat, tokenizer)
        tokens, flaws = written.tokens, _left_out(chat, written, tokenizer)
        spans = written.replies(model.stop_tokens) if completions_only else None
    else:
        tokens, start = _without_template(chat, tokenizer)
        spans = [(start, len(tokens))] if completions_only else None
    require_embeddings(tokens, model)
    spans = _joined([(0, len(tokens))] if spans is None else spans)
    if not spans:
        raise InputError("the example has no token to learn. Correct the row or the chat template.")
    if set(tokens[slice(*spans[-1])]).isdisjoint(model.stop_tokens):
        flaws |= Flaw.NO_STOP
    gaps = tuple((end, start) for (_, end), (start, _) in itertools.pairwise(spans))
    return Example(tokens[: spans[-1][1]], spans[0][0], gaps), flaws


def require_embeddings(tokens: Sequence[int], model: Model) -> None:
    if (largest := max(tokens, default=0)) >= model.architecture.vocab_size:
        raise InputError(
            f"{model.tokenizer.decode([largest], skip_special_tokens=False)} is token {largest}, and the model has "
            f"only {model.architecture.vocab_size}. Set tokenizer_path to the model's own tokenizer."
        )


def _joined(spans: list[Span]) -> list[Span]:
    """With those that touch made one, and without the first token, which nothing predicts."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif end > max(start, 1):
            joined.append((max(start, 1), end))
    return joined


def _without_template(chat: Chat, tokenizer: Tokenizer) -> tuple[list[int], int]:
    *earlier, reply = chat.messages
    if Chat(chat.messages).replies != [len(earlier)] or chat.variables.get("tools") or reply.get("tool_calls"):
        raise InputError(
            "a chat of several turns, or with tools, needs a chat template. Set tokenizer_path to a tokenizer with one."
        )
    prompt = "\n".join(map(text_of, earlier))
    tokens = tokenizer.encode_document(prompt + text_of(reply))
    return tokens, shared_length(tokenizer.encode(prompt), tokens)


def _left_out(chat: Chat, written: WrittenChat, tokenizer: Tokenizer) -> Flaw:
    """What the template lost in writing the conversation. To lose a tool call is an error."""
    flaws, messages, text = Flaw(0), written.messages, written.text
    without_tools = tokenizer.template(chat.variables | {"tools": None}) if chat.variables.get("tools") else None
    if without_tools and text == without_tools.render_or_none(messages):
        flaws |= Flaw.TOOLS_LOST
    calls = [call for index in chat.replies for call in messages[index].get("tool_calls", ())]
    if calls and not tokenizer.template(chat.variables).writes_tool_calls(messages):
        raise InputError(CALLS_LOST)
    for call in calls:
        arguments = (call["function"] if isinstance(call.get("function"), dict) else call).get("arguments")
        if isinstance(arguments, str) and '"' in arguments and json.dumps(arguments, ensure_ascii=False) in text:
            flaws |= Flaw.ARGUMENTS_QUOTED
    last = messages[chat.replies[-1]]
    reasoning = reasoning_of(last) or text_of(last).rpartition("</think>")[0].rpartition("<think>")[2]
    if isinstance(reasoning, str) and reasoning.strip() not in text:
        flaws |= Flaw.REASONING_LOST
    return flaws
