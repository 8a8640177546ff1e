import importlib.util
import socket
import subprocess
import sys

import pytest

from doctorial.emulator.stand_ins.relay import relay_folder
from doctorial.errors import Refusal
from doctorial.workspace import listing
from tests.harness.emulator.images.test_docker import wheel
from tests.harness.emulator.reader import Reader, until


def copied_files(tmp_path, names, git=False):
    project = tmp_path / "project"
    for name in names:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("ignored*\n")
    if git:
        subprocess.run(
            "git init -q && git add -f ignored-but-tracked gone && rm gone", shell=True, cwd=project, check=True
        )
    reader = Reader(project, project / "scratch")
    reader.session.close()
    folder = reader.session.folder
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(str(path) for path in files if path.parts[0] != ".git")


def test_the_copy_holds_what_git_tracks_or_would_track(tmp_path):
    names = [".gitignore", "d/new file", "ignored-but-tracked", "ignored", "gone", "env/pyvenv.cfg", "env/lib"]
    assert copied_files(tmp_path, names, git=True) == names[:3]


def test_without_git_environments_and_caches_are_left_out(tmp_path):
    names = ["a.py", "env/pyvenv.cfg", ".nox/x", ".doctorial/x", "d/__pycache__/x", "scratch/x"]
    assert copied_files(tmp_path, names) == ["a.py"]


def test_a_project_that_is_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MOST_FILES", 2)
    with pytest.raises(Refusal, match="too large"):
        copied_files(tmp_path, ["a", "b", "c"])


def test_a_page_changes_neither_the_project_nor_the_home_nor_the_harnesss_packages(reader, tmp_path):
    reader.write({"greet-1-py3-none-any.whl": wheel()})
    assert reader.ok("touch made ~/made; pip install -q --no-index *.whl; greet") == "from the wheel\n"
    assert reader.ok("python -c 'import greet'; echo $HF_HOME") == f"{tmp_path}/.cache/huggingface\n"
    assert not (reader.project / "made").exists() and not (tmp_path / "made").exists()
    importlib.invalidate_caches()
    assert importlib.util.find_spec("greet") is None


def test_a_closed_session_goes_on_from_its_state(reader):
    reader.ok("touch kept; gcloud config set project $PROJECT_ID; echo hi | gcloud storage cp - gs://$BUCKET/a")
    reader.ok("echo FROM $BASE_IMAGE > Dockerfile; docker build -t app .")
    reader.outputs("echo earlier")
    go = relay_folder(reader.scratch / "cloud") / "go"  # which pods have in view
    reader.submit(f"echo begun; until [ -e {go} ]; do sleep .05; done")
    log = reader.session.workloads()[-1].logs["host-0"]
    until(lambda: "begun" in log.read_text())
    reader.session.close()
    assert [workload.state for workload in reader.session.workloads()] == ["succeeded", "running"]

    go.touch()
    reader.open()
    assert (reader.ended().state, log.read_text().count("begun")) == ("succeeded", 2)
    script = "ls kept; gcloud config get project; gcloud storage cat gs://$BUCKET/a; docker tag app other"
    assert reader.ok(script) == "kept\ndemo-project\nhi\n"
    assert "earlier" in reader.ok("kubectl logs job/job-0-slice-job-0")


def test_a_state_of_another_version_is_refused(reader):
    reader.session.close()
    (reader.scratch / "cloud/state.json").write_text('{"version": 99}')
    with pytest.raises(Refusal, match="another version"):
        reader.open()


def test_sessions_share_nothing_even_under_a_long_path_with_spaces(reader, tmp_path):
    other = Reader(reader.project, tmp_path / ("it's a long name " * 8))
    try:
        reader.ok("echo hi | gcloud storage cp - gs://$BUCKET/a")
        reader.submit("sleep 600")
        assert other.ok("gcloud storage ls gs://$BUCKET; python3 -c 'import pip'; sudo true") == ""
        other.write({"main.py": "print('ran')"})
        assert other.outputs("python3 /app/main.py", "$SLICE") == [["ran"]] * 2
    finally:
        other.session.close()


def test_closing_frees_the_ports_and_the_stand_ins_then_fail(reader):
    ports = [reader.environment["STORAGE_EMULATOR_HOST"].split(":")[-1], (reader.scratch / "bin/.address").read_text()]
    reader.session.close()
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port.split()[0])))
    late = subprocess.run(["gcloud", "version"], env=reader.environment, capture_output=True, text=True)
    assert late.returncode == 1 and "emulated cluster" in late.stderr


def test_reading_the_values_loads_no_service():
    code = "import sys, doctorial.clusters.emulated as e; e.EmulatedCluster().values\n"
    code += "sys.exit('http.server' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
