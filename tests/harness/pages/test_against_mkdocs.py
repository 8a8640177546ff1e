"""The tagged blocks that we extract are those that this project's mkdocs-material site renders."""

import textwrap
from html.parser import HTMLParser
from itertools import count
from pathlib import Path

import markdown
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mkdocs.config import load_config

from doctorial.pages import read_page

ROOT = Path(__file__).resolve().parents[3]
ROLES = {"test", "cleanup", "expect"}


class RenderedBlocks(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.blocks, self.role, self.in_code = [], None, False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        classes = (dict(attributes).get("class") or "").split()
        if tag == "div" and "highlight" in classes:
            self.role = next(iter(ROLES.intersection(classes)), None)
        elif tag == "code" and self.role:
            self.blocks.append([self.role, ""])
            self.in_code, self.role = True, None

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"

    def handle_data(self, data):
        if self.in_code:
            self.blocks[-1][1] += data


@pytest.fixture(scope="module")
def render():
    config = load_config(str(ROOT / "mkdocs.yml"))
    extensions = [*config.markdown_extensions, "def_list", "md_in_html", "pymdownx.snippets", "meta"]
    return lambda text: markdown.markdown(text, extensions=extensions, extension_configs=config.mdx_configs)


def extracted(path):
    return [[block.tags.role, block.text] for block in read_page(path).blocks if block.tags and not block.hidden]


def under(head, margin="    "):
    return lambda body: f"{head}\n\n{textwrap.indent(body, margin)}"


LEAVES = [
    "```bash {.test}\necho @\n```",
    '~~~ sh { .test #id@ timeout=5s title="A title" }\nif true; then\n    echo "<a> & @"\n\nfi\n~~~',
    '```console {.test answers="Go? => y ;; More? => n"}\n$ echo @\n@\n```',
    "```text {.expect tolerance=5%}\n> @ ...\n```",
    "```{.bash .cleanup}\nrm @ \\\n  -f\n```",
    "```bash\necho untagged @\n```",
    "````markdown\n```bash {.test}\necho example @\n```\n````",
    "Some text.",
    "## A heading",
    '--8<-- "part.md"',
]
NESTS = [
    under("!!! note"),
    under('??? tip "Title"'),
    under('=== "Tab @"'),
    under("- Item"),
    under("1. Item"),
    lambda body: textwrap.indent(body.replace('--8<-- "part.md"', "Text"), "> ", lambda _: True),
]
TOP_LEVEL = [
    "Term\n:   Meaning\n\n    ```bash {.test}\n    echo defined\n    ```",
    "<!--\n```bash {.test}\necho commented out\n```\n-->",
    "Text\n\n    ```bash\n    echo shown as it is\n    ```",
    "<details markdown>\n<summary>More</summary>\n```bash {.test}\necho in html\n```\n</details>",
]
sections = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(
        lambda nest, parts: nest("\n\n".join(parts)), st.sampled_from(NESTS), st.lists(inner, min_size=1, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(sections | st.sampled_from(TOP_LEVEL), min_size=1, max_size=4))
def test_generated_pages(site, render, parts):
    site.write("```bash {.test}\necho included\n```\n", "part.md")
    numbers = count()
    text = "# Title\n\n" + "".join(str(next(numbers)) if char == "@" else char for char in "\n\n".join(parts)) + "\n"
    (site.root / "page.md").write_text(text)
    assert extracted(site.root / "page.md") == RenderedBlocks(render(text)).blocks


@pytest.mark.parametrize("path", sorted((ROOT / "docs" / "tutorials").glob("*.md")), ids=lambda path: path.stem)
def test_the_bundled_tutorials(render, path):
    assert extracted(path) == RenderedBlocks(render(path.read_text())).blocks != []
