"""A warm shrunk run of MaxText's release, beside its two hosts started by hand with the same keys.

The page and the profile are those of docs/large_projects.md. It needs Linux, and Python 3.12. The hosts by hand
have the image's packages, an emulated bucket and a compile cache too, or those would hide what the harness costs.
"""

import argparse
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import seconds_of

from doctorial.clusters.environment import clean_environment
from doctorial.config import find_project
from doctorial.emulator.apis import GoogleApis
from doctorial.emulator.machines.compile_cache import use_cache
from doctorial.emulator.storage import StorageServer
from doctorial.machine import pythons
from doctorial.machine.cache import ENTRIES, SIZE, cache_root
from doctorial.results.ledger import Ledger
from tests.tutorials.maxtext_example import OFFLINE, build_image, write_example

LIMIT = 1.2
HOSTS, DEVICES, BUCKET = 2, 4, "bench"
PAGE, PACKAGES = "docs/pretrain.md", "files/usr/local/lib/python3.12/site-packages"


def command_of(project):
    """The page's, and then what the profile appends."""
    written = re.search(r'--command "([^"]+)"', (project / PAGE).read_text())[1]
    appended = " ".join(find_project(project).profile("tiny").shrink.append.values())
    return shlex.split(f"{written} {appended}".replace("\\\n", "").replace("${BUCKET}", BUCKET))


def images_packages():
    """Of the layer with MaxText that was used last."""
    layers = [size.with_suffix("") for size in (cache_root() / ENTRIES).glob(f"layer-*{SIZE}")]
    layers = [layer for layer in layers if (layer / PACKAGES / "maxtext").is_dir()]
    return max(layers, key=lambda layer: layer.with_suffix(SIZE).stat().st_mtime) / PACKAGES


def host_variables():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(DEVICES), "MEGASCALE_SLICE_ID": "0"}
    variables |= dict.fromkeys(["JAX_COORDINATOR_ADDRESS", "JAX_COORDINATOR_BIND_ADDRESS"], address)
    # JAX then takes this for a pod, and asks no metadata server.
    variables |= dict.fromkeys(["JAX_FORCE_TPU_INIT", "TPU_SKIP_MDS_QUERY", "MEGASCALE_NUM_SLICES"], "1")
    return variables | {"TPU_WORKER_HOSTNAMES": ",".join(["127.0.0.1"] * HOSTS)}


def by_hand(command, packages, folder, cache):
    venv, log = folder / "python", folder / "hosts.log"
    pythons.make_environment(venv, pythons.find_python("3.12"), layers=[packages])
    with StorageServer(folder / "buckets") as storage, log.open("w") as output:
        storage.create_bucket(BUCKET)
        (apis := GoogleApis(Ledger(), storage.url, {})).connect(venv, "gke", "host")
        use_cache(venv, cache)
        variables = clean_environment(os.environ) | storage.environment | host_variables()
        variables |= {"PATH": f"{venv / 'bin'}:{os.defpath}", "HOME": str(folder)}
        started, options = time.perf_counter(), {"cwd": folder, "stdout": output, "stderr": output}
        options["start_new_session"] = True  # as a pod has: on a busy machine, Linux shares the cores out by session
        hosts = [subprocess.Popen(command, env=variables | {"TPU_WORKER_ID": str(n)}, **options) for n in range(HOSTS)]
        try:
            statuses = [host.wait(900) for host in hosts]
            seconds = time.perf_counter() - started
        finally:
            for host in hosts:
                host.kill()
            apis.close()
        is_saved = any(name.endswith("/commit_success.txt") for name in storage.store.names(BUCKET, ""))
    if any(statuses) or not is_saved or log.read_text().count(f"Num_devices: {HOSTS * DEVICES},") != HOSTS:
        raise SystemExit(
            f"by hand, the hosts ended with {statuses}, or did not save together:\n{log.read_text()[-4000:]}"
        )
    return seconds


def shrunk(project):
    """Its seconds, and those of its steps."""
    report = project.parent / "report.json"
    seconds = seconds_of(
        [sys.executable, "-m", "doctorial", "run", PAGE, "--cluster", "tiny", "--json", report], cwd=project
    )
    page = json.loads(report.read_text())["pages"][0]
    if (page["status"], page["shrunk"]) != ("passed", True):
        raise SystemExit(f"the page was {page['status']}")
    return seconds, [step["seconds"] for step in page["steps"]]


def compare(project, rounds):
    """The first round only fills each side's compile cache."""
    ratios, cache = [], project.parent / "own-cache"
    cache.mkdir()
    for number in range(rounds + 1):
        seconds, steps = shrunk(project)
        direct = by_hand(command_of(project), images_packages(), project.parent / f"by-hand-{number}", cache)
        parts = f"steps {', '.join(f'{one:.1f}' for one in steps)}; outside them {seconds - sum(steps):.1f}"
        print(f"{'warm' if number else 'cold'}: shrunk {seconds:.1f} s ({parts}), by hand {direct:.1f} s", flush=True)
        ratios.append(seconds / direct)
    print(f"a warm shrunk run against by hand: {(ratio := median(ratios[1:])):.2f}")
    if ratio > LIMIT:
        raise SystemExit(f"that is above {LIMIT}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--built", type=Path, help=argparse.SUPPRESS)  # the example, for the part that has no network
    arguments = parser.parse_args()
    if arguments.built:
        return compare(arguments.built, max(arguments.rounds, 1))
    if not pythons.find_python("3.12"):
        raise SystemExit("MaxText needs python3.12 on PATH. conda-forge has it.")
    with tempfile.TemporaryDirectory() as scratch:
        write_example(project := Path(scratch, "example"))
        build_image(project)
        return subprocess.call([*OFFLINE, sys.executable, __file__, *sys.argv[1:], "--built", project])


if __name__ == "__main__":
    sys.exit(main())
