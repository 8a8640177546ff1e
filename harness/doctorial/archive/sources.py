"""Opens the buckets that runs are read from."""

import contextlib
from collections.abc import Callable

from doctorial.archive import MANIFEST
from doctorial.archive.bucket import BucketAddress, BucketStore
from doctorial.archive.cache import Cache
from doctorial.archive.gcs import BucketError, NoAccess
from doctorial.config import Project

CACHE = "fetched"  # in the state folder
ONLY_HERE = "Only the runs on this machine are read, and not those in"


def open_bucket(
    stack: contextlib.ExitStack, project: Project, bucket: BucketAddress, warn: Callable[[str], None]
) -> list[BucketStore]:
    """The bucket, and then the emulated one of its address if that holds runs. Raises BucketError."""
    emulated = open_emulated(stack, project, bucket.url)
    if bucket.emulated_at:
        return emulated
    with contextlib.suppress(OSError):  # a cache that cannot be written costs only requests
        project.make_state()
    try:
        store = stack.enter_context(bucket.connect(Cache(project.state / CACHE)))
        store.runs()
    except BucketError as error:
        problem = f"{bucket.url}: {error}"
        if not (emulated and isinstance(error, NoAccess)):
            raise BucketError(problem) from error
        warn(f"{ONLY_HERE} {problem}")
        return emulated
    return [store, *emulated]


def open_emulated(stack: contextlib.ExitStack, project: Project, url: str | None = None) -> list[BucketStore]:
    """Those that hold runs, or the one at `url`. Release 0.1.0 emulated any bucket that an emulated run named."""
    if not (root := project.state / "buckets").is_dir():
        return []
    from doctorial.emulator.storage.store import Store

    disk = Store(root)
    objects = (f"gs://{bucket['id']}/{name}" for bucket in disk.buckets() for name in disk.names(bucket["id"]))
    urls = sorted({name.rsplit("/", 2)[0] for name in objects if name.endswith(f"/{MANIFEST}")})
    return [stack.enter_context(BucketAddress(found, root).connect()) for found in urls if url in (None, found)]
