"""The files that importing a Python module may run."""

import sys
from collections.abc import Iterator
from posixpath import dirname, join

from doctorial.gate.dependence.needs import File, Folders
from doctorial.gate.dependence.tree import Tree, ancestors


def imported(
    tree: Tree, module: str, folders: Folders, near: Folders = (), *, anywhere: bool = False
) -> Iterator[File]:
    """`near` is where Python looks first: the folder of the script, or the working folder of `-m` and `-c`.

    With `anywhere`, it may look inside any package too, as it does for a file that changes `sys.path`.
    """
    parts = module.split(".")
    for home in _homes(tree, parts[0], near, anywhere=anywhere):
        yield from files_of(tree, home, parts, folders)


def files_of(tree: Tree, home: str, parts: list[str], folders: Folders) -> Iterator[File]:
    """The module and each package on the way to it. The last parts may be names within a module, or `*`."""
    stem = home
    for part in parts:
        paths = tree.files_in(stem) if part == "*" else [join(stem, f"{part}.py"), join(stem, part, "__init__.py")]
        yield from (File(path, folders, "python") for path in paths if path in tree.files and path.endswith(".py"))
        stem = join(stem, part)


def _homes(tree: Tree, name: str, near: Folders, *, anywhere: bool) -> list[str]:
    """`PYTHONPATH`, `sys.path` and an installed project can put any folder on the path, so each that fits counts."""
    modules = [*tree.ending_with(f"{name}.py"), *map(dirname, tree.ending_with(f"{name}/__init__.py"))]
    first = [home for home in map(dirname, modules) if home in near and not _is_package(tree, home)]
    if first or name in sys.stdlib_module_names:
        return first
    homes = list(dict.fromkeys(map(dirname, [*modules, *tree.ending_with(name)])))
    around = {parent for folder in near for parent in ancestors(folder)}
    return [home for home in homes if anywhere or home in around or not _is_package(tree, home)]


def _is_package(tree: Tree, folder: str) -> bool:
    return join(folder, "__init__.py") in tree.files
