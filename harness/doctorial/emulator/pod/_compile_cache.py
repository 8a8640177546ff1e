"""Keeps what XLA compiles, for the other hosts of a slice and for later runs. Loaded when a program imports JAX.

JAX's own cache does not serve here. Only process 0 writes to it, and on CPUs each process has keys of its own, so the
other hosts never hit. This one lies below it, so a page that sets up JAX's cache still sees that work as it would.

The key is the traced program itself, so every line of Python still runs, and no edit can go unnoticed.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import os
import platform
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

KNOWN_JAX = ("0.10.", "0.11.", "0.12.")  # this uses their private functions
MOST_BYTES = 512 << 20
SECONDS_TO_WAIT = 120
SOURCE_POSITION = re.compile(r'loc\("[^"\n]*":\d[^)\n]*\)')  # each run has its code in another folder
CPU_FACTS = re.compile(r"^(?:vendor_id|cpu family|model|flags|Features|CPU implementer|CPU part)\s*:.*", re.MULTILINE)


def install(compiler: Any, folder: str) -> None:
    """`compiler` is the module `jax._src.compiler`."""
    from jax.version import __version__

    if not __version__.startswith(KNOWN_JAX):
        return
    compile_afresh, cache = compiler.backend_compile_and_load, FileCache(Path(folder))

    def compile_once(backend: Any, module: Any, devices: Any, options: Any, host_callbacks: Any) -> Any:
        if host_callbacks or not (key := key_of(backend, module, devices, options)):
            return compile_afresh(backend, module, devices, options, host_callbacks)

        def load() -> Any:
            with contextlib.suppress(Exception):  # whatever is wrong with an entry, compiling is right
                return backend.deserialize_executable(cache.read(key), devices, options)

        if executable := load():
            return executable
        with cache.turn(key):
            if executable := load():  # another host had the turn before
                return executable
            executable = compile_afresh(backend, module, devices, options, host_callbacks)
            with contextlib.suppress(Exception):
                cache.write(key, executable.serialize())
            return executable

    compiler.backend_compile_and_load = compile_once


def key_of(backend: Any, module: Any, devices: Any, options: Any) -> str | None:
    """None where compiling does more than make a program: it writes dumps, or calls back into Python."""
    from jax._src import cache_key, lib

    settings = sorted(item for item in os.environ.items() if item[0].startswith(("XLA_", "TF_", "NPROC", "PJRT_")))
    dumps = options.executable_build_options.debug_options.xla_dump_to
    if backend.platform != "cpu" or dumps or "xla_dump" in f"{settings}{options.env_option_overrides}":
        return None
    program = SOURCE_POSITION.sub("", module.operation.get_asm(enable_debug_info=True))
    if "CustomSPMDPartitioning" in program:
        return None
    places = [(device.id, device.process_index) for device in devices]
    digest = hashlib.sha256(repr((lib.version_str, machine(), settings, places)).encode() + program.encode())
    cache_key._hash_serialized_compile_options(digest, options)
    return digest.hexdigest()


@functools.cache
def machine() -> object:
    """The code is for this processor, and splits its loops over this many cores."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return sorted(set(CPU_FACTS.findall(Path("/proc/cpuinfo").read_text()))), len(os.sched_getaffinity(0))
    return platform.uname(), os.cpu_count()


class FileCache:
    """Files that any number of processes may use at once. Each starts with a hash of its name and content."""

    def __init__(self, folder: Path, most_bytes: int = MOST_BYTES) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    @contextlib.contextmanager
    def turn(self, key: str) -> Iterator[None]:
        """Let one host compile while the others wait. It only saves work, so they go on without it if need be."""
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):
                (self._folder / "locks").mkdir(parents=True, exist_ok=True)
                lock = held.enter_context((self._folder / "locks" / key[:2]).open("a"))
                deadline = time.monotonic() + SECONDS_TO_WAIT
                while time.monotonic() < deadline:
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    except BlockingIOError:
                        time.sleep(0.01)
            yield

    def read(self, key: str) -> bytes:
        stored = (self._folder / key).read_bytes()
        if stored[:32] != _seal(key, stored[32:]):
            raise ValueError(f"{self._folder / key} is damaged")
        with contextlib.suppress(OSError):
            os.utime(self._folder / key)
        return stored[32:]

    def write(self, key: str, content: bytes) -> None:
        partial = self._folder / f"{key}.{os.urandom(8).hex()}"
        try:
            partial.write_bytes(_seal(key, content) + content)
            partial.replace(self._folder / key)
        finally:
            partial.unlink(missing_ok=True)
        self._drop_least_used()

    def _drop_least_used(self) -> None:
        files = []
        for entry in os.scandir(self._folder):
            with contextlib.suppress(OSError):  # another process dropped it
                if entry.is_file():
                    files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        room = self._most_bytes
        for _, size, path in sorted(files, reverse=True):
            if (room := room - size) < 0:
                Path(path).unlink(missing_ok=True)


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
