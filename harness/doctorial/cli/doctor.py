"""`doctorial doctor`."""

import argparse
import os
import shlex
import shutil
import socket
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from doctorial.cli.common import add_cluster_argument
from doctorial.clusters.real.health import VERSION, Diagnosis, check_bucket, examine
from doctorial.clusters.real.journal import journals_left_behind
from doctorial.clusters.real.orbax_client import check_orbax_client
from doctorial.clusters.real.run_tool import ToolError, run_tool, secrets_among
from doctorial.config import Profile, Project, find_project
from doctorial.machine import why_not_contained
from doctorial.reports.text import printable
from doctorial.secrets import Secrets

LEAST_FREE_BYTES = 1 << 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    project, secrets, faults = find_project(), Secrets(secrets_among(os.environ)), 0
    profile = project.profile(arguments.cluster)
    for found in _diagnoses(project, profile):
        lines = [f"{found.status:4}  {found.subject}: {found.detail}", *found.fix.splitlines()]
        print(printable(secrets.mask("\n      ".join(lines))), flush=True)
        faults += found.status == "FAIL"
    print(f"Mend what failed, then ask again ({faults} in all)." if faults else f"The {profile.name} cluster is ready.")
    real = [name for name, other in project.profiles.items() if other.target]
    if real and not profile.target:
        print(f"A real cluster is checked only when it is named: doctorial doctor --cluster {shlex.quote(real[0])}")
    return int(bool(faults))


def _diagnoses(project: Project, profile: Profile) -> Iterator[Diagnosis]:
    yield _bash()
    yield from _folders(project)
    yield _containment(profile)
    if profile.kind != "local":
        yield _loopback()
    if profile.kind == "emulated":
        fix = "Install doctorial with its `trainer` extra."
        missing = Diagnosis("warn", "trainer", "JAX is missing, which only pages that train need", fix)
        yield Diagnosis("ok", "trainer", "JAX is installed") if find_spec("jax") else missing
    if not profile.target:
        return
    statuses = []
    for found in examine(profile.target):
        statuses.append((found.subject, found.status))
        yield found
    if ("bucket", "ok") in statuses:
        yield check_orbax_client(profile.target.bucket, profile.python, project.root)
    archive = (profile.archive or "").removeprefix("gs://").partition("/")[0]
    is_apart = (profile.archive or "").startswith("gs://") and archive != profile.target.bucket
    if is_apart and ("credentials", "ok") in statuses:
        yield check_bucket(archive)
    if journals_left_behind(project.state):
        fix = f"doctorial clean --cluster {shlex.quote(profile.name)}"
        yield Diagnosis("warn", "earlier runs", "one may have left workloads", fix)


def _bash() -> Diagnosis:
    fix = "Put bash 5 or newer first on PATH."
    try:
        found = VERSION.search(run_tool(["bash", "--version"], os.environ))
    except ToolError as error:
        return Diagnosis("FAIL", "bash", str(error), fix)
    if not found or int(found[1]) < 5:
        return Diagnosis("FAIL", "bash", f"{found[0] if found else 'this one'} is too old", fix)
    return Diagnosis("ok", "bash", found[0])


def _folders(project: Project) -> Iterator[Diagnosis]:
    nearest = next(folder for folder in (project.state, *project.state.parents) if folder.exists())
    for subject, folder, variable in (
        ("state", nearest, "DOCTORIAL_HOME"),
        ("scratch", Path(tempfile.gettempdir()), "TMPDIR"),
    ):
        free, fix = shutil.disk_usage(folder).free, f"Mend it, or set {variable} to another folder."
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            yield Diagnosis("FAIL", f"{subject} folder", f"{folder} cannot be written", fix)
        else:
            is_tight, detail = free < LEAST_FREE_BYTES, f"{folder} has {free / 2**30:.1f} GiB free"
            yield Diagnosis("warn" if is_tight else "ok", f"{subject} folder", detail, fix if is_tight else "")


def _containment(profile: Profile) -> Diagnosis:
    exposed = "pages run as you, with your files and credentials in view"
    if profile.kind != "emulated":
        return Diagnosis("ok", "containment", f"none on a {profile.kind} cluster: {exposed}")
    if profile.contain == "never":
        return Diagnosis("warn", "containment", f"none: {exposed}", "Remove `contain: never` from the profile.")
    if not (reason := why_not_contained()):
        return Diagnosis("ok", "containment", "files, processes and host names are contained; the network is not")
    if profile.contain == "always":
        return Diagnosis("FAIL", "containment", "the profile has `contain: always`, so no page can run", reason)
    return Diagnosis("warn", "containment", f"none: {exposed}", reason)


def _loopback() -> Diagnosis:
    try:
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname(), 5):
            return Diagnosis("ok", "loopback", "a page's tools can reach the harness")
    except OSError as error:
        return Diagnosis("FAIL", "loopback", str(error), "Allow connections to 127.0.0.1.")
