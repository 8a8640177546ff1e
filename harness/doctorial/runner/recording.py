"""Starts the stored run of a plan, whether its page is run or refused."""

import contextlib
import getpass
from collections.abc import Mapping
from pathlib import Path

from doctorial.archive.provenance import describe_run, new_run_id, private_names_of
from doctorial.archive.recorder import Recorder
from doctorial.plan import Plan
from doctorial.runner.options import RunContext
from doctorial.secrets import Secrets


def start_record(
    context: RunContext, plan: Plan, secrets: Secrets, *, bash_version: str = "", found_names: Mapping[str, str] = {}
) -> Recorder:
    """`found_names` are the private names that the cluster's session has found out. Raises OSError."""
    archive, project = context.archive, context.project
    if archive.folder.is_relative_to(project.state):
        project.make_state()
    kind, updating = context.cluster.kind, context.options.update
    manifest = describe_run(plan, context.profile.name, kind=kind, updating=updating, root=project.root)
    manifest["versions"]["bash"] = bash_version
    if kind == "real":
        manifest["private_names"] = private_names(context, found_names)
    files = dict(zip(manifest["pages"].values(), (page.text for page in plan.pages), strict=True))
    return Recorder(archive.folder / new_run_id(plan), manifest, files | archive.pending_note(), secrets)


def private_names(context: RunContext, found: Mapping[str, str]) -> dict[str, list[str]]:
    """The names that the site must not publish of a real run, by their stock placeholder."""
    users = {context.environment.get("USER", "")}
    with contextlib.suppress(OSError, KeyError, RuntimeError):  # a container's user may have no name and no home
        users.add(Path.home().name)
        users.add(getpass.getuser())
    pairs = {*private_names_of(context.profile), *((user, "USER") for user in users)}
    pairs |= {(name, kind) for kind, name in found.items()}
    if bucket := context.archive.bucket:
        pairs.add((bucket.url.split("/")[2], "BUCKET"))
    names: dict[str, list[str]] = {}
    for name, kind in sorted(pair for pair in pairs if pair[0]):
        names.setdefault(kind, []).append(name)
    return names
