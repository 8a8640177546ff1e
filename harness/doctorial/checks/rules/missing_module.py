"""`python -m` names a module that the repository's package does not have."""

import re
from collections.abc import Iterator
from posixpath import basename, dirname, join

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import Mention, page_folders
from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.programs import STAND_IN
from doctorial.errors import nearest

# Most projects have such a folder, and none installs it.
COMMON_FOLDERS = frozenset(
    {"tools", "scripts", "tests", "test", "examples", "benchmarks", "benchmark", "src", "utils", "recipes", "recipe"}
)
COMPILED = (".pyx", ".so", ".pyd", ".pyi", ".proto")


def check(context: RuleContext) -> Iterator[Fault]:
    repository = context.repository
    for mention in context.mentions:
        module = mention.word.text
        if mention.role != "module" or not mention.word.is_known:
            continue
        at = context.blame(mention.word.origin(len(module) - 1), mention.word.at)
        if "/" in module or module.endswith(".py"):
            right = module.removesuffix(".py").removeprefix("./").replace("/", ".")
            if module.endswith(".py") and not repository.module_file(module):
                yield Fault(at, f"-m takes a module's name, and {module} is a file's", f"Write -m {right}.")
            continue
        if module.partition(".")[0] in COMMON_FOLDERS and (mention.folder.path is None or not mention.folder.is_sure):
            continue
        folders = (mention.folder.path,) if mention.folder.path else ()
        if found := repository.module_file(module, folders):
            if found.endswith("/__init__.py"):
                yield Fault(at, f"the package {module} has no __main__.py, so it cannot be run", "Name a module in it.")
        elif not STAND_IN.search(module):
            faults = _missing(repository, module, at, folders)
            yield from (fault for fault in faults if not _is_explained(context, mention))


def _is_explained(context: RuleContext, mention: Mention) -> bool:
    repository, module = context.repository, mention.word.text
    name, path = module.rpartition(".")[2], f"{module.replace('.', '/')}.py"
    if not context.is_tagged(mention.word.at):  # a README's commands start in its own folder
        own = tuple(page_folders(context.page.path, repository))
        if repository.module_file(module, own):
            return True
    is_anywhere = any(one.endswith(f"/{path}") for one in repository.by_name.get(f"{name}.py", ()))
    if is_anywhere and "PYTHONPATH" in context.source.text:
        return True
    # It may lie in a submodule or behind a link, or be made by the build.
    if any(repository.holds(one) or repository.is_ignored(one) for one in _places(repository, path)):
        return True
    return any(name + ending in repository.by_name for ending in COMPILED) or _is_made(context, f"{name}.py")


def _places(repository: Repository, path: str) -> Iterator[str]:
    top = path.partition("/")[0]
    return (join(root, path) for root in repository.import_roots if repository.holds(join(root, top)))


def _is_made(context: RuleContext, name: str) -> bool:
    written = {basename(word.text) for call in context.calls for word in call.outputs}
    tagged = {basename(block.tags.file) for block in context.page.blocks if block.tags and block.tags.file}
    if name in written | tagged or context.prose_files.is_written(name):
        return True
    return name not in context.repository.by_name and context.shows_file(name)


def _missing(repository: Repository, module: str, at: int, folders: tuple[str, ...]) -> Iterator[Fault]:
    top, *rest = module.split(".")
    roots = (*folders, *repository.import_roots)
    paths = (join(root, name) for root in roots for name in repository.names_in(root))
    packages = {basename(path): path for path in paths if repository.is_folder(path)}
    home = next((folder for name, folder in sorted(packages.items()) if name.lower() == top.lower()), None)
    is_package = home and (f"{home}/__init__.py" in repository.files or (rest and repository.under(home, (".py",))))
    is_dependency = is_package and re.search(
        rf"(?im)(?:^|[\"']){re.escape(top)}[\"'\[=<>~ \n]", repository.requirements
    )
    if is_dependency and canonical(top) not in repository.names and f"{home}/__init__.py" not in repository.files:
        return  # a folder of examples for an installed package of the same name
    moved = _moved_to(repository, module)
    is_shared = home and rest and f"{home}/__init__.py" not in repository.files and top not in COMMON_FOLDERS
    if (
        is_shared
        and not moved
        and not repository.is_folder(f"{home}/{rest[0]}")
        and canonical(top) not in repository.names
    ):
        return  # a namespace, whose other parts come from other distributions
    if is_package:
        fix = f"Did you mean {moved}?" if moved else "Correct the module's name."
        yield Fault(at, f"the repository has no module {module}", fix)
    elif rest and moved and moved.endswith(f".{'.'.join(rest)}") and nearest(top, [moved.split(".")[0]], 0.8):
        yield Fault(at, f"the repository has no package {top}", f"Did you mean {moved}?")


def _moved_to(repository: Repository, module: str) -> str | None:
    parts = module.split(".")
    paths = repository.by_name.get(f"{parts[-1]}.py", [])
    if not paths:
        parent = repository.module_file(".".join(parts[:-1])) if len(parts) > 1 else None
        folder = dirname(parent) if parent else "/".join(parts[:-1])
        beside = {basename(path)[:-3]: path for path in repository.under(folder, (".py",)) if dirname(path) == folder}
        paths = [beside[name]] if (name := nearest(parts[-1], beside, 0.7)) else []
    if not paths:
        return None
    path = min(paths, key=lambda one: (-len(set(parts).intersection(one.split("/"))), len(one)))
    root = max((root for root in repository.import_roots if not root or path.startswith(f"{root}/")), key=len)
    return path[len(root) :].lstrip("/").removesuffix(".py").replace("/", ".")
