"""Follows `cd`, to say in which folders each command may run."""

import re
from posixpath import basename

from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.gate.dependence.needs import Folders
from doctorial.gate.dependence.tree import Tree, inside

NEW_FOLDER = "/dev/new"  # one that `mktemp` made, which holds nothing of the project
OWN_FOLDER = re.compile(r""""?\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)""")
MOST_FOLDERS = 8


class WorkingFolder:
    def __init__(self, tree: Tree, start: Folders, beside: Folders = ()) -> None:
        """`beside` is the folder of the script that holds the commands."""
        self.tree, self.beside = tree, beside
        self.by_subshell: dict[tuple[int, ...], Folders] = {(): start}
        self.visited = dict.fromkeys(start)
        self.stack: list[Folders] = []
        self.previous = start
        self.clones: set[str] = set()

    def follow(self, call: Call) -> Folders:
        """The folders of a call. Give it each call, in order."""
        scope, subshells = call.scope, call.scope.subshells
        if scope.place != "here" or scope.repeats_in == "a function":  # which may be called from anywhere
            self.by_subshell[()] = () if scope.place == "here" and call.program == "cd" else self.by_subshell[()]
            return ()
        while subshells not in self.by_subshell:
            subshells = subshells[:-1]
        here = self.by_subshell[subshells]
        if "clone" in call.texts[:3]:
            self.clones |= {basename(text.rstrip("/")).removesuffix(".git") for text in call.texts[2:]}
        if call.program in ("cd", "pushd", "popd"):
            there = self._move(call, here)
            if scope.is_guarded or scope.repeats_in:
                there = tuple(dict.fromkeys((*there, *here))) if there and here else ()
            self.by_subshell[scope.subshells], self.previous = there if len(there) <= MOST_FOLDERS else (), here
            self.visited |= dict.fromkeys(there)
        return here

    def _move(self, call: Call, here: Folders) -> Folders:
        if call.program == "popd":
            return self.stack.pop() if self.stack else ()
        if call.program == "pushd":
            self.stack.append(here)
        target = call.texts[-1] if len(call.texts) > 1 else "~"
        if target == "-":
            return self.previous
        if "mktemp" in call.words[-1].spelling:
            return (NEW_FOLDER,)
        if OWN_FOLDER.match(call.words[-1].spelling) and target.count(HOLE) == 1:
            return tuple(inside(folder, f".{target.removeprefix(HOLE)}") for folder in self.beside)
        if HOLE in target or target.startswith(("/", "~")) or "*" in target:
            return ()
        first, _, rest = inside("", target).partition("/")
        in_clone = [inside(self.tree.root, rest)] if first in self.clones else []
        return tuple(dict.fromkeys([*(inside(folder, target) for folder in here), *in_clone]))
