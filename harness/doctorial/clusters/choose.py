"""The cluster that a profile stands for."""

from __future__ import annotations

from doctorial.clusters.local import LocalCluster
from doctorial.clusters.protocol import Cluster
from doctorial.config import Profile, Project


def cluster_for(profile: Profile, project: Project) -> Cluster:
    if profile.kind == "local":
        return LocalCluster()
    if profile.target:
        from doctorial.clusters.real.cluster import RealCluster

        return RealCluster(profile, profile.target, project)
    from doctorial.clusters.emulated import EmulatedCluster, RehearsalCluster

    if profile.rehearse:
        return RehearsalCluster(profile.rehearse, profile.values, profile.tpu_type)
    return EmulatedCluster(profile.tpu_type)
