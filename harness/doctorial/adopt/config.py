"""Writes the proposed `doctorial.yaml`."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial.adopt.rehearsal import Rehearsal
from doctorial.adopt.values import Proposed
from doctorial.config import CONFIG_VERSION
from doctorial.reports.text import CONTROL

REHEARSAL = "rehearsal"
ORIGINS = {"cluster": "the emulated cluster's", "example": "the page's example", "dummy": "a dummy", "guess": "A GUESS"}


def to_config(values: Mapping[str, Proposed], rehearsal: Rehearsal, installing: Sequence[Path], root: Path) -> str:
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
    if installing:
        lines += [
            "",
            "pages:",
            "  # These run the project's code. Keep a line only if its page has readers install the project first.",
        ]
        lines += [f"  {line}" for line in installed_lines(installing, root)]
    return "".join(f"{line}\n" for line in lines)


def installed_lines(pages: Sequence[Path], root: Path) -> list[str]:
    return [f'{scalar(page.relative_to(root).as_posix())}: {{installed: ["."]}}' for page in pages]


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
