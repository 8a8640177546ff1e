"""A copy is the `sitecustomize` of a page's Pythons, if the project is installed as editable. Never imported here.

What such an install finds in the project is loaded from the copy. Files that only the project has, such as a built
extension, are still found. It imports little, and runs in Python 3.6.
"""

# Importing pathlib would slow every start.
# ruff: noqa: PTH110, PTH118, PTH120, PTH123

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # as would importing typing
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(__file__)


class FromCopy:
    def __init__(self, project: str, copy: str) -> None:
        self._project, self._copy = project, copy
        self._finding: set[str] = set()  # since another hook may ask every finder too

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> object:
        if path is None:
            return None if name == "doctorial" or name in self._finding else self._top_level(name, target)
        folders = [folder for folder in path if self._twin(folder)]
        if not folders:
            return None
        spec = PathFinder.find_spec(name, [*map(self._twin, folders), *path], target)
        if spec and isinstance(spec.submodule_search_locations, list):
            inner = (os.path.join(folder, name.rpartition(".")[2]) for folder in folders)
            spec.submodule_search_locations += [one for one in inner if one not in spec.submodule_search_locations]
        return spec

    def _top_level(self, name: str, target: "Any") -> object:
        finders: Any = sys.meta_path
        later = (one for one in finders[finders.index(self) + 1 :] if hasattr(one, "find_spec"))
        self._finding.add(name)
        try:
            spec = next(filter(None, (finder.find_spec(name, None, target) for finder in later)), None)
        finally:
            self._finding.discard(name)
        twin = self._twin(spec.origin) if spec and spec.origin else ""
        if not spec or not twin:
            return spec
        from importlib.util import spec_from_file_location

        own = spec_from_file_location(name, twin)
        if own and own.submodule_search_locations:
            own.submodule_search_locations += spec.submodule_search_locations or ()
        return own

    def _twin(self, path: str) -> str:
        """Its place in the copy. Empty if it has none."""
        if not os.fspath(path).startswith(self._project + os.sep) or "site-packages" in os.fspath(path):
            return ""
        twin = self._copy + os.fspath(path)[len(self._project) :]
        return twin if os.path.exists(twin) else ""


def run_hidden_sitecustomize() -> None:
    """The one that this Python would have run, such as Debian's or the project's."""
    spec: Any = PathFinder.find_spec("sitecustomize", sys.path[sys.path.index(FOLDER) + 1 :])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    with open(os.path.join(FOLDER, "folders"), "rb") as file:
        sys.meta_path.insert(0, FromCopy(*os.fsdecode(file.read()).split("\0")))  # type: ignore[arg-type]
    run_hidden_sitecustomize()
