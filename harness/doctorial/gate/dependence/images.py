"""The files that go into an image."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from posixpath import basename, join

from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.commands.words import flag_values
from doctorial.gate.dependence.calls import input_of
from doctorial.gate.dependence.mentions import VARIABLE, named
from doctorial.gate.dependence.needs import File, Folder, Folders, Need, Unknown
from doctorial.gate.dependence.tree import Tree
from doctorial.tools import TOOLS

ARGUMENT = re.compile(r'"([^"]*)"|([^\s",\[\]][^\s",]*)')


def build_needs(tree: Tree, call: Call, folders: Folders, written: Mapping[str, str]) -> Iterator[Need]:
    """Those of `docker build`. `written` is the text of each file that the page writes, by its name."""
    operands = TOOLS["docker"].read(call.texts[1:]).parsed.arguments
    contexts = folders_named(tree, operands[-1] if operands else HOLE, folders)
    given = [word.text for word in flag_values(call.words, "-f", "--file")]
    for word in flag_values(call.words, "--build-context", "--secret"):
        yield from named(tree, word.text.rpartition("=")[2], folders)
    for context in contexts or [""][: len(given)]:
        name = given[-1] if given else "Dockerfile"
        paths = tree.find(name, folders) if given else tree.at(name, (context,))
        yield from (File(path, use="bytes") for path in paths)
        own = input_of(call) if name == "-" else written.get(basename(name))
        known = {name: own} if own is not None else {path: tree.text(path) for path in paths}
        for path, text in known.items() if contexts else ():
            yield from built(tree, text, path, context)
        if contexts and not known:
            yield from whole_context(tree, context)


def folders_named(tree: Tree, name: str, folders: Folders) -> list[str]:
    """Where nothing of its name is known, it may be the project."""
    found = [path for path in tree.find(name, folders) if path in tree.folders]
    return found or (list(dict.fromkeys((*folders, tree.root))) if HOLE in name or name[:1] in "/~" else [])


def whole_context(tree: Tree, context: str) -> Iterator[Need]:
    """As xpk and gcluster copy a folder onto a base image."""
    ignore_file = join(context, ".dockerignore")
    yield File(ignore_file, use="bytes")
    yield Folder(context, "all", ignore_file, context)


def built(tree: Tree, text: str, dockerfile: str, context: str) -> Iterator[Need]:
    """What a Dockerfile copies. Its commands can read nothing else, so they are not followed."""
    from doctorial.emulator.failures import Failure, NotModelled
    from doctorial.emulator.images.dockerfile import read_instructions

    try:
        instructions = read_instructions(text, Path(dockerfile))
    except (Failure, NotModelled):
        yield Unknown(f"{dockerfile} cannot be parsed")
        return
    own_rules = f"{dockerfile}.dockerignore"
    ignore_file = own_rules if own_rules in tree.files else join(context, ".dockerignore")
    yield File(ignore_file, use="bytes")
    for instruction in instructions:
        sources = []
        if instruction.keyword in ("COPY", "ADD") and "--from" not in instruction.options:
            sources = [quoted or bare for quoted, bare in ARGUMENT.findall(instruction.text)][:-1]
        elif instruction.keyword == "RUN" and "--mount" in instruction.options:
            sources = ["."] if _mounts_context(text) else []
        for source in (VARIABLE.sub(HOLE, source).lstrip("/") or "." for source in sources):
            # A source with a variable in it may be anything under the folder that it starts in.
            known = source.partition(HOLE)[0].rpartition("/")[0] or "." if HOLE in source else source
            for path in tree.find(known, (context,)) if re.search(r"[*?\[]", known) else tree.at(known, (context,)):
                yield Folder(path, "all", ignore_file, context) if path in tree.folders else File(path, use="bytes")


def _mounts_context(text: str) -> bool:
    """A mount is a bind of the context unless it says otherwise."""
    mounts = re.findall(r"--mount=(\S+)", text)
    return any(not re.search(r"from=|type=(?:cache|secret|ssh|tmpfs)", mount) for mount in mounts)
