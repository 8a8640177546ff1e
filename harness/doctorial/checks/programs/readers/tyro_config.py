"""tyro: each field of a class, or parameter of a function, is a flag, with dots for the classes inside it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from doctorial.checks.programs.config_sites import Code, Handling, SourceFiles, function_named, may_use, reached
from doctorial.checks.programs.fields import MODELS, Allowed, Field, Record, parameters
from doctorial.checks.programs.interface import UNKNOWN, Argument, Interface, Program
from doctorial.python_trees import keyword, texts_in

LIBRARY = re.compile(r"\btyro\b")
PLAIN_OPTIONS = {"f", "prog", "description", "console_outputs", "add_help", "compact_help", "use_underscores"}
# These change how a field's value is given, or hide it, and give no flag another name.
PLAIN_MARKERS = {
    *("Suppress", "SuppressFixed", "Fixed", "Positional", "FlagConversionOff", "FlagCreatePairsOff"),
    *("UseAppendAction", "UseCounterAction", "AvoidSubcommands", "HelptextFromCommentsOff", "subcommand"),
}
PLAIN_ARG_OPTIONS = {"help", "metavar", "help_behavior_hint", "aliases"}
DATACLASSES = {"dataclasses.dataclass", "pydantic.dataclasses.dataclass", "attrs.define", "attrs.frozen"}
DEEPEST_SECTION = 8
MOST_FLAGS = 20_000


def read(program: Program) -> Interface | None:
    if not may_use(program, LIBRARY):
        return None
    codes = reached(program, LIBRARY)
    sites = [(code, call) for code in codes for call in code.calls if _is_entry(code.place.outside_name(call.func))]
    if not sites:
        return None
    interface = Interface(spell=lambda flag: flag.replace("_", "-"))
    handling = Handling().read(code for code in codes if code.reads_argv)
    fields = _root_fields(*sites[0]) if len(sites) == 1 and not handling.is_unknown else None
    if fields is None:
        return Interface(is_open=True)
    _add(interface, "--", fields)
    interface.sources = SourceFiles(codes, lambda: _classes(*sites[0], fields))
    interface.flags |= dict.fromkeys(map(interface.spell, handling.flags), UNKNOWN)
    return Interface(is_open=True) if interface.is_open else interface


def _classes(code: Code, call: ast.Call, fields: list[Field]) -> Iterator[Record]:
    yield from filter(None, map(code.place.record, call.args))
    yield from (record for field in fields for record in (*field.allowed.records, *field.allowed.enums))


def _is_entry(name: str) -> bool:
    return name == "tyro.cli" or name.startswith(("tyro.extras.subcommand", "tyro.extras.overridable"))


def _root_fields(code: Code, call: ast.Call) -> list[Field] | None:
    target = keyword(call, "f", 0)
    has_options = any(one.arg not in PLAIN_OPTIONS for one in call.keywords)
    if code.place.outside_name(call.func) != "tyro.cli" or not target or has_options:
        return None
    if function := function_named(code.place, target):
        is_plain = not (function[1].decorator_list or function[1].args.kwarg or function[1].args.vararg)
        return list(parameters(*function)) if is_plain else None
    record = code.place.record(target)
    return _fields(record) if record else None


def _fields(record: Record) -> list[Field] | None:
    """None for a class whose flags may come from elsewhere, such as its `__init__`."""
    has_fields = record.decorators or record.outside_bases & {"NamedTuple", "TypedDict", *MODELS}
    if not has_fields or not record.is_complete or not record.decorators <= DATACLASSES:
        return None
    return [field for declared in record.fields.values() for field in declared]


def _add(interface: Interface, prefix: str, fields: Iterable[Field]) -> None:
    for field in fields:
        allowed, name = field.allowed, field.name.replace("_", "-")
        flag = prefix + name
        interface.is_open |= bool(field.option("alias")) or len(interface.flags) > MOST_FLAGS
        aliases = _aliases(interface, allowed)
        if interface.is_open:
            return
        inner = _fields(allowed.records[0]) if len(allowed.records) == 1 else None
        if inner is not None and not allowed.has_unknown and prefix.count(".") < DEEPEST_SECTION:
            _add(interface, f"{flag}.", inner)
            if allowed.scalars or allowed.literals or allowed.enums:
                interface.flags[flag] = UNKNOWN
            if not _keeps_its_class(field):
                interface.open_under += (f"{flag}.",)
            continue
        if allowed.records or allowed.has_unknown or allowed.has_mapping or allowed.has_sequence:
            interface.open_under += (f"{flag}.",)
            # A class inside it may drop the prefix from its flags.
            interface.is_open |= any(map(_may_rename, allowed.records))
        choices = allowed.choices(names=True, values=False)
        is_plain = choices and flag not in interface.flags and not allowed.markers
        argument = Argument(choices={*(choices or ()), *["None"] * allowed.has_none}) if is_plain else UNKNOWN
        interface.flags |= dict.fromkeys([flag, *map(interface.spell, aliases)], argument)
        if "bool" in allowed.scalars or allowed.has_unknown:
            interface.flags[f"{prefix}no-{name}"] = UNKNOWN


def _aliases(interface: Interface, allowed: Allowed) -> list[str]:
    """A field's other flags. A marker that is not understood opens the interface."""
    found: list[str] = []
    for place, marker in allowed.markers:
        name = place.outside_name(marker.func if isinstance(marker, ast.Call) else marker).removeprefix("tyro.conf.")
        if name == "arg" and isinstance(marker, ast.Call):
            interface.is_open |= any(one.arg not in PLAIN_ARG_OPTIONS for one in marker.keywords)
            found += texts_in(aliases) if (aliases := keyword(marker, "aliases")) else ()
        else:
            interface.is_open |= name not in PLAIN_MARKERS and not isinstance(marker, ast.Constant)
    return found


def _keeps_its_class(field: Field) -> bool:
    """tyro takes a section's flags from the class of its default, which may be a subclass of the annotation's."""
    default = field.option("default_factory") or field.option("default") or field.default
    default = default.body if isinstance(default, ast.Lambda) else default
    if default is None or isinstance(default, ast.Constant):
        return True
    if isinstance(default, ast.Call):
        values = (*default.args, *(one.value for one in default.keywords))
        if not all(isinstance(value, ast.Constant) for value in values):
            return False
        default = default.func
    return field.place.record(default) is field.allowed.records[0]


def _may_rename(record: Record) -> bool:
    texts = (one.place.module.repository.text(one.place.module.path) for one in record.lineage)
    return any(re.search(r"Omit\w+Prefixes|prefix_name|aliases", text) for text in texts)
