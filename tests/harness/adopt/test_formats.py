"""`init` on reStructuredText and MDX."""

import io

import pytest
from sphinx.application import Sphinx

from doctorial.pages import read_page

RST = """\
Title
=====
{}Make a
folder::

   mkdir out

{}.. _look:

.. code-block:: bash

   ls out

See :ref:`this <look>`.

1. Wait.

   {}.. code:: console

      $ echo 12
      12

2. Then::

      ls -l out
"""


def tagged(site, name):
    outcome = site.command("init", "--write", "--no-baseline")
    assert outcome.status == 0, outcome.said
    return (site.root / name).read_text(), outcome.said


def test_rst_gets_comments_and_still_builds_in_sphinx(site):
    site.write("", "pyproject.toml")
    page = site.write(RST.format("", "", ""), "docs/index.rst")
    text, said = tagged(site, "docs/index.rst")
    assert text == RST.format(".. test\n\n", ".. test\n\n", ".. test: tolerance=any\n\n   ")
    assert "docs/index.rst:24: left alone: no tag fits above it" in said

    page.write_text(f"{text}\n.. test\n   hidden\n\n.. code-block:: bash\n   :class: test cleanup\n\n   rmdir out\n")
    assert sum(block.is_run for block in read_page(page).blocks) == 5
    out, warnings = site.root.parent / "built", io.StringIO()
    Sphinx(page.parent, None, out, out / "trees", "text", status=None, warning=warnings).build()
    assert "index.rst" not in warnings.getvalue()
    built = (out / "index.txt").read_text()
    assert "mkdir out" in built
    assert "test" not in built
    assert "hidden" not in built


@pytest.mark.parametrize(("beside", "tag"), [("a.txt", "{/* test */}"), ("_toctree.yml", "<!-- test -->")])
def test_mdx_gets_the_comments_of_its_site(site, beside, tag):
    site.write("", "pyproject.toml")
    site.write("", f"docs/{beside}")
    form = "# Title\n\n{}```bash\nmkdir out\n```\n\n- Look:\n  {}```bash title=a\n  ls out\n  ```\n"
    page = site.write(form.format("", ""), "docs/page.mdx")
    assert tagged(site, "docs/page.mdx")[0] == form.format(f"{tag}\n", f"{tag}\n  ")
    assert [block.is_run for block in read_page(page).blocks] == [True, True]


def test_a_notebook_is_not_tagged(site):
    site.write("", "pyproject.toml")
    site.write("{}", "docs/a.ipynb")
    assert "cannot be tagged" in site.command("init", "docs/a.ipynb").said
