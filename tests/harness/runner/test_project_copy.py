"""On `local`, as on a real cluster, a page runs in a copy of the project unless its profile says `in_place`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from doctorial.workspace import listing, repository

IN_PLACE = "clusters: {local: {in_place: true}}"
COMMIT = "git add -A && git commit -qm first"


def sh(script, folder="."):
    return subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True, text=True).stdout


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if ".doctorial" not in path.parts)
    return {path: path.read_bytes() if path.is_file() else None for path in files}


def notes(outcome):
    return "\n".join(outcome.report["pages"][0].get("notes", ()))


@pytest.fixture
def site(site, git_home):
    site.in_place = False
    return site


DESTRUCTIVE = """
    ```yaml {.test file="config.yml"}
    rate: 3
    ```

    ```bash {.test}
    grep -q draft notes.txt
    mkdir -p outputs
    ```

    ```bash {.cleanup}
    rm -rf outputs/ notes.txt
    ```
"""


@pytest.fixture
def work(site):
    """An uncommitted edit, a new file and ignored results, and a page that would destroy them."""
    site.write(DESTRUCTIVE)
    sh(f"git init -q; echo outputs > .gitignore; echo 'rate: 1' > config.yml; {COMMIT}")
    sh("echo 'rate: 7' > config.yml; echo draft > notes.txt; mkdir outputs; echo mine > outputs/mine")


@pytest.mark.parametrize("way", ["run", "jobs", "pytest", "shell", "mutate"])
def test_no_way_to_run_a_page_touches_the_authors_files(site, work, way):
    site.write(DESTRUCTIVE, "other.md")
    site.write(IN_PLACE if way == "mutate" else "", "doctorial.yaml")
    before = contents(".")
    if way == "pytest":
        words = ["-p", "no:cacheprovider", "--tutorials", "--tutorials-cluster=local", "page.md"]
        assert subprocess.run([sys.executable, "-m", "pytest", *words], capture_output=True).returncode == 0
    elif way == "shell":
        shell = site.start("shell", "--cluster", "local", stdin=subprocess.PIPE)
        assert "in a copy" in shell.communicate("rm notes.txt config.yml; rm -rf outputs")[0] and not shell.returncode
    elif way == "mutate":
        assert "mutant" in site.command("mutate", "--cluster", "local", "page.md").said
    else:
        assert site.run("page.md", *(["other.md", "--jobs", "2"] if way == "jobs" else [])).status == 0
    assert contents(".") == before


def test_in_place_works_in_the_project_itself(site, work):
    site.write(IN_PLACE, "doctorial.yaml")
    assert site.run().status == 0
    assert Path("config.yml").read_text() == "rate: 3\n" and not Path("outputs").exists()


def test_in_place_is_refused_on_an_emulated_profile(site):
    site.step("true")
    site.write("clusters:\n  emulated:\n    in_place: true\n", "doctorial.yaml")
    outcome = site.run(cluster="emulated")
    assert outcome.status == 2 and "doctorial.yaml:3" in outcome.said and "only for local and real" in outcome.said


@pytest.mark.parametrize("most_history", [0, repository.MOST_HISTORY_KIB], ids=["borrowed", "copied"])
def test_git_sees_the_same_state_and_changes_only_the_copy(site, work, most_history, monkeypatch):
    monkeypatch.setattr(repository, "MOST_HISTORY_KIB", most_history)
    sh("git tag v1; git remote add origin https://example.com/a.git; git checkout -qb topic; git add notes.txt")
    sh("ln -s config.yml link; git add link")
    questions = 'git status --short; git describe --tags; git branch; git remote -v; basename "$PWD"'
    changes = (
        "git commit -qam more; git tag -d v1; git branch -m other; git reset -q --hard HEAD~; git gc -q --prune=now"
    )
    site.step(f"{{ {questions}; }} > ~/seen\n{changes}\ngit clean -qfdx; git config user.name B")
    expected, before = sh(questions), contents(".")
    assert site.run().status == 0
    assert (Path.home() / "seen").read_text() == expected
    assert contents(".") == before


def test_a_push_does_not_reach_the_true_repository(site, work):
    site.step("git push origin HEAD:refs/heads/pushed  # here")
    assert site.blames(site.run())
    assert "pushed" not in sh("git branch")


@pytest.mark.parametrize("make", ["git worktree add -q ../other", 'git clone -q --depth 1 "file://$PWD" ../other'])
def test_a_worktree_and_a_shallow_clone_have_git_too(site, work, make, monkeypatch):
    sh(make)
    monkeypatch.chdir("../other")
    Path("page.md").write_text("```bash {.test}\ngit log --format=%s | grep first\ngit commit -qam second\n```\n")
    assert site.run().status == 0
    assert sh("git log --format=%s") == "first\n"


def test_a_project_within_a_repository_keeps_its_place_in_it(site, monkeypatch):
    site.write('```bash {.test}\ntest "$(git rev-parse --show-prefix)$(git status -s)" = a/b/\n```\n', "a/b/page.md")
    site.write("```bash {.test}\ncat ../../sibling\n```\n", "a/b/other.md")
    sh(f"git init -q; touch sibling a/b/pyproject.toml; {COMMIT}")
    monkeypatch.chdir("a/b")
    assert site.run().status == 0
    assert site.run("other.md", "--keep").status == 0
    Path("../../sibling").write_text("edited")
    assert site.run("other.md", "--from", "step").log() == "edited" and Path("../../sibling").exists()
    monkeypatch.setattr(listing, "MOST_LINKED_FILES", 0)
    assert site.run().status == 0
    assert "lacks ../../sibling." in notes(site.run("other.md"))


def test_git_does_not_find_the_project_above_a_temporary_folder_within_it(site, work, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(site.root / "outputs"))
    site.step("rm -rf .git\ngit checkout -q config.yml  # here")
    assert site.blames(site.run(cluster="emulated"))
    assert Path("config.yml").read_text() == "rate: 7\n"


def test_a_submodule_is_copied_as_a_clone_would_have_it(site, tmp_path):
    sh(f"mkdir lib; cd lib; git init -q; echo big > .gitignore; echo 1 > code; {COMMIT}", tmp_path)
    site.step("git submodule update --init\ntest ! -e lib/big\ngit -C lib commit -q --allow-empty -m x\nrm lib/code")
    sh(f"git init -q; git submodule -q add ../lib lib; {COMMIT}; touch lib/big")
    before = contents(".")
    assert site.run().status == 0
    assert contents(".") == before


@pytest.mark.parametrize("cluster", ["local", "emulated"])
def test_no_write_passes_through_a_link(site, tmp_path, cluster):
    sh(
        'mkdir -p data/sub; echo 1 | tee data/sub/a file > "my project/own"; ln -s "$PWD/my project" data/back',
        tmp_path,
    )
    sh('ln -s ../data data; ln -s ../file file; ln -s "$PWD/own" absolute; ln -s "../my project/own" round')
    sh("ln -s ../unmade dangling; ln -s . ../data/loop; ln -s /dev/null null; mkdir empty")
    reads = 'test "$(cat data/loop/sub/a file absolute round data/back/own null)" = "$(yes 1 | head -5)"'
    site.step(f"{reads}\necho 2 | tee data/sub/a file absolute round data/back/own dangling empty/x\nrm -rf data/")
    before = contents(tmp_path / "data"), contents(".")
    assert site.run(cluster=cluster).status == 0
    assert (contents(tmp_path / "data"), contents(".")) == before
    assert (tmp_path / "file").read_text() == "1\n" and not (tmp_path / "unmade").exists()


def test_much_data_behind_a_link_is_left_out(site, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MOST_LINKED_FILES", 2)
    sh("mkdir ../data; touch ../data/{a,b,c}; ln -s ../data data")
    site.step("cat data/a  # here")
    assert site.blames(outcome := site.run()) and "lacks data," in notes(outcome)


def test_a_project_that_is_too_large_points_to_in_place(site, work, monkeypatch):
    monkeypatch.setattr(listing, "MOST_FILES", 2)
    outcome = site.run()
    assert outcome.status == 2 and "too large" in outcome.said and "in_place: true" in outcome.said


@pytest.mark.parametrize(
    ("command", "lacking"),
    [
        ("source .venv/bin/activate", ".venv"),
        ("bash load.sh", "outputs"),
        ('cat "$PWD/outputs/mine"', "outputs"),
        ("cat missing", ""),
        ("rm notes.txt; cat notes.txt", ""),
    ],
)
def test_a_failure_names_the_ignored_file_that_it_needed(site, work, command, lacking):
    sh("mkdir -p .venv/bin; touch .venv/{pyvenv.cfg,bin/activate}; echo 'cat outputs/mine' > load.sh")
    site.step(f"{command}  # here")
    assert site.blames(outcome := site.run())
    assert (f"lacks {lacking}," in notes(outcome) and "in_place" in notes(outcome)) if lacking else not notes(outcome)


def test_a_page_that_leaves_results_says_where_they_went(site):
    site.step("mkdir -p results/a; touch results/a/b")
    assert "is not kept: results." in notes(site.run())
    kept = notes(site.run("page.md", "--keep"))
    assert Path(kept.partition("files are in ")[2].split("\n")[0], "results/a/b").exists()
    site.step("touch a; rm a")
    assert not notes(site.run())


def test_a_kept_run_goes_on_in_its_copy_with_the_authors_edits(site):
    site.write("exit 1", "check.sh")
    site.step("echo made > made", then="```bash {.test #check}\nsh check.sh\n```\n\n```text {.expect}\nold\n```\n")
    assert site.run("page.md", "--keep").status == 1
    look = site.start("shell", "page.md", stdin=subprocess.PIPE)
    assert "local cluster" in look.communicate("echo seen >> made")[0]
    site.write("tail -1 made", "check.sh")
    site.write(IN_PLACE, "doctorial.yaml")
    assert site.run("page.md", "--from", "check", "--update").status == 0
    assert "\nseen\n" in Path("page.md").read_text() and not Path("made").exists()


def test_a_run_that_was_kept_in_place_goes_on_there(site):
    """As all of release 0.1.0 were."""
    site.write(IN_PLACE, "doctorial.yaml")
    site.step("touch made", then="```bash {.cleanup #tidy}\nrm made\n```\n")
    assert site.run("page.md", "--keep").status == 0
    Path("doctorial.yaml").unlink()
    outcome = site.run("page.md", "--from", "tidy")
    assert outcome.status == 0 and "began in the project's own folder" in notes(outcome) and not Path("made").exists()


def test_an_editable_install_leads_to_the_project_afterwards_and_to_the_copy_on_from(site, tmp_path, monkeypatch):
    (packages := tmp_path / "env/lib/python3.12/site-packages").joinpath("mine-1.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin{os.pathsep}{os.environ['PATH']}")
    pointer, origin = packages / "__editable__.mine-1.pth", packages / "mine-1.dist-info/direct_url.json"
    install = f'echo "$PWD/src" > {pointer}\necho "{{\\"url\\": \\"file://${{PWD// /%20}}\\"}}" > {origin}'
    site.step(install, then=f'```bash {{.test #use}}\ntest "$(cat {pointer})" = "$PWD/src"\n```\n')
    for words in (["--keep"], ["--from", "use"]):
        assert site.run("page.md", *words).status == 0
        assert pointer.read_text() == f"{site.root}/src\n"
        assert json.loads(origin.read_text()) == {"url": site.root.as_uri()}


def test_a_repository_that_does_not_track_the_project_is_not_copied(site, monkeypatch):
    """As with one for a home's dotfiles."""
    sh(f"git init -q; touch private; {COMMIT}")
    site.write("```bash {.test}\ntest ! -e ../private\n```\n", "a/page.md")
    site.write("", "a/pyproject.toml")
    monkeypatch.chdir("a")
    assert site.run().status == 0


