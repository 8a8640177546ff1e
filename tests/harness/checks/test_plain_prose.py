from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from doctorial.errors import Refusal
from doctorial.pages import Line, ReaderSettings
from doctorial.pages.blocks import BlockFinder
from doctorial.pages.dialects import markdown
from doctorial.pages.snippets import Includer

MARGINS = ["", "", "", "", " ", "  ", "    ", "\t", "- ", "1. ", "2. ", "> ", "-     "]
TEXTS = [
    "",
    "",
    "",
    "",
    "words",
    "words",
    "| a |",
    "# One",
    "## Two",
    "#no",
    "```bash",
    "```",
    "~~~",
    "ls",
    "---",
    "===",
]
TEXTS += [
    '=== "Tab"',
    "!!! note",
    ":::{note}",
    ":::",
    "/// note",
    "///",
    ": term",
    "[^1]: a",
    "<!-- test -->",
    "{.test}",
]


def found(texts):
    faults = []
    lines = [Line(text, Path("page.md"), number) for number, text in enumerate(texts, 1)]
    try:
        blocks = BlockFinder(Includer(ReaderSettings(), faults.append), faults).find(lines)
    except Refusal as refusal:
        return str(refusal)
    shapes = [(one.opening, one.lines, one.tags, one.heading, [tab.among.labels for tab in one.tabs]) for one in blocks]
    return shapes, [str(fault) for fault in faults]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(MARGINS), st.sampled_from(TEXTS), st.booleans()), max_size=14))
def test_stepping_over_prose_changes_nothing_that_is_found(parts):
    texts = [line for margin, text, has_gap in parts for line in [margin + text, ""][: 1 + has_gap]]
    quick = found(texts)
    markdown().block.ruler.disable("prose")
    try:
        assert found(texts) == quick
    finally:
        markdown().block.ruler.enable("prose")
