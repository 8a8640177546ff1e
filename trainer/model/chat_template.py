"""Chat templates, given the names and the messages that transformers gives them."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from trainer.errors import InputError

Message = Mapping[str, Any]
Messages = Sequence[Message]

MARK = "\ufdd0"
"""A character that Unicode keeps out of text, with which to find a place in what a template writes."""

CALLS_LOST = 'the chat template leaves out "tool_calls". Set tokenizer_path to a template for tools.'

_REASONING = ("reasoning_content", "thinking", "reasoning")


class ChatTemplate:
    """A tokenizer's template, with the variables for one conversation, such as its `tools`."""

    def __init__(self, sources: Mapping[str, str], variables: Mapping[str, Any]) -> None:
        name = "tool_use" if variables.get("tools") is not None and "tool_use" in sources else "default"
        if name not in sources:
            raise InputError(f"no chat template is named default, only {', '.join(sources)}. Set tokenizer_path.")
        self._source, self._variables = sources[name], {"tools": None, "documents": None, **variables}

    def render(self, messages: Messages, *, add_generation_prompt: bool = False, **more: Any) -> str:
        try:
            return _compile(self._source).render(
                self._variables | more,
                messages=list(map(_with_reasoning_aliases, messages)),
                add_generation_prompt=add_generation_prompt,
            )
        except jinja2.TemplateSyntaxError as error:
            problem = f"line {error.lineno} of the chat template is not valid ({error.message})"
            raise InputError(f"{problem}. Correct it, or set tokenizer_path.") from None
        except Exception as error:  # a template is a program, and may raise anything
            raise InputError(f"the chat template failed ({error}). Change the messages or tokenizer_path.") from None

    def render_or_none(self, messages: Messages, **more: Any) -> str | None:
        try:
            return self.render(messages, **more)
        except InputError:
            return None

    def writes_tool_calls(self, messages: Messages) -> bool:
        uncalled = [{key: value for key, value in message.items() if key != "tool_calls"} for message in messages]
        return self.render_or_none(messages) not in (None, self.render_or_none(uncalled))

    @property
    def marks_replies(self) -> bool:
        return _has_generation_tag(self._source)

    def marked_spans(self, messages: Messages) -> list[tuple[int, int]]:
        """Where each `{% generation %}` block starts and ends in the conversation's text."""
        pieces = self.render(messages, generation_mark=MARK).split(MARK)
        if "".join(pieces) != self.render(messages) or len(pieces) % 2 == 0:
            raise InputError(
                "the chat template changes the text of its {% generation %} blocks, so the replies cannot be found. "
                "Set sft_train_on_completion_only=false, or tokenizer_path to another template."
            )
        ends = [len("".join(pieces[:count])) for count in range(1, len(pieces))]
        return list(zip(ends[::2], ends[1::2], strict=True))

    def readable(self, messages: Messages) -> Messages:
        """The messages, with their content in a form that this template reads."""
        if any(map(has_parts, messages)):
            messages = self._with_readable_parts(messages)
        if any("content" not in message for message in messages) and self.render_or_none(messages) is None:
            messages = self._with_empty_content(messages)
        return messages

    def _with_empty_content(self, messages: Messages) -> Messages:
        """Qwen3's first template needs empty text beside a tool call, and DeepSeek's needs null."""
        for empty in ("", None):
            filled = [{"content": empty, **message} for message in messages]
            if not any(message.get("tool_calls") for message in messages) or self.writes_tool_calls(filled):
                return filled
        self.render([{"content": "", **message} for message in messages])  # which raises any other fault
        raise InputError(CALLS_LOST)

    def _with_readable_parts(self, messages: Messages) -> Messages:
        """Parts are joined for a template that would write them as a Python list, or drop them."""
        probe = [{"type": "text", "text": f"{MARK}\n{MARK}"}]  # which a list's repr or JSON would escape
        probed = [{**m, "content": probe} if has_parts(m) else {"content": "", **m} for m in messages]
        written = self.render_or_none(probed) or ""
        if written.count(probe[0]["text"]) == sum(map(has_parts, messages)):
            return messages
        return [{**message, "content": text_of(message)} if has_parts(message) else message for message in messages]


def has_parts(message: Message) -> bool:
    parts = message.get("content")
    return isinstance(parts, list) and all(
        isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str) for part in parts
    )


def text_of(message: Message) -> str:
    if has_parts(message):
        return "".join(part["text"] for part in message["content"])
    return text if isinstance(text := message.get("content"), str) else ""


def reasoning_of(message: Message) -> Any:
    return next((message[key] for key in _REASONING if key in message), None)


def _with_reasoning_aliases(message: Message) -> Message:
    reasoning = reasoning_of(message)
    return message if reasoning is None else {"thinking": reasoning, **message, "reasoning_content": reasoning}


class _GenerationTag(Extension):
    """`{% generation %}` writes its body, between two of `generation_mark` if that is set."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_write", [nodes.ContextReference()]), [], [], body).set_lineno(line)

    def _write(self, context: Context, caller: Callable[[], str]) -> str:
        mark = context.get("generation_mark", "")
        return f"{mark}{caller()}{mark}"


@lru_cache
def _has_generation_tag(source: str) -> bool:
    without_comments = re.sub(r"\{#.*?#\}", "", source, flags=re.DOTALL)
    return bool(re.search(r"\{%[-+]?\s*generation\s*[-+]?%\}", without_comments))


@lru_cache
def _compile(source: str) -> jinja2.Template:
    # Templates come with downloaded models, so they run sandboxed.
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, "jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(raise_exception=_refuse, strftime_now=time.strftime)
    return environment.from_string(source)


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