@pytest.fixture
def packages(tmp_path, monkeypatch):
    """Those of the author's Python."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    monkeypatch.setenv("PATH", str(tmp_path / "env/bin"), prepend=os.pathsep)
    return next(tmp_path.glob("env/lib/*/site-packages"))


def test_an_editable_install_is_mended_after_a_kill(site, packages):
    pointer = packages / "mine.pth"
    site.step(f'echo "$PWD/src" > {pointer}.new; mv {pointer}.new {pointer}; sleep 60')
    run = site.start("run", "--cluster", "local", "page.md")
    site.wait_for(pointer.exists)
    lost = pointer.read_text()
    run.kill()
    site.wait_for(lambda: pointer.read_text() == f"{site.root}/src\n" and not Path(lost.strip()).parent.exists())
    pointer.write_text(lost)  # as if the janitor had been killed too
    site.step("true")
    assert site.run().status == 0 and pointer.read_text() == f"{site.root}/src\n"


def test_an_editable_install_of_a_folder_that_the_page_made_is_reported(site, tmp_path):
    (info := tmp_path / "home/made/lib/python3.12/site-packages/other-1.dist-info").mkdir(parents=True)
    origin = '{\\"url\\": \\"file://${PWD// /%20}/other\\", \\"dir_info\\": {\\"editable\\": true}}'
    site.step(f'mkdir other; touch ~/made/pyvenv.cfg; echo "{origin}" > {info}/direct_url.json')
    assert "installed other in your Python" in notes(site.run())


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, %r) if name == "mine" else None
class AsksEveryOther:
    def find_spec(name, path, target=None):
        others = (one for one in sys.meta_path if one is not AsksEveryOther)
        return next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
sys.meta_path += [AsksEveryOther, Finder]
"""


