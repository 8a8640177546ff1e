"""The keys that a program of the repository takes as `key=value`, read from the YAML and the source around it."""

import re
from functools import cached_property, lru_cache
from itertools import islice
from posixpath import basename, dirname, join

from doctorial.checks.reading.repository import Repository
from doctorial.errors import nearest

YAML = (".yml", ".yaml")
CONFIG_FOLDERS = ("conf", "config", "configs", "cfg", "recipes")
# Read by line, not by a YAML parser: config files hold templates and custom tags, and there may be hundreds.
YAML_KEY = re.compile(r"\n( *(?:- +)*)[\"']?([A-Za-z_][\w.-]*)[\"']?:(?: +(.*)|$)", re.MULTILINE)
NAMES_A_FILE = re.compile(r"(?<=[\s\"'/])[\w.-]+\.ya?ml\b")
IMPORT = re.compile(r"\n *(?:from +([\w.]+) +import +(?:\(([^)]*)|(.*))|import +([\w.]+))", re.MULTILINE)
DEFAULTS_LIST = re.compile(r"\ndefaults:\s*+(?:#.*+\s*+)*+- ")
ABOUT_CONFIG = re.compile(r"conf|cfg|arg|schema|setting|option|param|types")
READS_KEYS = re.compile(r"""from_cli|dotlist|hydra|(?:split|partition)\(["']=""")
STRIPS_DASHES = re.compile(r"""(?:strip|removeprefix|replace)\(["']--?["'](?:\)|, *["']{2})""")


