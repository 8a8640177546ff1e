"""Refuses a slice whose hosts would not fit in this machine's memory."""

from doctorial.emulator.gke.pool import Pool
from doctorial.errors import Refusal
from doctorial.processes.capacity import free_bytes
from doctorial.tools.tpus import CHIPS_PER_HOST, slices

HOST_BYTES = 500 * 10**6  # a JAX process that trains a tiny model


def require_room(pool: Pool) -> None:
    if pool == Pool():
        return  # most pages on the default cluster start no host at all
    wanted, free = pool.slice, free_bytes()
    if wanted.hosts * HOST_BYTES <= free:
        return
    shapes = (shape for shape in slices(wanted.family).values() if shape.chips >= CHIPS_PER_HOST)
    fitting = max((shape for shape in shapes if shape.hosts * HOST_BYTES <= free), key=lambda s: s.hosts, default=None)
    smaller = f"Write tpu_type: {fitting.name} in the profile, free" if fitting else "Free"
    raise Refusal(
        f"the slice {pool.name} will not fit: its {wanted.hosts} hosts need about "
        f"{wanted.hosts * HOST_BYTES / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free",
        fix=f"{smaller} some memory, or only admit workloads, with rehearse: {{workloads: true}}.",
    )
