"""Encrypts the files of a kept run that hold a secret. `--from` needs them as they were, so they cannot be masked.

The key is the user's own, and lies outside the project and the temporary folder. A sealed file stays in its place,
empty, since a kept copy of the project tells the page's edits by inode and time.
"""

import contextlib
import errno
import hashlib
import json
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from doctorial.files import write_atomically
from doctorial.runner.secret_search import holds_secret, plain_files
from doctorial.secrets import Secrets

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

VERSION = 1
SEALED, INDEX, RESERVE = "sealed", "index.json", "reserve"
CHUNK_BYTES = 1 << 22


def prepare(folder: Path) -> None:
    """Make sure of what `seal` needs: the key, and room to copy one file at a time. Raises OSError."""
    _cipher()
    (folder / RESERVE).write_bytes(bytes(CHUNK_BYTES))


def seal(folder: Path, secrets: Secrets) -> None:
    """Those that hold one of `secrets`, and those that were ever sealed here. Raises OSError."""
    index = _read_index(folder)
    names = [
        name for name in plain_files(folder, folder / SEALED) if name in index or holds_secret(folder / name, secrets)
    ]
    (folder / RESERVE).unlink(missing_ok=True)
    if not names:
        return
    cipher = _cipher()
    (folder / SEALED).mkdir(exist_ok=True)
    index |= {name: (folder / name).stat().st_mtime_ns for name in names if not _box(folder, name).exists()}
    write_atomically(folder / SEALED / INDEX, json.dumps({"version": VERSION, "files": index}).encode())
    for name in sorted(names, key=lambda name: (folder / name).stat().st_size):  # in case the room runs out
        with _opened(folder / name) as plain:
            if not _box(folder, name).exists():  # or else a run was killed halfway, and the box is the whole one
                with (draft := folder / SEALED / "draft").open("wb") as box:
                    while chunk := plain.read(CHUNK_BYTES):
                        box.write(cipher.encrypt(chunk) + b"\n")
                draft.replace(_box(folder, name))
            plain.truncate(0)


def unseal(folder: Path) -> None:
    """Raises OSError, or ValueError if the key is not the one that sealed them."""
    boxed = {name: written for name, written in _read_index(folder).items() if _box(folder, name).exists()}
    if not boxed:
        return
    from cryptography.fernet import InvalidToken

    cipher = _cipher()
    for name, written in boxed.items():
        with _opened(folder / name) as plain, _box(folder, name).open("rb") as box:
            try:
                plain.writelines(cipher.decrypt(line.strip()) for line in box)
            except InvalidToken:
                raise ValueError("the key has changed") from None
        os.utime(folder / name, ns=(written, written))
        _box(folder, name).unlink()


def was_only_prepared(folder: Path) -> bool:
    return (folder / RESERVE).exists()


def is_left_open(folder: Path) -> bool:
    """Whether a file that was sealed once, or was about to be, is in the clear."""
    return any(path.is_file() and path.stat().st_size for path in map(folder.joinpath, _read_index(folder)))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """For reading and writing, though the page may have made it read-only, as keys often are."""
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(mode | 0o600)
    try:
        with path.open("r+b") as file:
            yield file
    finally:
        path.chmod(mode)


def _box(folder: Path, name: str) -> Path:
    return folder / SEALED / hashlib.sha256(os.fsencode(name)).hexdigest()[:32]


def _read_index(folder: Path) -> dict[str, int]:
    """Each file that was ever sealed, with the time at which it had last been written."""
    path = folder / SEALED / INDEX
    if not path.exists():
        return {}
    index = json.loads(path.read_bytes())
    if index.get("version") != VERSION:
        raise ValueError("another release sealed it")
    return dict(index["files"])


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet

    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (pathlib may raise)
    path = Path(state, "doctorial", "kept.key")
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft, contextlib.suppress(FileExistsError):
                draft.write(Fernet.generate_key())
                draft.flush()
                os.link(draft.name, path)  # of two runs side by side, the first one's key stays
        return Fernet(path.read_bytes())
    except OSError as error:
        problem = f"the key for its secrets cannot be stored in {path.parent}: {error.strerror}"
        raise OSError(error.errno, f"{problem}. Set XDG_STATE_HOME to a folder of your own") from None
    except ValueError:
        raise OSError(errno.EINVAL, f"the key for its secrets is damaged. Delete {path}") from None
