"""Finds what a page's Python commands need, and which of that its readers have installed beforehand."""

import ast
import fnmatch
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from posixpath import dirname
from typing import NamedTuple

from doctorial.adopt.reading import Command
from doctorial.checks.reading.paths import python_target
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.programs import PYTHON
from doctorial.commands.words import flag_values
from doctorial.pages import TAGGED_SUFFIXES

FRAMEWORK = re.compile(
    r"""(?:^|["'])(?:jax|torch|tensorflow|flax|keras|vllm|transformers|ray|pathwaysutils)\b""", re.MULTILINE
)
IN_PROSE = re.compile(r"`(?:uv |python3? -m )?pip3? install ([^`\n]+)`")


class Code(NamedTuple):
    """The Python that a command runs."""

    word: str  # by which the command names it
    is_ours: bool
    imports: frozenset[str]  # the packages outside the standard library, without its neighbours


def code_of(command: Command, repository: Repository) -> Code | None:
    """None where it runs no Python, or a script that is not there."""
    call = command.call
    if call.texts[0] in repository.console_scripts:
        return Code(call.texts[0], True, frozenset({repository.console_scripts[call.texts[0]].partition(".")[0]}))
    if PYTHON.fullmatch(call.program) and (inline := next(flag_values(call.words, "-c"), None)):
        return Code(inline.text, False, _imports(inline.text))
    if not (target := python_target(call.words)):
        return None
    word, role, _ = target
    folder = next((one.folder.path for one in command.mentions if one.word.at == word.at), "")
    if role == "module":
        file, package = repository.module_file(word.text, (folder or "",)), word.text.partition(".")[0]
        if not file:  # in a package of the project, a wrong name must stay a failure
            return (
                None if _is_in_project(package, repository) else Code(word.text, False, _imports(f"import {package}"))
            )
        is_off_path = file.startswith(("src/", "python/")) and not word.text.startswith(("src.", "python."))
        return Code(word.text, True, _imports_of_file(file, repository, set()) | ({package} if is_off_path else set()))
    file = next(command.scripts_in(repository), "")
    file = min(fnmatch.filter(repository.files, file), default="") if "*" in file else file  # the rest are arguments
    return Code(word.text, True, _imports_of_file(file, repository, set())) if file in repository.files else None


def is_heavy(code: Code, repository: Repository) -> bool:
    uses_project = code.is_ours or any(_is_in_project(name, repository) for name in code.imports)
    is_heavy_project = bool(code.imports and uses_project and FRAMEWORK.search(repository.requirements))
    return is_heavy_project or any(map(FRAMEWORK.match, code.imports))


def installed_for(code: Code, prose: Prose, repository: Repository) -> list[str]:
    """What readers are told to install and this code needs. Empty if that would not be enough."""
    named = {canonical(re.split(r"[\[=<>~!]", text)[0]): text for text in _named_in_prose(prose)}
    if all(canonical(name) in named for name in code.imports):
        return [named[canonical(name)] for name in sorted(code.imports)]
    is_package = repository.manifests.get("pyproject.toml") or "setup.py" in repository.files
    uses_project = code.is_ours or any(_is_in_project(name, repository) for name in code.imports)
    return ["."] if is_package and uses_project and says_to_install(prose) else []


def says_to_install(prose: Prose) -> bool:
    """On the page, on one that it puts first, or in the README, which every reader is taken to have seen."""
    texts: Sequence[str] = [prose.text, *(page.text for page in prose.linked(first=True))]
    readmes = (prose.repository.text(f"README{suffix}") for suffix in TAGGED_SUFFIXES)
    return any(re.search(r"\binstall|\buv sync", text, re.I) for text in (*texts, *readmes))


def _named_in_prose(prose: Prose) -> Iterator[str]:
    words = (word.strip("\"'") for found in IN_PROSE.findall(prose.outside_code) for word in found.split())
    yield from (word for word in words if re.fullmatch(r"[A-Za-z][\w.-]*(?:\[[\w,-]+\])?(?:[=<>~]=[\d.]+)?", word))
    for sentence in re.split(r"(?<=[.!?])\s", prose.outside_code):
        yield from re.findall(r"`([A-Za-z][\w-]*)`", sentence) if re.search(r"\binstalled\b", sentence) else ()


def _is_in_project(package: str, repository: Repository) -> bool:
    stems = (f"{root}/{package}".lstrip("/") for root in repository.import_roots)
    return any(stem in repository.folders or f"{stem}.py" in repository.files for stem in stems)


def _imports_of_file(file: str, repository: Repository, seen: set[str]) -> frozenset[str]:
    seen.add(file)
    found: set[str] = set()
    for name in _imports(repository.text(file)):
        neighbour = f"{dirname(file)}/{name}.py".lstrip("/")
        if neighbour not in repository.files:
            found.add(name)
        elif neighbour not in seen:
            found |= _imports_of_file(neighbour, repository, seen)
    is_relative = re.search(r"^from \.", repository.text(file), re.MULTILINE)
    return frozenset(found | ({dirname(file).rpartition("/")[2]} if is_relative else set()))


def _imports(source: str) -> frozenset[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        names = re.findall(r"(?:^|;)\s*(?:import|from) (\w+)", source, re.MULTILINE)
    else:
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return frozenset({name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"pip"})
