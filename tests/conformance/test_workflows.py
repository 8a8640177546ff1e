import shutil
import subprocess
from pathlib import Path

import pytest

from doctorial.adopt.workflow import to_workflow

pytestmark = [pytest.mark.conformance, pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")]
WORKFLOWS = {path.name: path.read_text() for path in Path(__file__).parents[2].glob(".github/workflows/*")}
WORKFLOWS["proposed"] = to_workflow("", "rehearsal", "a folder: #1", ["it's here"])


def actionlint(text):
    return subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)


@pytest.mark.parametrize("name", sorted(WORKFLOWS))
def test_the_workflow_passes_actionlint(name):
    done = actionlint(WORKFLOWS[name])
    assert done.returncode == 0, done.stdout


def test_actionlint_would_notice_a_slip():
    assert actionlint(WORKFLOWS["proposed"].replace("github.base_ref", "github.base_rfe")).returncode == 1
