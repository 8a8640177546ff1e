import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from doctorial.gate.watch import matching

BOTH = ["docs/a.md", "docs/b.md"]


@pytest.fixture
def docs(repository):
    repository.page("docs/a.md")
    repository.page("docs/b.md")
    return repository


@pytest.mark.parametrize("how", ["committed", "staged", "unstaged"])
def test_only_the_edited_page_runs(docs, how):
    docs.branch()
    docs.edit("docs/a.md")
    {"committed": docs.commit, "staged": lambda: docs.git("add", "-A"), "unstaged": lambda: None}[how]()
    assert docs.ran() == ["docs/a.md"]


@pytest.mark.parametrize("name", ["new.md", "a b.md", "é\"'$x.md", "line\nbreak.md", "-n.md", "[x]*.md"])
def test_a_new_page_runs_whatever_its_name(docs, name):
    docs.branch()
    docs.page(f"docs/{name}")
    assert docs.ran() == [f"docs/{name}"]
    docs.commit()
    assert docs.ran() == [f"docs/{name}"]


def test_what_the_base_gained_since_the_branch_is_not_selected(docs):
    docs.branch()
    docs.git("switch", "main")
    docs.edit("docs/b.md")
    docs.commit()
    docs.git("switch", "topic")
    docs.edit("docs/a.md")
    assert docs.ran() == ["docs/a.md"]


def test_a_required_page_selects_the_pages_at_the_end_of_its_chain(docs):
    docs.page("docs/middle.md", front="requires: [a]")
    docs.page("docs/last.md", front="requires: [middle.md]")
    docs.branch()
    docs.edit("docs/a.md")
    assert docs.ran() == ["docs/last.md"]
    assert "Selected docs/last.md: requires docs/a.md, which changed." in docs.run().said


@pytest.mark.parametrize("include", ['--8<-- "parts/x.txt"', "```{include} ../parts/x.txt\n```"])
def test_an_included_file_selects_its_page_and_is_missed_when_deleted(docs, include):
    docs.page("parts/x.txt")
    docs.write(f"{include}\n", "docs/c.md")
    docs.branch()
    docs.edit("parts/x.txt")
    assert docs.ran() == ["docs/c.md"]
    docs.git("rm", "-f", "parts/x.txt")
    outcome = docs.run()
    assert outcome.status == 2 and "docs/c.md:1: the included file" in outcome.said


@pytest.mark.parametrize("change", [("mv", "src/deep/x.py", "x.py"), ("rm", "src/deep/x.py")])
def test_a_file_that_a_required_page_watches_selects_the_page(docs, change):
    docs.page("docs/a.md", front="watch: ['src/**/*.py']")
    docs.page("docs/c.md", front="requires: [a.md]")
    docs.write("print()\n", "src/deep/x.py")
    docs.branch()
    docs.write("", "src/notes.txt")
    assert docs.ran() == []
    docs.git(*change)
    assert docs.ran() == ["docs/c.md"]


def test_a_glob_that_matches_nothing_is_pointed_out(docs):
    docs.page("docs/a.md", front="watch: [scr/**]")
    docs.branch()
    assert 'docs/a.md: warning: watch "scr/**" matches no file' in docs.run().said


@pytest.mark.parametrize(
    ("pattern", "name", "fits"),
    [
        ("a/**", "a/b/c.py", True),
        ("a/**", "ab/c.py", False),
        ("**/*.py", "c.py", True),
        ("a/**/c.py", "a/c.py", True),
        ("a/**/**/c.py", "a/x/y/z/c.py", True),
        ("a/*.py", "a/b/c.py", False),
        ("*.py", "a/c.py", False),
        ("a", "a/b/c.py", True),
        ("./a/", "a/c.py", True),
        ("/a/c.py", "a/c.py", True),
        ("a/[id].py", "a/[id].py", True),
        ("a/[id]/*.py", "a/[id]/c.py", True),
        ("a/[id].py", "a/d.py", True),
        ("a/[z-a", "a/[z-a", True),
        ("a/*", "a/b/c.py", True),
        ("!a", "!a", True),
        ("#a b", "#a b", True),
        (".", "a/c.py", True),
        ("../x/*", "../x/y", True),
        ("a/b/c.py", "a/b", False),
    ],
)
def test_globs(pattern, name, fits):
    assert bool(matching(pattern, Path("/top/root"), [Path("/top/root", name).resolve()])) == fits


