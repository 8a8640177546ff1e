"""A command was removed in the release of its package that the project requires."""

from __future__ import annotations

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.subject import Subject

RETIRED = {  # the package, the major version that dropped the command, and what replaces it
    "huggingface-cli": ("huggingface-hub", 1, "hf"),
    "transformers-cli": ("transformers", 5, "transformers"),
}


def check(subject: Subject) -> Iterator[Fault]:
    for call in subject.calls:
        if call.program not in RETIRED:
            continue
        package, major, successor = RETIRED[call.program]
        spelt = package.replace("-", "[-_]")
        text = f"{subject.repository.requirements}\n{subject.source.text}"
        bounds = re.findall(rf"(?<![\w-]){spelt}(?:\[[\w,]*\])? *((?:[<>=~]=? *[\d.]+,? *)+)", text, re.IGNORECASE)
        limits = [
            (sign, int(number)) for bound in bounds for sign, number in re.findall(r"([<>=~])=? *(\d{1,9})", bound)
        ]
        if any(number < major + (sign == "<") for sign, number in limits if sign != ">"):
            continue  # the project holds the package back
        is_required = any(number >= major for sign, number in limits if sign != "<")
        message = f"{call.program} does not work from {package} {major}.0 on"
        yield Fault(call.at, message + ", which the project requires" * is_required, f"Use {successor}.", is_required)
