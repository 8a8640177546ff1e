"""Leads the author's PATH and editable installs to the copy, or a page would run the code of the true project."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from doctorial.workspace.listing import is_environment


def lead_commands(variables: Mapping[str, str], project: Path, copy: Path) -> dict[str, str]:
    """What to change in a shell's variables, so that the project's folders on PATH are the copy's."""
    return {"PATH": os.pathsep.join(_with_twins(variables["PATH"], project, copy))} if "PATH" in variables else {}


def lead_imports(variables: Mapping[str, str], project: Path, copy: Path, hook: Path) -> dict[str, str]:
    """The same for an editable install of the project. `hook` is a folder for the import hook."""
    hook.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("import_hook.py"), hook / "sitecustomize.py")
    (hook / "folders").write_bytes(os.fsencode(f"{project}\0{copy}"))
    return {"PYTHONPATH": os.pathsep.join(filter(None, (variables.get("PYTHONPATH"), str(hook))))}


def _with_twins(search_path: str, project: Path, copy: Path) -> Iterator[str]:
    for entry in search_path.split(os.pathsep):
        folder = Path(os.path.realpath(entry))
        if entry.startswith("/") and folder.is_relative_to(project) and not is_environment(folder.parent):
            yield str(copy / folder.relative_to(project))
        yield entry
