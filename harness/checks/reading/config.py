"""The keys that a program of the repository takes as `key=value`, read from the YAML and the source around it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import dirname, join

from harness.checks.reading.paths import inside, python_target
from harness.checks.reading.programs import KEY
from harness.checks.reading.repository import Repository
from harness.checks.reading.subject import Subject
from harness.checks.reading.words import Word
from harness.errors import nearest

YAML = (".yml", ".yaml")
CONFIG_FOLDERS = ("conf", "config", "configs", "cfg", "recipes")
# Read by line, not by a YAML parser: config files hold templates and custom tags, and there may be hundreds.
YAML_KEY = re.compile(r"\n( *(?:- +)*)[\"']?([A-Za-z_][\w.-]*)[\"']?:(?: +(.*)|$)", re.MULTILINE)
NAMES_A_FILE = re.compile(r"(?<=[\s\"'/])[\w.-]+\.ya?ml\b")
IMPORT = re.compile(r"\n *(?:from +([\w.]+) +import +(?:\(([^)]*)|(.*))|import +([\w.]+))", re.MULTILINE)


class Config:
    def __init__(self, repository: Repository, program: str, *named: str) -> None:
        self.repository, self.program, self.named = repository, program, named

    @cached_property
    def imports(self) -> list[str]:
        """The program's file, and the files of the repository that it imports."""
        modules: list[str] = []
        for source, bracketed, plain, module in IMPORT.findall(f"\n{self.repository.text(self.program)}"):
            source = source.lstrip(".")
            modules += [
                module or source,
                *(f"{source}.{name}".lstrip(".") for name in re.findall(r"\w+", bracketed or plain)),
            ]
        files = (self.repository.module_file(module, (dirname(self.program),)) for module in modules if module)
        return list(dict.fromkeys([self.program, *filter(None, files)]))

    @cached_property
    def packages(self) -> tuple[str, ...]:
        roots = self.repository.import_roots
        homes = sorted((f"{root}/" if root else "" for root in roots), key=len, reverse=True)
        tops = set()
        for path in self.imports:
            home = next(home for home in homes if path.startswith(home))
            top, is_in_folder, _ = path.removeprefix(home).partition("/")
            tops.add(home + top if is_in_folder else "")
        return tuple(sorted(tops - {""}))

    @cached_property
    def files(self) -> tuple[str, ...]:
        """The YAML in those packages, beside the program, and in config folders above it."""
        folders, above = list(self.packages), self.program
        while above:
            above = dirname(above)
            folders += [join(above, name) for name in CONFIG_FOLDERS]
        prefixes, own = tuple(f"{folder}/" for folder in folders), dirname(self.program)
        found = (
            path for path in self.repository.yaml_files if path.startswith(prefixes) or path.rpartition("/")[0] == own
        )
        return (*(path for path in found if not path.endswith(("mkdocs.yml", "doctorial.yaml"))), *self.named)

    @cached_property
    def keys(self) -> frozenset[str]:
        memo = self.repository.memo
        if self.files not in memo:
            memo[self.files] = frozenset().union(*(keys_of(self.repository, path) for path in self.files))
        keys: frozenset[str] = memo[self.files]
        return keys

    @cached_property
    def sources(self) -> list[str]:
        paths = [*self.imports, *(path for top in self.packages for path in self.repository.under(top, (".py",)))]
        return list(dict.fromkeys(paths))

    @cached_property
    def is_composed(self) -> bool:
        """Hydra mounts files under other keys, and takes a folder's name as a key."""
        return any("hydra" in self.repository.text(path) for path in self.imports) or "defaults" in self.keys

    def has(self, key: str) -> bool:
        return key in self.keys

    def may_have(self, key: str) -> bool:
        """Whether something other than the YAML's own nesting gives the program this key."""
        parent, _, leaf = key.rpartition(".")
        parts = key.split(".")
        if self.is_composed:
            is_mounted = any(".".join(parts[index:]) in self.keys for index in range(1, len(parts)))
            if is_mounted or parts[0] == "hydra" or any(f"/{'/'.join(parts)}/" in f"/{path}" for path in self.files):
                return True
        if any(part.isdigit() for part in parts) or self._is_open(parent, leaf):
            return True
        homes = {known for known in self.keys if known.rpartition(".")[2] == leaf}
        fields = self._uses(rf"^[ \t]+{re.escape(leaf)} *: *[A-Za-z][^\n]*[^,\n]$", leaf)
        if homes:  # it stands elsewhere in the YAML, so it is here too only if the source declares it once more
            return fields > len(homes) or (bool(parent) and fields > 0 and not self.has(parent))
        # With no default in YAML, a key shows as a field, a string or an attribute.
        return fields > 0 or self._uses(rf"[\"'.]{re.escape(leaf)}\b(?!\()", leaf) > 0

    def _is_open(self, parent: str, leaf: str) -> bool:
        """Whether a mapping takes keys of its user's choice: it is empty, or holds overrides of top-level keys."""
        while parent and not self.has(parent):
            parent, _, leaf = parent.rpartition(".")
        children = {key[len(parent) + 1 :] for key in self.keys if key.startswith(f"{parent}.")} if parent else {""}
        is_call = bool(children & {"_target_", "_component_"}) or parent.endswith("kwargs")
        return not children or is_call or (children <= self.keys and (self.has(leaf) or self.may_have(leaf)))

    def _uses(self, pattern: str, word: str) -> int:
        """How many lines of the source hold `word` and match."""
        memo = self.repository.memo
        if (word, self.packages) not in memo or not self.packages:
            texts = self.repository.holding(word, self.sources)
            memo[word, self.packages] = [line for text in texts for line in text.splitlines() if word in line]
        return sum(bool(re.search(pattern, line)) for line in memo[word, self.packages])

    def reaches(self, file: str, key: str) -> bool:
        """Whether `file`, the files that it names, or the source give the key."""
        files = [file]
        for path in files:
            if key in keys_of(self.repository, path):
                return True
            lines = (line for line in self.repository.text(path).splitlines() if ".yml" in line or ".yaml" in line)
            names = {name for line in lines for name in NAMES_A_FILE.findall(line)}
            files += [one for name in names for one in self.repository.by_name.get(name, ()) if one not in files]
        leaf = key.rpartition(".")[2]
        return self.is_composed or self._uses(rf"^[ \t]+{re.escape(leaf)} *:", leaf) > 0

    def meant(self, key: str) -> str | None:
        leaf = key.rpartition(".")[2]
        homes = [known for known in self.keys if known.rpartition(".")[2] == leaf]
        if homes:
            return min(homes, key=lambda home: (len(home), home))
        if near := nearest(key, sorted(self.keys), 0.75):
            return near
        near = nearest(leaf, sorted(self.keys), 0.8) if self.is_composed else None
        return near and key.removesuffix(leaf) + near

    def defines_flag(self, key: str) -> bool:
        spelt = re.escape(key).replace("_", "[_-]")
        # Some libraries make a flag of each field or parameter.
        flag = re.compile(rf"""["']--{spelt}["'=]|DEFINE_\w+\(\s*["']{spelt}["']""")
        generic = re.compile(
            r"\b(?:HfArgumentParser|TrlParser|draccus|tyro|simple_parsing|jsonargparse|fire\.Fire|typer)\b"
        )
        texts = [self.repository.text(path) for path in self.imports]
        return any(flag.search(text) or generic.search(text) for text in texts)


