"""The keys that a program of the repository takes as `key=value`, read from the YAML and the source around it."""

import re
from functools import cached_property, lru_cache
from posixpath import basename, dirname, join

from doctorial.checks.reading.repository import Repository
from doctorial.errors import nearest

YAML = (".yml", ".yaml")
CONFIG_FOLDERS = ("conf", "config", "configs", "cfg", "recipes")
# Read by line, not by a YAML parser: config files hold templates and custom tags, and there may be hundreds.
YAML_KEY = re.compile(r"\n( *(?:- +)*)[\"']?([A-Za-z_][\w.-]*)[\"']?:(?: +(.*)|$)", re.MULTILINE)
NAMES_A_FILE = re.compile(r"(?<=[\s\"'/])[\w.-]+\.ya?ml\b")
FIELD = re.compile(r"\n +([a-z]\w*): [A-Za-z].*[^,\n](?=\n)")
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
            modules.append(module or source)
            modules += [f"{source}.{name}".lstrip(".") for name in re.findall(r"\w+", bracketed or plain)]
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
        return frozenset().union(*(keys_of(self.repository.text(path)) for path in self.files))

    @cached_property
    def sources(self) -> list[str]:
        paths = [*self.imports, *(path for top in self.packages for path in self.repository.under(top, (".py",)))]
        return list(dict.fromkeys(paths))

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
        return self._uses(r"\bdef \w*(?:flat\w*nest|nest\w*flat)", "flat") > 0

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
            memo[word, self.packages] = list(self.repository.lines_holding(word, self.sources))
        return sum(bool(re.search(pattern, line)) for line in memo[word, self.packages])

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


class SchemaConfig(Config):
    """For a program with no YAML: its keys are the annotated fields of its classes. Their nesting is not known."""

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(name for path in self.sources for name in FIELD.findall(self.repository.text(path)))

    def has(self, key: str) -> bool:
        return self.keys.issuperset(key.split("."))

    def may_have(self, key: str) -> bool:
        unknown = [part for part in key.split(".") if part not in self.keys]
        is_in_a_mapping = any(
            self._uses(rf"^ +{part}: .*(?:dict|Dict|Mapping|Any)", part) for part in key.split(".")[:-1]
        )
        return is_in_a_mapping or all(self._uses(rf"[\"'.]{re.escape(part)}\b", part) for part in unknown)

    def meant(self, key: str) -> str | None:
        parts = [part if part in self.keys else nearest(part, sorted(self.keys), 0.75) for part in key.split(".")]
        return None if None in parts else ".".join(filter(None, parts))


@lru_cache(maxsize=4096)  # many programs share the same files
def keys_of(text: str) -> frozenset[str]:
    """Every dotted key of a YAML file."""
    keys = set()
    stack: list[tuple[int, str]] = []
    for margin, name, value in YAML_KEY.findall(f"\n{text}") if "apiVersion:" not in text else ():
        while stack and stack[-1][0] >= len(margin):
            stack.pop()
        key = f"{stack[-1][1]}.{name}" if stack else name
        stack.append((len(margin), key))
        keys.add(key)
        if value.startswith("{"):
            keys.update(f"{key}.{inner}" for inner in re.findall(r"(\w+)[\"']?: ", value))
    return frozenset(keys)
