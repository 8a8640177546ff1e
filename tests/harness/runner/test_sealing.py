"""Which files of a kept run are sealed, among those that machines and installers leave."""

import os
import subprocess

import pytest

from doctorial.runner.sealing import seal, unseal
from doctorial.secrets import Secrets

SECRET = "made-up-7c19e04b"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


def test_published_and_linked_packages_are_left_alone_and_what_the_run_wrote_there_is_sealed(folder, tmp_path):
    (site := folder / "lib/site-packages").mkdir(parents=True)
    for name in ("published.py", "edited.py", "built.py", "written.py", "../../../cached.py"):
        (site / name).write_text(SECRET)
    os.link(tmp_path / "cached.py", site / "linked.py")
    for name, size in {"published": len(SECRET), "edited": 1, "built": len(SECRET)}.items():
        (site / f"{name}-1.dist-info").mkdir()
        (site / f"{name}-1.dist-info/RECORD").write_text(f"{name}.py,sha256=x,{size}\n{name}-1.dist-info/RECORD,,\n")
    (site / "built-1.dist-info/direct_url.json").write_text("{}")
    seal(folder, Secrets([SECRET]))
    assert {path.name for path in site.glob("*.py") if path.read_text()} == {"published.py", "linked.py"}
    unseal(folder)
    assert {path.read_text() for path in site.glob("*.py")} == {SECRET}


def test_a_secret_that_git_has_stored_is_sealed(folder):
    def git(*words, text=""):
        return subprocess.run(["git", *words], cwd=folder, input=text, capture_output=True, text=True).stdout.strip()

    git("init")
    name = git("hash-object", "-w", "--stdin", text=SECRET)
    seal(folder, Secrets([SECRET]))
    assert not git("cat-file", "-p", name)
    unseal(folder)
    assert git("cat-file", "-p", name) == SECRET
