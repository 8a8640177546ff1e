"""Runs the bundled tutorials from the repository's root, as they are or with a mistake planted."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class TutorialRun:
    status: int
    said: str
    page: dict
    folder: Path

    @property
    def failure(self):
        return next(step["failure"] for step in self.page["steps"] if "failure" in step)

    @property
    def failed_step(self):
        return next(step["id"] for step in self.page["steps"] if "failure" in step)

    @property
    def blamed_text(self):
        return Path(self.failure["path"]).read_text().split("\n")[self.failure["line"] - 1]

    def log(self, step_id):
        step = next(step for step in self.page["steps"] if step["id"] == step_id)
        return Path(self.page["archive"], step["log"]).read_text()


@pytest.fixture
def tutorial(tmp_path):
    """`tutorial(name, *arguments, edit=(file, old, new))` runs one variant, with every `old` replaced.

    `project` is another folder to run it from.
    """

    def run(name, *arguments, edit=None, timeout=900, project=ROOT):
        folder = shutil.copytree(ROOT / "docs" / "tutorials", tmp_path / "tutorials")
        if edit:
            file, old, new = edit
            text = (folder / file).read_text()
            assert old in text
            (folder / file).write_text(text.replace(old, new))
        report = tmp_path / "report.json"
        command = [sys.executable, "-m", "doctorial", "run", folder / f"{name}.md", *arguments]
        command += ["--json", report, "--archive", tmp_path / "archive"]
        environment = os.environ | {"DOCTORIAL_HOME": str(tmp_path / "state")}
        done = subprocess.run(
            command,
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        pages = json.loads(report.read_text())["pages"]
        assert len(pages) == 1, done.stdout + done.stderr
        return TutorialRun(done.returncode, done.stdout + done.stderr, pages[0], folder)

    return run
