"""The reader of reStructuredText: its blocks, their lines, and its tags."""

import subprocess
import sys

import pytest

from doctorial.errors import Refusal
from doctorial.pages import is_meant_to_run, read_page
from doctorial.pages.links import links_of

LS = ".. code-block:: bash\n\n   ls\n"
TAGGED = ".. code-block:: bash\n   :class: test\n\n   ls\n"


def indent(text, by=3):
    return "".join(" " * by + line if line.strip() else line for line in text.splitlines(keepends=True))


@pytest.fixture
def read(site):
    def read(text, **files):
        for name, content in files.items():
            site.write(content, name)
        (site.root / "page.rst").write_text(text)
        return read_page(site.root / "page.rst")

    return read


def brief(page):
    return [(block.language, block.lines[0].number, block.text.rstrip("\n")) for block in page.blocks]


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        (LS, [("bash", 3, "ls")]),
        (".. CODE :: Bash\n   :number-lines:\n\n\n   ls\n", [("bash", 5, "ls")]),
        (".. sourcecode:: sh\n   :caption: A\n      long one\n\n   a \\  \n     b\n", [("sh", 5, "a \\\n  b")]),
        (".. code-block:: bash\n\n\tls\n", [("bash", 3, "ls")]),
        ("Run::\n\n  ls\n\nOr\nthis::\n\n  $ ls\n", [("", 3, "ls"), ("console", 8, "$ ls")]),
        ("Run::\n\n$ ls\n$ pwd\n\nDone.\n", [("console", 3, "$ ls\n$ pwd")]),
        (".. highlight:: sh\n\n::\n\n  ls\n\n.. code-block::\n\n  pwd\n", [("sh", 5, "ls"), ("sh", 9, "pwd")]),
        (">>> 1\n1\n\n.. testcode::\n\n   x = 1\n", [("python", 1, ">>> 1\n1"), ("python", 6, "x = 1")]),
        ("Use::\n\n  >>> 1\n", [("python", 3, ">>> 1")]),
        ("- a\n\n.. [#a] Run::\n\n     ls\n\n   Or not.\n\n" + LS, [("", 5, "ls"), ("bash", 11, "ls")]),
        (".. prompt:: bash $\n\n   ls\n", [("bash", 3, "ls")]),
        (".. prompt:: bash (a)> auto\n\n   (a)> ls\n   x\n", [("console", 3, "$ ls\nx")]),
        ("- a\n- b\n\n  #. c\n\n" + indent(LS, 5) + "- d::\n\n    pwd\n", [("bash", 8, "ls"), ("", 11, "pwd")]),
        ("- a\n\n" + LS + "\nterm\n" + indent(LS), [("bash", 5, "ls"), ("bash", 10, "ls")]),
        (".. note::\n" + indent(LS), [("bash", 4, "ls")]),
        (".. new-thing:: A title\n   :open:\n\n" + indent(LS), [("bash", 6, "ls")]),
        (".. list-table::\n\n   * - " + indent(LS, 7).lstrip(), [("bash", 5, "ls")]),
        ("+---+------+\n| a | ::   |\n|   |      |\n|   |   ls |\n+---+------+\n", [("", 4, "ls")]),
        (".. parsed-literal::\n\n   get *x* a-|V| \\\\\n\n.. |v| replace:: 1.0\n", [("", 3, "get x a-1.0 \\")]),
        (".. parsed-literal::\n\n   ls *.py | wc\n", [("", 3, "ls *.py | wc")]),
        ("..\n" + indent(TAGGED), []),
        (".. code-block:: bash\n   pip install kit\n", []),  # Sphinx shows nothing
        (".. testsetup::\n\n   x = 1\n\n.. testcode::\n   :hide:\n\n   y = 2\n", []),
        (".. raw:: html\n   :file: absent.html\n\n.. include:: <isonum.txt>\n", []),
        ("", []),
    ],
)
def test_blocks_and_their_lines(read, site, text, blocks):
    assert brief(read(text)) == blocks
    assert site.capture.readouterr() == ("", "")


