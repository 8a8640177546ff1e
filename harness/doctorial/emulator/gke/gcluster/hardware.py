"""The slice that gcluster's --compute-type and --topology ask for. Its sizes count chips, where xpk's count cores."""

import re

from doctorial.emulator.failures import Failure
from doctorial.tools.tpus import FAMILIES, Family, Slice, slices

KNOWN = [family for name, family in FAMILIES.items() if name != "tpu7"]
# Machines that do not hold four chips, and their shorthands.
OTHER_TPUS = re.compile(r"v5p-[12]|(v5litepod|v6e)-[18]|ct5p-hightpu-[12]t|(ct5lp-hightpu|ct6e-standard)-[18]t")
GPUS_AND_CPUS = re.compile(r"(l4|rtx|[abh]\d00|gb200|nvidia|[a-z]\d[a-z]?)-[-a-z0-9]+")


def requested_slice(compute_type: str, topology: str, own: Slice) -> Slice | None:
    """None for other valid hardware. A machine type with no topology stands for the cluster's `own` slice of it."""
    name = compute_type.lower()
    prefix, _, size = name.partition("-")
    family = next((family for family in KNOWN if name == family.machine_type or prefix == family.name), None)
    if OTHER_TPUS.fullmatch(name) and family and topology not in ("", "1x1", "1x1x1"):
        by_topology(family, topology)  # which refuses one that cannot be
    if OTHER_TPUS.fullmatch(name) or (not family and GPUS_AND_CPUS.fullmatch(name) and prefix != "v5e"):
        return None
    if not family:
        known = ", ".join(family.machine_type for family in KNOWN)
        raise Failure(
            f"compute type {compute_type!r} is not a known shorthand and could not be resolved",
            f"The TPU machine types are {known}.",
        )
    if topology:
        return by_topology(family, topology)
    if family.name == "tpu7x":
        raise Failure(f"topology must be specified explicitly via --topology for {family.machine_type}")
    if name != family.machine_type and size:
        return by_chips(family, "4" if name == "v4-8" else size, compute_type)
    return own if own.family == family else Slice(family, family.small_topologies.split()[1])


def by_topology(family: Family, topology: str) -> Slice:
    found, sides = slices(family).get(f"{family.name}-{topology}"), topology.split("x")
    if family.name == "v5litepod" and topology == "2x2":  # which xpk lacks
        return Slice(family, topology)
    in_order = topology == "2x2x1" or (found and sides == sorted(sides, key=int))
    if not found or len(sides) < 2 or found.chips < 4 or not in_order:
        fix = f"Its smallest topologies are {', '.join(family.small_topologies.split())}."
        raise Failure(f"topology {topology!r} is not valid for {family.machine_type}", fix)
    return found


def by_chips(family: Family, size: str, compute_type: str) -> Slice:
    shapes = ([Slice(family, "2x2")] if family.name == "v5litepod" else []) + list(slices(family).values())
    found = next((shape for shape in shapes if str(shape.chips) == size), None)
    if not found or found.chips > 2048 or found.chips.bit_count() != 1:
        fix = f"The suffix is a number of chips, and a power of 2. Or pass {family.machine_type} and a --topology."
        raise Failure(f"could not find a valid topology for the compute type {compute_type!r}", fix)
    return found
