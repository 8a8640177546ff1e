"""Find the assistant's replies in a conversation's tokens."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from trainer.data.chats import Chat
from trainer.errors import InputError
from trainer.model.chat_template import MARK, Messages, text_of
from trainer.model.tokenizer import Tokenizer

Span = tuple[int, int]

_LONGEST_RESPLIT = 16  # tokens that may be split anew when the text after them is cut off


class WrittenChat:
    """A conversation as its template writes it."""

    def __init__(self, chat: Chat, tokenizer: Tokenizer) -> None:
        self._chat, self._tokenizer, self._template = chat, tokenizer, tokenizer.template(chat.variables)
        self.messages = self._template.readable(chat.messages)
        self.text = self._template.render(self.messages)
        self.tokens = self._encode(self.text)

    def replies(self, stop_tokens: Collection[int]) -> list[Span]:
        """The ranges of tokens to learn: the template's `{% generation %}` blocks, if it has any.

        Otherwise a reply starts where the prompt for it ends, and takes in the tokens that close it.
        """
        if self._template.marks_replies:
            marked = self._template.marked_spans(self.messages)
            spans = [(self._around(start)[0], self._around(end)[1]) for start, end in marked]
        else:
            spans = [self._reply(index, stop_tokens) for index in self._chat.replies]
        if self._chat.context:  # as in TRL, a completion starts at the first token that its prompt lacks
            first = self._shared_tokens(self._prompt(self._chat.replies[0]))
            spans = [(max(start, first), end) for start, end in spans]
        return [(start, end) for start, end in spans if start < end]

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _shared_tokens(self, text: str) -> int:
        return shared_length(self._encode(text), self.tokens)

    def _reply(self, index: int, stop_tokens: Collection[int]) -> Span:
        prompt = self._prompt(index)
        offset = len(_shared_text(prompt, self.text))  # a prompt may end in text that the chat lacks, such as <think>
        start = self._shared_tokens(prompt) if index == self._chat.context else self._around(offset)[0]
        end = self._around(self._end(index, offset))[1]
        # Some templates always go on to open another turn, which is no part of the reply.
        stopped = next((n for n in range(end, start, -1) if self.tokens[n - 1] in stop_tokens), end)
        goes_on = self._tokenizer.decode(self.tokens[stopped:end], skip_special_tokens=False).strip()
        return start, stopped if goes_on else end

    def _prompt(self, index: int) -> str:
        """The text that asks for a reply, with the earlier turns as they read in the whole conversation."""
        prompt = self._template.render(self.messages[:index], add_generation_prompt=True)
        if self.text.startswith(prompt):
            return prompt
        marked = self._marked(index - 1)
        _, found, rest = self._template.render(marked[:index], add_generation_prompt=True).partition(MARK)
        if found and (offset := self._offset_of_mark(marked)) is not None:
            return self.text[:offset] + rest
        if not self.text.startswith(self._template.render(self.messages[:index])):
            raise _hidden()
        return prompt

    def _end(self, index: int, start: int) -> int:
        if index == len(self.messages) - 1:
            return len(self.text)
        if self.text.startswith(so_far := self._template.render(self.messages[: index + 1])):
            return len(so_far)
        # The reply is written differently once it is not the last. It is closed by what follows it in both cases.
        probe = [*self.messages[:index], {"role": "assistant", "content": MARK}, {"role": "user", "content": "?"}]
        last, followed = (self._template.render(turns).rpartition(MARK)[2] for turns in (probe[:-1], probe))
        closing = _shared_text(last, followed)
        after, before = (self._offset_of_mark(self._marked(n)) for n in (index, index + 1))
        if not closing or (found := self.text.find(closing, after or start, before)) < 0:
            raise _hidden()
        return found + len(closing)

    def _marked(self, index: int) -> Messages:
        """The messages, with a mark where the text of one ends. It precedes any spaces that the template may trim."""
        messages, text = list(self.messages), text_of(self.messages[index])
        if kept := text.rstrip():
            content: object = kept + MARK + text[len(kept) :]
            if not isinstance(messages[index]["content"], str):
                content = [{"type": "text", "text": content}]
            messages[index] = {**messages[index], "content": content}
        return messages

    def _offset_of_mark(self, marked: Messages) -> int | None:
        before, found, after = self._template.render(marked).partition(MARK)
        return len(before) if found and before + after == self.text else None

    def _around(self, offset: int) -> Span:
        """How many tokens end by a character offset, and how many start before it. They differ within a token."""
        if offset == len(self.text):
            return len(self.tokens), len(self.tokens)
        before = self._encode(self.text[:offset])
        if (shared := shared_length(before, self.tokens)) < len(before):
            # Tokens have no offsets in tokenizers 1.0, so their text is compared.
            wanted = self._tokenizer.decode(before, skip_special_tokens=False)
            for count in range(shared, min(shared + _LONGEST_RESPLIT, len(self.tokens)) + 1):
                text = self._tokenizer.decode(self.tokens[:count], skip_special_tokens=False)
                if text.startswith(wanted):
                    return count if text == wanted else count - 1, count
        elif self.text[offset].isspace() and self._encode(self.text[: offset + 1]) == before:
            return shared - 1, shared  # a special token may swallow the spaces after it
        return shared, shared


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of the start that two texts, or two lists of tokens, have in common."""
    if first == second[: len(first)]:
        return len(first)
    return next((n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(second))


def _shared_text(first: str, second: str) -> str:
    """The start that both have, without half of a tag."""
    shared = first[: shared_length(first, second)]
    return shared if shared == first else re.sub(r"<[^<>\s]*\Z", "", shared)


def _hidden() -> InputError:
    return InputError(
        "the chat template rewrites earlier turns, so the replies cannot be found in it. Mark them there with "
        "{% generation %}, or set sft_train_on_completion_only=false."
    )
