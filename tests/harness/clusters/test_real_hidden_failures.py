"""A real cluster calls a workload complete when its last command succeeds. The page must not pass for that."""

import copy
import subprocess

import pytest

from doctorial.clusters.real import kinds
from doctorial.clusters.real.hidden_failures import hidden_failure, watch_scripts
from doctorial.clusters.real.status import Container
from tests.harness.emulator.gke.test_manifests import job


def verdict(script, folder):
    """Runs the Job's container as a kubelet would."""
    message = folder / "message"
    message.touch()
    manifest = job(script, {"terminationMessagePath": str(message)})
    watch_scripts(manifest, "one")
    (container,) = kinds.main_containers(manifest)
    ended = subprocess.run(container["command"], cwd=folder, capture_output=True, check=False)
    details = {"exitCode": ended.returncode, "message": message.read_text()}
    return ended, hidden_failure([Container("one", "main", "host-0", "terminated", details)], {})


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("ls nothing | tee log", "`ls nothing`"),
        ("ls nothing; echo done", "`ls nothing`"),
        ('echo "$(cat nothing)"', "`cat nothing`"),
        ("ls nothing || true; echo done", None),
        ("yes | head -1; echo done", None),
        ("echo one; sh -c 'echo two'; echo done", None),
    ],
)
def test_the_script_does_the_same_and_notes_what_failed(script, named, tmp_path):
    plain = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, check=False)
    ended, found = verdict(script, tmp_path)
    assert (ended.returncode, ended.stdout, ended.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    assert named in found.reason if named else found is None


@pytest.mark.parametrize(
    ("script", "entries"),
    [
        ("cd app && python3 train.py steps=3", []),
        ("echo $(RANK); true", ["not checked"]),
        ("echo $$HOME; true", ["not checked"]),
    ],
)
def test_a_script_that_hides_nothing_or_that_the_cluster_fills_in_is_left_alone(script, entries):
    manifest = job(script)
    assert [entry.fidelity for entry in watch_scripts(manifest, "one")] == entries
    assert manifest == job(script)


def test_a_script_is_rewritten_once_and_names_nothing_of_this_machine():
    manifest = job("bash -c 'a; b'; c")
    watch_scripts(manifest, "one")
    once = copy.deepcopy(manifest)
    assert watch_scripts(manifest, "one") == []
    assert manifest == once != job("bash -c 'a; b'; c")
    assert "python" not in kinds.scripts(manifest)[0]


@pytest.mark.real_path
def test_a_crash_left_of_a_pipe_fails_the_page(real, site):
    site.step(f"{real.submit('ls nothing | tee log')}  # here")
    outcome = real.run()
    assert site.blames(outcome), outcome.said
    assert "on host-0, `ls nothing` ended with status 2" in outcome.said
