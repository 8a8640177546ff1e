"""The files that importing a Python module may run."""

import sys
from collections.abc import Iterator
from posixpath import dirname, join

from doctorial.gate.dependence.needs import File, Folders
from doctorial.gate.dependence.tree import Tree, ancestors


def imported(
    tree: Tree, module: str, folders: Folders, near: Folders = (), *, anywhere: bool = False, is_script: bool = True
) -> Iterator[File]:
    """`near` is where Python looks first: the folder of the script, or the working folder of `-m` and `-c`.

    Without `is_script` it is the folder of an imported module, where Python may not look at all.
    With `anywhere`, it may look inside any package too, as it does for a file that changes `sys.path`.
    """
    parts = module.split(".")
    for home in _homes(tree, parts[0], near, anywhere=anywhere, is_script=is_script):
        yield from files_of(tree, home, parts, folders)


def files_of(tree: Tree, home: str, parts: list[str], folders: Folders) -> Iterator[File]:
    """The module and each package on the way to it. The last parts may be names within a module, or `*`."""
    stem = home
    for part in parts:
        paths = tree.files_in(stem) if part == "*" else [join(stem, f"{part}.py"), join(stem, part, "__init__.py")]
        yield from (File(path, folders, "module") for path in paths if path in tree.files and path.endswith(".py"))
        stem = join(stem, part)


def shadows(tree: Tree, homes: Folders) -> Iterator[File]:
    """A tokenize.py on the path takes the place of Python's own, also for a library that imports it."""
    for home in homes:
        for name in sorted(sys.stdlib_module_names):
            yield from files_of(tree, home, [name], ())


def put_on_path(tree: Tree, homes: Folders, folders: Folders) -> Iterator[File]:
    """What any import may find once these folders are on the path. `imported` does not look inside a package."""
    yield from shadows(tree, homes)
    for home in (home for home in homes if _is_package(tree, home)):
        yield from (File(path, folders, "module") for path in tree.files_under(home) if path.endswith(".py"))


def _homes(tree: Tree, name: str, near: Folders, *, anywhere: bool, is_script: bool) -> list[str]:
    """`PYTHONPATH`, `sys.path` and an installed project can put any folder on the path, so each that fits counts."""
    modules = [*tree.ending_with(f"{name}.py"), *map(dirname, tree.ending_with(f"{name}/__init__.py"))]
    first = [home for home in map(dirname, modules) if home in near and not _is_package(tree, home)]
    if is_script and first:
        return first
    around = {parent for folder in near for parent in ancestors(folder)}
    if name in sys.stdlib_module_names:
        return [home for home in map(dirname, modules) if home in around and not _is_package(tree, home)]
    homes = list(dict.fromkeys(map(dirname, [*modules, *tree.ending_with(name)])))
    return [home for home in homes if anywhere or home in around or not _is_package(tree, home)]


def _is_package(tree: Tree, folder: str) -> bool:
    return join(folder, "__init__.py") in tree.files
