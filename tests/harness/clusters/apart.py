"""`python apart.py FOLDER`: an emulated cluster in a process of its own, until its input ends. Prints its variables."""

import json
import os
import sys
from pathlib import Path

from doctorial.clusters.emulated import EmulatedCluster
from doctorial.clusters.environment import clean_environment
from doctorial.secrets import Secrets

if __name__ == "__main__":
    project, scratch = Path(sys.argv[1], "project"), Path(sys.argv[1], "scratch")
    project.mkdir()
    scratch.mkdir()
    session = EmulatedCluster().open(project, scratch, clean_environment(os.environ), Secrets())
    try:
        print(json.dumps(dict(session.environment)), flush=True)
        sys.stdin.read()
    finally:
        session.close()
