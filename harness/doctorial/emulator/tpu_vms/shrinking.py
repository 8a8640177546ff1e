"""`shrink.slices` for a TPU VM. It is described and addressed as written, and only starts fewer workers."""

from doctorial.emulator.tpu_vms.shapes import Shape
from doctorial.tools.tpus import Slice


def smaller_slice(shape: Shape, limit: Slice | None) -> Slice | None:
    return limit if limit and shape.hosts > limit.hosts else None


def workers_as_run(chosen: list[int], shape: Shape, smaller: Slice) -> list[int]:
    """Some of the workers never become all of them, since a program that needs all must still miss the others."""
    if len(chosen) == shape.hosts:
        return list(range(smaller.hosts))
    mapped = sorted({min(worker, smaller.hosts - 1) for worker in chosen})
    return mapped[: max(smaller.hosts - 1, 1)]
