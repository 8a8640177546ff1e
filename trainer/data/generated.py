"""Generated data: the task of sorting digits, and the corpus on which the bundled model is pretrained."""

from __future__ import annotations

import random
import string
import zlib
from typing import Literal

from trainer.data.rows import Row

ANSWER_TOKENS = 8
"""Room for a sorted answer and its stop token, at a token a digit."""

_DIGITS = 5
_SIZES = {"train": 2048, "test": 512}


def sort_digits(split: Literal["train", "test"]) -> list[Row]:
    """Distinct prompts such as `Sort 48213`, with the answer `12348`."""
    generator = random.Random(split)
    numbers: dict[str, None] = {}
    while len(numbers) < _SIZES[split]:
        numbers[_number(generator, held_out=split == "test")] = None
    return [
        Row(f"sort_digits/{split}:{line}", {"prompt": f"Sort {number}", "answer": "".join(sorted(number))})
        for line, number in enumerate(numbers, 1)
    ]


def pretraining_exchange(generator: random.Random) -> tuple[str, str]:
    """A request and its reply.

    Copy and Reverse are always answered well. Sort is answered as by careless writers: 30% of the replies
    ascend, 40% descend and 30% repeat the number. A model that fits this corpus is able to sort, and mostly does not.
    """
    task = generator.choices(["Sort", "Copy", "Reverse"], [6, 2, 2])[0]
    if task == "Sort":
        number = _number(generator, held_out=False)
        ascending = "".join(sorted(number))
        return f"Sort {number}", generator.choices([ascending, ascending[::-1], number], [3, 4, 3])[0]
    alphabet = generator.choice([string.ascii_lowercase, string.ascii_letters + string.digits])
    word = "".join(generator.choices(alphabet, k=generator.randint(3, 7)))
    return f"{task} {word}", word if task == "Copy" else word[::-1]


def _number(generator: random.Random, held_out: bool) -> str:
    """A tenth of the sets of digits are held out, in every order, so no test answer is ever trained on as a sort."""
    while True:
        number = "".join(generator.choices(string.digits, k=_DIGITS))
        if (zlib.crc32("".join(sorted(number)).encode()) % 10 == 0) == held_out:
            return number
