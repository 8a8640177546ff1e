"""Builds the distributions once, and installs them as a user would: with pip, far from the checkout."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def call(*command, folder=None):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, kind, folder):
    call(sys.executable, "-m", "build", "--no-isolation", f"--{kind}", "--outdir", folder, source)
    (made,) = folder.iterdir()
    return made


class Install:
    """A new environment. It is not activated, as after pipx."""

    def __init__(self, folder, requirement):
        self.bin = folder / "bin"
        call(sys.executable, "-m", "venv", folder)
        call(self.bin / "python", "-m", "pip", "install", requirement, folder=folder)

    def shell(self, line, folder):
        """`doctorial` in the line is this environment's."""
        ours = ("VIRTUAL_ENV", "PYTHONPATH", "DOCTORIAL_HOME")
        variables = {name: text for name, text in os.environ.items() if name not in ours}
        variables["PATH"] = os.pathsep.join(path for path in os.get_exec_path() if not Path(path, "doctorial").exists())
        script = f'doctorial() {{ "$0" "$@"; }}; {line}'
        return subprocess.run(
            ["bash", "-c", script, self.bin / "doctorial"],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build(ROOT, "wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """The unpacked sdist."""
    folder = tmp_path_factory.mktemp("sources")
    with tarfile.open(build(ROOT, "sdist", tmp_path_factory.mktemp("sdist"))) as sdist:
        sdist.extractall(folder, filter="data")
    (top,) = folder.iterdir()
    return top


@pytest.fixture
def wheel_of(tmp_path_factory):
    return lambda source: build(source, "wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    return Install(tmp_path_factory.mktemp("from-wheel"), wheel)


@pytest.fixture(scope="session")
def from_git(sources, tmp_path_factory):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for words in (["init"], ["add", "--all"], ["commit", "--message", "All"]):
        call(*git, *words, folder=sources)
    return Install(tmp_path_factory.mktemp("from-git"), f"git+{sources.as_uri()}")


@pytest.fixture
def to_extend(wheel, tmp_path_factory):
    """A base install of its own, for a test that adds to it."""
    return Install(tmp_path_factory.mktemp("to-extend"), wheel)
