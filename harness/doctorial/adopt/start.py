"""Finds where a reader's shell is when a page starts."""

import re
from collections.abc import Iterator, Sequence
from posixpath import dirname

from doctorial.adopt.commands import line_of
from doctorial.adopt.reading import Command, Reading
from doctorial.checks.reading.paths import PATH, inside
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.shell import Call

INSTALLS = re.compile(r"(?:uv )?(?:pip[\d.]*|pipx|tool) install ")
NAMES_A_FOLDER = re.compile(r"`(?:cd +)?(?:\./)?([\w.-][\w./-]*)`")
READS_FILES = frozenset(
    {"cat", "ls", "head", "tail", "wc", "chmod", "cp", "diff", "source", ".", "cd", "pushd", "bash", "sh"}
)
READS_FILES |= {"sed", "grep", "sort", "jq", "python", "python3", "tar", "unzip", "test"}


def starting_folder(reading: Reading, prose: Prose) -> str | None:
    """The folder in which most of the page's paths exist, from the project's root. None is an empty one."""
    repository = reading.repository
    commands = [one for one in reading.commands if one.call.scope.place == "here" and not one.decision.is_remote]
    clone = next((at for at, command in enumerate(commands) if _clones_project(command.call, repository)), None)
    paths = set(relative_paths(commands[:clone], repository))
    own = dirname(prose.path.relative_to(repository.root).as_posix())
    above = ["/".join(own.split("/")[:depth]) for depth in range(own.count("/"), 0, -1)]
    named = [inside(base, text) for text in NAMES_A_FOLDER.findall(prose.outside_code) for base in ("", own, *above)]
    folders = [folder for folder in dict.fromkeys(["", own, *named, *above]) if repository.is_folder(folder)]
    found = {folder: sum(repository.has(inside(folder, path)) for path in paths) for folder in folders}
    best = max(found, key=found.__getitem__)
    if clone is not None:
        return best if found[best] else None
    is_release = any(_installs_release(command.call, repository) for command in commands)
    return None if is_release and not best and not re.search(r"\bclon(?:e|ing)|repo|source", prose.text, re.I) else best


def _clones_project(call: Call, repository: Repository) -> bool:
    names = (re.split("[/:]", text.rstrip("/").removesuffix(".git"))[-1] for text in call.texts[2:] if "/" in text)
    return line_of(call).startswith("git clone") and any(canonical(name) in repository.names for name in names)


def _installs_release(call: Call, repository: Repository) -> bool:
    packages = (re.split(r"[\[=<>~ ]", text)[0] for text in call.texts[2:])
    return bool(INSTALLS.match(line_of(call))) and any(canonical(name) in repository.names for name in packages)


def relative_paths(commands: Sequence[Command], repository: Repository) -> Iterator[str]:
    """Those that the page does not make, while it is in the folder where it started."""
    is_there, pushed = True, []
    for command in commands:
        call = command.call
        pushed += [is_there] if call.program == "pushd" else []
        is_there = pushed.pop() if call.program == "popd" and pushed else is_there
        if not is_there:
            continue
        texts = [one.word.text for one in command.mentions if one.role != "module" and not one.is_made]
        made = [one.word.text for one in command.mentions if one.is_made]
        texts += [text for text in call.texts[1:] if text not in made] if call.program in READS_FILES else []
        texts += ["Makefile"] if call.program == "make" and "-C" not in call.texts else []
        texts += ["Dockerfile"] if line_of(call).startswith("docker build") and "-f" not in call.texts else []
        for node in (node for node in call.node.of_kind("redirect") if node.operator == "<" and node.children):
            texts.append(node.children[0].literal or "")
        for module in (one.word.text for one in command.mentions if one.role == "module"):
            texts += [] if repository.module_file(module) else [f"{module.replace('.', '/')}.py"]
        yield from (text for text in texts if PATH.fullmatch(text) and text.strip("./"))
        is_there = call.program not in ("cd", "pushd") or call.texts[1:] in (["."], ["./"])
