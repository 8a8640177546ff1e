"""On the emulated cluster the reader has a git repository, which is neither the author's nor leads to it."""

from pathlib import Path

import pytest

from doctorial.workspace import repository
from tests.harness.runner.test_project_copy import COMMIT, contents, notes, sh

TOKEN = "made-up-51c07e"


def passes(site):
    outcome = site.run(cluster="emulated")
    assert outcome.status == 0, outcome.said
    return outcome.log()


@pytest.mark.parametrize("most_files", [0, repository.MOST_OBJECT_FILES], ids=["borrowed", "copied"])
def test_git_sees_the_authors_history_and_changes_only_its_own(site, either, most_files, monkeypatch):
    monkeypatch.setattr(repository, "MOST_OBJECT_FILES", most_files)
    questions = "git status --short; git log --format='%H %s'; git describe; git rev-parse --abbrev-ref HEAD"
    changes = "git commit -qam more\ngit checkout -q v1\ngrep -q 1 rate\ngit branch -qD topic\ngit gc -q --prune=now"
    site.step(f"{{ {questions}; }} | cat\n{changes}")
    sh(f"git init -q; echo 1 > rate; {COMMIT}; git tag -am first v1; git checkout -qb topic; echo 2 | tee rate new")
    expected, before = sh(questions), contents(".")
    assert passes(site) == expected
    assert contents(".") == before


@pytest.mark.parametrize(
    "make",
    [
        "git worktree add -q ../other",
        'git clone -q --depth 1 "file://$PWD" ../other',
        "git clone -q . ../other; cd ../other; git checkout -q --detach; git update-index --split-index",
    ],
)
def test_other_kinds_of_checkout_have_git_too(site, either, make, monkeypatch):
    site.step('test -z "$(git status -s)"\ngit log --format=%s | cat\ngit commit -q --allow-empty -m second')
    sh(f"git init -q; {COMMIT}; {make}")
    monkeypatch.chdir("../other")
    assert passes(site) == "first\n" == sh("git log --format=%s")


def test_a_submodule_has_its_repository(site, either, tmp_path):
    sh(f"mkdir lib; cd lib; git init -q; echo big > .gitignore; echo 1 > code; {COMMIT}", tmp_path)
    site.step("git submodule update --init\ntest ! -e lib/big\ngit -C lib commit -q --allow-empty -m x\nrm lib/code")
    sh(f"git init -q; git submodule -q add ../lib lib; {COMMIT}; touch lib/big")
    before = contents(".")
    passes(site)
    assert contents(".") == before


def test_a_project_without_a_repository_gets_a_new_one(site, either):
    site.step('test "$(git rev-parse --show-toplevel)" = "$PWD"\ntouch a; git add -A\ngit commit -qm a\ngit log | cat')
    assert passes(site).count("Author: Reader") == 2 and not Path(".git").exists()


def test_the_new_repository_of_a_small_project_tracks_its_files(site):
    site.step('test -z "$(git status -s)"\nrm page.md\ngit checkout -q page.md\ngit rev-parse HEAD')
    assert passes(site) == passes(site)


def test_the_authors_credentials_and_remotes_are_out_of_reach(site, either, tmp_path):
    site.step("git remote get-url origin\ncat .git/config\n! git push -q near HEAD:refs/heads/pushed")
    sh(f"git init -q --bare ../near; git init -q; {COMMIT}; git remote add near {tmp_path}/near")
    sh(f"git remote add origin https://me:{TOKEN}@example.invalid/a.git; git config http.extraheader 'Key: {TOKEN}'")
    sh(f"git config url.https://{TOKEN}@example.invalid/.insteadOf https://example.invalid/")
    log = passes(site)
    assert log.startswith("https://example.invalid/a.git\n") and "***" not in log and TOKEN not in log
    assert not sh("git branch", tmp_path / "near")


def test_a_contained_page_cannot_read_the_true_repositorys_settings(site, large):
    site.step(f'! grep -s extraheader "{site.root}/.git/config"')
    sh(f"git init -q; {COMMIT}; git config http.extraheader 'Key: {TOKEN}'")
    passes(site)


def test_a_damaged_repository_is_reported_and_the_page_runs(site):
    site.step("true")
    site.write("gitdir: ../moved", ".git")
    outcome = site.run(cluster="emulated")
    assert outcome.status == 0 and "lacks a git repository" in notes(outcome)
