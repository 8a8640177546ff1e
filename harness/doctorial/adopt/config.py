"""Writes the proposed `doctorial.yaml`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from doctorial.adopt.rehearsal import Rehearsal
from doctorial.adopt.values import Proposed
from doctorial.config import CONFIG_VERSION
from doctorial.reports.text import CONTROL

REHEARSAL = "rehearsal"
ORIGINS = {"cluster": "the emulated cluster's", "example": "the page's example", "dummy": "a dummy", "guess": "A GUESS"}


def to_config(values: Mapping[str, Proposed], rehearsal: Rehearsal, root: Path) -> str:
    lines = [f"version: {CONFIG_VERSION}", "clusters:", "  emulated:", "    kind: emulated"]
    if values:
        lines += ["    # Each fills the placeholders of its name, and replaces a page's first `export NAME=literal`."]
        lines += ["    values: &values" if rehearsal else "    values:"]
        lines += [f"      {line}" for line in value_lines(values, root)]
    if rehearsal:
        lines += ["", '  # Reports call its pages "rehearsed", and list all that was not run as not checked.']
        lines += [
            f"  {REHEARSAL}:",
            "    kind: emulated",
            *(["    values: *values"] if values else []),
            "    rehearse:",
        ]
        lines += ["      workloads: true  # admitted, and not run"] if rehearsal.workloads else []
        lines += ["      skip:"] if rehearsal.skip else []
        lines += [f"        - {scalar(prefix)}  # {why}" for prefix, why in rehearsal.skip.items()]
    return "".join(f"{line}\n" for line in lines)


def value_lines(values: Mapping[str, Proposed], root: Path) -> list[str]:
    lines = []
    for name, value in values.items():
        page = CONTROL.sub("?", value.where.path.relative_to(root).as_posix()).replace("\n", "?")
        lines.append(f"{scalar(name)}: {scalar(value.text)}  # {ORIGINS[value.origin]}, for {page}")
    return lines


def scalar(text: str) -> str:
    """YAML that stands for this text, whatever it holds."""
    if re.fullmatch(r"\w(?:[\w./ -]|:(?=/))*(?<! )", text, re.ASCII) and text != "null":
        return text
    return json.dumps(CONTROL.sub("?", text), ensure_ascii=False)
