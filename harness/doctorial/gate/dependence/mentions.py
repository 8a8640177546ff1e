"""The files and modules that a piece of text names: an argument, a string in a program, or a config."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from posixpath import basename, dirname, splitext

from doctorial.commands.script import HOLE
from doctorial.gate.dependence.modules import imported
from doctorial.gate.dependence.needs import File, Folder, Folders, Need
from doctorial.gate.dependence.tree import HAS_SUFFIX, Tree, ancestors
from doctorial.pages import can_have_steps

CONFIG_FORMATS = "yaml yml json jsonnet libsonnet toml ini cfg conf gin env j2 jinja jinja2 tmpl template tpl flags txt"
CONFIG_SUFFIXES = tuple(f".{name}" for name in CONFIG_FORMATS.split())
MOST_FOLLOWED = 20  # of the files that a glob with no suffix matches
ADDRESS = re.compile(r"""\b(?!file:)[a-z][a-z0-9+]{0,11}://[^\s,"']*""")
TOKEN = re.compile(rf"(?:[\w.+*?/~{HOLE}-]|\{{[\w,. -]*\}})+")
VARIABLE = re.compile(r"\$\{[^{}]*\}|\$\w+|\{\{[^{}]*\}\}")
MODULE = re.compile(r"""(?<![\w-])-m["', ]+([A-Za-z_][\w.]*)|(?<![\w./-])([A-Za-z_]\w*(?:[.:][A-Za-z_]\w*)+)""")
# The name of a key, flag or variable whose value is a path, though it may be a bare word.
HOLDS_PATH = re.compile(r"dir|path|folder|root|file|home|context|source|data|conf|default", re.IGNORECASE)
HOLDS_OUTPUT = re.compile(r"(?:^|[\W_])(?:o|out(?:put)?|dest|save|logs?|cache)(?:dir)?(?:[\W_]|$)", re.IGNORECASE)
SETTING = re.compile(r"""([\w.-]{1,80})["']?[ \t]*[:=][ \t]*["']?([\w.-]+)["']?[ \t]*(?:[,}#]|$)""", re.MULTILINE)
LIST_ITEM = re.compile(r"""(?:^[ \t]*-|[\[,])[ \t]*["']?([\w-]+)["']?[ \t]*(?=[,\]#]|$)""", re.MULTILINE)
HOLDS_COMMAND = re.compile(r"""\b(?:command|cmd|args|entrypoint|run|script)["']?[ \t]*[:=]""")


def named(tree: Tree, name: str, folders: Folders, beside: Folders = ()) -> Iterator[Need]:
    """What one path stands for, from the working folders or from those `beside` the file that holds it."""
    found = tree.find(name, (*folders, *beside) if folders else ()) or tree.at(name, beside)
    for path in found:
        if path not in tree.files:
            yield Folder(path)
        elif _is_prose(path) and not _is_prose(name):  # `examples/*` does not name the README that it holds
            yield File(path, use="bytes")
        elif len(found) > MOST_FOLLOWED and not HAS_SUFFIX.search(name) and not path.endswith((".yml", ".yaml")):
            yield File(path, use="bytes")  # `cp *` runs none of the scripts that it matches
        else:
            yield File(path, folders)


def _is_prose(name: str) -> bool:
    """A notebook is code: a page may run it."""
    return can_have_steps(Path(name))


def in_passing(needs: Iterable[Need]) -> Iterator[Need]:
    """For what only refers to prose, as a message or a package's description does. Edits to it then do not count."""
    return (File(need.path, use="bytes") if isinstance(need, File) and _is_prose(need.path) else need for need in needs)


def tokens(text: str) -> list[str]:
    return list(dict.fromkeys(TOKEN.findall(ADDRESS.sub(" ", text))))


def looks_like_path(token: str) -> bool:
    return bool(HAS_SUFFIX.search(token) or ("/" in token and re.search(r"\w", token)))


def mentioned(tree: Tree, text: str, folders: Folders, beside: Folders = ()) -> Iterator[Need]:
    """All that looks like a path or a module, and is one."""
    for token in filter(looks_like_path, tokens(text)):
        yield from in_passing(named(tree, token, folders, beside))
    yield from mentioned_modules(tree, text, folders)


def mentioned_modules(tree: Tree, text: str, folders: Folders) -> Iterator[File]:
    """As in `-m kit.train`, `_target_: kit.models.Net` and `app:main`."""
    for run, dotted in dict.fromkeys(MODULE.findall(ADDRESS.sub(" ", text))):
        if run:
            yield from imported(tree, f"{run}.__main__", folders, folders)
        else:
            yield from _if_module(tree, dotted.replace(":", "."), folders)


def _if_module(tree: Tree, dotted: str, folders: Folders) -> Iterator[File]:
    """`model.safetensors` is no name in model.py, nor a module in model/."""
    found = list(imported(tree, dotted, folders, folders))
    first, second = dotted.split(".")[:2]
    defined = rf"(?m)^(?:(?:async def|def|class) |from .* import .*\b|\s*){second}\b"
    if any(f"/{first}/{second}" in f"/{file.path}" or re.search(defined, tree.text(file.path)) for file in found):
        yield from found
    else:  # the change may be what took the name away
        yield from (File(file.path, use="bytes") for file in found)


def console_scripts(tree: Tree, text: str, folders: Folders) -> Iterator[File]:
    """The modules behind the project's own commands, where a container is told to run one."""
    for name in tokens(text):
        if module := tree.repository.console_scripts.get(name):
            yield from imported(tree, module, folders)


def data_called(tree: Tree, word: str, homes: Folders) -> Iterator[Need]:
    """A bare word may name a file, or a folder of data, as in `ImageFolder("images")`. It names no code."""
    for path in tree.at(word, homes):
        yield File(path, use="bytes") if path in tree.files else Folder(path, "data")


def listed_in(tree: Tree, text: str, folders: Folders, path: str) -> Iterator[Need]:
    """The files that a text which is no config spells exactly, as a table of images or a list of arguments does."""
    if "\0" not in text and not _is_prose(path):
        homes = (*(folders or (tree.root,)), dirname(path))
        found = (one for token in filter(looks_like_path, tokens(text)) for one in tree.at(token, homes))
        yield from in_passing(File(one, folders) for one in found if one in tree.files)


def config_needs(tree: Tree, text: str, folders: Folders, path: str = "") -> Iterator[Need]:
    """What a config names, in any format. It has no `path` if a page writes it."""
    text = VARIABLE.sub(HOLE, re.sub(r"(?m)^\s*#.*", "", text))
    beside = tuple(ancestors(dirname(path))) if path else ()
    yield from mentioned(tree, text, folders, beside)
    yield from console_scripts(tree, text, folders) if HOLDS_COMMAND.search(text) else ()
    for key, value in dict.fromkeys([*SETTING.findall(text), *(("", item) for item in LIST_ITEM.findall(text))]):
        if HOLDS_OUTPUT.search(key):
            continue
        if HOLDS_PATH.search(key):
            yield from in_passing(named(tree, value, folders, beside))
        elif "." not in value:
            yield from data_called(tree, value, (*(folders or (tree.root,)), *beside[:1]))
    if path and re.search(r"(?m)^\W*(?:defaults|extends|include|imports?|_?base\w*)\W*[:=]", text):
        # Hydra and its like name other configs without their suffix.
        stems = set(map(basename, tokens(text)))
        others = (one for one in tree.files_under(dirname(path)) if one.endswith(splitext(path)[1]))
        yield from (File(one, folders) for one in others if splitext(basename(one))[0] in stems)
