"""The gate's own commands, on changes that break the code under the bundled tutorials."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from doctorial.checks.reading.repository import Repository
from doctorial.gate.changes import find_change
from doctorial.gate.run_selection import select_for_run
from doctorial.mutate.edited_project import apply_to_copy
from doctorial.mutate.planting import code_mutants_of
from doctorial.runner.options import Options, resolve
from doctorial.runner.selection import find_pages

ROOT = Path(__file__).resolve().parents[2]
FILES = ("pyproject.toml", "README.md", "LICENSE", ".dockerignore", ".gitignore")


class Clone:
    """The trainer and its tutorials, in a repository of their own."""

    def __init__(self, root):
        self.root = root
        for name in ("trainer", "docs/tutorials"):
            shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in FILES:
            shutil.copy(ROOT / name, root)
        self.git("init")
        self.git("add", "--all")
        self.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", "Start")
        self.context = resolve(Options(), root)
        self.chains = find_pages(self.context.project, [])  # what a full run runs
        repository = Repository(root)
        pages = {page.path: page for chain in self.chains for page in chain}
        self.mutants = [mutant for page in pages.values() for mutant in code_mutants_of(page, repository)]

    def git(self, *words):
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["git", *words], cwd=self.root, env=environment, check=True, capture_output=True)

    def apply(self, edit):
        (self.root / edit.path).unlink()
        (self.root / (edit.new_path or edit.path)).write_text(edit.new)

    def undo(self, edit):
        (self.root / (edit.new_path or edit.path)).unlink()
        (self.root / edit.path).write_text(edit.old)

    def selected(self):
        return set(select_for_run(self.context, find_change(self.root, "HEAD")).pages)

    def doctorial(self, *words):
        command = [sys.executable, "-m", "doctorial", *words, "--changed", "HEAD"]
        return subprocess.run(command, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCTORIAL_HOME", str(tmp_path / "state"))
    return Clone(tmp_path.resolve() / "clone")


def selects_every_page_that_holds(clone, mutants):
    """The gate runs a selected page in full, so it then catches all that a full run does."""
    assert not any(page.front_matter.watch for chain in clone.chains for page in chain)
    holders = defaultdict(set)
    for mutant in mutants:
        holders[mutant.code] |= {chain[-1].path for chain in clone.chains if mutant.page.path in paths_of(chain)}
    for edit, pages in holders.items():
        clone.apply(edit)
        selected = clone.selected()
        clone.undo(edit)
        assert pages <= selected, edit.path
        assert clone.root / "docs/tutorials/launchers.md" not in selected  # which runs none of the trainer


def paths_of(chain):
    return [page.path for page in chain]


def test_a_mutant_of_each_file_selects_the_tutorials_that_it_may_break(clone):
    """Which edit a file gets makes no difference, since the gate stops following a page at a changed file."""
    kinds = {mutant.description.split()[0] + str(bool(mutant.code.new_path)) for mutant in clone.mutants}
    assert len(kinds) == 3 and len(clone.mutants) > 300
    first = {}
    one_each = [replace(mutant, code=first.setdefault(mutant.code.path, mutant.code)) for mutant in clone.mutants]
    selects_every_page_that_holds(clone, one_each)


@pytest.mark.slow
def test_every_mutant_selects_the_tutorials_that_it_may_break(clone):
    selects_every_page_that_holds(clone, clone.mutants)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "variant", "description"),
    [
        ("convert_checkpoint", [], "rename hf_model_path to new_hf_model_path in trainer/convert.py"),
        ("convert_checkpoint", [], "rename trainer/model/hub.py to trainer/model/new_hub.py"),
        ("sft", ["--variant", "Local sources"], "drop `COPY trainer trainer` from trainer/Dockerfile"),
    ],
)
def test_the_gate_is_red_on_a_mutant(clone, page, variant, description):
    # Python would find a module that is simply gone in the installed trainer, so it is renamed as `mutate` does it.
    apply_to_copy(next(mutant.code for mutant in clone.mutants if mutant.description == description), clone.root)
    checked = clone.doctorial("check")
    done = checked if checked.returncode else clone.doctorial("run", f"docs/tutorials/{page}.md", *variant)
    assert done.returncode == 1 and f"Selected docs/tutorials/{page}.md" in done.stdout, done.stdout + done.stderr
