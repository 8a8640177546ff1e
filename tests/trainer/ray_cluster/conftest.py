"""A project with configs, and a `gcloud` and `ray` that only answer from a table and note their calls."""

import json
import shutil
import sys
from pathlib import Path

import pytest

SETTINGS = """\
version: 1
project: demo-project
image: ray/trainer:v1
secrets: {HF_TOKEN: hf-token}
tpus:
  v5p-16: {max_slices: 2}
  v5p-8:
regions:
  us-east5:
    zone: us-east5-a
    prefix: gs://east/ray/
  europe-west4:
    zone: europe-west4-a
    prefix: gs://east
    tpus:
      v6e-8: {min_slices: 1, preemptible: false}
"""
TOOL = """\
#!{python} -IS
import json, os, sys
call = " ".join([os.path.basename(sys.argv[0]), *sys.argv[1:]])
with open("calls.txt", "a") as calls:
    print(call, file=calls)
with open("answers.json") as table:
    status, said = next((answer for part, answer in json.load(table) if part in call), (0, "{{}}"))
print(said, file=sys.stderr if status else sys.stdout)
sys.exit(status)
"""


class Project:
    def __init__(self, monkeypatch, capfd):
        self.monkeypatch, self.capfd, self.answers = monkeypatch, capfd, []
        Path("infra").mkdir()
        self.settings = Path("infra/clusters.yaml")
        self.settings.write_text(SETTINGS)
        self.answer("instances list", [])
        self.answer("tpu-vm list", [])
        self.answer("buckets describe", {"location": "US-EAST5"})

    def edit(self, old, new, path=None):
        path = Path(path or self.settings)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def answer(self, part, said, status=0):
        self.answers.insert(0, (part, (status, said if isinstance(said, str) else json.dumps(said))))
        Path("answers.json").write_text(json.dumps(self.answers))

    def calls(self, part=""):
        log = Path("calls.txt")
        return [call for call in (log.read_text().splitlines() if log.exists() else []) if part in call]

    def run(self, *words, status=0, main=None):
        from trainer.cluster import cli
        from trainer.errors import Failure

        self.monkeypatch.setattr(sys, "argv", ["cluster", *words])
        self.capfd.readouterr()
        try:
            ended, message = (main or cli.main)() or 0, ""
        except Failure as failure:
            ended, message = failure.status, str(failure)
        except SystemExit as leaving:
            ended, message = leaving.code, ""
        said = "".join(self.capfd.readouterr()) + message
        assert ended == status, said
        return said


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    pytest.importorskip("ray")
    (tools := tmp_path / "bin").mkdir()
    for name in ("gcloud", "ray"):
        (tools / name).write_text(TOOL.format(python=sys.executable))
        (tools / name).chmod(0o755)
    (tools / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    monkeypatch.chdir(tmp_path)
    return Project(monkeypatch, capfd)
