"""The files and bucket paths that a job's command and variables name, directly or through other files."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

_WORD = re.compile(r"""[^\s=,;'"`()<>|&]+""")
_IN_BUCKET = re.compile(r"gs://[a-z0-9][a-z0-9._-]+[a-z0-9](?:/.*)?$")
_MODULE = re.compile(r"(?:\bimport|\bfrom|\s-m) +([\w.]+)")
_ASSIGNMENT = re.compile(r"""(?m)^\s*(?:export +)?(\w+)=["']?([^\s"']+)""")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^{}]*)|:?\?[^{}]*)?\}")
_CONFIGS = (".yaml", ".yml", ".toml", ".json")
# Rows and prose name nothing that a job reads, and the trainer's own code reports what it uses.
_NOT_FOLLOWED = ("*.jsonl", "*.md", "trainer/*.py")
_LARGEST_FOLLOWED = 1 << 20


class Names(NamedTuple):
    uploaded: set[str]  # files, from the job's folder
    in_buckets: set[str]  # each stands for an object or a folder, or with a last `*` for all that start so


def find(texts: Iterable[str], variables: Mapping[str, str], folder: Path, uploaded: Iterable[str]) -> Names:
    """`uploaded` are the files in `folder`."""
    tree, known, followed = _Tree(uploaded), dict(variables), set[str]()
    names, pending = Names(set(), set()), [(text, "") for text in texts]
    while pending:
        text, beside = pending.pop(0)
        words = _words(text, known)
        names.in_buckets.update(watched(found[0]) for found in map(_IN_BUCKET.search, words) if found)
        paths = {path for word in words if "://" not in word for path in tree.paths(word, beside)}
        files = paths & tree.files | {file for name in _MODULE.findall(text) for file in tree.modules(name, beside)}
        in_folders = {file for path in paths for file in tree.folders.get(path, ())}
        names.uploaded.update(files, in_folders)
        for name in sorted((files | {file for file in in_folders if file.endswith(_CONFIGS)}) - followed):
            followed.add(name)
            is_excluded = any(fnmatch.fnmatch(name, pattern) for pattern in _NOT_FOLLOWED)
            if not is_excluded and (folder / name).stat().st_size <= _LARGEST_FOLLOWED:
                pending.append(((folder / name).read_text(errors="replace"), posixpath.dirname(name)))
    return names


class _Tree:
    """The uploaded files. A word may name one from the job's folder, or from `beside` the file that holds the word."""

    def __init__(self, files: Iterable[str]) -> None:
        self.files = set(files)
        self.folders: dict[str, set[str]] = defaultdict(set)
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        for file in self.files:
            parts = file.split("/")
            for index in range(1, len(parts)):
                self.folders["/".join(parts[:index])].add(file)
                self._by_ending["/".join(parts[index:])].add(file)

    def paths(self, word: str, beside: str) -> set[str]:
        path = re.sub(r"^.*\$[^/]*/|^/", "", word.strip("[]{}"))  # what follows an unknown part, as in $HERE/a.yml
        places = {posixpath.normpath(posixpath.join(start, path)) for start in ("", beside)} if path else set()
        if re.search(r"\w", path) and re.search(r"[*?]", path):
            return {file for place in places for file in fnmatch.filter(self.files, place)}
        found = {place for place in places if place in self.files or (place in self.folders and place != beside)}
        return found or self._by_ending.get(path, set())  # after a `cd`

    def modules(self, name: str, beside: str) -> set[str]:
        path = name.strip(".").replace(".", "/")
        endings = (".py", "/__init__.py", "/__main__.py")
        return self.files & {posixpath.join(start, path + end) for start in ("", "src", beside) for end in endings}


def watched(url: str) -> str:
    """All that a path may come to mean, if it has a pattern, an unknown part or the step `latest`."""
    start, *rest = re.split(r"[*?\[{$%\\]|(?<=/)latest(?=/|$)", url.rstrip("]}"), maxsplit=1)
    return f"{start}*" if rest else start.rstrip("/")


def _words(text: str, variables: dict[str, str]) -> set[str]:
    """With the values of the variables that the text mentions. It may set more of them."""

    def expand(part: str) -> str:
        return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2]) or found[3] or found[0], part)

    for name, value in _ASSIGNMENT.findall(text):
        variables[name] = expand(value)
    words = set(_WORD.findall(expand(text)))
    return words | {word for name in words & variables.keys() for word in _WORD.findall(variables[name])}
