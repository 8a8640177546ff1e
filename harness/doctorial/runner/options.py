"""What the command line, pytest and nox ask of a run."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from doctorial.archive.places import Archive, choose_archive
from doctorial.clusters.choose import cluster_for
from doctorial.clusters.protocol import Cluster
from doctorial.config import Profile, Project, find_project
from doctorial.plan import ValueSources
from doctorial.plan.values import parse_assignments, read_env_file
from doctorial.runner.selection import project_for


@dataclass(frozen=True)
class Options:
    pages: Sequence[str] = ()
    cluster: str = "emulated"
    assignments: Sequence[str] = ()
    env_files: Sequence[Path] = ()
    typed: Mapping[str, str] = field(default_factory=dict)
    variants: Sequence[str] = ()
    archive: str | None = None
    keep: bool = False
    resume_from: str | None = None
    update: bool = False
    jobs: int = 1


class RunContext(NamedTuple):
    """The options, with all that they name looked up."""

    options: Options
    project: Project
    profile: Profile
    cluster: Cluster
    sources: ValueSources
    archive: Archive


def resolve(options: Options, start: Path | None = None) -> RunContext:
    project = project_for(find_project(start), options.pages)
    profile = project.profile(options.cluster)
    cluster = cluster_for(profile, project)
    values, secret_names = profile.values, frozenset[str]()
    if profile.target:
        from doctorial.clusters.real.values import ProfileValues

        values, secret_names = ProfileValues(values, profile.target.secrets), frozenset(profile.target.secrets)
    sources = ValueSources(
        given=parse_assignments(options.assignments),
        env_file={name: text for path in options.env_files for name, text in read_env_file(path).items()},
        profile=values,
        typed=options.typed,
        cluster=cluster.values,
        environment=dict(os.environ),
        secret_names=secret_names,
    )
    return RunContext(options, project, profile, cluster, sources, choose_archive(project, profile, options.archive))
