import json
import os
import subprocess

import pytest

from doctorial.gate.changes import find_change
from doctorial.gate.run_selection import select_for_run
from doctorial.runner.options import Options, resolve


class Repository:
    """The site as a git repository, on the branch main."""

    def __init__(self, site):
        self.site, self.root, self.write = site, site.root, site.write
        self.git("init", "-b", "main")

    def git(self, *words):
        return subprocess.run(["git", *words], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "change")

    def branch(self):
        self.commit()
        self.git("switch", "-c", "topic")

    def page(self, name, commands="true", front=""):
        header = f"---\ntutorial: {{{front}}}\n---\n" if front else ""
        return self.write(f"{header}```bash {{.test}}\n{commands}\n```\n", name)

    def edit(self, name):
        """Gives a page one more step, and any other file one more line."""
        has_steps = "{.test}" in (self.root / name).read_text()
        self.append(name, "\n```bash {.test}\ntrue\n```\n" if has_steps else "\n# More\n")

    def append(self, name, text):
        with (self.root / name).open("a") as file:
            file.write(text)

    def selection(self, *names, **options):
        """What `run --changed main` selects, without running it."""
        context = resolve(Options(pages=names, **options))
        return select_for_run(context, find_change(context.project.root, "main"))

    def selected(self, *names, **options):
        return sorted(str(path.relative_to(self.root)) for path in self.selection(*names, **options).pages)

    def run(self, *words, ref="main"):
        return self.site.run("--changed", ref, *words)

    def ran(self, *words, ref="main"):
        outcome = self.run(*words, ref=ref)
        assert outcome.status == 0, outcome.said
        return sorted(page["path"] for page in outcome.report["pages"])

    def check(self, *words, ref="main"):
        report = self.root.parent / "check.json"
        outcome = self.site.command("check", "--changed", ref, "--json", report, *words)
        outcome.report = json.loads(report.read_text())
        return outcome


@pytest.fixture
def repository(site, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    return Repository(site)
