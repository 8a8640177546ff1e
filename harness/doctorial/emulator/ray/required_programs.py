"""The programs that Ray's real launcher needs on a node. System packages are not installed here, only listed."""

import re
from typing import Any

from doctorial.emulator.images.image import Image

# It also allows for a script, which may install anything.
INSTALLS_DOCKER = re.compile(r"get\.docker\.com|\binstall\b[^;&|]*\bdocker|\.sh\b")
PACKAGES = {"rsync": ("rsync",), "ssh": ("ssh", "openssh")}  # how the names start of those that bring each program
PLAIN_BOOT_IMAGE = re.compile(r"projects/(ubuntu-os|debian|rocky-linux)-cloud/")


def has(image: Image, program: str) -> bool:
    """Only an image built on Python's is known to lack anything."""
    return image.is_ready_made or any(name.startswith(PACKAGES[program]) for name in image.system_packages)


def boots_with_docker(instance: dict[str, Any]) -> bool:
    sources = [
        str(disk.get("initializeParams", {}).get("sourceImage")) for disk in instance["disks"] if disk.get("boot")
    ]
    return not PLAIN_BOOT_IMAGE.search(sources[0]) or "docker" in str(instance.get("metadata"))  # a start-up script
