from textwrap import dedent

import pytest

from doctorial.checks import check_pages


class Repo:
    """A small repository with one page under test, docs/page.md."""

    def __init__(self, root):
        self.root, self.page = root, root / "docs/page.md"

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(dedent(text))

    def check_page(self, markdown):
        self.write({"docs/page.md": markdown})
        return check_pages([self.page], self.root)

    def check(self, commands, tag=""):
        """The findings in one block. Its first line is line 2 of the page."""
        return self.check_page(f"```bash{tag}\n{commands}\n```\n")

    def found(self, commands, tag=""):
        """Each finding as `rule:line`, counting from the first command, with `?` after a warning."""
        return self.brief(self.check(commands, tag), 1)

    def found_on_page(self, markdown):
        return self.brief(self.check_page(markdown), 0)

    @staticmethod
    def brief(findings, above):
        return " ".join(f"{one.rule}:{one.line - above}{'?' * (one.severity == 'warning')}" for one in findings)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    root = tmp_path / "acme"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    return Repo(root)
