"""A tag that is almost one is refused, and a page that only speaks of tags is not."""

import textwrap

import pytest

from doctorial.errors import Refusal
from doctorial.pages import is_meant_to_run, read_page

PLAIN = "```bash\nmake\n```"
STEP = "```bash {.test}\nmake\n```"


def indented(text, margin="    "):
    return textwrap.indent(text, margin)


def read(site, text):
    """Under some prose, which the reader steps over without parsing it."""
    (site.root / "page.md").write_text(f"# Title\n\nWords.\n\n{text}\n")
    return read_page(site.root / "page.md")


COMMENTS = [
    "<!--- test --->",
    "<!--- test: exit=1 -->",
    "<!---test--->",
    "<!-- test --->",
    "<!-- Test -->",
    "<!-- TEST: #build -->",
    "<!-- tests -->",
    "<!-- tests: retry=1s -->",
    "<!-- tets: -->",
    "<!-- testing: exit=1 -->",
    "<!-- .test -->",
    "<!-- {.test} -->",
    "<!-- test; exit=1 -->",
    "<!-- test, exit=1 -->",
    "<!-- test timout=1s -->",
    "<!-- test skip -->",
    "<!-- test cleanup -->",
    "<!-- cleanup -->",
    "<!-- expect: order=any -->",
    "<!-- doctorial: test -->",
    "<!--\ntest: exit=1\n-->",
    "<!-- test ->",
    "<!-- test -- >",
    "<!- test -->",
    "<-- test: exit=1 -->",
    "<!\u2014 test \u2014>",
    "{/* test: exit=1 */}",
    "[//]: # (test)",
    "% test: exit=1",
    "{.test}",
    "Build it: <!-- test -->",
]
BLOCKS = [
    indented(STEP),
    indented(STEP, "\t"),
    indented(f"Some output\n\n{STEP}"),
    indented(STEP.replace("test", "tset")),
    indented(f"<!-- test -->\n{PLAIN}"),
    f"1. Build\n\n{indented(STEP, ' ' * 8)}",
    f"<details>\n\n{indented(STEP)}\n\n</details>",
    f"{PLAIN}\n{{: .test}}",
    f"{PLAIN}\n{{:.test #id}}",
    f"{PLAIN}\n{{: #id .cleanup }}",
    f"{PLAIN} {{.test}}",
    f"{PLAIN}\n\n<!-- test -->",
    f"<!-- test ->\n{PLAIN}\n\n<!-- a remark -->",
    f"<!-- test\n{PLAIN}\n\n<!-- a remark -->",
    "<!--- test --->\n\n    make",
    "<!--- test\nmake\n--->",
    "<!-- Test\nmake\n-->",
    "<!-- Test:\nmake\n-->",
    f"<!-- Test:\n{STEP}\n-->",
    f"<!-- test:\n{PLAIN}\n-->",
    f"<!-- Test: exit=1\n{PLAIN}\n-->",
    f"<!-- Test:\n{PLAIN}\n\n<!-- a remark -->",
    f"<!-- Test:\n{PLAIN}\n\n```mermaid\na --> b\n```",
    "``bash {.test}\nmake\n``",
    "'''bash {.test}\nmake\n'''",
    "Build it: ```bash {.test}\nmake\n```",
    "```bash {.test} make```",
    "```\nbash {.test}\nmake\n```",
    "```bash\n{.test}\nmake\n```",
    "```bash\n<!-- test -->\nmake\n```",
    f"```bash\nls\n\n<!-- test -->\n{PLAIN}",
    f"```text\nout\n\n<!-- test -->\n{PLAIN}",
    f"````bash\nls\n```\n\n{STEP}\n\n````text\nout\n````",
    "```bash {{.test}}\nmake\n```",
    "```bash {,test}\nmake\n```",
    '```bash {class="test"}\nmake\n```',
    "```bash {test=true}\nmake\n```",
    '```bash {skip="slow"}\nmake\n```',
    "```{bash} {.test}\nmake\n```",
    "```{code-block} bash\n:class: .test\n\nmake\n```",
    "```{code-block} bash\n:tags: [test]\n\nmake\n```",
    "```{eval-rst}\n.. code-block:: bash\n   :class: test\n\n   make\n```",
]


