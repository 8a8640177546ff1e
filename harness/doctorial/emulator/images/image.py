"""What an image is: layers of files, a Python, and the settings for a container."""

import copy
import secrets
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

SYSTEM_PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Python:
    """The Python that an image starts with: a virtual environment in its lowest layer."""

    version: str  # such as 3.12
    named: str  # the version in the image's tag, which differs if that one was not to be had
    interpreter: str  # on this machine
    prefix: str = "/usr/local"  # in the image
    folders: tuple[str, ...] = ()  # on this machine: what the interpreter and `sites` need in view
    sites: tuple[str, ...] = ()  # on this machine: packages that it has from the start
    scripts: str = ""  # on this machine: the folder of their programs
    has_setuptools: bool = False  # as Docker Hub's images do before 3.12
    ready_name: str = ""  # of the environment from the profile's `images`, if it is one


@dataclass
class Image:
    """It never changes once it has a name. `Images.layers` gives its files."""

    python: Python | None = None  # none in an image from scratch, which has no shell either
    id: str = field(default_factory=lambda: secrets.token_hex(32))
    layers: list[str] = field(default_factory=list)  # above the Python's own, lowest first
    environments: list[str] = field(default_factory=list)  # in the image: the virtual environments that RUN made
    left_out: list[str] = field(default_factory=list)  # Python packages for accelerators
    system_packages: list[str] = field(default_factory=list)  # asked of apt-get and the like, and left out
    saw_secret: bool = False  # so that nothing more of its build may reach a cache
    missed_network: bool = False  # a RUN passed although a download failed
    workdir: str = "/"
    variables: dict[str, str] = field(default_factory=lambda: {"PATH": SYSTEM_PATH})
    cmd: list[str] = field(default_factory=list)
    entrypoint: list[str] = field(default_factory=list)
    shell: list[str] = field(default_factory=lambda: ["/bin/sh", "-c"])
    user: str = ""
    platform: str = "linux/amd64"
    pulled_as: str = ""  # its name, if it came from outside the project
    created: float = field(default_factory=time.time)

    @property
    def is_ready_made(self) -> bool:
        """Whether a ready environment stands in for it, so that nothing is known to be missing from its system."""
        return bool(self.python and self.python.sites)

    @property
    def visible(self) -> list[Path]:
        """The folders of this machine that a container needs in view."""
        return [Path(folder) for folder in self.python.folders] if self.python else []

    @property
    def all_environments(self) -> list[str]:
        return [*([self.python.prefix] if self.python else []), *self.environments]

    @property
    def has_gcloud(self) -> bool:
        return any(name.startswith(("google-cloud-sdk", "google-cloud-cli")) for name in self.system_packages)

    def copy(self) -> "Image":
        """A new image that starts as this one."""
        return replace(copy.deepcopy(self), id=secrets.token_hex(32), created=time.time(), pulled_as="")

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Image":
        return msgspec.convert(saved, cls)
