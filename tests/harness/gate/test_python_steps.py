"""A page depends on what its Python blocks import and read."""

import pytest


@pytest.mark.parametrize(("changed", "selected"), [("kit.py", ["a.md"]), ("rows.csv", ["a.md"]), ("idle.py", [])])
def test_a_change_selects_the_page_whose_python_needs_it(repository, changed, selected):
    for name in ("kit.py", "rows.csv", "idle.py"):
        repository.write("", name)
    blocks = (
        "python {.test}\nimport kit\nn = <STEPS>",
        "pycon {.test}\n>>> open('rows.csv')\n<file>",
        "python\nimport idle",
    )
    repository.write("".join(f"```{block}\n```\n\n" for block in blocks), "a.md")
    repository.branch()
    repository.edit(changed)
    assert repository.selected("a.md") == selected
