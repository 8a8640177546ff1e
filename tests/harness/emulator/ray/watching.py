"""Finds a run's processes without the emulator's help."""

import contextlib

import psutil


def started_in(scratch):
    """Ray overwrites its processes' names and variables, but not the folders that they work in."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cwd().startswith(f"{scratch.resolve()}/cloud/"):
                found.append(process)
    return found
