"""Leads the author's PATH and editable installs to the copy, or a page would run the code of the true project."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from doctorial.workspace.editable import is_installed
from doctorial.workspace.listing import is_environment


def lead_to_copy(
    variables: Mapping[str, str], project: Path, copy: Path, hook: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """A shell's variables, changed. `hook` is a folder for its Pythons' import hook, and `environment` the author's."""
    changed = dict(variables)
    if "PATH" in changed:
        changed["PATH"] = os.pathsep.join(_with_twins(changed["PATH"], project, copy))
    if is_installed(project, environment):
        hook.mkdir(exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("import_hook.py"), hook / "sitecustomize.py")
        (hook / "folders").write_bytes(os.fsencode(f"{project}\0{copy}"))
        changed["PYTHONPATH"] = os.pathsep.join(filter(None, (changed.get("PYTHONPATH"), str(hook))))
    return changed


def _with_twins(search_path: str, project: Path, copy: Path) -> Iterator[str]:
    for entry in search_path.split(os.pathsep):
        folder = Path(os.path.realpath(entry))
        if entry.startswith("/") and folder.is_relative_to(project) and not is_environment(folder.parent):
            twin = copy / folder.relative_to(project)
            if twin.is_dir():
                yield str(twin)
        yield entry
