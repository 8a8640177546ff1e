"""A run leaves nothing behind however it ends, and never touches a Ray cluster that it did not start."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import yaml

from doctorial import processes
from tests.harness.emulator.machines.watching import started_in
from tests.harness.emulator.ray import configs
from tests.harness.emulator.reader import until

pytestmark = [pytest.mark.ray, pytest.mark.slow]
# An ordinary Ray, outside any emulator. These variables keep it on loopback, and `dead_end` from a metadata server.
OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "disabled",
    "AUTOSCALER_METRIC_PORT": "0",
}
NEIGHBOUR = """
import pathlib, time, ray
context = ray.init(address="local", num_cpus=1, object_store_memory=80 << 20, include_dashboard=False)
pathlib.Path("address").write_text(context.address_info["gcs_address"])
while not pathlib.Path("ask").exists():
    time.sleep(0.1)
pathlib.Path("answer").write_text(str(ray.get(ray.remote(lambda: 6 * 7).remote())))
"""
PAGE = """\
```bash {{.test timeout=5m}}
export PROJECT_ID=<PROJECT_ID> ZONE=<ZONE>
{prepare}
ray up -y cluster.yaml
ray exec cluster.yaml 'readlink /tmp/ray/session_latest' | grep -o '/tmp/[^ ]*session_[0-9]' > {told}
{then}
```
"""


@pytest.fixture(autouse=True)
def needs_ray():
    pytest.importorskip("ray")


@contextlib.contextmanager
def dead_end():
    """Proxy variables that lead to a loopback port of ours, at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{held.getsockname()[1]}"
        yield {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}


def test_another_cluster_is_neither_found_nor_harmed(reader):
    """Without containment, where nothing else hides it."""
    reader.reopen(contain="never", installed=configs.INSTALLED)
    with tempfile.TemporaryDirectory(dir="/tmp") as name, dead_end() as proxy:
        folder = Path(name)
        environment = {"PATH": os.defpath, "HOME": name, "TMPDIR": name, "RAY_TMPDIR": name} | OFFLINE | proxy
        command = [sys.executable, "-c", NEIGHBOUR]
        neighbour = processes.Child(
            command, processes.detached(folder, environment, subprocess.DEVNULL, subprocess.DEVNULL)
        )
        try:
            until(lambda: (folder / "address").exists() or neighbour.poll() is not None)
            daemons = [child for child in psutil.Process(neighbour.pid).children() if child.name() != "python"]
            assert {"gcs_server", "raylet"} <= {daemon.name() for daemon in daemons}

            assert "Could not find any running Ray" in reader.fails("ray status")
            assert "Could not find any" in reader.fails("python -c 'import ray; ray.init(address=\"auto\")'")
            assert "No Ray cluster" in reader.fails(f"ray status --address {(folder / 'address').read_text()}")
            assert "Did not find any" in reader.ok("ray stop; ray stop --force")
            configs.prepare(reader)
            reader.ok("ray up -y cluster.yaml")
            assert "Did not find any" in reader.ok("ray stop")
            (raylet,) = [process for process in started_in(reader.scratch) if process.name() == "raylet"]
            assert "Stopped all" in reader.ok("ray exec cluster.yaml 'ray stop --force'")
            assert not raylet.is_running()
            reader.ok("ray down -y cluster.yaml")

            assert all(daemon.is_running() for daemon in daemons)
            (folder / "ask").touch()
            neighbour.wait(240)
            assert (folder / "answer").read_text() == "42"
        finally:
            neighbour.stop()


@pytest.mark.parametrize(
    ("then", "number", "status", "contain"),
    [("false", None, 1, "auto"), ("sleep 600", signal.SIGINT, 130, "auto"), ("sleep 600", signal.SIGKILL, -9, "never")],
)
def test_nothing_is_left_however_the_run_ends(tmp_path, then, number, status, contain):
    with tempfile.TemporaryDirectory(dir="/tmp") as private:
        told, project = Path(private, "told"), tmp_path / "project"
        project.mkdir()
        page = configs.FRONT_MATTER + PAGE.format(prepare=configs.PREPARE, told=told, then=f"touch {told}-done; {then}")
        files = {"page.md": page, "Dockerfile": configs.DOCKERFILE, "baked.txt": ""}
        profile = {"contain": contain, "writable": [private]}
        files["doctorial.yaml"] = yaml.safe_dump({"clusters": {"emulated": profile}})
        for name, text in (files | {"cluster.yaml": yaml.safe_dump(configs.config())}).items():
            (project / name).write_text(text)
        command = [Path(sys.executable).with_name("doctorial"), "run", "page.md"]
        run, family = subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL), {}
        try:

            def watch():
                for child in psutil.Process(run.pid).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        family[child] = child.name()
                return Path(f"{told}-done").exists() or run.poll() is not None

            until(watch)
            if number:
                run.send_signal(number)
            assert run.wait(240) == status
        finally:
            run.kill()
        assert {"gcs_server", "raylet"} <= set(family.values())
        short_folder = Path(told.read_text()).parents[1]
    until(lambda: not any(process.is_running() and process.status() != "zombie" for process in family))
    assert contain == "auto" or not short_folder.exists()
