"""Finds a run's processes without the emulator's help, and starts one that a test watches."""

import contextlib
import subprocess
from pathlib import Path

import psutil


def started_in(scratch, name=""):
    """Ray overwrites its processes' names and variables, but not their mounts or the folders that they work in."""
    found, hosts = [], f"{scratch.resolve()}/cloud/hosts/"
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):
            is_there = process.cwd().startswith(hosts) or hosts in Path(f"/proc/{process.pid}/mountinfo").read_text()
            if is_there and name in ("", process.name()):
                found.append(process)
    return found


def start(reader, script, stdout=subprocess.DEVNULL, **options):
    def launch(keeper, descriptor):
        settings = {"stdin": subprocess.DEVNULL, "pass_fds": [descriptor], "start_new_session": True} | options
        return subprocess.Popen(keeper, env=reader.environment, stdout=stdout, **settings)

    return reader.session.machine.start(["bash", "-c", script], launch, folder=str(reader.session.folder))
