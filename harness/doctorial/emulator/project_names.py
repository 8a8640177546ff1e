"""The names to which the emulated project answers: its own, or in a rehearsal those that the profile gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from doctorial.emulator import names
from doctorial.emulator.failures import Failure


@dataclass(frozen=True)
class ProjectNames:
    """Of several names for one thing, the first is the one that listings show."""

    projects: tuple[str, ...] = (names.PROJECT,)
    locations: tuple[str, ...] = (names.ZONE,)
    clusters: tuple[str, ...] = (names.CLUSTER,)
    buckets: tuple[str, ...] = (names.BUCKET,)

    @property
    def context(self) -> str:
        return f"gke_{self.projects[0]}_{self.locations[0]}_{self.clusters[0]}"

    @property
    def values(self) -> dict[str, str]:
        own = {"PROJECT_ID": self.projects, "ZONE": self.locations, "GKE_CLUSTER": self.clusters}
        return names.VALUES | {name: found[0] for name, found in own.items()}

    def require_project(self, project: str) -> None:
        if project not in self.projects:
            raise Failure(f"Project '{project}' not found or permission denied.", f"The project is {self.projects[0]}.")

    def require_cluster(self, project: str, location: str, cluster: str) -> None:
        self.require_project(project)
        if location not in self.locations or cluster not in self.clusters:
            path = f"projects/{project}/locations/{location}/clusters/{cluster}"
            raise Failure(
                f"ResponseError: code=404, message=Not found: {path}.",
                f"No cluster named '{cluster}' in {location}. Did you mean {self.clusters[0]} in {self.locations[0]}?",
            )


DEMO = ProjectNames()


def project_names_from(values: Mapping[str, str]) -> ProjectNames:
    """A value is taken for a project, location, cluster or bucket by how its variable's name ends."""

    def named(ending: str) -> list[str]:
        return [text for name, text in values.items() if text and re.search(f"(^|_)({ending})$", name.upper())]

    def unique(*found: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(found))

    addresses = [bucket for text in values.values() for bucket in re.findall(r"gs://([^/\s]+)", text)]
    bare = [text.partition("/")[0] for text in named("BUCKET(_NAME)?") if "://" not in text and text[0] != "/"]
    return ProjectNames(
        unique(*(named("PROJECT_ID") + named("PROJECT(_NAME)?") or DEMO.projects)),
        unique(
            *(named("ZONE") + _zones_and_regions(named("LOCATION")) or DEMO.locations),
            *_zones_and_regions(named("REGION")),
        ),
        unique(*(named("CLUSTER(_NAME)?") or DEMO.clusters)),
        unique(*DEMO.buckets, *bare, *addresses),
    )


def _zones_and_regions(texts: list[str]) -> list[str]:
    """A LOCATION may as well be a checkpoint's."""
    return [text for text in texts if re.fullmatch(r"[a-z]+-[a-z]+\d+(-[a-z0-9]+)?", text)]