@pytest.mark.parametrize(("way", "cluster"), [("path", "local"), ("finder", "local"), ("path", "emulated")])
def test_the_authors_editable_install_and_path_lead_to_the_copy(site, packages, way, cluster, monkeypatch):
    sh("git init -q; mkdir -p bin src/mine/sub; touch src/mine/{,sub/}__init__.py; echo built.py > .gitignore")
    sh("echo 'RATE = 1' | tee src/mine/sub/{settings,built}.py; echo mine | tee notes > src/mine/results")
    site.write('#!/bin/sh\nrm "$(dirname "$0")/../notes"\n', "bin/tidy").chmod(0o755)
    monkeypatch.setenv("PATH", str(site.root / "bin"), prepend=os.pathsep)
    (packages / "mine_finder.py").write_text(FINDER % f"{site.root}/src/mine/__init__.py" if way == "finder" else "")
    (packages / "mine.pth").write_text("import mine_finder\n" if way == "finder" else f"{site.root}/src\n")
    site.write(f"clusters: {{emulated: {{python: {packages.parents[2]}}}}}", "doctorial.yaml")
    program = (
        "import mine; from mine.sub import settings, built, new; assert (settings.RATE, built.RATE) == (3, 1); "
        'open(mine.__file__.replace("__init__.py", "results"), "w")'
    )
    fresh = "python3 -m venv --without-pip fresh\n! fresh/bin/python -c 'import mine'"
    site.step(f"echo 'RATE = 3' | tee src/mine/sub/{{settings,new}}.py\npython3 -Bc '{program}'\ntidy\n{fresh}")
    before = contents(".")
    assert (outcome := site.run(cluster=cluster)).status == 0, outcome.said
    assert contents(".") == before


def test_a_report_does_not_take_the_place_of_a_page(site):
    page = site.step("true").read_text()
    site.run()
    assert site.command("runs", "report", "--output", "page.md").status == 2 and Path("page.md").read_text() == page
    assert [site.command("runs", "report", "--output", "out.html").status for _ in range(2)] == [0, 0]


def test_a_failure_that_was_recorded_in_place_is_known_in_a_copy(site):
    site.write(IN_PLACE, "doctorial.yaml")
    site.step('cat "$PWD/missing"')
    site.run("page.md", "--write-baseline")
    Path("doctorial.yaml").unlink()
    assert site.run().report["pages"][0]["status"] == "known"


def test_a_copy_that_git_cannot_clone_still_runs_and_says_so(site):
    site.step("true")
    site.write("gitdir: ../moved", ".git")
    outcome = site.run()
    assert outcome.status == 0 and "lacks a git repository" in notes(outcome)
