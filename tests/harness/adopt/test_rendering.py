"""A page renders the same after `init`, but for comments, a class that no theme styles, and highlighting."""

import itertools
import re
import textwrap

import markdown
import pytest
from markdown_it import MarkdownIt

from doctorial.pages import read_page

EXTENSIONS = ["attr_list", "md_in_html", "admonition", "def_list", "meta", "pymdownx.details", "pymdownx.superfences"]


def mkdocs(text):
    return markdown.markdown(text, extensions=[*EXTENSIONS, "pymdownx.tabbed", "pymdownx.blocks.tab"])


def commonmark(text):
    return MarkdownIt().render(text)


def github(text):
    cmark = pytest.importorskip("cmarkgfm")
    return cmark.github_flavored_markdown_to_html(text, options=cmark.Options.CMARK_OPT_UNSAFE)


def myst(text):
    parser = pytest.importorskip("myst_parser.docutils_").Parser()
    from docutils.core import publish_parts

    settings = {"myst_enable_extensions": ["colon_fence", "deflist"], "report_level": 5}
    return publish_parts(text, parser=parser, writer="html5", settings_overrides=settings)["html_body"]


def seen(html):
    html = re.sub(r"<!--.*?-->", "", html, flags=re.DOTALL)
    html = re.sub(r'class="[^"]*"', lambda found: re.sub(r"\b(?:test|cleanup) ", "", found[0]), html)
    pieces = re.split(r"(<pre.*?</pre>)", html, flags=re.DOTALL)
    return [piece if index % 2 else re.sub(r"\s*\n\s*", "", piece) for index, piece in enumerate(pieces)]


def within(before, margin, after=""):
    return lambda fence: before + textwrap.indent(fence, margin, lambda _: True) + after


EVERY = (mkdocs, commonmark, github, myst)
PLACES = {
    "top level": (within("Run:\n\n", ""), EVERY),
    "right after a paragraph": (within("Run:\n", "", "More.\n"), EVERY),
    "after a list": (within("- a\n- b\n\n", "", "\n- c\n"), EVERY),
    "tight list": (within("- a\n", "  ", "- b\n"), EVERY),
    "loose list": (within("1. a\n\n", "    ", "\n2. b\n"), EVERY),
    "nested list": (within("- a\n    - b\n\n", "        ", "\n- c\n"), EVERY),
    "quote": (within("> a\n>\n", "> "), EVERY),
    "details": (within('<details markdown="1">\n<summary>a</summary>\n\n', "", "\n</details>\n"), EVERY),
    "after a target": (within("(here)=\n\n", ""), EVERY),
    "admonition": (within("!!! note\n\n", "    "), (mkdocs,)),
    "tab": (within('=== "A"\n\n    a\n\n=== "B"\n\n', "    "), (mkdocs,)),
    "block tab": (within("/// tab | A\na\n///\n\n/// tab | B\n\n", "", "///\n"), (mkdocs,)),
    "directive": (within(":::{note}\n", "", ":::\n"), EVERY),
    "spaced directive": (within("````{note}\n\n", "", "````\n"), (myst,)),
}
FENCES = ["```bash", "~~~ sh", '```bash title="A b" linenums="1"', "```bash {.no-copy}"]


def adopt(site, text):
    page = site.write(text, "docs/page.md")
    assert site.command("init", "--write", "--no-baseline").status == 0
    return page


@pytest.mark.parametrize(("place", "fence"), list(itertools.product(PLACES, FENCES)))
def test_tags_are_invisible(site, place, fence):
    put, renderers = PLACES[place]
    block = f"{fence}\nmkdir $FOLDER\n{fence[:3]}\n"
    before = f"# Title\n\nSet `FOLDER` first.\n\n{put(block)}\nEnd.\n\n```bash\nrm -r $FOLDER\n```\n"
    page = adopt(site, before)
    tagged = [(block.tags.role, block.hidden) for block in read_page(page).blocks if block.tags]
    assert tagged == [("test", False), ("cleanup", False)]
    for render in renderers:
        assert seen(render(page.read_text())) == seen(render(before)), render.__name__


