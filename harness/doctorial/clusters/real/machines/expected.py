"""The machines that a page's commands spell out, for the preview. Runs nothing."""

import re
from typing import NamedTuple

from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.commands.words import without_holes
from doctorial.syntax import parse
from doctorial.tools.parser import Parsed
from doctorial.tools.tool import total_chips
from doctorial.tools.tpus import chips_in

# By the command's words, joined by spaces.
UNSIZED = {
    r"gcloud (alpha |beta )?compute instances create": "a VM",
    r"gcloud (alpha |beta )?container clusters create|xpk cluster create": "a GKE cluster",
    r"gcloud (alpha |beta )?container node-pools create": "a node pool",
    r"ray up\b|(python\S* -m )?trainer\.cluster\b.* (re)?start-cluster": "a Ray cluster",
}
SIZED = {("tpu-vm", "create"): "the TPU VM", ("queued-resources", "create"): "the queued resource"}


class Order(NamedTuple):
    what: str
    chips: int | None  # None where only the run will show


def order_in(call: Call) -> Order | None:
    parsed = call.invocation.parsed if call.invocation else None
    if parsed and parsed.on("--help"):
        return None
    if parsed and (noun := SIZED.get(parsed.path[-2:])):
        return Order(f'{noun} "{without_holes("".join(parsed.arguments[:1]))}"', _chips(parsed, call))
    line = " ".join([call.program, *call.texts[1:]])
    return next((Order(what, None) for form, what in UNSIZED.items() if re.match(form, line)), None)


def _chips(parsed: Parsed, call: Call) -> int | None:
    # With --type, a topology gives the size.
    size = "" if any(text.startswith("--type") for text in call.texts) else parsed.value("--accelerator-type")
    return None if HOLE in size else total_chips(chips_in(size), parsed.value("--node-count") or "1")


def hides_ray(call: Call, statement: str) -> bool:
    """Whether it starts a Ray cluster with a PYTHONPATH that lacks the hook. That is put back between statements."""
    if not (order := order_in(call)) or order.what != "a Ray cluster":
        return False
    before = (node for node in parse(statement).walk() if node.start < call.lineage[0].node.end)
    words = (statement[node.start : node.end] for node in before if node.kind in ("assignment", "word"))
    return any(word.startswith("PYTHONPATH=") and not re.search(r"\$\{?PYTHONPATH", word) for word in words)
