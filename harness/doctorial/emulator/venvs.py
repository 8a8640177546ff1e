"""Virtual environments that take a millisecond to make, because they only point at the harness's own packages."""

import contextlib
import json
import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from doctorial.emulator.programs import write_script

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SCRIPTS = Path(sysconfig.get_path("scripts"))
# The two ways in which an installer names the interpreter at the top of a script.
NAMES_OUR_PYTHON = re.compile(rb"""#!(/bin/sh\n'''exec' ["']?)?%b/python""" % re.escape(os.fsencode(SCRIPTS)))
REDIRECTS = ("_google_cloud", "_ray_machine", "_ray_launcher", "_ray_jobs")
INSTALL_RAY = "In a clone of Doctorial, run: pip install '.[ray]'"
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


def harness_sites() -> list[Path]:
    """The folders that packages are installed in, layers included."""
    known = set(site.getsitepackages())
    found = [entry for entry in sys.path if entry in known or entry.endswith(("site-packages", "dist-packages"))]
    return [Path(entry) for entry in dict.fromkeys(found) if Path(entry).is_dir()]


def site_packages(venv: Path) -> Path:
    return venv / "lib" / f"python{VERSION}" / "site-packages"


def make_venv(venv: Path, layers: Sequence[Path], startup: str = "") -> None:
    """Make or refresh `venv`. It sees the packages in `layers`, and pip installs into it alone."""
    interpreter = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    site_packages(venv).mkdir(parents=True, exist_ok=True)
    (venv / "bin").mkdir(exist_ok=True)
    (venv / "pyvenv.cfg").write_text(
        f"home = {interpreter.parent}\ninclude-system-site-packages = false\nversion = {sys.version.split()[0]}\n"
    )
    # Ray copies the environment for a job's own packages, mends the path in this file, and sources it.
    activate = f'export VIRTUAL_ENV={shlex.quote(str(venv))}\nexport PATH="$VIRTUAL_ENV/bin:$PATH"\n'
    (venv / "bin" / "activate").write_bytes(os.fsencode(activate))
    for suffix in ("", "3", VERSION):
        (venv / "bin" / f"python{suffix}").unlink(missing_ok=True)
        (venv / "bin" / f"python{suffix}").symlink_to(interpreter)
        write_script(venv / "bin" / f"pip{suffix}", f'exec {shlex.quote(str(venv / "bin" / "python"))} -m pip "$@"')
    lines = [f"import site; site.addsitedir({str(layer)!a})" for layer in layers]
    if not any((layer / "pip").is_dir() for layer in layers):
        lines += [f"import sys; sys.path.append({str(path)!a})" for path in spare_pip()]
    (site_packages(venv) / "zz_layers.pth").write_text("\n".join([*lines, startup, ""]))  # read last, so it lies below


def adopt_scripts(venv: Path, folder: Path) -> None:
    """Make the Python programs in `folder` run in `venv`. The harness's own Python redirects no cloud client."""
    python = shlex.quote(str(venv / "bin" / "python"))
    for script in folder.iterdir() if folder.is_dir() else ():
        with contextlib.suppress(OSError), script.open("rb") as file:
            if NAMES_OUR_PYTHON.match(file.read(1024)) and not (venv / "bin" / script.name).exists():
                write_script(venv / "bin" / script.name, f'exec {python} {shlex.quote(str(script))} "$@"')


def redirect(venv: Path, apis_url: str, storage_url: str) -> None:
    """Make this Python's cloud clients call the emulator, and keep its Ray to itself."""
    for module in REDIRECTS:
        shutil.copy(Path(__file__).with_name("pod") / f"{module}.py", site_packages(venv))
    (site_packages(venv) / "_google_cloud.pth").write_text(
        f"import _google_cloud; _google_cloud.install({apis_url!a}, {storage_url!a})\n"
        f"import _ray_machine; _ray_machine.install({str(venv / 'ray-processes')!a})\n"
    )


def own_ray_command(venv: Path, *, is_readers: bool) -> None:
    """Any other `ray` on the PATH would run in a Python that is not redirected."""
    missing = f"ray: Ray is not installed. {INSTALL_RAY}" if is_readers else "ray: command not found"
    (program := venv / "libexec" / "ray").parent.mkdir(exist_ok=True)
    program.write_text(RAY_PROGRAM.format(missing=missing))
    write_script(venv / "bin" / "ray", f'exec {shlex.join([str(venv / "bin" / "python"), str(program)])} "$@"')


def spare_pip() -> list[Path]:
    """uv makes environments without pip, but Python itself carries a wheel of it."""
    folders = [Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"), Path("/usr/share/python-wheels")]
    return [wheel for folder in folders for wheel in folder.glob("pip-*.whl")][:1]


def link_third_party(view: Path, project: Path) -> None:
    """Fill `view` with links to the harness's packages and scripts, less those of Doctorial and of the project."""
    shutil.rmtree(view, ignore_errors=True)
    sites = harness_sites()
    own = {name for folder in sites for info in folder.glob("*.dist-info") for name in own_names(info, project)}
    for name, sources in (("site-packages", sites), ("bin", [SCRIPTS] if sys.prefix != sys.base_prefix else [])):
        (view / name).mkdir(parents=True)
        for entry in (entry for source in sources for entry in source.iterdir()):
            if entry.name not in own and entry.name != "zz_layers.pth":
                with contextlib.suppress(FileExistsError):
                    (view / name / entry.name).symlink_to(entry)


def own_names(info: Path, project: Path) -> set[str]:
    """What a distribution put in site-packages and bin, if it is no third party's."""
    try:
        origin = json.loads((info / "direct_url.json").read_bytes())
    except (OSError, ValueError):
        origin = {}
    is_local = origin.get("dir_info", {}).get("editable") or f"{origin.get('url')}/".startswith(f"{project.as_uri()}/")
    if not (is_local or info.name.startswith("doctorial-")) or not (info / "RECORD").exists():
        return set()
    paths = [line.split(",")[0].split("/") for line in os.fsdecode((info / "RECORD").read_bytes()).splitlines()]
    return {parts[-1] if parts[0] == ".." else parts[0] for parts in paths} - {"__pycache__"}
