"""The files and modules that commands name, each from the folder that the page has reached by then."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import basename, join, normpath
from typing import Literal, NamedTuple

from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.nested import opens_a_shell_elsewhere
from doctorial.commands.programs import KEY, PYTHON, PYTHON_SWITCH, SHELLS, words
from doctorial.commands.shell import Call
from doctorial.commands.words import Word, flag_values
from doctorial.tools import TOOLS

# A `script` is run and an `input` is read. An `argument` only looks like a path, and may be something to write.
Role = Literal["script", "input", "folder", "argument", "module"]
PATH = re.compile(r"[\w.][\w.+*/-]*", re.ASCII)
SOURCE_FILE = re.compile(r".*\.(?:py|sh|bash|ya?ml|toml|ipynb|jinja2?|j2|gin|slurm|sbatch)$|.*Dockerfile$")
WRITES_ARGUMENTS = words("mkdir touch tee wget curl tar unzip ln virtualenv nano vi vim code emacs gcsfuse mount")
NAMES_NO_INPUT = WRITES_ARGUMENTS | words("echo printf rm git export grep sed awk find gh ssh scp rsync alias")
OUTPUT_FLAG = re.compile(r"-[oO]$|.*(?:out|dest|save|export|write|log|dump|cache|generate|target|local.dir)", re.I)
LAUNCHERS = words("torchrun deepspeed accelerate sbatch streamlit")
INPUT_FLAGS = {
    "pip": ("-r", "--requirement", "-c", "--constraint"),
    "docker": ("-f", "--file"),
    "kubectl": ("-f", "--filename", "-k", "--kustomize"),
    "helm": ("-f", "--values"),
    "conda": ("-f", "--file"),
}


class Folder(NamedTuple):
    path: str | None  # from the root; None when it is outside the repository, or not known
    entered: int | None = None  # where the page went into it
    is_sure: bool = True  # the reader has not gone to another machine


class Mention(NamedTuple):
    word: Word
    role: Role
    call: Call
    folder: Folder
    is_made: bool  # an earlier command may have made it
    in_clone: str | None = None  # its path from the root, if it leads into a clone of this repository from beside it

    @property
    def path(self) -> str:
        return inside(self.folder.path or "", self.word.text)


def inside(folder: str, name: str) -> str:
    path = normpath(join(folder, name))
    return "" if path == "." else path


def page_folders(page: Path, repository: Repository) -> list[str]:
    """The folders that hold a page, outermost first, without the root."""
    parts = page.parent.relative_to(repository.root).parts if page.is_relative_to(repository.root) else ()
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]


def python_target(command: Sequence[Word]) -> tuple[Word, Role, Sequence[Word]] | None:
    """The script or module that a command gives to Python, and the words that follow it."""
    program = basename(command[0].text) if command else ""
    if program.endswith(".py") and "/" in command[0].text:
        return command[0], "script", command[1:]
    is_python = bool(PYTHON.fullmatch(program))
    for index, word in enumerate(command[1:] if is_python or program in LAUNCHERS else (), 1):
        if word.text in ("-m", "--module") and index + 1 < len(command):
            return command[index + 1], "module", command[index + 2 :]
        if word.text.endswith(".py") and not word.text.startswith("-"):
            return word, "script", command[index + 1 :]
        if is_python and not PYTHON_SWITCH.fullmatch(word.text):
            break
    return None


@dataclass
class PathFinder:
    repository: Repository
    made: set[str]  # the names of files and folders, without their paths
    start: Folder
    mentions: list[Mention] = field(default_factory=list)
    call_folders: dict[int, Folder] = field(default_factory=dict)  # by each call's offset
    folders: dict[tuple[int, ...], Folder] = field(default_factory=dict)
    stack: list[Folder] = field(default_factory=list)
    clones: dict[str, bool] = field(default_factory=dict)  # by folder: whether it is this repository
    beside_clones: dict[str, Folder] = field(default_factory=dict)  # where the page made each clone of this repository
    previous: Folder = field(default_factory=lambda: Folder(None))

    def __post_init__(self) -> None:
        self.folders[()] = self.start

    def follow(self, call: Call) -> None:
        subshells, launcher = call.scope.subshells, call.scope.launcher
        if launcher and launcher.scope.place != call.scope.place:
            own = subshells[: len(launcher.scope.subshells) + 1]
            self.folders.setdefault(own, self._start_of(launcher) if call.scope.place == "workload" else Folder(None))
        folder = Folder(None) if call.scope.place == "elsewhere" else self._folder_of(call)
        self.call_folders[call.at] = folder
        for word, role in _paths_in(call):
            is_made = any(part in self.made for part in word.text.split("/") if role != "module")
            if role == "module" or PATH.fullmatch(word.text):
                self.mentions.append(Mention(word, role, call, folder, is_made, self._in_clone(word.text, folder)))
        self._note_outputs(call, folder)
        if call.program in ("cd", "pushd", "popd"):
            self.folders[subshells], self.previous = self._move(call, folder), folder
        elif opens_a_shell_elsewhere(call.program, call.texts):
            self.folders[subshells] = Folder(folder.path, folder.entered, is_sure=False)

    def _in_clone(self, text: str, folder: Folder) -> str | None:
        first, *rest = text.removeprefix("./").split("/")
        is_beside = self.beside_clones.get(first) is folder
        return inside("", "/".join(rest)) if is_beside and not self.made.intersection(rest) else None

    def _start_of(self, submit: Call) -> Folder:
        """A workload starts in a copy of the folder that its image is built from."""
        launcher = TOOLS[submit.program].launcher if submit.program in TOOLS else None
        given = [word.text for word in flag_values(submit.words, *launcher.context.split())] if launcher else []
        if launcher and not given and not any(flag_values(submit.words, *launcher.image.split())):
            given = ["."] if self._folder_of(submit) is self.start else []
        if self._folder_of(submit).path is None and not all(self.clones.values()):
            return Folder(None)  # in another project's clone
        path = inside(self._folder_of(submit).path or "", given[-1]) if given else ""
        return Folder(path if self.repository.is_folder(path) else None)

    def _folder_of(self, call: Call) -> Folder:
        subshells = call.scope.subshells
        while subshells not in self.folders:
            subshells = subshells[:-1]
        return self.folders[subshells]

    def _move(self, call: Call, folder: Folder) -> Folder:
        if call.program == "popd":
            return self.stack.pop() if self.stack else Folder(None)
        if call.program == "pushd":
            self.stack.append(folder)
        target = call.words[-1].text if len(call.words) > 1 else "~"
        if target == "-":
            return self.previous
        parts = target.split("/")
        options = [inside(base, target) for base in (folder.path, "") if folder.path is not None and base is not None]
        for index, part in enumerate(parts):
            if self.clones.get(part, canonical(part) in self.repository.names):
                into_clone = inside("", "/".join(parts[index + 1 :]))
                # `cd NAME` enters the clone, even if that has a package of the same name, unless this block just did.
                is_again = folder.entered is not None and folder.entered >= call.scope.script.at(0)
                is_clone = (not index or parts[0] in (".", "..")) and (part in self.clones or not is_again)
                options.insert(0 if is_clone else len(options), into_clone)
                break
            if part in self.clones:
                return Folder(None, call.at)
        path = next((option for option in options if self.repository.is_folder(option)), None)
        return Folder(path, call.at, folder.is_sure and not call.scope.is_guarded)

    def _note_outputs(self, call: Call, folder: Folder) -> None:
        texts, written = call.texts, [word.text for word in call.outputs]
        plain = [text for text in texts[1:] if not text.startswith("-")]
        if "clone" in texts[:3] and (address := next((text for text in plain if "/" in text), "")):
            name = basename(address.rstrip("/")).removesuffix(".git")
            target = basename(plain[-1]) if plain[-1] != address and not texts[-2].startswith("-") else name
            self.clones[target] = canonical(name) in self.repository.names
            if self.clones[target] and not any(text.startswith(("-b", "--branch")) for text in texts):
                self.beside_clones[target] = folder
            written.append(target)
        elif _builds_an_image_file(call):
            written += plain[-2:-1]
        elif call.program in WRITES_ARGUMENTS or {"venv", "init", "new", "download"} & set(texts[:4]):
            written += plain
        elif {"cp", "mv", "rsync", "scp"} & set(texts[:4]):
            written += plain[-1:] + [text for text in plain if not SOURCE_FILE.fullmatch(plain[-1]) and ":" in text]
            written += plain if plain[-1:] in (["."], ["./"]) else []
        if {"build", "wheel", "bdist_wheel", "download"} & set(texts[:4]) and call.program != "docker":
            written += ["dist", "build", "*.whl"]
        for flag, following in zip(texts, [*texts[1:], ""], strict=False):
            name, equals, value = flag.partition("=")
            if (equals or name.startswith("-")) and OUTPUT_FLAG.match(name):
                written.append(value if equals else following)
        self.made.update(basename(text.rstrip("/")) for text in written)
        self.made -= {"", ".", ".."}


def _builds_an_image_file(call: Call) -> bool:
    return call.program in ("apptainer", "singularity") and bool({"build", "pull"} & set(call.texts[:3]))


def _paths_in(call: Call) -> Iterator[tuple[Word, Role]]:
    found = {word.at: (word, role) for word, role in _with_known_roles(call)}
    yield from found.values()
    if call.program in NAMES_NO_INPUT or _builds_an_image_file(call) or not call.words or call.program.startswith("-"):
        return
    arguments = call.words[1 : -1 if {"cp", "mv"} & set(call.texts[:4]) else None]
    for before, word in zip(call.texts, arguments, strict=False):
        name = re.match(r"--?[\w.-]+=", word.text) or KEY.match(word.text)
        flag = name[0] if name else before if before.startswith("-") and "=" not in before else ""
        value = word.after(name.end()) if name else word
        looks_like_path = "/" in value.text or SOURCE_FILE.fullmatch(value.text)
        if looks_like_path and word.at not in found and not OUTPUT_FLAG.match(flag):
            yield value, "argument"


def _with_known_roles(call: Call) -> list[tuple[Word, Role]]:
    program, texts = call.program, call.texts
    plain = [word for word in call.words[1:] if not word.text.startswith("-")]
    found: list[tuple[Word, Role]] = []
    if target := python_target(call.words):
        found.append(target[:2])
        found += [
            (word, "input") for word in target[2][:1] if word.text.endswith((".yml", ".yaml")) and "=" not in word.text
        ]
    elif texts and "/" in texts[0]:
        found.append((call.words[0], "script"))
    elif program in ("source", ".") or (program in SHELLS and not any(re.match(r"-\w*[cs]", text) for text in texts)):
        found += [(word, "script") for word in plain[:1] if word.text != "pipefail"]
    elif program == "sbatch":
        found += [(word, "script") for word in plain[:1] if "/" in word.text and SOURCE_FILE.fullmatch(word.text)]
    elif program in ("cd", "pushd"):
        found += [(word, "folder") for word in plain[:1]]
    elif program == "pytest":
        tests = [(word, word.text.partition("::")[0]) for word in plain if "::" in word.text]
        found += [(Word(path, word.origins, word.at), "input") for word, path in tests]
    elif program == "ray" and texts[1:2] in (["up"], ["down"], ["attach"], ["exec"], ["submit"], ["dashboard"]):
        found += [(word, "input") for word in plain if word.text.endswith((".yml", ".yaml"))][:1]
    tool = "pip" if {"pip", "pip3"} & set(texts[:2]) else program
    if tool in INPUT_FLAGS and {"install", "upgrade", "build", "apply", "create"} & set(texts[:4]):
        found += [(word, "input") for word in flag_values(call.words, *INPUT_FLAGS[tool])]
        found += [(word, "input") for word in plain if tool == "pip" and word.text.endswith(".whl")]
    return found
