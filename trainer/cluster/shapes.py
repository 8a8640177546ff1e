"""What a TPU type, such as v5p-16, consists of."""

from __future__ import annotations

import re
from typing import NamedTuple

# For each generation: what the number in a type counts for one chip, the most chips on a lone host, and its VM image.
_GENERATIONS = {
    "v4": (2, 4, "tpu-ubuntu2204-base"),
    "v5litepod": (1, 8, "v2-alpha-tpuv5-lite"),
    "v5p": (2, 4, "v2-alpha-tpuv5"),
    "v6e": (1, 8, "v2-alpha-tpuv6e"),
}


class Shape(NamedTuple):
    hosts: int
    chips_per_host: int
    runtime_version: str


def shape(tpu_type: str) -> Shape:
    match = re.fullmatch(r"([a-z0-9]+)-([1-9][0-9]{0,4})", tpu_type)
    if not match or match[1] not in _GENERATIONS:
        raise ValueError(f"'{tpu_type}' is not a TPU type. Write GENERATION-SIZE, for {', '.join(_GENERATIONS)}")
    units, lone_host, runtime_version = _GENERATIONS[match[1]]
    chips, spare = divmod(int(match[2]), units)
    if spare or (chips % 4 and (units, chips) != (1, 1)):
        raise ValueError(f"there is no {tpu_type}. A slice has a multiple of four chips, as {match[1]}-{4 * units} has")
    return Shape(1, chips, runtime_version) if chips <= lone_host else Shape(chips // 4, 4, runtime_version)
