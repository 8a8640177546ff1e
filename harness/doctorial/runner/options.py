"""What the command line, pytest and nox ask of a run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from doctorial.archive.destinations import Archive, choose_archive
from doctorial.clusters.choose import cluster_for, profile_values
from doctorial.clusters.environment import clean_environment
from doctorial.clusters.protocol import Cluster
from doctorial.config import Profile, Project, find_project
from doctorial.errors import Refusal, suggest
from doctorial.pages import Page
from doctorial.plan import Plan, ValueSources, make_plans
from doctorial.plan.places import missing_places
from doctorial.plan.values import parse_assignments, read_env_file
from doctorial.results.baseline import DEFAULT_NAME
from doctorial.runner.selection import Chain, find_pages, project_for
from doctorial.secrets import Secrets, secrets_in
from doctorial.shell.origins.written import written_in


class Shard(NamedTuple):
    number: int  # from 1
    of: int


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
    jobs: int | Literal["auto"] = 1
    shard: Shard | None = None
    retries: int = 0
    check_first: bool = False
    baseline: Path | None = None
    write_baseline: bool = False
    no_baseline: bool = False
    yes: bool = False  # nobody is there to ask, as in CI


class RunContext(NamedTuple):
    """The options, with all that they name looked up."""

    options: Options
    project: Project
    profile: Profile
    cluster: Cluster
    sources: ValueSources
    archive: Archive
    environment: Mapping[str, str]  # what a page's shell starts from

    @property
    def baseline_file(self) -> Path:
        return self.options.baseline or self.project.root / DEFAULT_NAME

    def plans_for(self, pages: Sequence[Page], labels: Sequence[str] = ()) -> list[Plan]:
        return make_plans(pages, self.sources, self.cluster.kind, labels)

    def require_declared(self, plan: Plan) -> None:
        """Refuses a plan if a path that its pages or the profile name is missing."""
        self.profile.require_environments()
        for fault in (fault for page in plan.pages for fault in missing_places(page, self.project.root)):
            raise fault

    def secrets_for(self, plans: Sequence[Plan]) -> Secrets:
        """A page's run has one of its own, or a value that only looks secret on one page would blot out another's."""
        given = (secret for plan in plans for secret in plan.secrets)
        passed_on = (secret for name, text in self.environment.items() for secret in secrets_in(name, text))
        settings = (name for plan in plans for name, is_secret in plan.declared_secret.items() if not is_secret)
        written = (secret for plan in plans for secret in written_in(plan).secrets)
        return Secrets([*given, *written, *passed_on, *self.cluster.credentials], settings)


def resolve(options: Options, start: Path | None = None) -> RunContext:
    project = project_for(find_project(start), options.pages)
    profile = project.profile(options.cluster)
    cluster = cluster_for(profile, project)
    if options.jobs == "auto" and cluster.needs_consent:
        options = replace(options, jobs=1)
    sources = ValueSources(
        given=parse_assignments(options.assignments),
        env_file={name: text for path in options.env_files for name, text in read_env_file(path).items()},
        profile=profile_values(profile),
        typed=options.typed,
        cluster=cluster.values,
        environment=dict(os.environ),
        secret_names=frozenset(profile.target.secrets if profile.target else ()),
    )
    archive = choose_archive(project, profile, options.archive)
    return RunContext(options, project, profile, cluster, sources, archive, clean_environment(os.environ))


def select_plans(context: RunContext) -> list[Plan]:
    chains = find_pages(context.project, context.options.pages)
    labels = context.options.variants
    plans = [plan for chain in chains for plan in context.plans_for(chain, labels)]
    if not plans:
        raise no_such_variant(labels, chains)
    return plans


def no_such_variant(labels: Sequence[str], chains: Sequence[Chain]) -> Refusal:
    known = {tab.label for chain in chains for page in chain for block in page.blocks for tab in block.tabs}
    unknown = [label for label in labels if label.casefold() not in map(str.casefold, known)]
    fix = suggest(unknown[0], known) if unknown else "`doctorial plan PAGE` shows the variants."
    return Refusal(f"no variant shows the tab {' with '.join(labels)}", fix=fix)
