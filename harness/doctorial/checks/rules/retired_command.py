"""A command was removed in the release of its package that the project requires."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext

RETIRED = {  # the package, the major version that dropped the command, and what replaces it
    "huggingface-cli": ("huggingface-hub", 1, "hf"),
    "transformers-cli": ("transformers", 5, "transformers"),
}


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        if call.program not in RETIRED:
            continue
        package, major, successor = RETIRED[call.program]
        spelt = package.replace("-", "[-_]")
        text = f"{context.repository.requirements}\n{context.source.text}"
        bounds = re.findall(rf"(?<![\w-]){spelt}(?:\[[\w,]*\])? *((?:[<>=~]=? *[\d.]+,? *)+)", text, re.IGNORECASE)
        limits = [(sign, int(number)) for sign, number in re.findall(r"([<>=~])=? *(\d{1,9})", ",".join(bounds))]
        if any(number < major + (sign == "<") for sign, number in limits if sign != ">"):
            continue  # the project holds the package back
        is_required = any(number >= major for sign, number in limits if sign != "<")
        message = f"{call.program} does not work from {package} {major}.0 on"
        reason = ", which the project requires" if is_required else ""
        yield Fault(call.at, message + reason, f"Use {successor}.", is_required)