def keys_of(repository: Repository, path: str) -> frozenset[str]:
    """Every dotted key of a YAML file."""
    if ("keys", path) not in repository.memo:
        text, keys = repository.text(path), set()
        stack: list[tuple[int, str]] = []
        for margin, name, value in YAML_KEY.findall(f"\n{text}") if "apiVersion:" not in text else ():
            while stack and stack[-1][0] >= len(margin):
                stack.pop()
            key = f"{stack[-1][1]}.{name}" if stack else name
            stack.append((len(margin), key))
            keys.add(key)
            if value.startswith("{"):
                keys.update(f"{key}.{inner}" for inner in re.findall(r"(\w+)[\"']?: ", value))
        repository.memo["keys", path] = frozenset(keys)
    found: frozenset[str] = repository.memo["keys", path]
    return found


@dataclass(frozen=True)
class KeyUser:
    """A call to a program of the repository that has YAML config."""

    name: str
    file: str
    config: Config
    named: str | None  # the config file on its command line
    arguments: Sequence[Word]
    keys: list[tuple[str, Word]]
    is_sure: bool  # the YAML is plainly where its keys are kept


def key_users(subject: Subject) -> list[KeyUser]:
    if "keys" not in subject.memo:
        subject.memo["keys"] = list(_key_users(subject))
    users: list[KeyUser] = subject.memo["keys"]
    return users


def _key_users(subject: Subject) -> Iterator[KeyUser]:
    repository = subject.repository
    folders = {id(mention.call): mention.folder.path or "" for mention in subject.mentions}
    for call in subject.calls:
        folder = folders.get(id(call), "")
        if target := python_target(call.words):
            word, role, arguments = target
            file = repository.module_file(word.text, (folder,)) if role == "module" else inside(folder, word.text)
        elif (
            call.words
            and any(KEY.match(text) for text in call.texts[1:])
            and (module := repository.console_scripts.get(call.program))
        ):
            word, arguments, file = call.words[0], call.words[1:], repository.module_file(module)
        else:
            continue
        if not file or file not in repository.files:
            continue
        # After a flag, `key=value` is that flag's value.
        keys = [
            (key[1], argument)
            for before, argument in zip(["", *(one.text for one in arguments)], arguments, strict=False)
            if (key := KEY.match(argument.text)) and not key[1].isupper() and not re.fullmatch(r"-[\w-]+", before)
        ]
        paths = (inside(folder, one.text) for one in arguments if one.text.endswith(YAML))
        named = next((path for path in paths if path in repository.files), None)
        if not keys and not any(one.text.startswith("--") for one in arguments):
            continue
        config = repository.memo.setdefault(("config", file), Config(repository, file))
        if named and named not in config.files:
            config = repository.memo.setdefault(("config", file, named), Config(repository, file, named))
        known = sum(config.has(key) for key, _ in keys)
        is_near = not known and any(nearest(key, config.keys, 0.8) for key, _ in keys)
        if named or known or is_near or (config.keys and not keys):
            yield KeyUser(word.text, file, config, named, arguments, keys, bool(named) or 2 * known >= len(keys))
