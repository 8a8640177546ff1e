"""Dynamic slicing: a JobSet's pods name a shape in an annotation, and get a slice of it made of whole tpu7x cubes."""

import re

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.kueue import queue_of
from doctorial.emulator.gke.controllers.placement import PodSet, chips_of, pools_for
from doctorial.emulator.gke.kinds import LOCAL_QUEUE, Json
from doctorial.emulator.gke.objects import QUEUE_LABEL, annotations_of, namespace_of
from doctorial.emulator.gke.pools import ACCELERATOR_LABEL, CUBE_LABEL, TOPOLOGY_LABEL
from doctorial.emulator.gke.submissions import Trouble
from doctorial.text import plural
from doctorial.tools.tpus import chips_in

SLICE_SHAPE = "cloud.google.com/gke-tpu-slice-topology"
CUBE, CUBE_SIDE, CUBE_CHIPS = "4x4x4", 4, 64
PARTS_OF_A_CUBE = ("2x2x1", "2x2x2", "2x2x4", "2x4x4")
NO_QUEUE = f"the slice controller acts only on a JobSet with the label {QUEUE_LABEL}"


def asked_shape(template: Json) -> str:
    """Of a pod or its template. Empty unless the annotation stands in place of a selector."""
    is_selected = TOPOLOGY_LABEL in template.get("spec", {}).get("nodeSelector", {})
    return "" if is_selected else annotations_of(template).get(SLICE_SHAPE, "")


def is_of_cubes(template: Json) -> bool:
    is_tpu7x = template.get("spec", {}).get("nodeSelector", {}).get(ACCELERATOR_LABEL) == "tpu7x"
    return is_tpu7x and asked_shape(template) not in ("", *PARTS_OF_A_CUBE)


def shape_problem(wanted: PodSet) -> str:
    """What the slice controller's webhook has against these pods."""
    if not re.fullmatch(r"[1-9][0-9]{0,5}(x[1-9][0-9]{0,5}){2}", shape := asked_shape(wanted.template)):
        return f"invalid topology format: {shape}, expected 3 dimensions"
    sides = [*map(int, shape.split("x"))]
    if any(side % CUBE_SIDE for side in sides):
        return f"topology dimensions must be divisible by {CUBE_SIDE}: {shape}"
    if sides != sorted(sides):
        return f"topology dimensions must be in non-decreasing order: {shape}"
    if (asked := wanted.size * chips_of(wanted.spec)[1]) != chips_in(shape):
        return f"configuration results in {asked} TPUs requested, but must be exactly {chips_in(shape)} TPUs"
    return ""


def slicing_obstacle(cluster: Cluster, body: Json, wanted: PodSet) -> Trouble | None:
    pools = pools_for(cluster, wanted.spec)
    cubes = [pool for pool in pools if CUBE_LABEL in pool.labels]
    if not (shape := asked_shape(wanted.template)):
        if cubes and cubes == pools and chips_of(wanted.spec)[1]:
            return Trouble("a pod on a cube that asks for no dynamic slice is not modelled", cause="gap")
        return None
    if cluster.has_any_nodes or (cluster.shrinks_to and cluster.spec.autoprovisions):
        cluster.ledger.note("not checked", f"that the cluster can compose a {shape} slice", "the profile takes any")
        if not queue_of(cluster, body):
            cluster.ledger.note("not checked", "that the namespace has a LocalQueue named default", NO_QUEUE)
        return None
    if (needed := wanted.count * chips_of(wanted.spec)[1] // CUBE_CHIPS) > len(cubes):
        reason = f"it needs {plural(needed, 'cube')} for dynamic slicing, and the cluster has {len(cubes)} that suit it"
        return Trouble(reason, f"Make it with `xpk cluster create --super-slicing --num-cubes={needed}`.")
    if "slice" not in cluster.spec.addons:
        return Trouble("the cluster has no slice controller", "Apply xpk's slice/manifests.yaml.", is_mendable=True)
    if queue_of(cluster, body):
        cluster.ledger.note("not checked", "that the cubes of a slice are healthy, and in one block", "all are")
        return None
    if cluster.store.get(LOCAL_QUEUE, "default", namespace_of(body)):
        return Trouble("dynamic slicing through the default LocalQueue is not modelled", cause="gap")
    return Trouble(NO_QUEUE, "Add it.")
