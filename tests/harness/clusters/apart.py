"""`python apart.py FOLDER`: an emulated cluster in a process of its own, until its input ends. Prints its variables.

Its APIs fail while the file FOLDER/faults/offline or FOLDER/faults/expired exists.
"""

import json
import os
import sys
from pathlib import Path

from doctorial.clusters.emulated import EmulatedCluster
from doctorial.clusters.environment import clean_environment
from doctorial.emulator.web import ApiError
from doctorial.machine.setup import Setup
from doctorial.secrets import Secrets


def screen(request):
    faults = Path(sys.argv[1], "faults")
    if (faults / "offline").exists():
        with (faults / "missed").open("a") as missed:
            missed.write("\n")
        raise ConnectionError
    if (faults / "expired").exists() or not request.headers.get("authorization", "").startswith("Bearer "):
        raise ApiError(401, "Unauthorized")


if __name__ == "__main__":
    project, scratch = Path(sys.argv[1], "project"), Path(sys.argv[1], "scratch")
    project.mkdir()
    scratch.mkdir()
    setup = Setup(contain="never")  # its stand-ins answer callers on this machine
    session = EmulatedCluster().open(project, scratch, clean_environment(os.environ), Secrets(), setup)
    try:
        print(json.dumps([dict(session.environment), session.serve_apart(screen)]), flush=True)
        sys.stdin.read()
    finally:
        session.close()
