"""The names to which the emulated project answers: its own, or in a rehearsal those that the profile gives."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from doctorial.emulator import names
from doctorial.emulator.failures import Failure
from doctorial.tools.locations import region_of, zones_in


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
        zones = [*(place for place in self.locations if place != region_of(place)), *zones_in(self.locations[0])]
        own = {"PROJECT_ID": self.projects, "ZONE": zones, "CLUSTER_LOCATION": self.locations}
        own["GKE_CLUSTER"] = self.clusters
        return names.VALUES | {name: found[0] for name, found in own.items()}

    def require_project(self, project: str) -> None:
        if project not in self.projects:
            raise Failure(f"Project '{project}' not found or permission denied.", f"The project is {self.projects[0]}.")


DEMO = ProjectNames()


def values_named(values: Mapping[str, str], ending: str) -> list[str]:
    """Those whose variable's name, or blank's text, ends so."""
    spelt = ((re.sub(r"[\W_]+", "_", name).strip("_").upper(), text) for name, text in values.items())
    return [text for name, text in spelt if text and re.search(f"(^|_)({ending})$", name)]


def names_among(values: Mapping[str, str]) -> ProjectNames:
    """A value is taken for a project, location, cluster or bucket by how its name ends. Any part may be empty."""
    named = functools.partial(values_named, values)
    addresses = [bucket for text in values.values() for bucket in re.findall(r"gs://([^/\s]+)", text)]
    bare = [text.partition("/")[0] for text in named("BUCKET(_NAME)?") if "://" not in text and text[0] != "/"]
    places = _zones_and_regions(named("CLUSTER_LOCATION")) + named("ZONE") + _zones_and_regions(named("LOCATION"))
    return ProjectNames(
        _unique(*named("PROJECT_ID"), *named("PROJECT(_NAME)?")),
        _unique(*places, *_zones_and_regions(named("REGION"))),
        _unique(*named("CLUSTER(_NAME)?")),
        _unique(*bare, *addresses),
    )


def project_names_from(values: Mapping[str, str], location: str = "") -> ProjectNames:
    """A profile that gives the cluster's `location` leaves no doubt about that."""
    found, regions = names_among(values), _zones_and_regions(values_named(values, "REGION"))
    has_place = any(place not in regions for place in found.locations)
    return ProjectNames(
        found.projects or DEMO.projects,
        (location,) if location else _unique(*(() if has_place else DEMO.locations), *found.locations),
        found.clusters or DEMO.clusters,
        _unique(*DEMO.buckets, *found.buckets),
    )


def _unique(*found: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found))


def _zones_and_regions(texts: list[str]) -> list[str]:
    """A LOCATION may as well be a checkpoint's."""
    return [text for text in texts if re.fullmatch(r"[a-z]+-[a-z]+\d+(-[a-z0-9]+)?", text)]
