"""Lists a project's machines through gcloud, and tells those of a journal's record from everyone else's."""

import json
import math
import time
from collections.abc import Mapping

from doctorial.clusters.real.journal import Record
from doctorial.clusters.real.machines.kinds import (
    GKE_CLUSTER,
    KINDS,
    NODE_POOL,
    RAY_CLUSTER_LABEL,
    TPU_VM,
    VM,
    Json,
    Kind,
    Machine,
    Place,
    list_command,
    read_machine,
)
from doctorial.clusters.real.machines.records import place_of
from doctorial.clusters.real.run_tool import ToolError, run_tool

CLOCK_SECONDS = 120  # how far Google's clock may be from this machine's
# Or gcloud would only warn of a zone that did not answer, and its machines would seem to be gone.
WHOLE_LISTS = {"CLOUDSDK_COMPUTE_ALLOW_PARTIAL_ERROR": "false"}


class Survey:
    """One look at the project, in which each list is fetched at most once. Its methods raise ToolError."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {**environment, **WHOLE_LISTS}
        self.started = time.monotonic()
        self._lists: dict[tuple[str, ...], list[Json]] = {}

    def machines(self, kind: Kind, place: Place) -> list[Machine]:
        try:
            if kind is NODE_POOL:  # from the list of clusters, which is no error once the cluster is gone
                clusters = (one for one in self._fetch(GKE_CLUSTER, place) if one["name"] == place.cluster)
                listed = [pool for cluster in clusters for pool in cluster.get("nodePools", ())]
            else:
                listed = self._fetch(kind, place)
            return [read_machine(kind, place, described) for described in listed]
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ToolError(["gcloud"], f"its list of each {kind.noun} was not understood ({error!r})") from None

    def named(self, kind: Kind, place: Place, name: str) -> Machine | None:
        return next((machine for machine in self.machines(kind, place) if machine.name == name), None)

    def made_by(self, record: Record) -> list[Machine]:
        """Its machine, and the workers if that is a Ray cluster's head. Notes in the record what it learns."""
        details = record.details
        machine = self.named(KINDS[record.kind], place_of(record), record.name)
        # The time of its making still tells it from a namesake if a page replaces its labels.
        is_known = machine and machine.created and str(machine.created) == details["created"]
        if machine and (is_known or machine.has_label_of(details["label"])):
            details["created"] = str(machine.created)
            details["gone_by"] = ""
            return [machine, *self._ray_workers(record)]
        if not details["created"]:
            return []
        details["gone_by"] = details["gone_by"] or str(time.time())
        return self._ray_workers(record)

    def ray_nodes(self, place: Place, cluster: str, *, has_tpus: bool) -> list[Machine]:
        """Without TPUs in its config, a cluster may be where their API is off."""
        listed = self.machines(VM, place) + (self.machines(TPU_VM, place) if has_tpus else [])
        # A TPU's hosts may be listed as VMs too, with its labels.
        named = (one for one in listed if one.labels.get(RAY_CLUSTER_LABEL) == cluster)
        return [one for one in named if one.kind is TPU_VM or "tpu_cores" not in one.labels]

    def _ray_workers(self, record: Record) -> list[Machine]:
        """The head makes them, so they lack the run's label. They are those made while it was the cluster's head."""
        details = record.details
        if not details["ray_cluster"]:
            return []
        nodes = self.ray_nodes(place_of(record), details["ray_cluster"], has_tpus=bool(details["has_tpus"]))
        start = float(details["created"])
        rivals = (one for one in nodes if one.is_ray_head and one.name != record.name)
        ends = [one.created for one in rivals if one.created > start or one.may_use_chips]
        end = min([float(details["gone_by"] or math.inf) + CLOCK_SECONDS, *ends])
        return [one for one in nodes if not one.is_ray_head and start <= one.created < end]

    def _fetch(self, kind: Kind, place: Place) -> list[Json]:
        if (words := (*list_command(kind, place), "--format=json")) not in self._lists:
            self._lists[words] = json.loads(run_tool(words, self._environment))
        return self._lists[words]
