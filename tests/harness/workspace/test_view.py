"""A contained page finds in a view of a large project just what it would find in a copy."""

import os
from pathlib import Path

import pytest

from tests.harness.runner.test_project_copy import COMMIT, contents, sh

IS_VIEW = 'grep -q " $PWD .* - overlay " /proc/self/mountinfo'
LIST = "find . -name .git -prune -o -type d -printf '%p d\\n' -o -printf '%p %y %m %s %l\\n' | sort"
PROJECT = """
mkdir -p src/__pycache__ outputs env/lib node_modules empty logs ../data/sub
printf 'outputs\\n*.log\\n' > .gitignore
echo 1 | tee src/{a.py,a.log,'é b',__pycache__/a.pyc} outputs/mine env/{pyvenv.cfg,lib/a} node_modules/a logs/a.log
echo 2 | tee ../data/sub/a ../file locked; chmod 444 locked; mkfifo pipe
ln -s ../data data; ln -s ../file file; ln -s "$PWD/src" absolute; ln -s src/a.py inside; ln -s ../unmade dangling
"""


@pytest.mark.parametrize("history", [f"git init -q; git add -f src/a.log; {COMMIT}", "true"], ids=["git", "plain"])
def test_a_view_shows_what_a_copy_holds(site, large, history):
    site.step(f"{LIST}\nif {IS_VIEW}; then echo view; fi")
    sh(f"{PROJECT}\n{history}\ntouch new")
    viewed, copied = site.run(cluster="emulated").log(), site.run("page.md", "--keep", cluster="emulated").log()
    assert viewed == f"{copied}view\n"
    assert "./data/sub/a f" in viewed and "./new f" in viewed and "pyvenv.cfg" not in viewed


def test_no_change_in_a_view_reaches_the_project_or_what_it_links_to(site, large, tmp_path):
    writes = "echo 3 | tee src/a.py data/sub/a file absolute/new inside dangling locked"
    site.step(f"{IS_VIEW}\n{writes}\nmkdir outputs\nmv src moved\ntest -e moved/new\ngit commit -qam more\nrm -rf ./*")
    sh(f"{PROJECT}\ngit init -q; {COMMIT}")
    before = contents("."), contents(tmp_path / "data")
    assert (outcome := site.run(cluster="emulated")).status == 0, outcome.said
    assert (contents("."), contents(tmp_path / "data")) == before
    assert (tmp_path / "file").read_text() == "2\n" and not (tmp_path / "unmade").exists()


def test_a_folder_that_only_a_view_cannot_rename_is_a_gap(site, large):
    site.step("git mv src moved")
    sh(f"mkdir src; touch src/a; git init -q; {COMMIT}")
    assert site.run(cluster="emulated").failures[0]["cause"] == "gap"
    assert site.run("page.md", "--keep", cluster="emulated").status == 0


def test_credentials_in_the_project_or_behind_its_links_are_left_out(site, either, monkeypatch):
    site.step("test -e page.md; test ! -e key.json; test ! -e keys/id")
    sh("mkdir ~/.ssh; touch ~/.ssh/id key.json; ln -s ~/.ssh keys")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(site.root / "key.json"))
    assert (outcome := site.run(cluster="emulated")).status == 0, outcome.said


def test_a_project_that_holds_the_temporary_folder_is_copied(site, large, monkeypatch):
    (site.root / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(site.root / "tmp"))
    site.step(f"! {IS_VIEW}\nrm page.md")
    assert site.run(cluster="emulated").status == 0 and Path("page.md").exists()


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("given_away", ["src/a", "src"])
def test_a_page_can_change_a_file_that_another_user_owns(site, large, given_away):
    site.step("echo 2 >> src/a\ntouch src/b")
    sh(f"mkdir src; echo 1 > src/a; chown 4321 {given_away}")
    assert site.run(cluster="emulated").status == 0


def test_a_kept_run_of_a_large_project_takes_up_edits(site, large):
    site.write("exit 1", "check.sh")
    site.step("echo made > made", then="```bash {.test #check}\nsh check.sh\n```\n")
    assert site.run("page.md", "--keep", cluster="emulated").status == 1
    site.write("cat made", "check.sh")
    outcome = site.run("page.md", "--from", "check", cluster="emulated")
    assert outcome.status == 0 and "Took up 1 changed file" in outcome.said


@pytest.mark.parametrize("before", ["true", "mkdir -p build/results"])
def test_writes_last_in_a_writable_folder_that_git_ignores(site, large, before):
    site.write("clusters: {emulated: {writable: [build/results]}}", "doctorial.yaml")
    site.step(f"{IS_VIEW}\ntouch build/results/made build/lost")
    sh(f"git init -q; echo build > .gitignore; {before}")
    assert (outcome := site.run(cluster="emulated")).status == 0, outcome.said
    assert Path("build/results/made").exists() and not Path("build/lost").exists()
