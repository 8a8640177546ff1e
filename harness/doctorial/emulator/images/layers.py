"""Where layers are kept. What RUN makes goes into the shared cache, and all else stays in the run's own folder.

A layer is a folder that holds `files`, and `run.json` if a RUN made it.
"""

import hashlib
import os
import secrets
import stat
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec

from doctorial.emulator.images.files import inside
from doctorial.emulator.images.image import Image, Python
from doctorial.emulator.images.python_layer import make_python_layer
from doctorial.files import remove_tree
from doctorial.machine import cache, pythons
from doctorial.machine.layers import DELETED, is_deletion, is_folder, is_opaque
from doctorial.secrets import Secrets

FILES, RECORD = "files", "run.json"
FORMAT = 2  # raise it when the same instruction would make another layer
CHUNK, OVERLAP = 1 << 22, 1 << 14


@dataclass
class Outcome:
    """What a RUN did besides changing files, so that a later run's ledger says the same."""

    installs: pythons.Installs = field(default_factory=pythons.Installs)
    system_packages: list[str] = field(default_factory=list)
    environments: list[str] = field(default_factory=list)
    missed_network: bool = False  # and passed all the same
    id: str = field(default_factory=lambda: secrets.token_hex(16))


@dataclass(frozen=True)
class Content:
    digest: str
    has_secret: bool = False


class KeptOutError(Exception):
    """The layer was built, and then moved out of the cache."""


class LayerStore:
    def __init__(self, folder: Path, known: Secrets) -> None:
        self.folder, self.secrets = folder, known
        self._lock = threading.Lock()
        self._made: set[Python] = set()
        self._contents: dict[tuple[str, int], Content] = {}

    def new_folder(self, prefix: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.folder))

    def add_to(self, image: Image) -> Path:
        """The empty tree of a new top layer."""
        image.layers.append((layer := self.new_folder("layer")).name)
        (layer / FILES).mkdir()
        return layer / FILES

    def hold(self, layer: str) -> bool:
        """Keeps it from eviction. False if it is gone."""
        return cache.hold(Path(layer)) if layer.startswith("/") else (self.folder / layer).is_dir()

    def is_from_run(self, layer: str) -> bool:
        return (self.folder / layer / RECORD).exists()

    def trees(self, image: Image) -> list[Path]:
        lowest = [self._python_layer(image.python)] if image.python else []
        return [*lowest, *(self.folder / layer / FILES for layer in image.layers)]

    def contents(self, image: Image) -> list[Content]:
        """All that its files depend on."""
        sites = [Path(site) for site in (image.python.sites if image.python else ())]
        stamps = [site.stat().st_mtime_ns for site in sites]
        lowest = cache.key_of(FORMAT, image.python and asdict(image.python), stamps, pythons.fingerprint())
        return [Content(lowest), *map(self._content, image.layers)]

    def content_of(self, tree: Path) -> Content:
        """Names, modes and bytes count, and times do not."""
        digest, has_secret = hashlib.sha256(), False
        values = [os.fsencode(value) for value in self.secrets.values]
        for path in sorted(tree.rglob("*")):
            if path.parts[-2:] == (".git", "index"):  # it holds the files' times
                continue
            info = path.lstat()
            size = info.st_size if stat.S_ISREG(info.st_mode) else 0
            digest.update(ascii((str(path.relative_to(tree)), info.st_mode, size)).encode())
            if stat.S_ISLNK(info.st_mode):
                digest.update(bytes(path.readlink()))
            elif size:
                with path.open("rb") as file:
                    before = b""
                    while chunk := file.read(CHUNK):
                        digest.update(chunk)
                        has_secret = has_secret or any(value in before + chunk for value in values)
                        before = chunk[-OVERLAP:]
        return Content(digest.hexdigest(), has_secret)

    def run(self, image: Image, key: str, build: Callable[[Path], Outcome], pause: Callable[[], object]) -> Outcome:
        """Adds the layer that `build` makes of an empty tree. With no key it stays in the run's own folder."""

        def fill(layer: Path) -> Outcome:
            (layer / FILES).mkdir()
            (layer / RECORD).write_bytes(msgspec.json.encode(outcome := build(layer / FILES)))
            return outcome

        def fill_shared(draft: Path) -> None:
            if fill(draft).missed_network:  # another try may give more. Unlike shutil, mv can move marks of deletions
                subprocess.run(["mv", draft / FILES, draft / RECORD, own], check=True, capture_output=True)
                raise KeptOutError

        own = self.new_folder("layer")
        try:
            if key:
                layer = str(cache.cached("layer", key, fill_shared, pause))
                own.rmdir()
            else:
                fill(own)
                layer = own.name
        except KeptOutError:
            layer = own.name
        except BaseException:
            remove_tree(own)
            raise
        image.layers.append(layer)
        return self._outcome(layer)

    def _outcome(self, layer: str) -> Outcome:
        return msgspec.json.decode((self.folder / layer / RECORD).read_bytes(), type=Outcome)

    def _content(self, layer: str) -> Content:
        if self.is_from_run(layer):
            return Content(self._outcome(layer).id)
        if (key := (layer, len(self.secrets.values))) not in self._contents:
            self._contents[key] = self.content_of(self.folder / layer / FILES)
        return self._contents[key]

    def _python_layer(self, python: Python) -> Path:
        tree = self.folder / f"python-{cache.key_of(asdict(python))}"
        with self._lock:
            if python not in self._made:  # a kept run's may lead to parts of the cache that have gone
                remove_tree(tree)
                make_python_layer(tree, python)
                self._made.add(python)
        return tree


def find(trees: Sequence[Path], path: str) -> Path | None:
    """The topmost layer's entry for a path with no link on the way to it."""
    for tree in reversed(trees):
        if os.path.lexists(entry := inside(tree, path)):
            return None if is_deletion(entry.lstat()) else entry
        for one in (one for one in (entry, *entry.parents) if tree in one.parents):
            hides = os.path.lexists(one) and (not is_folder(one) or is_opaque(one))
            if hides or os.path.lexists(one.with_name(DELETED + one.name)):
                return None
    return None
