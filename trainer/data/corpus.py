"""Text for pretraining, as rows of examples for each step."""

from __future__ import annotations

import hashlib
import itertools
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from trainer.data.generated import pretraining_exchange
from trainer.data.packing import Example, fill_rows
from trainer.data.rows import batch_indices, read_rows
from trainer.errors import InputError
from trainer.model.tokenizer import Tokenizer


class Corpus(NamedTuple):
    rows: Callable[[int, int], list[list[Example]]]  # from a step and a number of rows to those rows
    digest: str


def generated_corpus(tokenizer: Tokenizer, length: int, seed: int) -> Corpus:
    """Endless short chats, of which only the replies are predicted: the requests are random."""

    def examples(generator: random.Random) -> Iterator[Example]:
        while True:
            request, reply = pretraining_exchange(generator)
            prompt = tokenizer.encode_chat([{"role": "user", "content": request}])
            tokens = [*prompt, *tokenizer.encode(reply, add_special_tokens=False), *tokenizer.eos_token_ids]
            if len(tokens) > length + 1:
                raise InputError(f"max_target_length={length} cannot hold a chat of {len(tokens)} tokens. Raise it.")
            yield Example(tokens, len(prompt))

    def rows(step: int, count: int) -> list[list[Example]]:
        return list(itertools.islice(fill_rows(examples(random.Random(f"{seed}/{step}")), length), count))

    return Corpus(rows, _digest(rows(0, 1)))  # only another tokenizer would change the rest


def file_corpus(names: str, tokenizer: Tokenizer, length: int, seed: int) -> Corpus:
    """The "text" of each row in JSON Lines files. A long text is cut into several examples."""
    examples = []
    for row in read_rows(names):
        if not isinstance(text := row.require("text"), str) or not text:
            row.refuse('"text" should be some text. Correct the row, or remove it.')
        tokens = tokenizer.encode_document(text)
        examples += [Example(tokens[start : start + length + 1]) for start in range(0, len(tokens) - 1, length)]
    if not (filled := list(fill_rows(examples, length))):
        raise InputError(f"{names} has no text of two tokens or more. Add some.")

    def rows(step: int, count: int) -> list[list[Example]]:
        return [filled[index] for index in batch_indices(len(filled), count, seed, step)]

    return Corpus(rows, _digest(filled))


def _digest(rows: list[list[Example]]) -> str:
    digest = hashlib.sha256()
    for example in itertools.chain.from_iterable(rows):
        digest.update(str(list(example.tokens)).encode())
    return digest.hexdigest()