def test_tags(read):
    page = read(
        f"=====\nSetup\n=====\n\n{TAGGED}\n.. code-block:: text\n   :class: expect\n\n   a\n\n"
        f"Use ``kit``\n-----------\n\n.. test: #go timeout=5s\n   exit=1\n\nRun::\n\n   false\n\n"
        f".. test only=real\n   touch a\n   touch b\n\n.. test: .cleanup\n\n{LS}\n.. test this later\n\n{LS}"
    )
    assert [block.tags and block.tags.role for block in page.blocks] == [
        "test", "expect", "test", "test", "cleanup", None
    ]  # fmt: skip
    first, _, second, hidden = page.blocks[:4]
    assert (first.heading, second.heading) == ("Setup", "Use `kit`")
    assert (second.language, second.tags.id, second.tags.timeout, second.tags.exit) == ("bash", "go", 5, 1)
    assert (hidden.hidden, hidden.tags.only, hidden.text) == (True, "real", "touch a\ntouch b\n")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        *(
            (TAGGED.replace(":class: test", slip), 1)
            for slip in (
                *(":class: tset", ":class: Test", ":classes: test", ":clas: test", ":test:", ":class:test"),
                *(":class: test timeout=5m", ":timeout: 5m", "class: test", ":class: background"),
            )
        ),
        *(
            (f"{slip}\n\n{LS}", 1)
            for slip in (
                *(".. test::", ".. Test:", ".. tset: exit=1", "..test:", "... test:", ".. test: timout=1s"),
                *(".. rst-class:: test", "<!-- test -->", "{/* test */}", "..\n   test:", ".. expect::", ".. cleanup"),
            )
        ),
        (TAGGED.replace("::", ":"), 1),
        (TAGGED.replace(":: ", "::"), 1),
        (TAGGED.replace("test\n\n", "test\n"), 1),
        (TAGGED.replace("bash\n", "bash\n\n"), 3),
        (TAGGED.replace("   :class", ":class"), 2),
        (LS.replace("bash", "bash {.test}"), 1),
        ("Words\n.. test:\n\n" + LS, 2),
        ("Words\n" + TAGGED, 3),
        ("Run::\n\n" + indent(TAGGED), 4),
        (LS + "\n   .. test:\n\n" + LS, 5),
        (".. test:\n\n" + indent(LS), 1),
        (".. test:\n\nTitle\n=====\n\n" + LS, 1),
        (".. test:\n\n.. code-block: bash\n\n   pwd\n\n" + LS, 3),
        (".. test:\n\n.. my-code:: bash\n\n   pwd\n\n" + LS, 1),
        (".. test:\n\n.. literalinclude:: absent.sh\n\n" + LS, 3),
        (".. test:\n\n.. parsed-literal::\n\n   echo |release|\n", 5),
        (".. container::\n   :class: test\n\n" + indent(LS), 1),
        (LS + "\n.. test:\n", 5),
        ("```bash {.test}\nls\n```\n", 1),
        (TAGGED + "\n.. include:: absent.rst\n", 6),
    ],
)  # fmt: skip
def test_a_tag_that_is_almost_one_is_refused(read, site, text, line):
    with pytest.raises(Refusal) as refusal:
        read(text)
    assert refusal.value.line == line
    assert "<!--" not in refusal.value.fix
    assert is_meant_to_run(site.root / "page.rst")


@pytest.mark.parametrize(
    "text",
    [
        "See :class:`test` and ``:class: test``.\n\n:class:`Test`\n",
        ".. code-block:: rst\n\n" + indent(".. test:\n\n" + TAGGED),
        ".. test:: A requirement's test\n   :id: T1\n",
        ".. code-block:: bash\n   :name: test\n   :caption: test\n   :class: no-copy\n\n   ls\n",
        ".. _test:\n\n" + LS,
        "Its output::\n\n   ... test\n   class: test\n",
    ],
)
def test_what_only_looks_like_a_tag_is_left_alone(read, text):
    assert not read(text).has_steps


