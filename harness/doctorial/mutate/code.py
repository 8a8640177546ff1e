"""The mistakes that a developer makes in the code under a page: a renamed flag, module or key, and a dropped COPY.

Files are found by searching their text. The gate's way of following a page is not used, since these mutants test it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from posixpath import basename, dirname, splitext
from typing import NamedTuple

from doctorial.checks.reading.repository import Repository
from doctorial.commands.programs import KEY
from doctorial.mutate.model import CodeEdit
from doctorial.mutate.operators import FLAG
from doctorial.mutate.parsed_block import Command, ParsedBlock
from doctorial.tools import TOOLS

CODE = (".py", ".sh", ".yml", ".yaml", ".toml", ".json")
COPY = re.compile(r"^[ \t]*(?:COPY|ADD)\s(?:.*\\\n)*.*\n?", re.MULTILINE | re.IGNORECASE)
IMPORT = re.compile(r"^\s*(?:import|from) .*", re.MULTILINE)


class Breakage(NamedTuple):
    target: str  # a short name for what it changes
    description: str
    at: int  # where the block relies on it
    edit: CodeEdit


def breakages(parsed: ParsedBlock, repository: Repository) -> Iterator[Breakage]:
    for command in parsed.commands:
        if command.program == "docker" and "build" in command.texts:
            yield from _dropped_copies(command, repository)
        elif command.program not in TOOLS and (script := _script_of(command, repository)):
            yield from _renamed_modules(command, script, repository)
            yield from _renamed_settings(command, script, repository)


def _named_files(text: str, repository: Repository) -> list[str]:
    """The files whose paths end as a word does, whatever folder or variable comes first."""
    ending = re.split(r"[}=]|\$\w+", text.replace('"', "").replace("'", ""))[-1].lstrip("./")
    found = [path for path in repository.by_name.get(basename(ending), []) if f"/{path}".endswith(f"/{ending}")]
    return [ending] if ending in found else found


def _script_of(command: Command, repository: Repository) -> str | None:
    if module := repository.console_scripts.get(command.program):
        return repository.module_file(module)
    for before, text in zip(["", *command.texts], command.texts, strict=False):
        if before == "-m":
            return repository.module_file(text)
        if text.strip("\"'").endswith((".py", ".sh")):
            return next(iter(_named_files(text, repository)), None)
    return None


def _neighbours(script: str, repository: Repository) -> list[str]:
    """The code in the same top folder, and for a script at the root, all of it."""
    return repository.under(script.partition("/")[0] if dirname(script) else "", CODE)


def _renamed_modules(command: Command, script: str, repository: Repository) -> Iterator[Breakage]:
    """The script itself, and the modules whose names it imports."""
    names = set(re.findall(r"\w+", " ".join(IMPORT.findall(repository.text(script)))))
    modules = (path for path in repository.under("", (".py",)) if splitext(basename(path))[0] in names)
    near = set(_neighbours(script, repository))
    for path in dict.fromkeys([script, *(path for path in modules if path in near or _has_name_in(path, names))]):
        new = f"{path.removesuffix(basename(path))}new_{basename(path)}"
        text = repository.text(path)
        yield Breakage(f"file-{path}", f"rename {path} to {new}", command.node.start, CodeEdit(path, text, text, new))


def _has_name_in(path: str, names: set[str]) -> bool:
    """Whether the imports also name the package that holds it."""
    return basename(dirname(path)) in names


def _renamed_settings(command: Command, script: str, repository: Repository) -> Iterator[Breakage]:
    named = (path for text in command.texts for path in _named_files(text, repository) if path.endswith(CODE))
    files = list(dict.fromkeys([*_neighbours(script, repository), *named]))
    for word, text in list(zip(command.words, command.texts, strict=True))[command.unwrapped.start + 1 :]:
        if (flag := FLAG.match(text)) and text.startswith("--"):
            old, new = flag[0], f"--new-{flag[0][2:]}"  # a longer ending would still do, as argparse takes prefixes
            defined = rf"""["'|]{old}["'|)=]|^\s*{old}[|)=]"""
        elif key := KEY.match(text):
            old = key[1].rpartition(".")[2]
            new, defined = f"new_{old}", rf"""^[ \t]*["']?{old}["']?[ \t]*:|^{old} = """
        else:
            continue
        for path in (path for path in files if old in repository.text(path)):
            if re.search(defined, code := repository.text(path), re.MULTILINE):
                edit = CodeEdit(path, code, re.sub(rf"(?<![\w-]){old}(?![\w-])", new, code))
                yield Breakage(f"{old}-in-{path}", f"rename {old} to {new} in {path}", word.start, edit)


def _dropped_copies(command: Command, repository: Repository) -> Iterator[Breakage]:
    texts = command.texts
    given = [text for before, text in zip(["", *texts], texts, strict=False) if before in ("-f", "--file")]
    given += [text for text in texts if text.startswith("--file=")]
    for path in _named_files(given[-1] if given else str(Path(texts[-1].strip("\"'"), "Dockerfile")), repository):
        text = repository.text(path)
        for copy in COPY.finditer(text):
            line = " ".join(copy[0].replace("\\\n", " ").split())
            edit = CodeEdit(path, text, text[: copy.start()] + text[copy.end() :])
            yield Breakage(f"{line}-in-{path}", f"drop `{line}` from {path}", command.node.start, edit)
