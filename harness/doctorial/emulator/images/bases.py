"""The images that others start from. Each is this machine's system, and a Python."""

import functools
import json
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from doctorial.emulator.failures import Gap
from doctorial.emulator.images import uv_program
from doctorial.emulator.images.files import inside
from doctorial.emulator.images.image import SYSTEM_PATH, Image, Python
from doctorial.emulator.images.layers import LayerStore
from doctorial.emulator.programs import capture
from doctorial.machine import pythons
from doctorial.machine.pythons.interpreters import interpreter_at
from doctorial.results.ledger import Ledger

PYTHON_IMAGE = re.compile(
    r"python:(?:latest|(?:(?P<version>3\.\d+)(?:\.\d+)?|3)?-?(?P<slim>slim)?-?(?:buster|bullseye|bookworm|trixie)?)"
)
UV_IMAGE = re.compile(
    r"(?:ghcr\.io/astral-sh|astral)/uv:(?:latest|[\d.]+|(?:[\d.]+-)?python(?P<python>3\.\d+)-(?P<system>.+))"
)
# What the full python image has, and the slim one lacks.
FULL_SYSTEM = ("curl", "g++", "gcc", "git", "make", "openssh-client", "unzip", "wget")
LIST_SITES = "import json, sys; print(json.dumps([one for one in sys.path if one.endswith('-packages')]))"
ASK_SECONDS = 60


def bare() -> Image:
    """With pip alone."""
    return _with_python(pythons.OWN, "")


def complete() -> Image:
    """With all of Doctorial's packages."""
    return _with_python(pythons.OWN, "", pythons.harness_sites(), Path(sysconfig.get_path("scripts")), Path(sys.prefix))


def ready(environment: Path) -> Image:
    """With the packages of a user's environment, which is only read. Nothing says that it lacks gcloud."""
    interpreter, sites = _describe(environment)
    image = _with_python(interpreter, "", sites, environment / "bin", environment)
    python = image.python and replace(image.python, ready_name=environment.name)
    return replace(image, python=python, system_packages=["google-cloud-cli"])


def known(name: str, store: LayerStore, ledger: Ledger) -> Image | None:
    """Docker Hub's `python` or `hello-world`, or uv's own image, if that is what the full name means."""
    if name == "hello-world:latest":
        return replace(bare(), cmd=["echo", "Hello from Docker!"])
    if not (tag := UV_IMAGE.fullmatch(name := re.sub(r"(?<=/uv)@.*", ":latest", name).partition("@")[0])):
        return _official(name, ledger)
    image: Image | None = Image()
    if tag["python"]:
        system = "-".join(reversed(tag["system"].split("-")))  # it says bookworm-slim for slim-bookworm
        image = _official(f"python:{tag['python']}-{system}", ledger)
    if image:
        uv_program.add_programs(inside(store.add_to(image), "/usr/local/bin" if image.python else "/"))
        ledger.note("replaced", f"the image {name}", "Doctorial's own uv stands in")
    return image


def _official(name: str, ledger: Ledger) -> Image | None:
    if not (tag := PYTHON_IMAGE.fullmatch(name)):
        return None
    found = pythons.find_python(tag["version"]) if tag["version"] else None
    image = _with_python(interpreter := found or pythons.OWN, tag["version"] or "")
    image.system_packages = [] if tag["slim"] else list(FULL_SYSTEM)
    image.cmd = ["python3"]
    image.variables |= {"LANG": "C.UTF-8", "PYTHON_VERSION": interpreter.release}
    ledger.note("replaced", f"the image {name}", f"this machine's system and Python {interpreter.release} stand in")
    if tag["version"] and not found:
        ledger.note("not checked", f"Python {tag['version']}", "this machine has none, and uv could not fetch one")
    return image


def from_release(saved: dict[str, Any], store: LayerStore) -> Image:
    """An image of a run that release 0.1.0 kept. One whose build installed packages gets a layer that is gone."""
    image, old = complete(), store.folder / saved["id"][:12]
    image.id, image.workdir, image.platform = saved["id"], saved["workdir"], saved["platform"]
    image.variables = saved["variables"]
    if saved["packages"] != "all" or (old / ".python").exists():
        image.layers = ["gone"]
    elif old.is_dir():
        old.replace(store.add_to(image))
    return image


@functools.cache
def _describe(environment: Path) -> tuple[pythons.Interpreter, list[Path]]:
    program = environment / "bin" / "python3"
    status, output = capture([str(program), "-I", "-c", LIST_SITES], Path("/"), os.environ, ASK_SECONDS)
    if status != 0 or not (interpreter := interpreter_at(program)):
        raise Gap(f"{program}, of the profile's `images`, does not run", "Make that environment again.")
    return interpreter, [Path(site) for site in json.loads(output.splitlines()[-1])]


def _with_python(
    interpreter: pythons.Interpreter,
    named: str,
    sites: Sequence[Path] = (),
    scripts: Path | None = None,
    environment: Path | None = None,
) -> Image:
    folders = [*interpreter.folders, *([environment] if environment else []), *sites, *_editable(sites)]
    # A Python that itself lies in /usr/local must stay in view there.
    prefix = "/opt/python" if any(str(folder) == "/usr/local" for folder in folders) else "/usr/local"
    python = Python(
        interpreter.version,
        named or interpreter.version,
        str(interpreter.path),
        prefix,
        tuple(dict.fromkeys(map(str, folders))),
        tuple(map(str, sites)),
        str(scripts or ""),
        has_setuptools=named in ("3.7", "3.8", "3.9", "3.10", "3.11"),
    )
    path = SYSTEM_PATH if prefix == "/usr/local" else f"{prefix}/bin:{SYSTEM_PATH}"
    return Image(python, variables={"PATH": path})


def _editable(sites: Iterable[Path]) -> list[Path]:
    """The source folders of editable installs."""
    found = []
    for site in sites:
        for file in site.glob("*.pth"):
            found += [line for line in os.fsdecode(file.read_bytes()).splitlines() if line.startswith("/")]
        for file in site.glob("__editable__*finder.py"):
            found += re.findall(r": '(/[^']+)'", os.fsdecode(file.read_bytes()))
    return [Path(folder) for folder in found if Path(folder).exists()]
