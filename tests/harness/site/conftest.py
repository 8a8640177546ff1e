"""A project with a mkdocs site that uses the plugin."""

import logging
import re
import textwrap

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config

CONFIG = """
site_name: Test
theme: {{name: {theme}, font: false, features: [content.code.copy, {features}]}}
plugins: [search, doctorial: {{{options}}}]
markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.superfences
  - pymdownx.snippets
  - pymdownx.tabbed: {{alternate_style: true}}
"""


class Docs:
    def __init__(self, site, caplog):
        self.site, self.caplog, self.out = site, caplog, site.root.parent / "built"
        self.configure()
        self.write("# Home\n", "index.md")

    def configure(self, options="", theme="material", features="", more=""):
        self.site.write(CONFIG.format(options=options, theme=theme, features=features) + more, "mkdocs.yml")

    def write(self, text, name="page.md"):
        return self.site.write(text, f"docs/{name}")

    def step(self, commands, name="page.md", front="", options=""):
        head = f"---\ntutorial:\n  {front}\n---\n" if front else ""
        return self.write(f"{head}# Title\n\n```bash {{.test {options}}}\n{textwrap.dedent(commands)}\n```\n", name)

    def run(self, *words, cluster="local", page="page.md"):
        return self.site.run(f"docs/{page}", *words, cluster=cluster)

    def build(self, page="page"):
        self.caplog.clear()
        with self.caplog.at_level(logging.INFO, "mkdocs"):
            build(load_config(str(self.site.root / "mkdocs.yml"), site_dir=str(self.out)))
        return self.html(page)

    def html(self, page="page"):
        return (self.out / page / "index.html").read_text()

    def mark(self, page="page", *, rebuild=True):
        """The mark's state, and its words."""
        html = self.build(page) if rebuild else self.html(page)
        found = re.search(r'<aside class="dt-mark dt-(\w+)"[^>]*>(.*?)</aside>', html, re.DOTALL)
        return found[1], re.sub(r"<[^>]*>", "", found[2])

    @property
    def warnings(self):
        return [record.getMessage() for record in self.caplog.records if record.levelno >= logging.WARNING]


@pytest.fixture
def docs(site, caplog, monkeypatch):
    monkeypatch.setenv("NO_MKDOCS_2_WARNING", "1")
    return Docs(site, caplog)


@pytest.fixture
def quick_theme(docs):
    """Material's takes five times as long to build, and the browser's tests use it."""
    docs.site.write("{{ page.content }}", "theme/main.html")
    docs.configure = lambda options="", configure=docs.configure, **more: configure(
        options, theme="null, custom_dir: theme", **more
    )
    docs.configure()
