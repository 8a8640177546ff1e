"""Finds the first loss in a log that is not a finite number."""

import re

# As in `loss: nan`, `train/loss=-inf`, `"loss": NaN`, `loss nan`, `Loss is nan` and `loss=tensor(nan)`.
NOT_FINITE = re.compile(
    r"""loss(?:/\w+|_(?:value|avg|mean|sum|total|step|epoch|train|val|eval))?["']?"""
    r"""(?:[ \t]*[:=|][ \t]*|[ \t]+(?:is[ \t]+)?)["']?(?:[\w.]{1,20}\()?\[?"""
    r"[-+]?(?P<value>nan|inf|infinity)(?![\w/-])[\"')\]]{0,2}",
    re.IGNORECASE,
)
# Infinity is where a record starts, and how a limit is switched off.
BOUND = re.compile(r"(?:best|lowest|min|max)(?:[_ /]\w{0,20})?[_ /]?\Z", re.IGNORECASE)
LONGEST_MATCH = 80


class Divergence:
    """Takes a log in any pieces."""

    def __init__(self) -> None:
        self.quote = ""  # the first such loss, as the log spells it
        self._held = ""

    def feed(self, text: str, *, final: bool = False) -> None:
        if self.quote:
            return
        text = self._held + text
        self._held = text[-2 * LONGEST_MATCH :]
        for found in NOT_FINITE.finditer(text):
            before = text[max(0, found.start() - LONGEST_MATCH) : found.start()]
            is_bound = found["value"].lower() != "nan" and BOUND.search(before)
            if is_bound:
                self._held = text[max(found.end(), len(text) - 2 * LONGEST_MATCH) :]
            elif final or found.end() < len(text):  # or the next piece may make `inf` into `info`
                name = re.split(r"""[^\w/.'"]""", before)[-1]
                self.quote = name + found[0]
                return