def test_a_changed_submodule_counts_for_all_that_is_watched_in_it(docs):
    docs.page("docs/a.md", front="watch: [lib/src/*.py]")
    docs.write("", "lib/src/x.py")
    for words in (["init"], ["add", "-A"], ["commit", "-m", "one"]):
        docs.git("-C", "lib", *words)
    docs.branch()
    docs.edit("lib/src/x.py")
    assert docs.ran() == ["docs/a.md"]


def test_a_changed_config_selects_every_page(docs):
    docs.branch()
    docs.write("version: 1\n", "doctorial.yaml")
    assert docs.ran() == BOTH


def test_a_changed_stand_in_selects_every_page(docs):
    docs.write("clusters: {dry: {kind: emulated, rehearse: {stand_ins: fakes}}}\n", "doctorial.yaml")
    docs.write("#!/bin/sh\n", "fakes/tool").chmod(0o755)
    docs.branch()
    docs.edit("fakes/tool")
    assert docs.ran("--cluster", "dry") == BOTH


@pytest.mark.parametrize("changed", ["doctorial.yaml", "ci/small.yml", "ci/tokens/vocab.txt"])
def test_a_change_to_shrink_or_to_a_file_that_it_names_selects_every_page(docs, changed):
    shrink = "{append: {lab: config=ci/small.yml rate=1.5 tokens=$PROJECT_FOLDER/ci/tokens}}"
    docs.write(f"clusters: {{tiny: {{kind: emulated, shrink: {shrink}}}}}\n", "doctorial.yaml")
    for name in ("ci/small.yml", "ci/tokens/vocab.txt", "ci/other.txt"):
        docs.write("1.5\n", name)
    docs.branch()
    docs.edit("ci/other.txt")
    assert docs.ran("--cluster", "tiny") == []
    docs.write(Path(changed).read_text().replace("1.5", "2.5"), changed)
    assert docs.ran("--cluster", "tiny") == BOTH


def test_a_renamed_page_runs_under_its_new_name_and_a_deleted_one_does_not(docs):
    docs.branch()
    docs.git("mv", "docs/a.md", "docs/moved.md")
    docs.git("rm", "docs/b.md")
    assert docs.ran() == ["docs/moved.md"]


@pytest.mark.parametrize("change", [("rm", "docs/a.md"), ("mv", "docs/a.md", "docs/moved.md")])
def test_a_page_whose_required_page_is_gone_is_refused(docs, change):
    docs.page("docs/c.md", front="requires: [a]")
    docs.branch()
    docs.git(*change)
    outcome = docs.run("--annotations")
    assert outcome.status == 2
    assert "::error file=docs/c.md,line=2," in outcome.said
    assert [(one["path"], one["line"]) for one in docs.check().report["findings"]] == [("docs/c.md", 2)]


def test_a_page_that_was_already_broken_does_not_stop_others(docs):
    docs.write("```bash {.tset}\ntrue\n```\n", "docs/broken.md")
    docs.branch()
    docs.edit("docs/a.md")
    assert docs.ran() == ["docs/a.md"]
    docs.edit("docs/broken.md")
    assert docs.run().status == 2


def test_named_pages_narrow_the_selection(docs):
    docs.branch()
    docs.edit("docs/a.md")
    docs.edit("docs/b.md")
    assert docs.ran("b") == ["docs/b.md"]


@pytest.mark.parametrize("command", ["run", "check"])
def test_an_empty_selection_is_said_and_leaves_valid_reports(docs, command):
    docs.branch()
    docs.write("", "other.txt")
    outcome = getattr(docs, command)("--junit", "../j.xml", "--sarif", "../s.json", "--summary", "../s.md")
    assert outcome.status == 0 and "No page is selected by the changes since main" in outcome.said
    assert outcome.report.get("status") != "passed" and not outcome.report.get("pages", outcome.report.get("findings"))
    assert ElementTree.parse("../j.xml").getroot().get("tests") == "0"
    assert json.loads(Path("../s.json").read_text())["runs"][0]["results"] == []
    assert "No page is selected" in Path("../s.md").read_text()


