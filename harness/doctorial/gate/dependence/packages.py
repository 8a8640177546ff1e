"""The files that set which packages a page's Python has."""

import re
import tomllib
from collections.abc import Iterator
from posixpath import basename, join

from doctorial.checks.reading.repository import canonical
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.gate.dependence.calls import HERE
from doctorial.gate.dependence.mentions import HOLDS_OUTPUT, looks_like_path, tokens
from doctorial.gate.dependence.needs import File, Folder, Folders, Need, Unknown
from doctorial.gate.dependence.tree import Tree, ancestors
from doctorial.pages.requirements import parse_requirement

REQUIREMENTS = re.compile(r".*(?:requirements|constraints).*\.(?:txt|in)")
MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(?:py|cfg)|MANIFEST\.in|Pipfile|.+\.lock|pylock.*\.toml|(?:uv|pixi)\.toml"
    r"|(?:environment|conda-lock).*\.ya?ml|\.python-version"
)
BUILD_TOOLS = ("hatch", "setuptools", "setuptools_scm", "poetry", "flit", "pdm", "uv")
BUILDS_ONLY_PYTHON = re.compile(r"setuptools|hatchling|poetry|flit|pdm|uv_build")


def install_needs(tree: Tree, call: Call, folders: Folders) -> Iterator[Need]:
    """Those of pip, uv and their like."""
    texts = call.texts
    here = folders or (tree.root,)
    builds = bool({"wheel", "build"} & set(texts[1:3]))
    is_pip = call.program in ("pip", "pip3") or "pip" in texts[1:2]
    for folder in here:
        yield from package_files(tree, folder)
        if not is_pip and {"sync", "install", "build", "lock"} & set(texts[1:3]):
            yield from installed(tree, folder)
            yield from [Folder(folder)] if builds else []
    for before, word in zip(texts, call.words[1:], strict=False):
        name = re.sub(r"^-[\w-]+=|^-[rce](?=.)|^.*file://|\[[\w, .-]*\]$", "", word.text)
        name = "." if HERE.search(word.spelling) else name
        is_path = name.startswith(".") or looks_like_path(name) or before in ("-e", "--editable", "-r")
        for path in (tree.find(name, folders) or [*here] * (name == HOLE)) if is_path else ():
            if path in tree.files:
                yield File(path, use="requirements")
            elif not HOLDS_OUTPUT.search(before):
                yield from installed(tree, path)
                yield from [Folder(path)] if builds or before in ("-f", "--find-links") else []


def declared_needs(tree: Tree, requirement: str) -> Iterator[Need]:
    """Those of one item of a page's `installed`."""
    kind, name, _ = parse_requirement(requirement)
    if kind == "name" and canonical(name) in tree.repository.names:
        yield from installed(tree, tree.root)
    for path in tree.at(name, (tree.root,)) if kind in ("path", "file") else ():
        if path in tree.folders:
            yield from installed(tree, path)
        else:
            yield File(path, use="requirements" if kind == "file" else "bytes")


def package_files(tree: Tree, folder: str) -> Iterator[Need]:
    """Those of a folder and of all that hold it. A page need not install them: its prose or a CI job may."""
    for parent in ancestors(folder):
        for path in tree.files_in(parent):
            if REQUIREMENTS.fullmatch(basename(path)):
                yield File(path, use="requirements")
            elif MANIFEST.fullmatch(basename(path)):
                yield File(path, use="bytes")
        if join(parent, "requirements") in tree.folders:
            yield Folder(join(parent, "requirements"))


def installed(tree: Tree, folder: str) -> Iterator[Need]:
    """What installing the project in `folder` reads. Its modules count once something imports them."""
    yield from package_files(tree, folder)
    yield Folder(folder, "presence")
    if (setup := join(folder, "setup.py")) in tree.files:
        yield File(setup, (folder,), "python")
    try:
        manifest = tomllib.loads(tree.text(join(folder, "pyproject.toml")))
        backend = str(manifest.get("build-system", {}).get("build-backend", "setuptools"))
        tables = [manifest.get("project"), *map(manifest.get("tool", {}).get, BUILD_TOOLS)]
    except (ValueError, AttributeError, RecursionError):
        yield Unknown(f"{join(folder, 'pyproject.toml')} cannot be parsed")
        return
    if not BUILDS_ONLY_PYTHON.match(backend):
        yield Folder(folder)
    for token in tokens(f"{tables} {tree.text(join(folder, 'setup.cfg'))}"):
        for path in tree.at(token, (folder,)):
            if path in tree.folders:
                yield Folder(path, "presence")
            else:
                yield File(path, use="requirements" if path.endswith((".txt", ".in")) else "bytes")
    if (hook := join(folder, "hatch_build.py")) in tree.files:
        yield File(hook, (folder,), "python")


def requirements_needs(tree: Tree, text: str, folder: str) -> Iterator[Need]:
    """Other lists, wheels and local projects. pip reads `-r` from the list's folder, and `-e` from its own."""
    for token in tokens(re.sub(r"(?m)(?:^|\s)#.*", "", text)):
        if token.startswith(("-r", "-c", "-e")):
            token = token[2:]
        if token.startswith(".") or looks_like_path(token):
            for path in tree.at(token, tuple(ancestors(folder))):
                yield from installed(tree, path) if path in tree.folders else [File(path, use="requirements")]
