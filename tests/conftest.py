"""Runs the command line on pages that a test writes, in a project of its own."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pytest

from doctorial.cli import main
from doctorial.config import Project
from doctorial.machine import why_not_contained

TESTS = Path(__file__).parent
# No test may probe for a metadata server or find a developer's credentials. The file is absent, so none are sought.
os.environ |= {"NO_GCE_CHECK": "true", "GOOGLE_APPLICATION_CREDENTIALS": str(TESTS / "no-credentials.json")}
WITH_HOSTS = ("test_real_tutorial.py", "test_real_machines_ray.py")
IN_PLACE = """
import dataclasses, runpy
from doctorial.config import Project
read = Project.profile
Project.profile = lambda project, name: dataclasses.replace(read(project, name), in_place=True)
runpy.run_module("doctorial", run_name="__main__")
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two multi-host runs at once would starve each other, so one worker takes them all."""
    for item in items:
        has_hosts = item.path.relative_to(TESTS).parts[0] != "harness" or item.path.name in WITH_HOSTS
        if item.config.pluginmanager.hasplugin("xdist") and has_hosts:
            item.add_marker(pytest.mark.xdist_group("hosts"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """These run tutorials again, in other folders, so they load the programs that JAX compiled for this checkout."""
    with pytest.MonkeyPatch.context() as patch:
        if any(map(item.get_closest_marker, ("planted", "package", "real_path"))):
            patch.setenv("DOCTORIAL_CACHE", os.environ.get("DOCTORIAL_CACHE", str(TESTS.parent / ".doctorial/cache")))
        return (yield)


@dataclass
class Outcome:
    status: int
    said: str
    report: dict

    @property
    def steps(self):
        return [step for page in self.report["pages"] for step in page["steps"]]

    @property
    def failures(self):
        return [step["failure"] for step in self.steps if "failure" in step]

    def log(self, index=0):
        return Path(self.report["pages"][0]["archive"], self.steps[index]["log"]).read_text()


class Site:
    """A project folder, which is also the current one.

    Most tests watch the files that a page writes, so `local` and real profiles have `in_place: true` here. Set
    `site.in_place = False` for the default, which is a copy.
    """

    def __init__(self, root, capture):
        self.root, self.capture = root, capture
        self.started, self.in_place = [], True

    def write(self, text, name="page.md"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def step(self, commands, options="", then=""):
        """A page of one step, whose commands start on line 2."""
        return self.write(f"```bash {{.test {options}}}\n{commands}\n```\n\n{textwrap.dedent(then)}")

    def command(self, *words):
        self.capture.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as leaving:
            status = leaving.code
        said = self.capture.readouterr()
        return Outcome(status, said.out + said.err, {})

    def run(self, *words, cluster="local"):
        report = self.root.parent / "report.json"
        outcome = self.command("run", "--cluster", cluster, "--json", report, *(words or ["page.md"]))
        outcome.report = json.loads(report.read_text())
        return outcome

    def blames(self, outcome, name="page.md"):
        """Whether the run failed first on the line that ends with `# here`."""
        lines = (self.root / name).read_text().split("\n")
        here = next(number for number, line in enumerate(lines, 1) if line.endswith("# here"))
        assert outcome.status == 1, outcome.said
        assert (outcome.failures[0]["path"], outcome.failures[0]["line"]) == (name, here), outcome.said
        return True

    def start(self, *words, **options):
        """The command line in a process of its own, for signals."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
        program = ["-c", IN_PLACE] if self.in_place else ["-m", "doctorial"]
        self.started.append(subprocess.Popen([sys.executable, *program, *words], text=True, **options))
        return self.started[-1]

    @staticmethod
    def wait_for(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)

    @staticmethod
    def running_under(process):
        """The command lines of its descendants. A contained page's own process ids mean nothing out here."""
        found = []
        for child in psutil.Process(process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found.append(child.cmdline())
        return found

    @staticmethod
    def is_running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False


@pytest.fixture
def git_home(tmp_path, monkeypatch):
    """A home of the test's own, in which git can commit and add submodules."""
    (home := tmp_path / "home").mkdir()
    (home / ".gitconfig").write_text('[user]\nname = A\nemail = a@example.com\n[protocol "file"]\nallow = always\n')
    monkeypatch.setenv("HOME", str(home))


@pytest.fixture
def namespaces():
    """For a test of containment."""
    if reason := why_not_contained():
        pytest.skip(reason)


@pytest.fixture
def site(tmp_path, monkeypatch, capfd):
    root = tmp_path.resolve() / "my project"
    root.mkdir()
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    for name in ("DOCTORIAL_HOME", "STORAGE_EMULATOR_HOST", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "CI"):
        monkeypatch.delenv(name, raising=False)
    site, read = Site(root, capfd), Project.profile
    monkeypatch.setattr(
        Project, "profile", lambda *given: replace(read(*given), in_place=True) if site.in_place else read(*given)
    )
    yield site
    for process in site.started:
        process.kill()
        process.wait()