class Config:
    def __init__(self, repository: Repository, program: str, *named: str) -> None:
        self.repository, self.program, self.named = repository, program, named

    @cached_property
    def imports(self) -> list[str]:
        """The program's file, and the files of the repository that it imports."""
        return list(dict.fromkeys([self.program, *_imports(self.repository, self.program)]))

    @cached_property
    def config_modules(self) -> list[str]:
        """The program's file, and those within two imports of it that are named as a config's are."""
        first = [path for path in self.imports[1:] if ABOUT_CONFIG.search(path)]
        second = (path for one in first for path in _imports(self.repository, one) if ABOUT_CONFIG.search(path))
        return list(dict.fromkeys([self.program, *first, *second]))

    @cached_property
    def nearby(self) -> list[str]:
        return list(dict.fromkeys([*self.config_modules, *self.imports]))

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
        prefixes = tuple(f"{folder}/" for folder in folders if self.repository.is_folder(folder))
        own = dirname(self.program)
        found = [
            path for path in self.repository.yaml_files if path.startswith(prefixes) or path.rpartition("/")[0] == own
        ]
        return (*(path for path in found if not path.endswith(("mkdocs.yml", "doctorial.yaml"))), *self.named)

    @cached_property
    def keys(self) -> frozenset[str]:
        memo = self.repository.memo
        if ("keys", self.files) not in memo:  # a package's programs mostly have the same files
            memo["keys", self.files] = frozenset().union(*(keys_of(self.repository.text(path)) for path in self.files))
        keys: frozenset[str] = memo["keys", self.files]
        return keys

    @cached_property
    def sources(self) -> list[str]:
        """All the source of its packages, with the likeliest first, so that a search seldom reads the rest."""
        folders = tuple(f"{top}/" for top in (*self.packages, *CONFIG_FOLDERS))  # recipes may lie beside their configs
        others = [path for path in self.repository.files if path.startswith(folders) and path.endswith(".py")]
        return list(dict.fromkeys([*self.nearby, *filter(ABOUT_CONFIG.search, others), *others]))

    @cached_property
    def is_composed(self) -> bool:
        """Hydra mounts files under other keys, and takes a folder's name as a key."""
        return any("hydra" in self.repository.text(path) for path in self.imports) or "defaults" in self.keys

    @cached_property
    def is_read(self) -> bool:
        """Whether the program, or what it imports, names one of the files."""
        names = {basename(path) for path in self.files}
        return any(names.intersection(NAMES_A_FILE.findall(self.repository.text(path))) for path in self.imports)

    @cached_property
    def may_nest_flat_keys(self) -> bool:
        """Whether a function of the source is named as one that moves a top-level key under its parent."""
        return self._uses(r"\bdef \w*(?:flat\w*nest|nest\w*flat)", "flat")

    @cached_property
    def reads_keys(self) -> bool:
        """Whether the source shows that it takes `key=value` arguments."""
        return any(READS_KEYS.search(self.repository.text(path)) for path in self.nearby)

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
        if self.unknown_section(key):
            return False
        homes = {known for known in self.keys if known.rpartition(".")[2] == leaf}
        if not homes:
            return self.mentions(leaf)
        # It stands elsewhere in the YAML, so it is here too only if the source declares it once more.
        needed = 1 if parent and not self.has(parent) else len(homes) + 1
        return self._uses(_field(leaf), leaf, needed, only_nearby=not parent and self.may_nest_flat_keys)

    def mentions(self, name: str) -> bool:
        """With no default in YAML, a key shows in the source as a field, a string or an attribute."""
        return self._uses(rf"{_field(name)}|[\"'.]{re.escape(name)}\b(?!\()", name)

    def reads_at_top(self, name: str) -> bool:
        """Whether the source takes this key from the top of something that is called a config."""
        return self._uses(rf"(?<![\w.])(?:cfg|conf|config)(?:\.|\.get\([\"']|\[[\"']){re.escape(name)}\b", name)

    def quotes(self, text: str) -> bool:
        """Whether the code around the config has this string, as it would to rename a key or a value."""
        return self._uses(rf"[\"']{re.escape(text)}[\"']", text, only_nearby=True)

    def unknown_section(self, key: str) -> str | None:
        """A part of the key, other than its last, that is in no YAML and no source."""
        parts = key.split(".")[:-1]
        names = {name for known in self.keys for name in known.split(".")} if parts else set()
        for index, part in enumerate(parts):
            if part in names or any(f"/{part}/" in f"/{path}" for path in self.files) or self.mentions(part):
                continue
            # The keys of a mapping are its user's to choose.
            is_in_mapping = any(self._uses(rf"^\s+{one}: .*(?:[dD]ict\b|Mapping|Any)", one) for one in parts[:index])
            return None if is_in_mapping else part
        return None

    def values_of(self, key: str) -> set[str]:
        """The plain words that the YAML gives to keys of this name."""
        leaf = key.rpartition(".")[2]
        setting = re.compile(rf"\s*{re.escape(leaf)}: *[\"']?([A-Za-z][\w.+/-]*)")
        return {match[1] for line in self.repository.lines_holding(leaf, self.files) if (match := setting.match(line))}

    def _is_open(self, parent: str, leaf: str) -> bool:
        """Whether a mapping takes keys of its user's choice: it is empty, or holds overrides of top-level keys."""
        while parent and not self.has(parent):
            parent, _, leaf = parent.rpartition(".")
        children = {key[len(parent) + 1 :] for key in self.keys if key.startswith(f"{parent}.")} if parent else {""}
        is_call = bool(children & {"_target_", "_component_"}) or parent.endswith("kwargs")
        return not children or is_call or (children <= self.keys and (self.has(leaf) or self.may_have(leaf)))

    def _uses(self, pattern: str, word: str, times: int = 1, *, only_nearby: bool = False) -> bool:
        """Whether so many lines of the source hold `word` and match."""
        memo, question = self.repository.memo, (self.program, pattern, times, only_nearby)
        if question not in memo:
            is_near = self._count(pattern, word, times, self.nearby)
            memo[question] = is_near or (not only_nearby and self._count(pattern, word, times, self.sources))
        return bool(memo[question])

    def _count(self, pattern: str, word: str, times: int, files: list[str]) -> bool:
        lines = filter(re.compile(pattern).search, self.repository.lines_holding(word, files))
        return len(list(islice(lines, times))) == times

    def reaches(self, file: str, key: str) -> bool:
        """Whether `file`, the files that it names, or the source give the key."""
        files = [file]
        for path in files:
            if key in keys_of(self.repository.text(path)):
                return True
            lines = (line for ending in YAML for line in self.repository.lines_holding(ending, [path]))
            names = {name for line in lines for name in NAMES_A_FILE.findall(line)}
            files += [one for name in names for one in self.repository.by_name.get(name, ()) if one not in files]
        leaf = key.rpartition(".")[2]
        return self.is_composed or self._uses(rf"^[ \t]+{re.escape(leaf)} *:", leaf)

    def meant(self, key: str) -> str | None:
        leaf = key.rpartition(".")[2]
        homes = [known for known in self.keys if known.rpartition(".")[2] == leaf]
        if self.unknown_section(key):
            return nearest(key, sorted(homes or self.keys), 0.75)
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
        texts = [self.repository.text(path) for path in self.nearby]
        return any(flag.search(text) or generic.search(text) or STRIPS_DASHES.search(text) for text in texts)