def test_tabs(read):
    def tab(kind, label):
        return f".. {kind}:: {label}\n\n{indent(LS)}\n"

    page = read(
        f".. tab-set::\n\n{indent(tab('tab-item', 'A') + tab('tab-item', 'B'))}"
        f".. tabs::\n\n{indent(tab('group-tab', 'A'))}   .. code-tab:: bash With uv\n\n      ls\n\n"
        f".. tab-set-code::\n\n{indent(LS)}\n{indent(LS.replace('bash', 'sh'))}\n{LS}"
    )
    assert [[(tab.among.labels, tab.label) for tab in block.tabs] for block in page.blocks] == [
        [(["A", "B"], "A")], [(["A", "B"], "B")], [(["A", "With uv"], "A")], [(["A", "With uv"], "With uv")],
        [(["bash", "sh"], "bash")], [(["bash", "sh"], "sh")], [],
    ]  # fmt: skip


def test_includes_keep_their_own_lines(read):
    files = {"part.rst": f"{LS}\n.. cut\n\n{TAGGED}", "go.sh": "a\n# on\nb\nc\n# off\n", "x.md": "```sh\npwd\n```\n"}
    page = read(
        ".. include:: part.rst\n   :start-after: .. cut\n\n.. include:: x.md\n   :parser: myst_parser.sphinx_\n\n"
        ".. literalinclude:: /go.sh\n   :language: bash\n   :class: test\n"
        "   :start-after: # on\n   :end-before: # off\n\n"
        ".. literalinclude:: go.sh\n   :lines: 1,3-4\n",
        **files,
    )
    assert [[line.place for line in block.lines] for block in page.blocks] == [
        ["part.rst:10"], ["x.md:2"], ["go.sh:3", "go.sh:4"], ["go.sh:1", "go.sh:3", "go.sh:4"]
    ]  # fmt: skip
    assert [path.name for path in page.includes] == ["part.rst", "x.md", "go.sh"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (".. include:: ../outside.rst\n", "outside the project"),
        (".. include:: page.rst\n", "includes itself"),
        (".. include:: page.rst\n   :start-line: 0\n" * 3, "includes itself"),
        ("".join(f"{' ' * depth}a\n\n" for depth in range(60)), "nested past the limit"),
        ("".join(f"{' ' * depth}.. note::\n\n" for depth in range(60)), "nested past the limit"),
    ],
)
def test_input_past_the_limits_is_refused(read, site, text, said):
    (site.root.parent / "outside.rst").write_text(LS)
    with pytest.raises(Refusal, match=said):
        read(text)


def test_links(read):
    page = read(
        "See `the\nguide <a/\nb.html>`_, :doc:`it <../c>`, ``d <e>`_`` and f_. [g](h)\n\n.. _f: i.py\n\n"
        ".. image:: j.png\n\n.. `k <l>`_\n"
    )
    found = [(link.target, link.line.number) for link in links_of(page)]
    assert found == [("a/b.html", 2), ("../c", 3), ("i.py", 5), ("j.png", 7)]


def test_docutils_is_imported_only_for_such_a_page(site):
    site.write("```bash\nls\n```\n")
    code = "import sys; from doctorial.cli import main; main(['check', 'page.md']); sys.exit('docutils' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_update_leaves_a_table_whole(site):
    rows = [".. code-block:: console", "   :class: test", "", "   $ echo newer", "   old"]
    rule = f"+{'-' * 26}+\n"
    page = site.write(text := rule + "".join(f"| {row:25}|\n" for row in rows) + rule, "page.rst")
    assert "page.rst:6: this line is in a table" in site.run("page.rst", "--update").said
    assert page.read_text() == text
