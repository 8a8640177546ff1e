"""Rows as conversations."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trainer.data.columnar import without_padding
from trainer.data.rows import Row
from trainer.model.chat_template import Message, Messages, has_parts, reasoning_of

_ROLES = ("system", "developer", "user", "assistant", "tool", "ipython")
_MESSAGES = 'a list of {"role": TEXT, "content": TEXT}'
_RESERVED = ("messages", "add_generation_prompt", "continue_final_message", "chat_template")


@dataclass(frozen=True)
class Chat:
    messages: Messages
    variables: dict[str, Any] = field(default_factory=dict)  # for the chat template, such as `tools`
    context: int = 0  # the messages of a prompt column, which are not learned even if they are the assistant's

    @property
    def replies(self) -> list[int]:
        return [n for n in range(self.context or 1, len(self.messages)) if self.messages[n]["role"] == "assistant"]

    def contents(self) -> object:
        """All that its tokens and loss depend on. A stored run resumes only with the same checksum of this."""
        is_plain = not self.variables and self.replies == Chat(self.messages).replies
        return self.messages if is_plain else [self.messages, self.variables, self.replies]


def read_chat(row: Row, columns: Sequence[str], key: str) -> Chat | str:
    """One column holds messages or plain text, and two a prompt and its completion. The setting `key` named them."""
    for column in columns:
        if column not in row.fields:
            found = json.dumps(list(row.fields))
            row.refuse(f'the row has no "{column}", only {found}. Correct the row, or set {key}.')
    if len(columns) == 2:
        prompt = as_messages(row, columns[0], "user")
        chat = Chat([*prompt, *as_messages(row, columns[1], "assistant")], template_variables(row), len(prompt))
    elif columns[0] != "messages" and isinstance(text := row.fields[columns[0]], str):
        return text or row.refuse(f'"{columns[0]}" is empty. Correct the row, or remove it.')
    elif isinstance(row.fields[columns[0]], str):
        row.refuse(f'"messages" is text, and should be {_MESSAGES}. Correct the row, or remove it.')
    else:
        chat = Chat(as_messages(row, columns[0], "user"), template_variables(row))
    if not chat.replies:
        row.refuse('no "assistant" message follows another, so there is nothing to learn. Add one, or remove the row.')
    return chat


def as_messages(row: Row, column: str, role: str) -> Messages:
    """A column's messages. Text stands for one message of `role`."""
    value = without_padding(row.require(column))
    given = [{"role": role, "content": value}] if isinstance(value, str) else value
    if not (value and isinstance(given, list) and all(isinstance(message, dict) for message in given)):
        row.refuse(f'"{column}" should be some text, or {_MESSAGES}.')
    # Templates test whether a field is there, so transformers drops those that are null.
    messages = [{key: item for key, item in message.items() if item is not None} for message in given]
    for number, message in enumerate(messages, 1):
        if fault := _fault(message):
            row.refuse(f'"{column}" should be some text, or {_MESSAGES}. Message {number} {fault}.')
        if message["role"] not in _ROLES:  # a misspelt role would drop out of the loss, or out of the text, unseen
            row.refuse(f"the role {json.dumps(message['role'])} is unknown. Use one of: {', '.join(_ROLES)}.")
    return messages


def template_variables(row: Row) -> dict[str, Any]:
    """The row's "tools" and "chat_template_kwargs", as TRL reads them."""
    tools, variables = _decoded(row, "tools") or [], _decoded(row, "chat_template_kwargs") or {}
    if not _is_list_of_objects(tools):
        row.refuse('"tools" should be a list of objects, each the JSON schema of a tool.')
    if not isinstance(variables, dict):
        row.refuse('"chat_template_kwargs" should be an object, such as {"enable_thinking": false}.')
    for name in _RESERVED:
        if name in variables:
            row.refuse(f'"chat_template_kwargs" cannot set {name}. Remove it.')
    return ({"tools": tools} if tools else {}) | variables


def with_reply(row: Row, reply: str) -> dict[str, Any]:
    """The fields of a row that has a "prompt", with the conversation in "messages"."""
    messages = [*as_messages(row, "prompt", "user"), {"role": "assistant", "content": reply}]
    for_template = {key: row.fields[key] for key in ("tools", "chat_template_kwargs") if key in row.fields}
    return row.fields | without_padding(for_template) | {"messages": messages}


def _decoded(row: Row, column: str) -> Any:
    """Data sets often hold such a column as JSON in a string, since its shape varies."""
    value = without_padding(row.fields.get(column))
    try:
        return json.loads(value) if isinstance(value, str) and value.strip() else value
    except json.JSONDecodeError as error:
        row.refuse(f'"{column}" is text, and not valid JSON ({error.msg}). Correct it, or remove the row.')


def _fault(message: Message) -> str | None:
    if not isinstance(message.get("role"), str):
        return 'has no "role"'
    if not _is_list_of_objects(message.get("tool_calls", [])):
        return 'has "tool_calls" that are not a list of objects'
    if "content" not in message:
        return None if message.get("tool_calls") or reasoning_of(message) else 'has no "content" and no "tool_calls"'
    if isinstance(message["content"], str) or has_parts(message) or message["role"] in ("tool", "ipython"):
        return None
    return 'has "content" that is neither text nor a list of {"type": "text", "text": TEXT}'


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
