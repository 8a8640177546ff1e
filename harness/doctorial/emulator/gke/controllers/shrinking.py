"""`shrink.slices`: a workload is stored, checked and queued as written, and only makes fewer Jobs and pods."""

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.placement import PodSet, chips_of, pods_at_once, pools_for, selected_labels
from doctorial.emulator.gke.controllers.slicing import asked_shape
from doctorial.emulator.gke.kinds import JOB, JOBSET, Json
from doctorial.emulator.gke.objects import changed, name_of
from doctorial.emulator.gke.pools import ACCELERATOR_LABEL, CHIPS, TOPOLOGY_LABEL
from doctorial.emulator.gke.submissions import Trouble
from doctorial.text import plural
from doctorial.tools.tpus import FAMILIES, Slice, find_slice

# GKE also has these, which xpk lacks or knows only as two hosts.
ONE_HOST = {"v5litepod": ("1x1", "2x2", "2x4"), "v6e": ("2x4",)}


def asked_slice(cluster: Cluster, template: Json) -> Slice | None:
    """Of a pod or its template. None unless it asks for whole hosts of a slice that exists."""
    resource, chips = chips_of(template["spec"])
    if resource != CHIPS:
        return None
    pools = pools_for(cluster, template["spec"])
    labels = selected_labels(template["spec"]) | (pools[0].labels if pools else {})
    family = next((one for one in FAMILIES.values() if one.accelerator == labels.get(ACCELERATOR_LABEL)), None)
    if not family:
        return None
    shape = Slice(family, asked_shape(template) or labels.get(TOPOLOGY_LABEL, ""))
    is_one_host = shape.topology in ONE_HOST.get(family.name, ()) and chips == shape.chips
    is_listed = find_slice(f"{family.name}-{shape.topology}") == shape and chips == shape.chips_per_host
    return shape if is_one_host or is_listed else None


def _hosts(shape: Slice, template: Json) -> int:
    return shape.chips // chips_of(template["spec"])[1]


def smaller_slice(cluster: Cluster, template: Json) -> Slice | None:
    """The profile's, if these pods run on it in place of their own. One host, or fewer than it has, stay as asked."""
    if not (cluster.shrinks_to and (asked := asked_slice(cluster, template))):
        return None
    own = cluster.shrinks_to.slice
    return own if asked != own and _hosts(asked, template) >= max(own.hosts, 2) else None


def job_as_run(cluster: Cluster, wanted: Json) -> Json:
    """Of a Job's spec."""
    if not (smaller := smaller_slice(cluster, wanted["template"])) or (size := pods_at_once(wanted)) <= smaller.hosts:
        return wanted
    rounds = {"completions": wanted["completions"] * smaller.hosts // size} if "completions" in wanted else {}
    return wanted | rounds | {"parallelism": smaller.hosts}


def jobset_as_run(cluster: Cluster, jobset: Json) -> Json:
    if not cluster.shrinks_to:
        return jobset
    roles = []
    for role in jobset["spec"].get("replicatedJobs", []):
        if chips_of((job := role["template"]["spec"])["template"]["spec"])[0] == CHIPS:
            replicas = min(role.get("replicas", 1), cluster.shrinks_to.num_slices)
            role = role | {"replicas": replicas, "template": role["template"] | {"spec": job_as_run(cluster, job)}}
        roles.append(role)
    return changed(jobset, "spec", replicatedJobs=roles)


def is_no_slice(cluster: Cluster, wanted: PodSet) -> bool:
    """Whether a shrinking cluster must not make a pool for these pods."""
    is_for_tpus = bool(cluster.shrinks_to) and chips_of(wanted.spec)[0] == CHIPS
    return is_for_tpus and not asked_slice(cluster, wanted.template)


def host_count_obstacle(cluster: Cluster, body: Json, wanted: PodSet) -> Trouble | None:
    """Once it is shrunk, the program could no longer notice that hosts are missing."""
    if body["kind"] not in (JOB.title, JOBSET.title) or not (wanted.count and smaller_slice(cluster, wanted.template)):
        return None
    asked = asked_slice(cluster, wanted.template)
    assert asked
    if wanted.size == (hosts := _hosts(asked, wanted.template)):
        return None
    reason = f"its {asked.topology} slice has {hosts} hosts, and it runs {plural(wanted.size, 'pod')} at once"
    return Trouble(reason, f"Set parallelism and completions to {hosts}, or mend the topology.")


def note_shrinking(cluster: Cluster, body: Json, wanted: PodSet) -> None:
    if not ((profile := cluster.shrinks_to) and wanted.count and (asked := asked_slice(cluster, wanted.template))):
        return
    smaller = smaller_slice(cluster, wanted.template) if body["kind"] in (JOB.title, JOBSET.title) else None
    count = min(wanted.groups, profile.num_slices)
    name = name_of(body)
    before, after = f"{wanted.groups} x {asked.name}", f"{count} x {(smaller or asked).name}"
    if smaller or count < wanted.groups:
        cluster.ledger.note("shrunk", f'workload "{name}"', f"asked for {before}, and ran on {after}")
    elif asked != profile.slice and not any(pool.machine_type for pool in pools_for(cluster, wanted.spec)):
        cluster.ledger.note("shrunk", f'workload "{name}"', f"ran on {before}, which was added to the cluster")
