"""Folders of packages that are kept between runs."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from doctorial.machine.pythons import take
from doctorial.machine.pythons.environments import layers_of, replace, site_packages
from doctorial.machine.pythons.interpreters import find_python
from doctorial.machine.pythons.ours import harness_sites, name_of

INSTALLED = "zz_installed.pth"
STUB = "in-a-layer"  # a file that marks a .dist-info folder as one of `layers_declared`
SELDOM_IMPORTED = ("tests", "test", "__pycache__")


def lay_under(venv: Path, layer: Path) -> None:
    """Lets `venv` import from another site-packages, which is never changed."""
    lines = f"#{json.dumps(str(layer))}\nimport site; site.addsitedir({str(layer)!a})\n"
    replace(site_packages(venv) / INSTALLED, lines)


def absorb_layer(venv: Path) -> None:
    """Brings that layer's packages into `venv` itself, where installers look for them and may remove them."""
    pointer = site_packages(venv) / INSTALLED
    if pointer.exists():
        layer = json.loads(pointer.read_text().splitlines()[0].removeprefix("#"))
        place = functools.partial(take.place, link=take.may_link())
        shutil.copytree(layer, pointer.parent, copy_function=place, dirs_exist_ok=True)
        pointer.unlink()


@contextlib.contextmanager
def layers_declared(site: Path) -> Iterator[None]:
    """uv reads only `site`, so meanwhile that has the metadata of the packages in a ready environment below it."""
    known = set(map(name_of, site.glob("*.dist-info")))
    try:
        for info in [info for layer in layers_of(site) for info in layer.glob("*.dist-info")]:
            if name_of(info) not in known:
                known.add(name_of(info))
                replace(site / info.name / STUB, "")
                parts = [part for part in ("METADATA", "WHEEL", "direct_url.json") if (info / part).exists()]
                for part in parts:
                    shutil.copyfile(info / part, site / info.name / part)
                take.record(site / info.name, [f"{info.name}/{part}" for part in [*parts, STUB, "RECORD"]])
        yield
    finally:
        for stub in list(site.glob(f"*.dist-info/{STUB}")):
            shutil.rmtree(stub.parent)


def finish_layer(layer: Path) -> None:
    """Makes what the front installed in this tree stand alone and import quickly. No machine may still use it."""
    ours = tuple(f"{folder}/" for folder in [*harness_sites(), sysconfig.get_path("scripts")])
    uncompiled: dict[str, list[str]] = {}
    for folder, folders, names in os.walk(layer):
        for path in (f"{folder}/{name}" for name in names):
            if os.path.islink(path) and (source := os.readlink(path)).startswith(ours):
                _own(Path(source), Path(path))
        version = folder.rpartition("/site-packages")[0].rpartition("/lib/python")[2]
        if version[:1] == "3" and not any(f"/{name}/" in f"{folder[len(str(layer)) :]}/" for name in SELDOM_IMPORTED):
            uncompiled.setdefault(version, []).extend(_without_bytecode(folder, folders, names, version))
    for version, paths in uncompiled.items():
        if paths and (interpreter := find_python(version)):
            _compile(interpreter.path, paths)


def _own(source: Path, path: Path) -> None:
    if not (source.is_file() and take.is_large_binary(str(source))):
        return
    path.unlink()
    try:
        path.hardlink_to(source.resolve())
    except OSError:
        shutil.copy2(source, path)


def _without_bytecode(folder: str, folders: list[str], names: list[str], version: str) -> Iterator[str]:
    there = set(os.listdir(f"{folder}/__pycache__")) if "__pycache__" in folders else set()
    tag = f".cpython-{version.replace('.', '')}.pyc"
    return (f"{folder}/{name}" for name in names if name.endswith(".py") and name[:-3] + tag not in there)


def _compile(python: Path, paths: list[str]) -> None:
    """A machine forgets what it writes, so each start would compile these again."""
    count = min(os.cpu_count() or 1, 8, len(paths) // 50 + 1)
    command = [str(python), "-I", "-S", "-m", "compileall", "-qq", "-i", "-"]
    quiet = subprocess.DEVNULL
    with contextlib.ExitStack() as stack:
        for number in range(count):
            worker = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet))
            assert worker.stdin
            worker.stdin.write(os.fsencode("\n".join(paths[number::count])))
            worker.stdin.close()
