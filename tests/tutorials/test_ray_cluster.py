import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.harness.emulator.reader import until

pytest.importorskip("ray")
pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
NAME, PAGE = "ray_cluster", "ray_cluster.md"


@pytest.mark.planted
def test_a_forgotten_push_fails_the_page_with_the_image(tutorial):
    run = tutorial(NAME, edit=(PAGE, "  docker push ", "  echo "))
    assert (run.status, run.failed_step) == (1, "distant-bucket")
    assert "/trainer:v1 is missing" in run.said


def test_a_model_that_learns_nothing_fails_the_page(tutorial):
    run = tutorial(NAME, edit=(PAGE, "learning_rate=3e-3", "learning_rate=0"), timeout=1800)
    assert (run.status, run.failed_step) == (1, "evaluate")


@pytest.mark.parametrize("ending", ["failure", "Ctrl-C"])
def test_nothing_of_rays_outlives_the_page(tmp_path, ending):
    """The page up to its first job, then a step that waits to be told how to end, then its cleanup."""
    text = (ROOT / "docs/tutorials" / PAGE).read_text().replace("convert_checkpoint.md]", "]")
    start = text[: text.index("## Say hello")].replace("export REGION=", "export BUCKET=<bucket> \nexport REGION=")
    wait = 'export SIGNS=<folder>; touch "$SIGNS/up"; until test -e "$SIGNS/fail"; do sleep 0.1; done; false'
    stop = text[text.index("## Shut down") : text.index("The dashboard's terminal")]
    (tmp_path / PAGE).write_text(f"{start}```bash {{.test}}\n{wait}\n```\n\n{stop}")
    command = [sys.executable, "-m", "doctorial", "run", tmp_path / PAGE, "--set", f"SIGNS={tmp_path}"]
    options = {"env": os.environ | {"DOCTORIAL_HOME": str(tmp_path / "state")}, "cwd": ROOT, "text": True}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options) as run:
        try:
            until(lambda: (tmp_path / "up").exists() or run.poll() is not None)
            assert run.poll() is None, run.stdout.read()
            started = psutil.Process(run.pid).children(recursive=True)
            assert {"raylet", "gcs_server"} <= {process.name() for process in started if process.is_running()}
            (tmp_path / "fail").touch() if ending == "failure" else run.send_signal(signal.SIGINT)
            run.communicate(timeout=240)
        finally:
            run.kill()
    assert run.returncode == (1 if ending == "failure" else 130)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(started, 10)[1])
