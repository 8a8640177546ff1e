"""What the page's shell finds of this computer's Pythons, and which failures are not the page's."""

import os
import subprocess
import sys

import pytest

from doctorial.machine import pythons
from doctorial.machine.pythons.interpreters import uv_program
from doctorial.machine.pythons.search_path import pythons_here
from doctorial.machine.reader_python import ReaderPython
from doctorial.machine.setup import Setup


class Shell:
    def __init__(self, desk, *folders, installed=(), **more):
        search_path = os.pathsep.join([*map(str, folders), os.defpath])
        variables = desk.variables() | {"PATH": search_path, "VIRTUAL_ENV": sys.prefix} | more
        self.folder = desk.folder
        self.python = ReaderPython(
            desk.root / "reader", Setup(installed=installed), desk.folder, desk.folder, variables
        )

    def run(self, script, status=0):
        options = {"cwd": self.folder, "env": self.python.environment, "stderr": subprocess.STDOUT}
        done = subprocess.run(["bash", "-ec", script], text=True, stdout=subprocess.PIPE, **options)
        assert done.returncode == status, done.stdout
        return done.stdout

    def gap(self, script, status=1):
        return (self.python.install_gap(self.run(script, status)) or [""])[0]


def programs(folder, **first_lines):
    folder.mkdir(parents=True)
    for name, line in first_lines.items():
        (folder / name).write_text(f"#!{line}\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def other():
    versions = set(pythons_here(os.defpath)) - {pythons.OWN.version}
    return max(versions) if versions else pytest.skip("this computer has one Python")


def test_what_pip_installed_for_another_python_is_not_found(desk):
    shims = programs(desk.root / ".pyenv/shims", oak="/bin/sh")
    mixed = programs(desk.root / "local/bin", python3="/bin/sh", elm=sys.executable, birch="/bin/sh")
    assert (
        Shell(desk, shims, mixed).run("for p in oak elm birch; do ! type $p &>/dev/null || echo $p; done") == "birch\n"
    )


def test_another_version_has_only_pip_and_the_front(desk, other):
    desk.cut_the_network()
    shell = Shell(desk)
    assert shell.run(f"pip{other} list --format freeze | cut -d= -f1") == "pip\n"
    script = f"python{other} -m venv e; . e/bin/activate; pip install -q mdurl libtpu; python -c 'import mdurl'"
    assert shell.run(f"{script}; python -V").startswith(f"Python {other}.")
    assert shell.run(f"pip install -q uv; uv venv -q -p {other} u; u/bin/python -V").startswith(f"Python {other}.")


def test_the_computers_uv_goes_through_the_front_and_into_the_projects_environment(desk):
    (folder := desk.root / "tools").mkdir()
    (folder / "uv").symlink_to(uv_program())
    desk.cut_the_network()
    shell = Shell(desk, folder)
    said = shell.run("uv venv -q; uv pip install -q mdurl; .venv/bin/python -c 'import mdurl'; .venv/bin/python -V")
    assert said == f"Python {pythons.OWN.release}\n"
    shell.run("python3 -c 'import mdurl'", status=1)
    desk.write("pyproject.toml", '[project]\nname = "p"\nversion = "1"')
    assert shell.run("rm -r .venv; uv run -q python -V") == said


def test_a_declared_project_gets_the_python_that_it_requires(desk, other):
    desk.project(more=f'requires-python = "=={other}.*"')
    assert Shell(desk, installed=["."]).run("python3 -c 'import greet'; python3 -V").startswith(f"Python {other}.")


def test_a_python_that_this_computer_lacks_is_a_gap(desk):
    desk.project(more='requires-python = ">=3.99"')
    shell = Shell(desk, installed=["."])
    assert shell.python.error.gap_fix
    assert "needs Python>=3.99" in shell.gap("pip install .")
    assert "has no python3.99" in shell.gap("python3.99 -m venv e", 127)


def test_a_network_failure_that_the_page_got_over_excuses_only_a_missing_package(desk):
    desk.cut_the_network()
    shell = Shell(desk)
    assert "cannot reach" in shell.gap("pip install absent")
    assert "cannot reach" in shell.gap("python3 -c 'import absent'")
    assert not shell.gap("cat absent.txt")
    shell.run("pip install mdurl")
    assert not shell.gap("python3 -c 'import yaml'")


def test_uvs_variables_lose_their_password_and_still_reach_the_index(desk, monkeypatch):
    desk.index.login = "me:hush99"
    desk.publish("private")
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("UV_INDEX_URL", url := f"http://me:hush99@{desk.address}/")
    assert "hush" not in Shell(desk, UV_INDEX_URL=url).run("pip install uv; uv pip install private; private; env")
