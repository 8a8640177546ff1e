"""A reStructuredText page gets the findings of its Markdown twin, and the same fixes."""

import re
from textwrap import indent

import pytest

from doctorial.checks import check_pages
from doctorial.checks.fixes import fix_all


def twins(prose, commands):
    markdown = f"{prose}:\n\n```bash\n{commands}\n```\n"
    rst = re.sub(r"\[(.+?)\]\((.+?)\.md\)", r":doc:%\1 <\2>%", prose).replace("`", "``").replace("%", "`")
    rst = re.sub(r"<!-- (.*) -->", r".. \1", rst)
    code = indent(commands, "   ")
    return markdown, f"{rst}:\n\n.. code-block:: bash\n\n{code}\n", f".. highlight:: bash\n\n{rst}::\n\n{code}\n"


@pytest.mark.parametrize(
    ("prose", "commands", "is_found"),
    [
        ("Run", 'gsutil ls "gs://$BUCKET"', True),
        ("Set `BUCKET` to yours", 'gsutil ls "gs://$BUCKET"', False),
        ("First follow [the setup](setup.md)", 'gsutil ls "gs://$BUCKET"', False),
        ("Run", "python tools/fit.py", True),
        ("Create `tools/fit.py`, and run", "python tools/fit.py", False),
        ("Run", 'echo "open', True),
        ("<!-- doctorial: ignore unbalanced-quotes -->\n\nRun", 'echo "open', False),
        ("<!-- doctorial: ignore nothing -->\n\nRun", "ls", True),
        ("Wrong", "ls \u201ca b\u201d", True),
    ],
)
def test_the_same_findings(repo, prose, commands, is_found):
    found, setup = [], twins("Run", "export BUCKET=a")
    for suffix, text, first in zip((".md", ".rst", ".rst"), twins(prose, commands), setup, strict=True):
        for old in repo.root.glob("docs/*"):
            old.unlink()
        repo.write({f"docs/page{suffix}": text, f"docs/setup{suffix}": first, "tools/other.py": ""})
        findings = check_pages([repo.page.with_suffix(suffix)], repo.root)
        found.append([(one.rule, one.severity, bool(one.edits)) for one in findings])
    assert found[0] == found[1] == found[2]
    assert bool(found[0]) == is_found


@pytest.mark.parametrize(
    "shown",
    [".. code-block:: python\n   :caption: ``fit.py``\n\n   x = 1\n", "``fit.py``\n\n.. code:: python\n\n   x = 1\n"],
)
def test_a_file_that_the_page_shows_is_not_missing(repo, shown):
    repo.write({"docs/page.rst": f"{shown}\nRun::\n\n   python tools/fit.py\n", "tools/other.py": ""})
    assert check_pages([repo.root / "docs/page.rst"], repo.root) == []


def test_a_lost_include_is_a_warning_since_sphinx_may_write_it(repo):
    repo.write({"docs/page.rst": ".. include:: generated/table.rst\n"})
    assert repo.brief(check_pages([repo.root / "docs/page.rst"], repo.root), 0) == "invalid-page:1?"


def test_fixes_keep_every_other_byte(repo):
    table = "+------------+\r\n| ::         |\r\n|            |\r\n|   ls \u201ca b\u201d |\r\n+------------+\r\n"
    text = f"- Run::\r\n\r\n\tls \u201ca b\u201d \\  \r\n\t  -l\r\n\r\n{table}"
    page = repo.root / "page.rst"
    page.write_bytes(text.encode())
    fixed, left = fix_all(lambda: check_pages([page], repo.root))
    assert page.read_bytes().decode() == text.replace("\u201ca b\u201d", '"a b"', 1)
    assert (repo.brief(fixed, 0), repo.brief(left, 0)) == ("curly-quotes:3", "curly-quotes:9")
