"""Finds the program that a command runs, behind `sudo`, `env`, `uv run`, `python -m`, a path and the like."""

import re
from collections.abc import Sequence
from posixpath import basename
from typing import NamedTuple

from doctorial.commands.programs import KEY, PYTHON, PYTHON_SWITCH, SHELLS, words
from doctorial.tools import TOOLS


class Wrapper(NamedTuple):
    flags: frozenset[str] = frozenset()  # those that take a value
    operands: int = 0  # between its flags and the command


UV_FLAGS = words("--with --extra --group --python -p --env-file --index --only-group --with-requirements --from")
WRAPPERS = {
    "sudo": Wrapper(words("-u --user -g --group")),
    "env": Wrapper(words("-u --unset")),
    "command": Wrapper(),
    "exec": Wrapper(words("-a")),
    "nohup": Wrapper(),
    "nice": Wrapper(words("-n")),
    "stdbuf": Wrapper(words("-i -o -e")),
    "time": Wrapper(words("-f -o")),
    "timeout": Wrapper(words("-s --signal -k --kill-after"), operands=1),
    "watch": Wrapper(words("-n --interval")),
    "xargs": Wrapper(words("-I -L -P -a -d -n -s")),
    "uv run": Wrapper(UV_FLAGS),
    "uvx": Wrapper(UV_FLAGS),
    "poetry run": Wrapper(),
    "pdm run": Wrapper(),
    "pipenv run": Wrapper(),
    "conda run": Wrapper(words("-n --name -p --prefix")),
}
MOVES = words("--directory --project --package -C --chdir --cwd")


class Layer(NamedTuple):
    """A program, and the index of the word that its arguments follow."""

    program: str
    start: int


class Unwrapped(NamedTuple):
    layers: tuple[Layer, ...]  # the wrappers, outermost first, and last the program itself
    keeps_folder: bool = True

    @property
    def program(self) -> str:
        return self.layers[-1].program

    @property
    def start(self) -> int:
        return self.layers[-1].start

    @property
    def wrappers(self) -> list[str]:
        return [layer.program for layer in self.layers[:-1]]


def unwrap(texts: Sequence[str]) -> Unwrapped:
    """The program is empty where wrappers have none, as in `exec > log`."""
    layers: list[Layer] = []
    index, keeps_folder = 0, True
    while index < len(texts) and (wrapper := WRAPPERS.get(name := _wrapper_name(texts, index))):
        layers.append(Layer(basename(texts[index]), index))
        index += len(name.split())
        while index < len(texts) and (texts[index].startswith("-") or KEY.match(texts[index])):
            if name == "uv run" and texts[index] in ("-m", "--module"):
                return Unwrapped((*layers, *_python_layers(texts, "python", index - 1)), keeps_folder)
            keeps_folder &= texts[index].partition("=")[0] not in MOVES
            index += 1 + (texts[index] in wrapper.flags or texts[index] in MOVES)
        index += wrapper.operands
    if index >= len(texts):
        return Unwrapped((*layers, Layer("", len(texts))), keeps_folder)
    name = basename(texts[index])
    if PYTHON.fullmatch(name):
        layers += _python_layers(texts, name, index)
    else:
        name = re.split("[@=]", name)[0] if layers and layers[-1].program == "uvx" else name  # as in xpk@latest
        layers.append(Layer(("." in name and _tool_named(name)) or name, index))
    return Unwrapped(tuple(layers), keeps_folder)


def interpreted(texts: Sequence[str], command: Unwrapped) -> Layer | None:
    """The script or module that the program is given, if that is a shell, `source` or Python."""
    if command.program in SHELLS or command.program in ("source", ".") or PYTHON.fullmatch(command.program):
        operands = (at for at in range(command.start + 1, len(texts)) if not texts[at].startswith("-"))
        return next((Layer(basename(texts[at]), at) for at in operands), None)
    return None


def _wrapper_name(texts: Sequence[str], index: int) -> str:
    name, following = basename(texts[index]), "".join(texts[index + 1 : index + 2])
    if name == "command" and following in ("-v", "-V"):  # which only looks the program up
        return ""
    return name if name in WRAPPERS else f"{name} {following}"


def _python_layers(texts: Sequence[str], python: str, start: int) -> list[Layer]:
    """Python, and then pip or a tool if that is what it starts."""
    index = start + 1
    while index < len(texts) and PYTHON_SWITCH.fullmatch(texts[index]):
        index += 1
    if index < len(texts) and texts[index] in ("-m", "--module"):
        index += 1
    name = basename(texts[index]) if index < len(texts) else ""
    inner = "pip" if name == "pip" else _tool_named(name)
    return [Layer(python, start), Layer(inner, index)] if inner else [Layer(python, start)]


def _tool_named(python_name: str) -> str:
    return next((tool.name for tool in TOOLS.values() if python_name in tool.python_names), "")
