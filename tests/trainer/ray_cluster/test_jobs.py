import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.harness.emulator.reader import until
from trainer import ray_run
from trainer.cluster import environment, job_marks, jobs
from trainer.cluster.host import Host
from trainer.errors import InputError

ROOT = Path(__file__).parents[3]
PROJECT = """
[project]
name = "My_Tool"
dependencies = ["tqdm>=4", "numpy"]
optional-dependencies = {trainer = ["jax"], ray = ["my-tool[trainer,ray]", "ray[default]", "cryptography"]}
"""


@pytest.fixture
def request_for(project, monkeypatch):
    def describe(*words):
        sent = []
        monkeypatch.setattr(jobs, "_submit", lambda address, request, wait: sent.append(request))
        project.run("--address", "http://unused.invalid", *words, main=ray_run.main)
        return sent[0]

    return describe


def test_a_job_takes_the_projects_dependencies_and_the_added_ones(tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    added = ["TQDM>=1,<2,a[b,c],d"]
    assert environment.requirements(tmp_path, None, added) == ["numpy", "jax", "TQDM<2,>=1", "a[b,c]", "d"]
    assert environment.requirements(tmp_path, ["ray"], []) == ["tqdm>=4", "numpy", "cryptography", "jax"]
    with pytest.raises(InputError, match="has no extra 'tpu'"):
        environment.requirements(tmp_path, ["tpu"], [])


def test_variables_come_in_three_forms(request_for, monkeypatch):
    monkeypatch.setenv("MINE", "kept")
    sent = request_for("--env_vars", "A", "x=1 2", "-e", "B=1", "C=", "--env-vars", "MINE", "--", "true")
    assert sent["runtime_env"]["env_vars"].items() >= {"A": "x=1 2", "B": "1", "C": "", "MINE": "kept"}.items()


def test_a_commands_words_stay_as_they_were_typed(request_for):
    entrypoint = request_for("--", "printf", "%s|", "$(echo a) b", "--tpu", "it's")["entrypoint"]
    assert subprocess.check_output(["bash", "-c", entrypoint], text=True) == "$(echo a) b|--tpu|it's|"


@pytest.mark.parametrize(
    ("words", "on_slice"),
    [
        (["--", "python3", "-m", "trainer.sft", "steps=1"], True),
        (["--", "cd x && python -u -m trainer.rl"], True),
        (["--tpu", "v5p-16", "--", "bash", "a.sh"], True),
        (["--", "python3", "hello.py"], False),
    ],
)
def test_a_trainer_command_never_runs_on_the_head(request_for, words, on_slice):
    assert request_for(*words)["entrypoint"].startswith("python3 -m trainer.cluster.supervisor ") == on_slice


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("python3 a.py", "A command to run goes last, after `--`"),
        ("--no_wait", "there is no command"),
        ("--tpu v5-16 -- true", "not a TPU type"),
        ("--force -- true", "for a job on a slice"),
        ("--env_vars NOT_SET_HERE -- true", "is not set in this shell"),
        ("--env_vars A b c -- true", "Quote a value"),
        ("--pip_deps jax=1 -- true", "'jax=1' is not a requirement"),
        ("--pip_deps ray==2 -- true", "cannot change Ray"),
        ("--working_dir nowhere -- true", "is not a folder"),
    ],
)
def test_a_bad_submission_is_refused(project, words, message):
    assert message in project.run("--address", "http://unused.invalid", *words.split(), main=ray_run.main, status=2)


def test_an_address_with_no_dashboard_gives_a_clear_error():
    pytest.importorskip("ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        command = [sys.executable, "-m", "trainer.ray_run", "--address", address, "--", "true"]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert f"no Ray dashboard answers at {address}" in done.stderr


def test_a_changed_job_has_another_fingerprint_and_a_log_changes_nothing(tmp_path):
    def of(command="python3 a.py data=./data/*.jsonl", tpu="v5p-16", **runtime_env):
        return job_marks.fingerprint(command.split(), tpu, runtime_env, tmp_path)

    seen = [of(), of("python3 a.py"), of(tpu="v5p-8"), of(env_vars={"A": "1"}), of(pip={"packages": ["a"]})]
    for name in ("a.py", "lib/b.py", "data/train.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        for text in "12":
            (tmp_path / name).write_text(text)
            seen.append(of())
    assert len(set(seen)) == len(seen)
    (tmp_path / "train.log").write_text("step 1")
    assert of(working_dir="gcs://another.zip") == seen[-1]


def test_a_mark_of_another_version_is_not_taken_for_finished(tmp_path):
    mark = job_marks.Mark(str(tmp_path), "abc")
    assert mark.read() is None
    mark.write("v5p-16", 2, {})
    stored = json.loads(mark.path.read_text())
    assert (stored["version"], stored["finished"]) == (1, mark.read())
    mark.path.write_text(json.dumps(stored | {"version": 2}))
    with pytest.raises(InputError, match="not a mark of version 1"):
        mark.read()


def read_all(command):
    host, lines, status = Host(), [], None
    host.start(command, {"WORD": "last"})
    while status is None:
        new, status = host.read()
        lines += new
    return lines, status


def test_a_host_gives_every_line_and_then_the_status():
    lines, status = read_all(["bash", "-c", 'seq 400000; printf "$WORD" >&2; exit 3'])
    assert (lines, status) == ([*map(str, range(1, 400001)), "last"], 3)
    assert read_all(["bash", "-c", "kill -9 $$"]) == ([], 137)
    assert read_all(["no-such-program"])[1] == 127


def test_a_command_and_its_children_die_with_their_host(tmp_path):
    script = "import time; from trainer.cluster.host import Host; h = Host(); "
    script += f"h.start(['bash', '-c', 'sleep 600 & echo $$ $! > {tmp_path}/pids; wait'], {{}}); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as actor:
        try:
            until(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text().endswith("\n"))
            started = [psutil.Process(int(pid)) for pid in (tmp_path / "pids").read_text().split()]
        finally:
            actor.kill()
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(started, 5)[1])
