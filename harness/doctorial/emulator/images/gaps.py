"""Tells when a command in an image may have failed for want of something that a reader's image has."""

import re
import sysconfig
from pathlib import Path

from doctorial.emulator.failures import Gap
from doctorial.emulator.images.bases import FULL_SYSTEM
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.run_tools import CHECKED

NO_PROGRAM = re.compile(r"([\w.+-]+)['\u2019]?: (?:command )?not found|No such file or directory: '([\w.+-]+)'")
NO_LIBRARY = re.compile(r"cannot open shared object file|fatal error: \S+\.h(pp)?: No such file")
OTHER_PYTHON = re.compile(r"(?i)requires?[- ](a different )?python|python ?(>=|<|version)|\bcp3\d+|SyntaxError")
NO_PATHWAYS_PART = re.compile(r"No module named '(pathwaysutils\.[\w.]+)'; 'pathwaysutils' is not a package")
FAILED_IMPORT = re.compile(r"^ModuleNotFoundError: No module named '(\w+)'$", re.MULTILINE)
NO_CLUSTER_TOKEN = re.compile(r"ConfigException: Service (host/port is not set|token file does not exist)")
OR_READY = "or give the profile's `images` a ready environment for this image."
WITH_NETWORK = f"Run with the network, {OR_READY}"


def gap_in(output: str, image: Image, subject: str) -> Gap | None:
    """`subject` names the command, which failed with this output."""
    if image.missed_network:
        return Gap(f"{subject} failed after a download for its image found the network out of reach", WITH_NETWORK)
    if missing := _system_part(output, image):
        message = f"{subject} needs {missing}, and system packages are left out of an image"
        return Gap(message, f"Install it on this machine, {OR_READY}")
    for name in image.left_out:
        if f"No module named '{name.replace('-', '_')}'" in output:
            return Gap(f"{subject} needs {name}, and accelerator packages are left out of an image")
    if found := NO_PATHWAYS_PART.search(output):
        message = f"{subject} needs {found[1]}, and the image has only a stand-in for pathwaysutils"
        return Gap(message, "Give the profile's `images` a ready environment that has pathwaysutils.")
    if image.python and (ready := image.python.ready_name) and (found := FAILED_IMPORT.search(output)):
        message = f"{subject} imports {found[1]}, which the ready environment {ready} lacks and the real image may have"
        return Gap(message, 'Install it there. If it needs an accelerator, give the step skip="why".')
    if NO_CLUSTER_TOKEN.search(output):
        return Gap(f"{subject} asks the Kubernetes API from inside the cluster, which is not modelled")
    if (python := image.python) and python.named != python.version and OTHER_PYTHON.search(output):
        message = f"{subject} failed on Python {python.version}, which stands in for the image's {python.named}"
        return Gap(message, f"Install Python {python.named} on this machine.")
    return None


def _system_part(output: str, image: Image) -> str:
    """Which package has which program is not known, but none has a program of our own environment."""
    packages = image.system_packages
    may_be_any = bool(set(packages) - set(FULL_SYSTEM))
    for name in (found[1] or found[2] for found in NO_PROGRAM.finditer(output)):
        is_known = name in CHECKED or Path(sysconfig.get_path("scripts"), name).exists()
        is_script = re.search(r"\.[a-z]+$", name)
        if any(one.startswith(name) for one in packages) or (may_be_any and not (is_known or is_script)):
            return f"the program {name}"
    return "a system library" if packages and NO_LIBRARY.search(output) else ""
