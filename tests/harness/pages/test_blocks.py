import textwrap

import pytest

from doctorial.errors import Refusal
from doctorial.pages import ReaderSettings, read_page, with_required_pages

STEP = "```bash {.test}\nrun # here\n```"


def indented(text, margin="    "):
    return textwrap.indent(text, margin, lambda _: True)


PLACES = {
    "list": f"1. Do:\n\n{indented(STEP, '   ')}",
    "list, as mkdocs indents it": f"- a\n\n    - b\n\n{indented(STEP, ' ' * 8)}",
    "list, over-indented": f"- a\n\n{indented(STEP, ' ' * 6)}",
    "quote": indented(STEP, "> "),
    "admonition": f'!!! note "Careful"\n\n\n\n{indented(STEP)}',
    "admonition after a paragraph": f"Text\n!!! tip\n{indented(STEP)}",
    "collapsed admonition": f'???+ info inline end "More"\n\n{indented(STEP)}',
    "tab-indented admonition": f"!!! note\n\n{indented(STEP, chr(9))}",
    "tab in an admonition in a list": "1. a\n\n" + indented("!!! note\n\n" + indented(f'=== "A"\n\n{indented(STEP)}')),
    "html": f"<details>\n<summary>More</summary>\n{STEP}\n</details>",
    "definition": f"Term\n:   Meaning\n\n{indented(STEP)}",
    "footnote": f"[^1]: Note\n\n{indented(STEP)}",
    "pymdownx block": f"/// details | More\n    type: tip\n\n{STEP}\n///",
    "myst backtick directive": f"````{{note}}\n:class: dropdown\n\n{STEP}\n````",
    "myst colon directive": f"::::{{grid}}\n:::{{card}} Title\n{STEP}\n:::\n::::",
    "myst tab set": f"::::{{tab-set}}\n:::{{tab-item}} A\n:sync: a\n{STEP}\n:::\n::::",
    "myst code block": "```{code-block} bash\n:class: test\n:linenos:\n\nrun # here\n```",
    "tildes and capitals": "~~~~ BASH { .test .annotate title='a b' }\nrun # here\n~~~~",
    "language as a class": "```{.sh .test}\nrun # here\n```",
    "comment tag on a fence": "<!-- test: #id timeout=1m -->\n```shell\nrun # here\n```",
    "comment tag on indented code": "<!-- test: -->\n\n    run # here",
    "hidden step in a list": "- a\n\n  <!-- test\n  run # here\n  -->",
    "after front matter": f"---\ntitle: x\n---\n{STEP}",
    "after a rule": f"---\n{STEP}\n\n---",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_block_is_found_with_its_true_line(site, place):
    (site.root / "page.md").write_text(PLACES[place])
    [block] = [block for block in read_page(site.root / "page.md").blocks if block.tags]
    number = next(n for n, line in enumerate(PLACES[place].split("\n"), 1) if "# here" in line)
    assert [(line.text, line.number) for line in block.lines] == [("run # here", number)]


@pytest.mark.parametrize(
    "text",
    [
        f"````markdown\n{STEP}\n````",
        f"<!--\n{STEP}\n-->",
        "<!-- test this later -->\n```bash\nrun\n```",
        "Write `<!-- test: -->` or ```` ```bash {.test} ````.",
        '```bash title="test it"\nrun\n```',
        "```text {.no-copy .text}\nrun\n```",
    ],
)
def test_examples_and_remarks_are_not_steps(site, text):
    assert not read_page(site.write(text)).has_steps


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("```bash {.tset}\n```", 1, "Did you mean .test?"),
        ("```bash {.Test}\n```", 1, "Did you mean .test?"),
        ("```bash {.tests}\n```", 1, "Did you mean .test?"),
        ("```bash {test}\n```", 1, "Did you mean .test?"),
        ("```bash {.clean-up}\n```", 1, "Did you mean .cleanup?"),
        ("```text {.expected}\n```", 1, "Did you mean .expect?"),
        ("```bash test\n```", 1, "outside the braces"),
        ("```bash .test\n```", 1, "outside the braces"),
        ('```bash title="x" {.test}\n```', 1, "outside the braces"),
        ("```bash {.test\n```", 1, "outside the braces"),
        ("```bash {.background}\n```", 1, "Add .test"),
        ("```bash {timeout=1s}\n```", 1, "Add .test"),
        ("```bash {.test timout=1s}\n```", 1, "Did you mean timeout?"),
        ("```bash {.test timeout=90}\n```", 1, "with its unit"),
        ("```bash {.test exit=one}\n```", 1, "0 to 255"),
        ("```bash {.test only=emulator}\n```", 1, "Did you mean emulated?"),
        ("```bash {.test answers=y}\n```", 1, "prompt => reply"),
        ("```bash {.test ready=up}\n```", 1, ".background"),
        ("```bash {.test tolerance=5%}\n```", 1, ".expect"),
        ("```bash {.test .expect}\n```", 1, "do not go together"),
        ("```ruby {.test}\n```", 1, "cannot be run"),
        ("```bash {.test #a}\n```\n```bash {.test #a}\n```", 3, "line 1"),
        ("```bash {.test}\nrun", 1, "never closed"),
        (f"```bash\nrun\n\n{STEP}", 1, "swallows"),
        (f"Text\n{indented(STEP)}", 2, "not every renderer"),
        ("<!-- test: exit=1 -->\n\n# Heading", 1, "no code block"),
        ("<!-- tset: exit=1 -->\n```bash\n```", 1, "Did you mean <!-- test"),
        ("<!-- test\nrun", 1, "belongs to no block"),
        ("```bash\nrun\n```\n{: .test}", 4, "belongs to no block"),
        ('=== "A"\n\n=== "A"\n', 3, "already has a tab"),
        ("---\ntutorial:\n  require: [a.md]\n---", 3, "Did you mean requires?"),
        ("---\ntutorail:\n  requires: [a.md]\n---", 2, "Did you mean tutorial?"),
        ("---\ntutorial:\nrequires: [a.md]\n---", 3, "Indent it"),
        ("---\ntutorial:\n\ttimeout: 1m\n---", 3, "not tabs"),
        ("---\ntutorial:\n  vars: {A: 1}\n---", 3, "default: VALUE"),
        ("---\ntutorial:\n  timeout: 1m\n  timeout: 2m\n---", 4, "already given"),
        ("---\ntutorial:\n  requires: [a.md]\n\n# Title", 1, "never closed"),
        ('\n--8<-- "missing.md"', 2, "was not found"),
        ('--8<-- "page.md"', 1, "includes itself"),
        ("> " * 200 + "a", 1, "limit"),
        ("".join(f"{'    ' * depth}!!! note\n" for depth in range(60)), 42, "limit"),
        ("---\ntutorial: " + "[" * 5000 + "\n---", 2, "limit"),
    ],
)
def test_a_slip_is_refused_at_its_line_with_the_fix(site, text, line, words):
    (site.root / "page.md").write_text(text)
    with pytest.raises(Refusal) as refusal:
        read_page(site.root / "page.md")
    assert str(refusal.value).startswith(f"page.md:{line}: ")
    assert words in str(refusal.value)


