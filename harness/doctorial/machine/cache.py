"""Folders that are costly to make, such as layers and environments: kept by content, and shared between runs.

An entry is made under another name and then renamed, so a killed run never leaves half of one. A process holds a
shared lock on each entry that it has used, and only entries that nobody holds are evicted.
"""

import atexit
import contextlib
import errno
import fcntl
import functools
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from doctorial.files import remove_tree

VARIABLE = "DOCTORIAL_CACHE"
ENTRIES = "entries-1"  # a release that stores them otherwise takes another name
MOST_BYTES = 20 << 30
DRAFT, LOCK, SIZE = ".draft", ".lock", ".size"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

_held: dict[Path, int] = {}


class CacheError(Exception):
    """The cache is full or cannot be written, which is never a page's fault."""

    def __init__(self, error: OSError) -> None:
        self.message = f"the cache {cache_root()} cannot be written: {error.strerror}"
        self.fix = f"Make room there, delete that folder, or name another in {VARIABLE}."
        super().__init__(f"{self.message}. {self.fix}")


def is_off() -> bool:
    return os.environ.get(VARIABLE, "").lower() in ("off", "0", "false", "no")


def chosen_folder() -> Path | None:
    """The one that the user has named, if any."""
    chosen = os.environ.get(VARIABLE)
    return Path(chosen).expanduser().absolute() if chosen and not is_off() else None


def cache_root() -> Path:
    """With caching switched off, this is a folder that ends with the process."""
    if is_off():
        return _passing_cache()
    return chosen_folder() or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "doctorial")


def passing_folder(prefix: str) -> Path:
    """A new one that ends with this process, even on SIGKILL."""
    from doctorial.processes.janitor import Janitor

    folder = Path(tempfile.mkdtemp(prefix=prefix))
    atexit.register(Janitor(["rm", "-rf", "--", str(folder)]).dismiss)
    atexit.register(remove_tree, folder)
    return folder


def key_of(*parts: object) -> str:
    """For anything that JSON can hold, and paths."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=os.fspath).encode()).hexdigest()[:32]


def cached(
    kind: str, key: str, build: Callable[[Path], object], pause: Callable[[], object] = lambda: time.sleep(0.05)
) -> Path:
    """The entry's folder, which must not be changed. If there is none, `build` fills an empty one that is then moved.

    While another run builds the same entry, this calls `pause`, which may raise to give up. Raises a CacheError.
    """
    entry = cache_root() / ENTRIES / f"{kind}-{key}"
    if hold(entry):
        return entry
    with _turn_to_build(entry, pause):
        if not hold(entry):
            _build(entry, build)
    _evict(entry.parent, MOST_BYTES)
    return entry


def hold(entry: Path) -> bool:
    """Keeps an entry from eviction until this process ends. False if it is gone."""
    try:
        descriptor = os.open(entry, os.O_RDONLY)
    except OSError:
        return False
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    if not _is_at(descriptor, entry):
        os.close(descriptor)
        return False
    with contextlib.suppress(OSError):
        os.utime(_beside(entry, SIZE))
    _keep_open(entry, descriptor)
    return True


def _keep_open(entry: Path, descriptor: int) -> None:
    if (kept := _held.setdefault(entry, descriptor)) != descriptor:
        os.dup2(descriptor, kept, inheritable=False)
        os.close(descriptor)


@contextlib.contextmanager
def _turn_to_build(entry: Path, pause: Callable[[], object]) -> Iterator[None]:
    lock = _beside(entry, LOCK)
    while True:
        with _as_cache_error():
            entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = lock.open("a")
        with file:
            if _try_lock(file.fileno(), lock):
                try:
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                return
        pause()


def _build(entry: Path, build: Callable[[Path], object]) -> None:
    with _as_cache_error():
        draft = Path(tempfile.mkdtemp(DRAFT, f"{entry.name}.", entry.parent))
        descriptor = os.open(draft, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        draft.chmod(0o755)
        build(draft)
        _beside(entry, SIZE).write_text(str(_own_bytes(draft)))
        draft.rename(entry)
    except BaseException as error:
        remove_tree(draft)
        os.close(descriptor)
        # shutil.copytree keeps only the text of each error.
        for number in (one for one in NO_ROOM if isinstance(error, OSError) and os.strerror(one) in str(error)):
            raise CacheError(OSError(number, os.strerror(number))) from None
        raise
    _keep_open(entry, descriptor)


def _evict(folder: Path, most_bytes: int) -> None:
    """Removes what killed runs left, and then the entries that were used longest ago."""
    for draft in folder.glob(f"*{DRAFT}"):
        # A draft is not held in its first moment, but its entry's lock is.
        lock = _beside(folder / draft.name.partition(".")[0], LOCK)
        with contextlib.suppress(OSError), lock.open("a") as file:
            if _try_lock(file.fileno(), lock):
                _remove_if_free(draft)
                lock.unlink()
    records = []
    for record in folder.glob(f"*{SIZE}"):
        with contextlib.suppress(OSError, ValueError):
            records.append((record.stat().st_mtime, int(record.read_bytes()), record))
    total = sum(size for _, size, _ in records)
    for _, size, record in sorted(records):
        if total > most_bytes and _remove_if_free(record.with_suffix("")):
            record.unlink(missing_ok=True)
            total -= size


def _remove_if_free(folder: Path) -> bool:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        return not _beside(folder, LOCK).exists()
    try:
        if is_free := _try_lock(descriptor, folder):
            remove_tree(folder.rename(_beside(folder, DRAFT)))  # so that a kill leaves no half of it under its name
        return is_free
    except OSError:
        return False
    finally:
        os.close(descriptor)


def _own_bytes(folder: Path) -> int:
    """Hard links to files elsewhere take no room."""
    infos = (Path(parent, name).lstat() for parent, _, names in os.walk(folder) for name in names)
    return sum(info.st_size for info in infos if info.st_nlink == 1)


def _try_lock(descriptor: int, path: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return _is_at(descriptor, path)


def _is_at(descriptor: int, path: Path) -> bool:
    """Whoever had the lock before may have removed the file."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


def _beside(entry: Path, suffix: str) -> Path:
    return entry.with_name(entry.name + suffix)


@contextlib.contextmanager
def _as_cache_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CacheError(error) from None


@functools.cache
def _passing_cache() -> Path:
    return passing_folder("doctorial-cache-")