@pytest.mark.parametrize(
    ("ref", "said"), [("mian", 'no commit "mian"'), ("", "names no commit"), ("a..b", "no commit")]
)
def test_an_unknown_ref_is_refused(docs, ref, said):
    docs.branch()
    for outcome in (docs.run(ref=ref), docs.check(ref=ref)):
        assert outcome.status == 2 and said in outcome.said and said in outcome.report["refusal"]


def test_outside_a_repository_it_is_refused(site, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(site.root.parent))
    site.step("true")
    outcome = site.run("--changed", "main")
    assert outcome.status == 2 and "Run in a git checkout" in outcome.said


def test_a_first_push_selects_every_page(docs):
    docs.branch()
    assert docs.ran(ref="0" * 40) == BOTH


@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
def test_a_shallow_clone_selects_every_page_and_says_how_to_deepen_it(docs, monkeypatch, branches):
    docs.branch()
    docs.edit("docs/a.md")
    docs.commit()
    docs.git("clone", "--depth=1", branches, docs.root.as_uri(), "../clone")
    monkeypatch.chdir("../clone")
    assert docs.ran(ref="origin/main") == BOTH
    assert "git fetch --unshallow" in docs.check(ref="origin/main").said


def test_a_project_that_git_ignores_selects_every_page(repository, monkeypatch):
    repository.write("inner/\n", ".gitignore")
    repository.write("", "inner/pyproject.toml")
    repository.page("inner/docs/a.md")
    repository.branch()
    monkeypatch.chdir("inner")
    assert repository.ran() == ["docs/a.md"]


def test_a_project_in_a_subfolder_is_annotated_from_the_top(repository, monkeypatch):
    repository.write("", "inner/pyproject.toml")
    repository.page("inner/docs/a.md", "false", front="watch: [src/**]")
    repository.page("inner/docs/b.md")
    repository.branch()
    repository.git("config", "diff.relative", "true")
    monkeypatch.chdir("inner")
    repository.write("", "src/x.py")
    assert repository.ran() == []
    repository.write("", "inner/src/x.py")
    repository.commit()
    assert "::error file=inner/docs/a.md,line=5," in repository.run("--annotations").said


@pytest.mark.parametrize(
    ("command", "change"),
    [
        ("bash tools/go.sh", ("mv", "tools/go.sh", "tools/start.sh")),
        ("cd tools\nbash go.sh", ("rm", "tools/go.sh")),
        ("python3 -m kit.train", ("mv", "kit/train.py", "kit/fit.py")),
        ("cd tools", ("mv", "tools", "scripts")),
        ("./tools/go.sh", ("rm", "-r", "tools")),
        ("cat tools/go.sh", ("rm", "-r", "tools")),
        ("python3 -m kit.train", ("mv", "kit", "renamed")),
    ],
)
def test_check_catches_an_untouched_page_that_names_what_moved(repository, command, change):
    for name in ("tools/go.sh", "tools/other.sh", "kit/__init__.py", "kit/train.py"):
        repository.write(f"# {name}\n", name)
    repository.write(f"```bash\n{command}\n```\n", "docs/names.md")
    repository.write("```bash\nexport A = 1\n```\n", "docs/unrelated.md")
    repository.branch()
    repository.git(*change)
    outcome = repository.check()
    assert "Selected docs/names.md: depends on" in outcome.said
    assert outcome.status == 1
    assert [(one["path"], one["severity"]) for one in outcome.report["findings"]] == [("docs/names.md", "error")]


def test_check_says_where_a_folder_went(repository):
    repository.write("true\n", "tools/go.sh")
    repository.write("```bash\ncd tools\n```\n", "docs/a.md")
    repository.branch()
    repository.git("mv", "tools", "scripts")
    assert "It is now scripts." in repository.check().said


@pytest.mark.parametrize(
    ("commands", "ignored"),
    [
        ("echo true > go.sh\nbash go.sh", ""),
        ("bash go.sh", "go.sh"),
        ("bash go.sh  # doctorial: ignore missing-path", ""),
        ("test -f go.sh && bash go.sh", ""),
    ],
)
def test_a_deleted_file_that_the_page_no_longer_needs_is_no_error(repository, commands, ignored):
    repository.write("true\n", "go.sh")
    repository.write(f"```bash\n{commands}\n```\n", "docs/a.md")
    repository.branch()
    repository.git("rm", "go.sh")
    repository.write(ignored, ".gitignore")
    outcome = repository.check()
    assert outcome.status == 0 and "Selected docs/a.md" in outcome.said
