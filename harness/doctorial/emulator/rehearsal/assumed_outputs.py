"""What commands that were not run might have made, going by the names in them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from posixpath import basename

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.images.registry import repository_of

ADDRESS = re.compile(r"""gs://[^\s'",;)\]}]+""")
ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz|zip)$")


@dataclass
class AssumedOutputs:
    addresses: list[str] = field(default_factory=list)  # in buckets
    paths: list[str] = field(default_factory=list)  # on the reader's machine
    words: list[str] = field(default_factory=list)  # any of which may name an image
    downloads: list[str] = field(default_factory=list)  # the names of files
    has_own_clone: bool = False
    has_other_project: bool = False  # whose files a workload's image may hold
    has_image: bool = False  # of any name, from a script that builds them
    has_workload: bool = False  # of any name, from a script that may submit one
    has_server: bool = False  # on a local port: a skipped one, or a pod's
    has_vm_job: bool = False  # which may leave any file on its TPU VM

    def add_addresses(self, text: str) -> None:
        self.addresses += [address.rstrip("/") for address in ADDRESS.findall(text)]

    def add_command(self, words: list[str], find: Callable[[str], Path]) -> None:
        """A bare word, such as a package's name, is taken for a path only after a flag."""
        self.add_addresses(" ".join(words))
        for before, word in pairwise(words):
            value = word.rpartition("=")[2]
            self.words.append(value)
            if "://" in value:
                self.add_paths([name := basename(value.partition("?")[0])], find)  # where a download lands
                self.add_paths([ARCHIVE.sub("", name)], find)  # and what it unpacks to, most often
                self.downloads += [name] if "." in name else []
            elif re.search(r"[/.=]", word) or before.startswith("-") or before == "tee":
                self.add_paths([value], find)

    def add_paths(self, paths: Iterable[str], find: Callable[[str], Path]) -> None:
        for path in (path.removeprefix("./").rstrip("/") for path in paths):
            if re.fullmatch(r"(?!-)(?=.*[A-Za-z])[^\s]{2,200}", path) and _is_unmade(path, find):
                self.paths.append(path)

    def has_address(self, address: str) -> bool:
        """Whether it lies under a assumed one, or is a folder or a pattern that would hold one."""
        start = re.split(r"[*?\[]", address)[0]
        above = start if start != address else f"{address.rstrip('/')}/"
        return any(f"{start}/".startswith(f"{one}/") or one.startswith(above) for one in self.addresses)

    def download_in(self, text: str) -> bool:
        return any(name in text for name in self.downloads)

    def path_in(self, text: str) -> str:
        return next((path for path in self.paths if re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w.-])", text)), "")


def names_image(words: Iterable[str], image: str) -> bool:
    """Whether a word is the image's name, or its last part, which a script or a page completes."""
    name = repository_of(image)
    return any(repository_of(word) in (name, basename(name)) for word in words)


def _is_unmade(name: str, find: Callable[[str], Path]) -> bool:
    try:
        path = find(name)
        return not path.exists() or (path.is_dir() and not any(path.iterdir()))
    except (OSError, NotModelled):  # as for /dev/fd/63
        return False
