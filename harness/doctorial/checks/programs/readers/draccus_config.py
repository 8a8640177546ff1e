"""draccus, and pyrallis before it: each field of a dataclass is a flag, with dots for the dataclasses inside it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from doctorial.checks.programs.config_sites import (
    Code,
    Handling,
    SourceFiles,
    closure,
    code_of,
    function_named,
    may_use,
    reached,
)
from doctorial.checks.programs.fields import EMPTY_BASES, Allowed, Field, Place, Record, parameters, record_of
from doctorial.checks.programs.interface import UNKNOWN, Argument, Interface, Program
from doctorial.checks.programs.modules import module_at
from doctorial.checks.reading.repository import Repository
from doctorial.python_trees import keyword, last_name, parameter_names, text_of

LIBRARY = re.compile(r"draccus|pyrallis")
ENTRY = re.compile(r"(?:draccus|pyrallis)(?:\.argparsing)?\.(parse|wrap)")
REGISTRY = re.compile(r"draccus\.(?:choice_types\.)?(?:Choice|Plugin|QNamePlugin)Registry")
LOADS_PLUGINS = re.compile(r"import_module|entry_points|iter_modules")
YAML_NONE = {"null", "Null", "NULL", "~", ""}
DEEPEST_SECTION = 12


def read(program: Program) -> Interface | None:
    if not may_use(program, LIBRARY):
        return None
    codes = reached(program, LIBRARY)
    if not any(_entry(code.place, call) for code in codes for call in code.calls):
        return None
    found = list(_configs(codes))
    roots = {record for allowed, _ in found for record in allowed.records}
    if len(roots) != 1 or any(allowed.has_unknown for allowed, _ in found):
        return Interface(is_open=True)
    wrappers = [code for _, wrapper in found for code in wrapper]
    handling = Handling().read([*wrappers, *(code for code in codes if code.reads_argv)])
    if handling.is_unknown or any(getattr(node, "attr", "") == "parse_known_args" for c in codes for node in c.nodes):
        return Interface(is_open=True)
    repository = program.module.repository
    modules = {code.place.module.path for code in (*codes, *wrappers)}
    has_plugins = any(LOADS_PLUGINS.search(repository.text(path)) for path in modules)
    return Interface(
        for_words=lambda words: _Call(words, handling, has_plugins).interface(*roots),
        sources=SourceFiles(
            [*codes, *wrappers], lambda: [*roots, *(one for *_, one in _registered(repository) if one)]
        ),
    )


def _entry(place: Place, call: ast.Call) -> str:
    """`parse` or `wrap`, for a call to one of these."""
    match = ENTRY.fullmatch(place.outside_name(call.func))
    return match[1] if match else ""


def _configs(codes: Sequence[Code]) -> Iterator[tuple[Allowed, list[Code]]]:
    """The class that each call fills from the command line, with the project's own wrapper if it has one."""
    for code in codes:
        for call in code.calls:
            if _entry(code.place, call) == "parse" and (named := keyword(call, "config_class", 0)):
                is_from_argv = not keyword(call, "args", 2) or code.reads_argv
                if is_from_argv and code.place.record(named):
                    yield Allowed().add(code.place, named), _with_helpers(code) if keyword(call, "args", 2) else []
            elif call.args:  # `wrap()(main)`, `wrapper(main)` or `wrapper(Config)`
                yield from _wrapped(code.place, call.func, call.args[0])
        for decorator in code.function.decorator_list if code.function else ():
            outside = Place(code.place.module, code.place.scopes[:-1])
            yield from _wrapped(outside, decorator, ast.Name(getattr(code.function, "name", ""), ast.Load()))


def _wrapped(place: Place, wrapper: ast.expr, target: ast.expr) -> Iterator[tuple[Allowed, list[Code]]]:
    call = wrapper if isinstance(wrapper, ast.Call) else ast.Call(wrapper, [], [])
    own = function_named(place, call.func)
    code = code_of(*own) if own else None
    inner = [one for one in code.calls if _entry(code.place, one)] if code else []
    if not inner and _entry(place, call) != "wrap":
        return
    helpers = _with_helpers(code) if code else []
    if function := function_named(place, target):
        names = {last_name(node) for one in helpers for node in one.nodes}
        if not code or names & {"annotations", "annotation", "__annotations__", "get_type_hints", "wrap"}:
            first = next(parameters(*function), None)
            yield (first.allowed if first else Allowed(has_unknown=True)), helpers
    elif own and place.record(target):
        given = {getattr(keyword(one, "config_class", 0), "id", None) for one in inner}
        if given == set(parameter_names(own[1])[:1]) and any(one.reads_argv for one in helpers) == any(
            keyword(one, "args", 2) for one in inner
        ):
            yield Allowed().add(place, target), helpers


def _with_helpers(code: Code) -> list[Code]:
    return closure([code], LIBRARY, code.place.module)


