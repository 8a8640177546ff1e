"""Loads the modules of `pod/` into a Python as it starts, so that its clients call the emulator."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from doctorial.emulator.programs import write_script
from doctorial.machine import View

POD_MODULES = Path(__file__).parents[1] / "pod"
REDIRECTS = ("_google_cloud", "_ray_machine", "_ray_launcher", "_ray_jobs", "_tensorflow_guard")
FOR_GUESTS = ("_pod_network", "_google_guard", "_downloader", "_tpu_host", "_slice", "_pathwaysutils")
STARTUP = "_google_cloud.pth"
INSTALL_RAY = 'Have the page install it, or add installed: ["ray[default]"] under `tutorial:` in the front matter.'
RAY_PROGRAM = """\
import sys
from importlib.util import find_spec

if __name__ == "__main__":
    if not find_spec("ray"):
        print({missing!r}, file=sys.stderr)
        sys.exit(127)
    if sys.argv[1:] == ["stop"]:  # every node starts with this, and importing Ray takes a second
        sys.exit(sys.modules["_ray_machine"].stop())
    from ray.scripts.scripts import main

    sys.exit(main())
"""


def add_redirects(modules: Path, apis_url: str, storage_url: str) -> str:
    """Put the hooks among `modules`, and return the lines that start them. They also keep Ray to its machine."""
    for module in REDIRECTS:
        shutil.copy(POD_MODULES / f"{module}.py", modules)
    return (
        f"import _google_cloud; _google_cloud.install({apis_url!a}, {storage_url!a})\n"
        f"import _ray_machine; _ray_machine.install({str(modules / 'ray-processes')!a})\n"
        "import _tensorflow_guard; _tensorflow_guard.install()\n"
    )


def add_guest(modules: Path, installs: Path, *, has_libtpu: bool, has_pathways: bool) -> str:
    """As `add_redirects`, for a guest's network and chips. `installs` is the log of the machine's installers."""
    for module in FOR_GUESTS:
        shutil.copy(POD_MODULES / f"{module}.py", modules)
    pathways = str(modules / "_pathwaysutils.py") if has_pathways else ""
    return (
        "import _pod_network; _pod_network.install()\n"
        "import _google_guard; _google_guard.install()\n"
        f"import _tpu_host; _tpu_host.install({has_libtpu}, {str(installs)!a}, {pathways!a})\n"
    )


def in_layers(layers: Sequence[Path], pattern: str, within: str) -> set[Path]:
    """The relative paths that match `pattern` in the folder `within` of any layer."""
    return {path.relative_to(layer) for layer in layers for path in (layer / within.lstrip("/")).glob(pattern)}


def for_new_environments(interpreter: Path, version: str, upper: Path, startup: str) -> dict[str, View]:
    """A view of the standard library that starts the hooks, also in an environment that a command makes later."""
    library = interpreter.resolve().parents[1] / "lib" / f"python{version}"
    if not (library / "os.py").is_file():
        return {}
    upper.mkdir(exist_ok=True)
    (upper / "sitecustomize.py").write_text(startup)
    return {str(library): View(library, upper)}


def own_ray_command(venv: Path, *, is_readers: bool) -> None:
    """Any other `ray` on the PATH would run in a Python that is not redirected."""
    missing = f"ray: Ray is not installed. {INSTALL_RAY}" if is_readers else "ray: command not found"
    (program := venv / "libexec" / "ray").parent.mkdir(parents=True, exist_ok=True)
    program.write_text(RAY_PROGRAM.format(missing=missing))
    write_script(venv / "bin" / "ray", 'exec "${0%/*}/python" "${0%/*}/../libexec/ray" "$@"')