def _field(name: str) -> str:
    return rf"^[ \t]+{re.escape(name)} *: *[A-Za-z][^\n]*[^,\n]$"


def _imports(repository: Repository, path: str) -> list[str]:
    if ("imports", path) not in repository.memo:
        files, folder = [], dirname(path)
        for source, bracketed, plain, module in IMPORT.findall(f"\n{repository.text(path)}"):
            source = module or source.lstrip(".")
            files.append(file := _module_file(repository, source, folder))
            # Only a package has modules among its names.
            if not source or (_has_top(repository, source, folder) and (not file or file.endswith("__.py"))):
                names = re.findall(r"\w+", bracketed or plain)
                files += [_module_file(repository, f"{source}.{name}".lstrip("."), folder) for name in names]
        repository.memo["imports", path] = list(filter(None, files))
    found: list[str] = repository.memo["imports", path]
    return found


def _has_top(repository: Repository, module: str, folder: str) -> bool:
    return _holds_name(repository, folder, top := module.partition(".")[0]) or _holds_name(repository, None, top)


def _holds_name(repository: Repository, folder: str | None, name: str) -> bool:
    """Whether a folder, or else an import root, has a package or a module of this name."""
    if ("top", folder, name) not in repository.memo:
        stems = (f"{home}/{name}".lstrip("/") for home in (repository.import_roots if folder is None else [folder]))
        repository.memo["top", folder, name] = any(
            one in repository.folders or f"{one}.py" in repository.files for one in stems
        )
    return bool(repository.memo["top", folder, name])


def _module_file(repository: Repository, module: str, folder: str) -> str | None:
    if not module or not _has_top(repository, module, folder):
        return None
    folders = (folder,) if _holds_name(repository, folder, module.partition(".")[0]) else ()
    if ("module file", module, folders) not in repository.memo:
        repository.memo["module file", module, folders] = repository.module_file(module, folders)
    found: str | None = repository.memo["module file", module, folders]
    return found


@lru_cache(maxsize=4096)  # many programs share the same files
def keys_of(text: str) -> frozenset[str]:
    """Every dotted key of a YAML file."""
    keys, is_composed = set(), bool(DEFAULTS_LIST.search(f"\n{text}"))
    stack: list[tuple[int, str]] = []
    for margin, name, value in YAML_KEY.findall(f"\n{text}") if "apiVersion:" not in text else ():
        while stack and stack[-1][0] >= len(margin):
            stack.pop()
        key = f"{stack[-1][1]}.{name}" if stack else name
        stack.append((len(margin), key))
        keys.add(key)
        if value.startswith("{"):
            keys.update(f"{key}.{inner}" for inner in re.findall(r"(\w+)[\"']?: ", value))
    # Under Hydra's `defaults` stand the names of groups, which are given with no parent.
    return frozenset(key.removeprefix("defaults.") if is_composed else key for key in keys)
