"""Containment as an ordinary user and on other file systems, and runs where namespaces are refused."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from doctorial.files import remove_tree
from doctorial.machine.refusal import explain, why_not_contained

CONTAINED = Path(__file__).with_name("test_contained.py")
UNUSED_ID = 54321
PAGE = """\
---
tutorial: {installed: [iniconfig]}
---
```bash {.test}
echo changed > OUTSIDE
sudo apt-get install -y birch
python3 -c 'import iniconfig'
! python3 -c 'import yaml'
```
"""


def as_an_ordinary_user(folder):
    """The start of a command line. In a mount namespace of its own, a private folder shows only Python and the code."""
    if os.getuid() != 0:
        return []
    needed = {Path(path).resolve() for path in (sys.prefix, sys.base_prefix, CONTAINED.parents[3])}
    needed -= {path for path in needed if needed & set(path.parents)}
    closed = {path: next((up for up in path.parents[::-1] if not up.stat().st_mode & 0o001), None) for path in needed}
    lines = []
    for number, private in enumerate(set(closed.values()) - {None}):
        for path in (path for path in needed if closed[path] == private):
            place = folder / str(number) / path.relative_to(private)
            place.mkdir(parents=True)
            lines.append(["mount", "--bind", str(path), str(place)])
        lines.append(["mount", "--rbind", str(folder / str(number)), str(private)])
    script = "; ".join([*map(shlex.join, lines), 'exec "$@"'])
    os.chown(folder, UNUSED_ID, UNUSED_ID)
    user = ["setpriv", f"--reuid={UNUSED_ID}", f"--regid={UNUSED_ID}", "--clear-groups"]
    return ["unshare", "--mount", "sh", "-ec", script, "sh", *user]


@pytest.fixture
def folder(namespaces):
    """Not below pytest's own, which another user cannot enter."""
    if not (shutil.which("unshare") and shutil.which("setpriv")):
        pytest.skip("util-linux is not installed")
    yield (made := Path(tempfile.mkdtemp(dir="/tmp")))
    remove_tree(made)


def run(folder, *command, status=0):
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder), "LANG": "C.UTF-8"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def in_a_namespace(script):
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def make_project(folder):
    (project := folder / "project").mkdir()
    (outside := folder / "outside").write_text("as it was\n")
    (project / "page.md").write_text(PAGE.replace("OUTSIDE", str(outside)))
    return outside, ["env", "-C", project, sys.executable, "-m", "doctorial"]


def test_machines_work_for_an_ordinary_user(folder):
    if os.getuid() != 0:
        pytest.skip("the other tests already run as one")
    said = run(folder, *as_an_ordinary_user(folder), sys.executable, "-m", "pytest", "-pno:cacheprovider", CONTAINED)
    assert "skipped" not in said


def test_machines_work_where_the_temporary_folder_is_an_overlay(folder):
    script = """mkdir parts t; mount -t tmpfs none parts; cd parts; mkdir a b c
        mount -t overlay none -o lowerdir=a,upperdir=b,workdir=c,userxattr ../t; cd ..; export TMPDIR=$PWD/t"""
    tests = ["-pno:cacheprovider", CONTAINED, "-k", "writes_last or need_sudo or is_a_layer or a_view"]
    assert "4 passed" in run(folder, *in_a_namespace(script), sys.executable, "-m", "pytest", *tests)


def test_a_mount_is_seen_but_not_written_through(folder):
    program = """if True:
        import pathlib
        from doctorial import machine, processes
        here = pathlib.Path.cwd()
        opened = machine.open_machine(machine.Layout(here / "own", "everything", "a", False), contain=True)
        script = "cat beside 'a disk/file'; echo new | tee beside 'a disk/file'"
        opened.start(["sh", "-ec", script], processes.detached(here, {}, 1, 2), folder=str(here)).wait()
        opened.close()
        print((here / "beside").read_text() + (here / "a disk/file").read_text())
    """
    script = "mkdir 'a disk'; mount -t tmpfs none 'a disk'; echo old | tee beside >'a disk/file'"
    said = run(folder, *in_a_namespace(script), sys.executable, "-c", program)
    assert said.split() == ["old", "old", "new", "old", "old"]


def test_an_ordinary_users_run_is_contained(folder):
    outside, doctorial = make_project(folder)
    for path in (outside, folder / "project") if os.getuid() == 0 else ():
        os.chown(path, UNUSED_ID, UNUSED_ID)
    said = run(folder, *as_an_ordinary_user(folder), "sh", "-ec", '"$@" doctor; "$@" run page.md', "sh", *doctorial)
    assert "ok    containment: files, processes and host names are contained" in said
    assert outside.read_text() == "as it was\n"
    assert not list(folder.glob("doctorial-*"))


def test_a_run_goes_on_where_namespaces_are_refused_unless_it_must_be_contained(folder):
    refused = in_a_namespace("echo 0 >/proc/sys/user/max_user_namespaces")  # a limit of that namespace alone
    outside, doctorial = make_project(folder)
    fix = "sudo sysctl -w user.max_user_namespaces="
    (folder / "project/doctorial.yaml").write_text("clusters:\n  emulated: {kind: emulated, contain: always}\n")
    assert "FAIL  containment" in run(folder, *refused, *doctorial, "doctor", status=1)
    assert fix in run(folder, *refused, *doctorial, "run", "page.md", status=2)
    assert outside.read_text() == "as it was\n"

    (folder / "project/doctorial.yaml").unlink()
    assert fix in run(folder, *refused, *doctorial, "doctor")
    run(folder, *refused, *doctorial, "run", "page.md", "--json", folder / "report.json")
    assert "max_user_namespaces" in (folder / "report.json").read_text()
    assert outside.read_text() == "changed\n"


def test_macos_is_not_asked_for_namespaces(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert why_not_contained.__wrapped__().startswith("Only Linux has namespaces.")


@pytest.mark.parametrize(
    ("file", "text", "error", "fix"),
    [
        ("sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "mount /", "unprivileged_userns=0"),
        ("self/status", "Seccomp:\t2\n", "unshare: Operation not permitted", "--security-opt seccomp=unconfined"),
        ("self/status", "Seccomp:\t0\n", "mount proc: Operation not permitted", "systempaths=unconfined"),
        ("sys/kernel/osrelease", "5.4.0-1-generic\n", "mount overlay", "Use 5.12 or newer"),
    ],
)
def test_a_refusal_is_explained_with_its_fix(tmp_path, file, text, error, fix):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(text)
    assert fix in explain(error, tmp_path)
