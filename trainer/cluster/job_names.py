"""The files and bucket paths that a job's command and variables name, directly or through other files."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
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
    """`uploaded` are the files in `folder`. One counts in any folder, since a script may change its own."""
    by_name, by_folder = defaultdict(set), defaultdict(set)
    for file in map(PurePosixPath, uploaded):
        by_name[file.name].add(str(file))
        for name in file.parts[:-1]:
            by_folder[name].add(str(file))
    names, pending, known, followed = Names(set(), set()), list(texts), dict(variables), set[str]()
    while pending:
        words = _words(pending.pop(0), known)
        names.in_buckets.update(watched(found[0]) for found in map(_IN_BUCKET.search, words) if found)
        last_parts = {posixpath.basename(re.sub(r"[/*]*/[/*]*$", "", word.strip("[]{}"))) for word in words}
        files, in_folders = _look_up(last_parts, by_name), _look_up(last_parts, by_folder)
        names.uploaded.update(files, in_folders)
        for name in sorted((files | {file for file in in_folders if file.endswith(_CONFIGS)}) - followed):
            followed.add(name)
            is_excluded = any(fnmatch.fnmatch(name, pattern) for pattern in _NOT_FOLLOWED)
            if not is_excluded and (folder / name).stat().st_size <= _LARGEST_FOLLOWED:
                pending.append((folder / name).read_text(errors="replace"))
    return names


def watched(url: str) -> str:
    """All that a path may come to mean, if it has a pattern, an unknown part or the step `latest`."""
    start, *rest = re.split(r"[*?\[{$%\\]|(?<=/)latest(?=/|$)", url.rstrip("]}"), maxsplit=1)
    return f"{start}*" if rest else start.rstrip("/")


def _words(text: str, variables: dict[str, str]) -> set[str]:
    """With the values of the variables, and the files of the modules, that the text mentions. It may set variables."""

    def expand(part: str) -> str:
        return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2]) or found[3] or found[0], part)

    for name, value in _ASSIGNMENT.findall(text):
        variables[name] = expand(value)
    words = set(_WORD.findall(expand(text)))
    words |= {word for name in words & variables.keys() for word in _WORD.findall(variables[name])}
    return words | {f"{module.rpartition('.')[2]}.py" for module in _MODULE.findall(text)}


def _look_up(words: set[str], index: Mapping[str, set[str]]) -> set[str]:
    patterns = (word for word in words if re.search(r"[*?]", word) and re.search(r"\w", word))
    keys = (words & index.keys()).union(*(fnmatch.filter(index, pattern) for pattern in patterns))
    return {file for key in keys for file in index[key]}