@pytest.mark.parametrize(
    "text",
    [
        "```bash\nls\n```\n",
        "Run:\n\n    ls -l\n\nEnd.\n",
        "Run:\n\n```\nls -l\n```\n",
        "Run:\n\n```console\n$ echo a\na\n```\n",
        "Run:\n\n```bash showLineNumbers\nls\n```\n",
        "Run:\n\n```{code} bash\nls\n```\n",
        "- a\n\n    ```{.bash .no-copy}\n    ls\n    ```\n",
    ],
)
def test_other_kinds_of_block_are_tagged_unseen(site, text):
    page = adopt(site, text)
    assert read_page(page).has_steps
    for render in EVERY:
        assert seen(render(page.read_text())) == seen(render(text)), render.__name__


@pytest.mark.parametrize("place", ["tight list", "loose list", "quote", "admonition"])
@pytest.mark.parametrize(("text", "language"), [("ls -l", "bash"), ("$ echo a\na", "console")])
def test_a_nested_fence_with_no_language_renders_as_if_it_had_one(site, place, text, language):
    put, renderers = PLACES[place]
    page = adopt(site, put(f"```\n{text}\n```\n"))
    assert read_page(page).has_steps
    for render in renderers:
        assert seen(render(page.read_text())) == seen(render(put(f"```{language}\n{text}\n```\n"))), render.__name__


NOT_FOR_MKDOCS = [
    "- a\n\n      ls -l\n",
    "- ```bash\n  ls\n  ```\n",
    "Run:\n  ```bash\nls\n```\n",
    "- a\n\n  b\n\n    ```bash\n    ls\n    ```\n",
    "- a\n\n  ```bash\n  docker run -it image bash\n  ```\n\n- In a new terminal:\n\n   ```bash\n  ls\n  ```\n",
]


@pytest.mark.parametrize("text", NOT_FOR_MKDOCS)
def test_a_block_whose_tag_only_mkdocs_would_show_is_tagged_on_other_sites(site, text):
    page = adopt(site, text)
    assert all(block.tags for block in read_page(page).blocks)
    for render in (commonmark, github, myst):
        assert seen(render(page.read_text())) == seen(render(text)), render.__name__


@pytest.mark.parametrize("text", NOT_FOR_MKDOCS[:4])
def test_a_block_that_cannot_be_tagged_unseen_is_left(site, text):
    site.write("site_name: a\n", "mkdocs.yml")
    assert adopt(site, text).read_text() == text


@pytest.mark.parametrize("config", ["mkdocs.yml", "docs/_config.yml"])
def test_no_line_moves_unless_the_site_might_print_the_braces(site, config):
    text = "Run:\n\n```bash\nls\n```\n"
    assert adopt(site, text).read_text() == text.replace("bash", "bash {.test}")
    site.write("site_name: a\n", config)
    tagged = adopt(site, text).read_text()
    assert tagged == text.replace("```bash", "<!-- test -->\n\n```bash")
    assert seen(markdown.markdown(tagged, extensions=["fenced_code"])) == seen(
        markdown.markdown(text, extensions=["fenced_code"])
    )


def test_the_comparison_notices_a_comment_in_the_wrong_place():
    loose, tight = "- a\n\n    ```bash\n    ls\n    ```\n", "- a\n  ```bash\n  ls\n  ```\n- b\n"
    assert seen(mkdocs(loose.replace("```bash", "<!-- test -->\n    ```bash"))) != seen(mkdocs(loose))
    assert seen(commonmark(tight.replace("```bash", "<!-- test -->\n\n  ```bash"))) != seen(commonmark(tight))


@pytest.mark.parametrize("place", ["top level", "loose list"])
def test_a_tag_with_options_is_invisible(site, place):
    before = PLACES[place][0]("```bash\nsudo ls\ngcloud auth configure-docker\n```\n")
    after = adopt(site, before).read_text()
    assert "answers=" in after and "only=emulated" in after
    for render in EVERY:
        shown = re.sub(r' (?:answers="[^"]*"|only="emulated")', "", render(after))  # mkdocs keeps them as attributes
        assert seen(shown) == seen(render(before)), render.__name__
