"""`include-markdown` gives the text that the real plugin gives, and each line keeps its own file and number."""

import itertools
from types import SimpleNamespace

import pytest
import yaml
from mkdocs_include_markdown_plugin.event import on_page_markdown
from mkdocs_include_markdown_plugin.plugin import IncludeMarkdownPlugin

from doctorial.config import find_project
from doctorial.errors import Refusal
from doctorial.pages import is_meant_to_run, read_page

STEP = "```bash {.test}\nmake\n```\n"
FILES = {
    "README.md": f"---\ntitle: x\n---\n\nIntro\n<!--a-->\n{STEP}<!--b-->\nMiddle <!--a-->again<!--b--> end\n",
    "run.sh": "  one\n    two\n\n  three\n\n",
    "docs/parts/2.md": "two\n",
    "docs/parts/10.md": 'ten {% include "./deep/leaf.txt" %}\n',
    "docs/parts/deep/leaf.txt": "leaf",
    "docs/parts/deep/1.md": '- item\n\n    {% include-markdown "../2.md" %}\n',
    "docs/empty.md": "",
}
ARGUMENTS = [
    '"../README.md"',
    "'../README.md' start='<!--a-->'",
    '"../README.md" end="<!--b-->"',
    '"../README.md" end="absent"',
    '\n   "../README.md"\n   start="<!--a-->\\n"\n   end="<!--b-->"\n',
    '"../run.sh"',
    '"../run.sh" dedent=true',
    '"../run.sh" trailing-newlines=false',
    '"../run.sh" preserve-includer-indent=false dedent=true',
    '"parts/10.md"',
    '"./parts/10.md" recursive=false',
    '"parts/*.md"',
    '"parts/*.md" order="natural"',
    '"parts/**/*.md" order="-name"',
    '"./parts/*.md" exclude="./parts/2.md"',
    '"parts/**" exclude="./parts/deep"',
    '"empty.md"',
]


@pytest.fixture
def docs(site):
    for name, text in FILES.items():
        (site.root / name).parent.mkdir(parents=True, exist_ok=True)
        (site.root / name).write_text(text)
    return site.root / "docs"


def read(docs, text, options=None, faults=None):
    (docs.parent / "mkdocs.yml").write_text(yaml.safe_dump({"plugins": [{"include-markdown": options}]}))
    (docs / "page.md").write_text(text)
    return read_page(docs / "page.md", find_project(docs).reading, faults)


def from_the_plugin(docs, text, options=None):
    plugin = IncludeMarkdownPlugin()
    assert plugin.load_config(options or {}) == ([], [])
    page = SimpleNamespace(file=SimpleNamespace(abs_src_path=str(docs / "page.md")))
    return on_page_markdown(text, page, str(docs), plugin)


@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_the_text_is_the_plugins(docs, arguments):
    for name, before in itertools.product(("include", "include-markdown"), ("", "    ", "1. ", "> ", "echo $(")):
        text = f"Above\n\n{before}{{% {name} {arguments} %}} after\nBelow\n"
        assert read(docs, text, faults=[]).text == from_the_plugin(docs, text), text


@pytest.mark.parametrize(
    ("braces", "plain"),
    [
        ('"parts/{2,10}.md"', '"parts/*.md"'),
        ('"parts/**" exclude="./parts/{2,10}.md"', '"parts/**" exclude="./parts/*.md"'),
    ],
)
def test_braces_name_several_files(docs, braces, plain):
    """The plugin is given the plain glob, since its own braces match nothing under wcmatch 10.2."""
    assert read(docs, f"{{% include {braces} %}}").text == from_the_plugin(docs, f"{{% include {plain} %}}")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"opening_tag": "{!", "closing_tag": "!}"}, '{! include "../run.sh" !} {% include "../run.sh" %}'),
        ({"directives": {"include-markdown": "pull"}}, '{% pull "../README.md" %}{% include "../run.sh" %}'),
        ({"start": "<!--a-->", "end": "<!--b-->"}, '{% include-markdown "../README.md" %}'),
        (
            {"dedent": True, "trailing_newlines": False},
            '{% include "../run.sh" %}{% include "../run.sh" dedent=false %}',
        ),
        ({"exclude": ["parts/2.md"], "recursive": False}, '{% include "parts/*.md" %}'),
        ({"exclude": ["page.md"]}, '{% include "../run.sh" %}'),
    ],
)
def test_the_plugins_options_hold(docs, options, text):
    assert read(docs, text, options).text == from_the_plugin(docs, text, options)


def test_lines_keep_their_file_and_number(docs):
    text = """!!! note

    {% include-markdown "../README.md"
       start="<!--a-->" end="<!--b-->" %}

```bash {.test}
{% include "../run.sh" start="two\\n\\n" trailing-newlines=false %}
echo {% include "parts/deep/leaf.txt" %}
```
"""
    page = read(docs, text)
    assert [(line.text, line.place) for block in page.blocks for line in block.lines] == [
        ("make", "README.md:8"),
        ("  three", "run.sh:4"),
        ("echo leaf", "docs/page.md:8"),
    ]
    assert [path.name for path in page.includes] == ["README.md", "run.sh", "leaf.txt"]


@pytest.mark.parametrize(
    ("directive", "words"),
    [
        ('"README.md"', "was not found"),
        ('"../README.md" start="<!--c-->"', "does not hold"),
        ('"https://example.invalid/a.md"', "never fetched"),
        ("README.md", "in quotes"),
        ('"../run.sh" dedent=yes', "true or false"),
        ('"parts/*.md" order="random"', "no fixed order"),
        ('"parts/@(2|10).md"', "not followed"),
        ('"page.md"', "includes itself"),
    ],
)
def test_an_include_that_cannot_be_followed_is_refused_at_its_line(docs, directive, words):
    with pytest.raises(Refusal, match=rf"(?s)^docs/page\.md:2: .*{words}"):
        read(docs, f"\n{{% include-markdown {directive} %}}\n")


def test_a_lost_include_does_not_hide_that_steps_were_meant(docs):
    lost = '{% include-markdown "gone.md" %}\n\n'
    whole, part = '{% include-markdown "../README.md" %}', '{% include-markdown "../README.md" start="gone" %}'
    for text, is_meant in ((lost, False), (lost + whole, True), (part, True)):
        read(docs, text, faults=[])
        assert is_meant_to_run(docs / "page.md", find_project(docs).reading) == is_meant


@pytest.mark.parametrize(
    "files",
    [
        {"mkdocs.yaml": "plugins:\n  include-markdown: {}\n"},
        {"mkdocs.yml": "INHERIT: base.yml\nplugins: {search: {}}", "base.yml": "plugins: {include-markdown: {}}"},
        {"mkdocs.yml": "a: 1\na: !!python/name:x.y\nplugins:\n- include-markdown:\n    enabled: !ENV [CI, false]"},
    ],
)
def test_the_plugin_is_found_however_the_site_lists_it(site, docs, files):
    for name, text in files.items():
        site.write(text, name)
    assert read_page(site.write('{% include-markdown "../README.md" %}', "docs/a.md"), find_project().reading).has_steps


def test_a_plain_path_is_from_the_sites_own_docs_dir(site):
    site.write("docs_dir: manual\nplugins: [include-markdown]", "mkdocs.yml")
    site.write(STEP, "manual/part.md")
    assert read_page(site.write('{% include-markdown "part.md" %}', "manual/a/b.md"), find_project().reading).has_steps