def test_a_lenient_reading_collects_faults_and_keeps_the_blocks(site):
    faults = []
    page = read_page(site.write("```bash {.tset}\na\n```\n```bash test\nb\n```"), faults=faults)
    assert ([block.text for block in page.blocks], [fault.line for fault in faults]) == (["a\n", "b\n"], [1, 4])


def test_an_alias_bomb_is_refused(site):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))
    with pytest.raises(Refusal, match="fewer aliases"):
        read_page(site.write(f"---\na0: &a0 x\n{levels}tutorial: {{}}\n---"))


def test_an_include_bomb_and_a_huge_page_are_refused(site):
    for level in range(12):
        site.write(f'--8<-- "{level + 1}.md"\n' * 10, f"{level}.md")
    site.write("end", "12.md")
    with pytest.raises(Refusal, match="limit"):
        read_page(site.root / "0.md")
    with pytest.raises(Refusal, match="limit of 4 MiB"):
        read_page(site.write("a" * 5_000_000))


def test_included_lines_keep_their_own_file_and_number(site):
    site.write("zero\n# --8<-- [start:mid]\none\n# --8<-- [end:mid]\ntwo\n", "parts/run.sh")
    site.write(f"Intro\n\n{STEP}\n", "parts/more.md")
    page = """
        ```bash {.test}
        --8<-- "run.sh:mid"
        --8<-- "run.sh:5:5"
        ;--8<-- "shown"
        ```

        !!! note

            --8<--
            more.md
            --8<--

        ```{include} parts/more.md
        :start-after: Intro
        ```
    """
    blocks = read_page(site.write(page), ReaderSettings((site.root / "parts",))).blocks
    assert [(line.text, line.path.name, line.number) for block in blocks for line in block.lines] == [
        ("one", "run.sh", 3),
        ("two", "run.sh", 5),
        ('--8<-- "shown"', "page.md", 4),
        ("run # here", "more.md", 4),
        ("run # here", "more.md", 4),
    ]


def test_required_pages_come_first_and_once_and_a_circle_is_refused(site):
    for name, wanted in {"page": "a.md, b.md", "a": "base.md", "b": "base", "base": ""}.items():
        site.write(f"---\ntutorial:\n  requires: [{wanted}]\n---", f"{name}.md")
    page = read_page(site.root / "page.md")
    assert [found.path.stem for found in with_required_pages(page)] == ["base", "a", "b", "page"]
    site.write("---\ntutorial:\n  requires: [page.md]\n---", "base.md")
    with pytest.raises(Refusal, match=r"page\.md -> a\.md -> base\.md -> page\.md"):
        with_required_pages(page)
