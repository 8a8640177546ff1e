"""Local and gs:// files, with storage failures turned into messages."""

from __future__ import annotations

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from etils import epath

from trainer import path_log
from trainer.buckets import BucketPath
from trainer.errors import InputError

# The storage clients raise their own classes, which are too slow to import only to catch them.
_STORAGE_PACKAGES = ("gcsfs", "google", "aiohttp", "requests")
_BUCKET = re.compile(r"gs://[a-z0-9]([a-z0-9._-]*[a-z0-9])?(/|$)")


def locate(name: str, *within: str) -> epath.Path:
    """A gs:// path as it stands, or a local one made absolute, as Orbax needs.

    All paths of users' data and results come through here, and a Ray job's mark rests on all that lies under them.
    """
    if not name.startswith("gs://"):
        path = epath.Path(Path(name, *within).expanduser().absolute())
    elif _BUCKET.match(name):
        path = BucketPath(name).joinpath(*within)
    else:
        raise InputError(f"{name} does not begin with a bucket's name. Check it, and any variable that it came from.")
    path_log.note(path)
    return path


@contextmanager
def explained(action: str, path: object) -> Iterator[None]:
    """Report a storage failure within the block as `cannot ACTION PATH`."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and type(error).__module__.split(".")[0] not in _STORAGE_PACKAGES:
            raise
        reason = "it does not exist" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None)
        advice = "that the bucket exists and that you have access" if str(path).startswith("gs://") else "its access"
        raise InputError(f"cannot {action} {path}: {reason or error}. Check the path, and {advice}.") from None


def read_text(path: epath.Path) -> str:
    """The text of a UTF-8 file, without a byte order mark and with plain line ends."""
    with explained("read", path):
        data = path.read_bytes()
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        cause = "UTF-16 text, as PowerShell's > writes it" if is_utf16 else "not UTF-8 text"
        raise InputError(f"{path}:{line}: this is {cause}. Save the file as UTF-8.") from None


def read_json(path: epath.Path) -> dict[str, Any]:
    try:
        value = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON ({error.msg}). Restore the file.") from None
    if not isinstance(value, dict):
        raise InputError(f"{path}:1: expected a JSON object. Restore the file.")
    return value


def write_text(path: epath.Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: epath.Path, data: bytes) -> None:
    """Write a whole file or none of it."""
    path_log.note(path, is_write=True)
    with explained("write", path):
        if str(path).startswith("gs://"):  # an upload is atomic, and needs no folders
            path.write_bytes(data)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{path.name}.partial")
            partial.write_bytes(data)
            partial.replace(path)


def write_json(path: epath.Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def children(folder: epath.Path) -> list[str]:
    """The names in a folder; none if it is not one."""
    with explained("list", folder):
        try:
            return sorted(child.name for child in folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []


def exists(path: epath.Path) -> bool:
    with explained("read", path):
        return path.exists()


def require_bucket(key: str, path: epath.Path) -> None:
    """Fail now if the path lies in a bucket that does not exist, not after the work that is to be saved there."""
    if str(path).startswith("gs://") and not exists(bucket := BucketPath(*path.parts[:3])):
        raise InputError(f"{key}: the bucket {bucket} does not exist. Check its name, or create it.")