@dataclass
class _Call:
    """Only the sections that a call's flags enter are read, and of a choice only the class that it picks."""

    words: Sequence[str]
    handling: Handling
    has_plugins: bool

    @cached_property
    def given(self) -> dict[str, str]:
        pairs = zip(self.words, [*self.words[1:], ""], strict=False)
        parts = ((word.partition("="), after) for word, after in pairs if word.startswith("-"))
        return {flag: value if equals else after for (flag, equals, value), after in parts}

    def interface(self, root: Record) -> Interface:
        if self.words and not self.words[0].startswith("-"):
            return Interface(is_open=True)  # draccus takes no such word, so other code does
        # Releases up to 0.10 take the start of a flag.
        interface = Interface({"--config_path": Argument()}, abbreviates=True)
        self.section(interface, "--", [root])
        interface.flags |= dict.fromkeys(filter(self.handling.takes, self.given), UNKNOWN)
        return interface

    def section(self, interface: Interface, prefix: str, records: list[Record]) -> None:
        fields: dict[str, list[Field]] = {}
        records = self.picked(interface, prefix, records)
        for record in records:
            for name, declared in record.fields.items():
                fields.setdefault(name, []).extend(declared)
        if not all(base in EMPTY_BASES or REGISTRY.fullmatch(base) for one in records for base in one.outside_bases):
            # An outside base may bring any field, but adds none to the sections that are declared here.
            here = (flag for flag in self.given if flag.startswith(prefix) and flag not in interface.flags)
            others = [flag for flag in here if flag.removeprefix(prefix).partition(".")[0] not in fields]
            interface.flags |= dict.fromkeys(others, UNKNOWN)
        for name, declared in fields.items():
            flag, inner = prefix + name, f"{prefix}{name}."
            interface.flags.setdefault(flag, _argument(declared) if flag in self.given else UNKNOWN)
            if any(one.startswith(inner) for one in self.given):
                if any(one.allowed.has_unknown for one in declared) or inner.count(".") > DEEPEST_SECTION:
                    interface.open_under += (inner,)
                else:
                    self.section(interface, inner, [record for one in declared for record in one.allowed.records])

    def picked(self, interface: Interface, prefix: str, records: list[Record]) -> list[Record]:
        """The classes that a section may have. For a choice registry, `--section.type` picks one."""
        bases = [record for record in records if any(map(REGISTRY.fullmatch, record.outside_bases))]
        if not bases:
            return records
        roots = {one for base in bases for one in base.lineage if any(map(REGISTRY.fullmatch, one.outside_bases))}
        found = [one for one in _registered(bases[0].place.module.repository) if roots & set(one[0].lineage)]
        names = {name for _, name, _ in found}
        has_more = self.has_plugins or any("Plugin" in name for base in bases for name in base.outside_bases)
        is_known = bool(found) and all(name and record for _, name, record in found)
        interface.flags[f"{prefix}type"] = Argument(choices=set(map(str, names)) if is_known and not has_more else None)
        chosen = self.given.get(f"{prefix}type")
        if not is_known or (chosen is not None and chosen not in names):
            interface.open_under += (prefix,)
        return [*records, *(record for _, name, record in found if record and chosen in (None, name))]


def _argument(declared: list[Field]) -> Argument:
    choices = [one.allowed.choices(names=True, values=True) for one in declared]
    is_custom = any(one.option("custom_args") or one.option("nargs") or one.option("action") for one in declared)
    if is_custom or None in choices or any(map(_has_decoder, (enum for one in declared for enum in one.allowed.enums))):
        return UNKNOWN
    may_be_none = any(one.allowed.has_none for one in declared)
    return Argument(choices={text for one in choices for text in one or ()} | (YAML_NONE if may_be_none else set()))


def _has_decoder(enum: Record) -> bool:
    repository = enum.place.module.repository
    decoder = re.compile(rf"decod\w+\.register\(\s*[\w.]*\b{enum.node.name}\b")
    return any(map(decoder.search, repository.holding(".register(", repository.under("", (".py",)))))


def _registered(repository: Repository) -> list[tuple[Record, str | None, Record | None]]:
    """Each `register_subclass` of the repository: the registry, and the name and the class where they are plain."""
    if "draccus choices" not in repository.memo:
        paths = (path for path in repository.under("", (".py",)) if b".register_subclass(" in repository.data(path))
        repository.memo["draccus choices"] = [one for path in paths for one in _registered_in(repository, path)]
    found: list[tuple[Record, str | None, Record | None]] = repository.memo["draccus choices"]
    return found


def _registered_in(repository: Repository, path: str) -> Iterator[tuple[Record, str | None, Record | None]]:
    module = module_at(repository, path)
    place = Place(module)
    decorated = {
        decorator: record_of(place, statement)
        for statement in module.statements
        if isinstance(statement, ast.ClassDef)
        for decorator in statement.decorator_list
    }
    # What a test registers inside a function is no choice of a program's.
    is_test = "test" in path.split("/")[0] or "/test" in path
    nodes = decorated if is_test or not module.tree else ast.walk(module.tree)
    for node in nodes:
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr="register_subclass")):
                if registry := place.record(owner):
                    named = keyword(node, "choice_type", 1)
                    record = place.record(named) if named else decorated.get(node)
                    yield registry, text_of(keyword(node, "name", 0)), record
