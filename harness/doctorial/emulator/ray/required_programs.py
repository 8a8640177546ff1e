"""The programs that Ray's real launcher needs on a node. Installs are not run here, so their lines are read."""

import re
from typing import Any

from doctorial.emulator.images.registry import Image

# Each also allows for a script, which may install anything.
INSTALLS_DOCKER = re.compile(r"get\.docker\.com|\binstall\b[^;&|]*\bdocker|\.sh\b")
INSTALLS = {
    "rsync": re.compile(r"\brsync\b|\.sh\b"),
    "ssh": re.compile(r"\b(openssh|ssh)\b|\.sh\b|^(?!.*--no-install-recommends)apt.* git\b"),
}
PLAIN_BOOT_IMAGE = re.compile(r"projects/(ubuntu-os|debian|rocky-linux)-cloud/")


def has(image: Image, program: str) -> bool:
    """Only an image built on Python's is known to lack anything."""
    return image.packages == "all" or any(map(INSTALLS[program].search, image.skipped))


def boots_with_docker(instance: dict[str, Any]) -> bool:
    sources = [
        str(disk.get("initializeParams", {}).get("sourceImage")) for disk in instance["disks"] if disk.get("boot")
    ]
    return not PLAIN_BOOT_IMAGE.search(sources[0]) or "docker" in str(instance.get("metadata"))  # a start-up script
