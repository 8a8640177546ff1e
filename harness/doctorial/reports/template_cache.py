"""Keeps compiled templates in the user's cache folder, since compiling would add a fifth to a short run."""

import contextlib
import os
from pathlib import Path

import jinja2

from doctorial import __version__


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    def __init__(self) -> None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "doctorial", "templates")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (found := folder.stat()).st_uid != os.getuid() or found.st_mode & 0o022:
            raise PermissionError("others could put code there")
        super().__init__(str(folder), pattern=f"{__version__}-jinja-{jinja2.__version__}-%s")

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(Exception):  # a damaged file is compiled and written again
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only time
            super().dump_bytecode(bucket)
