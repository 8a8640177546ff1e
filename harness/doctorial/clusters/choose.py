"""The cluster that a profile stands for."""

from collections.abc import Mapping

from doctorial.clusters.local import LocalCluster
from doctorial.clusters.protocol import Cluster
from doctorial.config import Profile, Project, Rehearse


def cluster_for(profile: Profile, project: Project) -> Cluster:
    if profile.kind == "local":
        return LocalCluster()
    if profile.target:
        from doctorial.clusters.real.cluster import RealCluster

        return RealCluster(profile, profile.target, project)
    from doctorial.clusters.emulated import EmulatedCluster, RehearsalCluster

    shape = profile.tpu_type, profile.num_slices, profile.location
    if profile.rehearse or profile.shrink:  # either answers to the page's own names
        return RehearsalCluster(profile.rehearse or Rehearse(), profile.values, *shape)
    return EmulatedCluster(*shape)


def profile_values(profile: Profile) -> Mapping[str, str]:
    if not profile.target:
        return profile.values
    from doctorial.clusters.real.values import ProfileValues

    return ProfileValues(profile.values, profile.target.secrets)
