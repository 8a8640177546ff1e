"""A command was removed in the release of its package that the project requires."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext

RETIRED = {  # the package, the major version that dropped the command, and what replaces it
    "huggingface-cli": ("huggingface-hub", 1, "hf"),
    "transformers-cli": ("transformers", 5, "transformers"),
}
HELD_BACK_BY = {"huggingface-hub": ("transformers", 5)}  # whose earlier releases need a hub that has the command


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        if call.program not in RETIRED:
            continue
        package, major, successor = RETIRED[call.program]
        text = f"{context.repository.requirements}\n{context.source.text}"
        is_required = any(number >= major for sign, number in _bounds(text, package) if sign != "<")
        holder = HELD_BACK_BY.get(package)
        if _is_below(text, package, major) or (holder and not is_required and _is_below(text, *holder)):
            continue
        message = f"{call.program} does not work from {package} {major}.0 on"
        reason = ", which the project requires" if is_required else ""
        yield Fault(call.at, message + reason, f"Use {successor}.", is_required)


def _bounds(text: str, package: str) -> list[tuple[str, int]]:
    """The first sign and the major version of each bound on a package."""
    spelt = package.replace("-", "[-_]")
    bounds = re.findall(rf"{spelt}(?<![\w-]{spelt})(?:\[[\w,]*\])? *((?:[<>=~]=? *[\d.]+,? *)+)", text.lower())
    return [(sign, int(number)) for sign, number in re.findall(r"([<>=~])=? *(\d{1,9})", ",".join(bounds))]


def _is_below(text: str, package: str, major: int) -> bool:
    return any(number < major + (sign == "<") for sign, number in _bounds(text, package) if sign != ">")