@pytest.mark.parametrize("text", [*(f"{comment}\n{PLAIN}" for comment in COMMENTS), *BLOCKS])
def test_a_slip_is_refused_though_it_is_the_only_tag(site, text):
    with pytest.raises(Refusal) as refusal:
        read(site, text)
    assert refusal.value.line >= 5
    assert refusal.value.fix
    assert is_meant_to_run(site.root / "page.md")


@pytest.mark.parametrize(
    "text",
    [
        f"````markdown\n{indented(STEP)}\n\n<!--- test --->\n{PLAIN}\n{{: .test}}\n````",
        f"~~~\n<!-- test -->\n{PLAIN}\n~~~",
        indented(f"````markdown\n{STEP}\n````"),
        "```html\n<!-- test: exit=1 -->\n```",
        "```css\n.test { color: red }\n```",
        "```python {test=true}\nprint()\n```",
        f"````bash\ncat > page.md <<'END'\n{STEP}\nEND\n````",
        "Add `{.test}`, or `` `<!-- test -->` ``, or write `<!-- test:\nexit=1 -->`.",
        "Add <code>{.test}</code> to a fence, or &lt;!-- test --&gt; or \\<!-- test --> above it.",
        "Start it with ```` ```bash {.test} ````",
        "| `{.test}` | Runs it |\n| `<!--- test --->` | A slip |",
        "Run `python -m pkg.test`, and see example.test for more.",
        "<!-- Tests -->\n## Tests",
        "<!-- cleanup -->\nRemove it all.",
        f"<!-- Test: does this still work? -->\n{PLAIN}",
        f"<!-- testing on a v5p takes an hour -->\n{PLAIN}",
        f"<!-- text -->\n{PLAIN}",
        f"<!-- tests-start -->\n{PLAIN}",
        f"<!-- expected to fail on macOS -->\n{PLAIN}",
        "a <- test",
    ],
)
def test_examples_and_remarks_are_left_alone(site, text):
    assert not read(site, text).has_steps
    assert not is_meant_to_run(site.root / "page.md")


@pytest.mark.parametrize("section", [f"<!-- Test:\n\n{PLAIN} -->", f"<!-- Testing\nTry this.\n\n{PLAIN}\n\n-->"])
def test_a_comment_may_hide_a_section_only_on_a_page_with_no_tags(site, section):
    assert not read(site, f"{section}\n\n{PLAIN}").has_steps
    assert not is_meant_to_run(site.root / "page.md")
    for text in (f"{section}\n\n{STEP}", f"{STEP}\n\n{section}"):
        with pytest.raises(Refusal, match="unknown comment tag"):
            read(site, text)


def test_a_remark_above_a_tagged_block_is_only_a_remark(site):
    assert read(site, f"<!-- Test -->\n{STEP}\n\n<!-- cleanup -->\n```bash {{.cleanup}}\nrm x\n```").has_steps


def test_an_indented_step_may_write_a_tagged_page(site):
    script = f"cat > page.md <<'END'\n{STEP}\nEND"
    [block] = read(site, f"<!-- test -->\n\n{indented(script)}").blocks
    assert block.tags.role == "test"


def test_a_page_that_cannot_be_read_counts_only_if_it_has_a_tag(site):
    for name, text in {"notes.md": PLAIN, "guide.md": STEP}.items():
        (site.root / name).write_bytes(b"caf\xe9\n\n" + text.encode())
    assert [is_meant_to_run(site.root / name) for name in ("notes.md", "guide.md")] == [False, True]


@pytest.mark.parametrize("info", ["python test.py", "bash cleanup.sh", "bash:test.sh", "sh tests/run.sh"])
def test_a_file_name_after_the_language_is_no_tag(site, info):
    assert not read(site, f"```{info}\nmake\n```").has_steps


@pytest.mark.parametrize(
    ("tags", "fix"),
    [("#test", "Write .test"), (": .test", "Leave out the colon"), (".test skip=needs a GPU", "straight quotes")],
)
def test_a_slip_in_the_braces_is_told_its_own_fix(site, tags, fix):
    with pytest.raises(Refusal, match=fix):
        read(site, f"```bash {{{tags}}}\nmake\n```")
