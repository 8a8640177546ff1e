"""A split of examples: checked at once, and tokenized only by the host that needs them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

import numpy as np

from trainer.checkpoints.folders import Model
from trainer.config.tuning import ExampleKeys, TuningKeys
from trainer.data import chats, encoding
from trainer.data.data_sets import read_split
from trainer.data.packing import Example, Packed, fit_rows, pack
from trainer.data.rows import Row, read_rows
from trainer.errors import InputError
from trainer.progress import say

_LONGEST_DEFAULT = 2048
_CACHED_EXAMPLES = 4096

Share = Callable[[Callable[[int], tuple[int, int, int]], int], np.ndarray]
"""From a function and a count to its results for each number below that, as hosts may work them out together."""


class Split:
    def __init__(self, rows: Sequence[Row], columns: str, key: str, model: Model, completions_only: bool) -> None:
        """The setting `key` named the `columns`."""
        self.rows, self.model, self._completions_only = rows, model, completions_only
        self._chats = [chats.read_chat(row, columns.split(","), key) for row in rows]
        self.encoded = lru_cache(_CACHED_EXAMPLES)(self._encode)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for chat in self._chats:
            contents = chat if isinstance(chat, str) else chat.contents()
            digest.update(json.dumps(contents, default=str, sort_keys=True).encode())
        return digest.hexdigest()

    def measure(self, index: int) -> tuple[int, int, int]:
        """An example's inputs, how many it takes to reach a target, and its flaws. A fault gives -1, for all hosts."""
        try:
            example, flaws = self.encoded(index)
        except InputError:
            return -1, -1, 0
        return len(example.tokens) - 1, example.context, flaws

    def _encode(self, index: int) -> tuple[Example, encoding.Flaw]:
        try:
            return encoding.encode(self._chats[index], self.model, self._completions_only)
        except InputError as error:
            self.rows[index].refuse(str(error))


def training_split(config: TuningKeys, model: Model) -> Split:
    names = config.hf_train_files
    rows = read_rows(names) if names else read_split(config, "train_split", config.train_split)
    return Split(rows, config.train_data_columns, "train_data_columns", model, config.sft_train_on_completion_only)


def held_out_split(config: ExampleKeys, model: Model, default_columns: str) -> Split:
    names = config.hf_eval_files
    rows = read_rows(names) if names else read_split(config, "hf_eval_split", str(config.hf_eval_split))
    columns = config.eval_data_columns or default_columns
    return Split(rows, columns, "eval_data_columns", model, config.sft_train_on_completion_only)


def require_room(length: int | None, model: Model) -> None:
    if length and length > (context := model.architecture.max_position_embeddings):
        raise InputError(f"max_target_length={length} is beyond the model's {context} positions. Lower it.")


class PackedRows:
    """Which examples each row holds. That depends on the data and the seed, and not on the hosts."""

    def __init__(self, split: Split, share: Share, length: int | None, *, packing: bool = True, seed: int = 0) -> None:
        sizes, needed, flaws = share(split.measure, len(split.rows)).T
        if (sizes < 0).any():
            split.encoded(int(sizes.argmin()))  # raises the fault that some host met
        for flaw, warning in encoding.WARNINGS.items():
            if (flawed := (flaws & int(flaw)) > 0).any():
                first = split.rows[int(flawed.argmax())].place
                say(f"warning: {flawed.sum()} of {len(sizes)} examples {warning} The first is {first}.")
        context = split.model.architecture.max_position_embeddings
        self._split, self.length = split, length or min(max(int(sizes.max()), 1), context, _LONGEST_DEFAULT)
        kept = np.minimum(sizes, self.length)
        usable = needed <= kept
        if not usable.any():
            split.rows[0].refuse(
                f"no example reaches its completion within {self.length} tokens, and this one has {sizes[0]}. "
                "Raise max_target_length."
            )
        if (cut := sizes > self.length).any():
            say(
                f"warning: {cut.sum()} of {len(sizes)} examples are cut to {self.length} tokens, and "
                f"{(cut & ~usable).sum()} of those are left out, having no completion by then. The first is "
                f"{split.rows[int(cut.argmax())].place}. max_target_length={sizes.max()} would hold them all."
            )
        order = [int(index) for index in np.random.default_rng(seed).permutation(len(sizes)) if usable[index]]
        self.examples, self._kept = len(order), kept
        self.rows = fit_rows(order, self.length, kept.item) if packing else [[index] for index in order]

    def lengths(self, numbers: Sequence[int]) -> np.ndarray:
        """Of the examples in the rows with these numbers."""
        return self._kept[[index for number in numbers for index in self.rows[number]]]

    def batch(self, numbers: Sequence[int], local: Collection[int]) -> Packed:
        """The rows with these numbers. Those past the end, and those in places that are not `local`, are padding."""
        rows = [self.rows[n] if place in local and n < len(self.rows) else [] for place, n in enumerate(numbers)]
        examples = ([self._split.encoded(index)[0] for index in row] for row in rows)
        return pack([[e._replace(tokens=e.tokens[: self.length + 1]) for e in row] for row in examples], self.length)
