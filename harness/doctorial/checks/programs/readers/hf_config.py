"""Transformers' HfArgumentParser, and classes made from it: each field of its dataclasses is a flag."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from doctorial.checks.programs.config_sites import Code, Handling, SourceFiles, code_of, reached
from doctorial.checks.programs.fields import EMPTY_BASES, Field, Place, Record, assigned_value
from doctorial.checks.programs.interface import UNKNOWN, Argument, Interface, Program
from doctorial.checks.programs.readers.hf_training_arguments import LIBRARY_FIELDS
from doctorial.python_trees import keyword, last_name, text_of, texts_in

# A parser that is given arguments by position, as argparse's hardly ever is.
CUE = re.compile(r"HfArgumentParser|Parser\w*\(\s*(?:#.*\s*)?[(\[A-Za-z_](?![\w\s]*=)")
PARSER = re.compile(r"transformers\.(?:hf_argparser\.)?HfArgumentParser|trl\.(?:\w+\.)*TrlParser")
PLAIN_OPTIONS = {"dataclass_types", "prog", "description", "usage", "epilog", "allow_abbrev", "formatter_class"}
STRICT_METHODS = {"parse_args_into_dataclasses", "parse_args", "parse_args_and_config"}
FLAG_MAKERS = {"_parse_dataclass_field", "_add_dataclass_arguments"}
OTHER_METHODS = {"parse_json_file", "parse_yaml_file", "parse_dict", "add_argument", "set_defaults", "print_help"}


def read(program: Program) -> Interface | None:
    if not CUE.search(program.module.repository.text(program.module.path)):
        return None
    codes = reached(program, CUE)
    sites = [(code, call) for code in codes for call in code.calls if _is_parser(code.place, call.func)]
    if not sites:
        return None
    code, call = sites[0]
    classes = _listed(code.place, keyword(call, "dataclass_types", 0))
    if len(sites) > 1 or not classes or any(one.arg not in PLAIN_OPTIONS for one in call.keywords):
        return Interface(is_open=True)
    interface = Interface(abbreviates=True)
    for place, named in classes:
        _add_class(interface, place, named)
    subclass = code.place.record(call.func)
    methods = [
        code_of(record.place.inside(record.node), method)
        for record in (subclass.lineage if subclass else ())
        for method in record.node.body
        if isinstance(method, ast.FunctionDef) and not _is_copy(record)
    ]
    users = [one for one in codes if one.reads_argv or _mentions(one, code, call)]
    handling = Handling().read([*methods, *users])
    if handling.is_unknown or any(map(_adds_any_flag, [*methods, *users])):
        return Interface(is_open=True)
    interface.flags |= {flag: UNKNOWN for flag in handling.flags if flag not in interface.flags}
    bases = subclass.outside_bases if subclass else {code.place.outside_name(call.func)}
    if any(name.endswith("TrlParser") for name in bases):  # the subclass in the trl library reads a file of defaults
        interface.flags["--config"] = UNKNOWN
    interface.is_open |= not _is_strict(codes, code, call, methods)
    # A first word that is no flag is a file of settings, or a subcommand, and other code reads what follows it.
    return Interface(
        sources=SourceFiles(
            [*codes, *methods], lambda: filter(None, (place.record(named) for place, named in classes))
        ),
        for_words=lambda words: interface if not words or words[0].startswith("-") else Interface(is_open=True),
    )


def _is_parser(place: Place, named: ast.expr) -> bool:
    if "Parser" not in last_name(named):
        return False
    record = place.record(named)
    if record and any(map(_is_copy, record.lineage)):
        return True
    return any(map(PARSER.fullmatch, record.outside_bases if record else [place.outside_name(named)]))


def _is_copy(record: Record) -> bool:
    """Whether it is the library's class, copied into the project."""
    methods = {one.name for one in record.node.body if isinstance(one, ast.FunctionDef)}
    return record.node.name == "HfArgumentParser" and "parse_args_into_dataclasses" in methods and not record.bases


def _adds_any_flag(code: Code) -> bool:
    adding = (call for call in code.calls if last_name(call.func) == "add_argument")
    is_own_way = code.function is not None and code.function.name in FLAG_MAKERS
    return is_own_way or not all(text_of(name) for call in adding for name in call.args)


def _listed(place: Place, classes: ast.expr | None) -> list[tuple[Place, ast.expr]]:
    if classes:
        meaning, home = place.resolve(classes)
        if isinstance(value := assigned_value(meaning), ast.Tuple):  # a list may have grown since
            place, classes = home, value
    items = classes.elts if isinstance(classes, ast.Tuple | ast.List) else filter(None, [classes])
    return [(place, item) for item in items]


def _add_class(interface: Interface, place: Place, named: ast.expr) -> None:
    record: Record | None = place.record(named)
    for base in record.outside_bases - EMPTY_BASES if record else [place.outside_name(named)]:
        names = LIBRARY_FIELDS.get(base.rpartition(".")[2], ()) if base.startswith("transformers.") else ()
        interface.is_open |= not names
        for name in names:
            interface.flags |= {flag: UNKNOWN for flag in _spellings(name, f"no_{name}") if flag not in interface.flags}
    for name, declared in record.fields.items() if record else ():
        field, allowed = declared[0], declared[0].allowed
        choices = allowed.choices(names=False, values=True) if len(declared) == 1 else None
        is_single = len(allowed.enums) + bool(allowed.literals) == 1
        argument = Argument(choices=choices) if choices and is_single else _by_metadata(field)
        interface.flags |= dict.fromkeys([*_spellings(name), *_aliases(interface, field)], argument)
        if "bool" in allowed.scalars or allowed.has_unknown:
            interface.flags |= {flag: UNKNOWN for flag in _spellings(f"no_{name}") if flag not in interface.flags}


def _spellings(*names: str) -> list[str]:
    return [f"--{spelt}" for name in names for spelt in (name, name.replace("_", "-"))]


def _metadata(field: Field, name: str) -> ast.expr | None:
    metadata = field.option("metadata")
    if not isinstance(metadata, ast.Dict):
        return None
    entries = zip(metadata.keys, metadata.values, strict=True)
    return next((value for key, value in entries if isinstance(key, ast.Constant) and key.value == name), None)


def _by_metadata(field: Field) -> Argument:
    """A field's metadata goes to argparse, so it may list the choices."""
    listed, allowed = _metadata(field, "choices"), field.allowed
    if not isinstance(listed, ast.List | ast.Tuple) or allowed.scalars != {"str"} or allowed.has_sequence:
        return UNKNOWN
    is_plain = all(isinstance(item, ast.Constant) for item in listed.elts)
    return Argument(choices=set(texts_in(listed))) if is_plain else UNKNOWN


def _aliases(interface: Interface, field: Field) -> list[str]:
    aliases = field.option("aliases") or _metadata(field, "aliases")
    interface.is_open |= any(isinstance(node, ast.Name) for node in ast.walk(aliases)) if aliases else False
    return list(texts_in(aliases)) if aliases else []


def _mentions(code: Code, maker: Code, call: ast.Call) -> set[ast.AST]:
    """The expressions that stand for the parser: its making, a call to the function that makes it, and variables."""
    makes = {one for one in code.calls if one is call}
    if code is not maker and maker.function:
        parsers = _mentions(maker, maker, call)
        if any(isinstance(node, ast.Return) and node.value in parsers for node in maker.nodes):
            makes |= {one for one in code.calls if last_name(one.func) == maker.function.name}
    assigned = [node.targets[0] for node in code.nodes if isinstance(node, ast.Assign) and node.value in makes]
    names = {target.id for target in assigned if isinstance(target, ast.Name)}
    if code is not maker and not maker.function and code.place.module is maker.place.module:  # a global
        names |= {node.id for node in _mentions(maker, maker, call) if isinstance(node, ast.Name)}
    return {*makes, *(node for node in code.nodes if isinstance(node, ast.Name) and node.id in names)}


def _is_strict(codes: Sequence[Code], maker: Code, call: ast.Call, methods: Sequence[Code]) -> bool:
    """Whether the parser gets the command line, refuses what it does not know, and is handed to no other code."""
    own = {method.function.name for method in methods if method.function}
    used = []
    for code in codes:
        mine = _mentions(code, maker, call)
        for node in code.nodes:
            match node:
                case ast.Call(func=ast.Attribute(value=owner, attr=method)) if owner in mine:
                    used.append((method, node))
                    mine.remove(owner)
                case ast.Return(value=value) if value and code is maker:
                    mine.discard(value)
                case ast.Assign(targets=[ast.Name() as target], value=ast.Call() as value):
                    mine -= {target, value}
        if mine:
            return False
    parsing = [node for method, node in used if method not in OTHER_METHODS]
    if not parsing or any(method not in STRICT_METHODS | OTHER_METHODS | own for method, _ in used):
        return False
    is_given_more = any(
        node.args or any(one.arg not in ("fail_with_unknown_args", "allow_extra_keys") for one in node.keywords)
        for node in parsing
    )
    inner = (keyword(one, "return_remaining_strings", 1) for method in methods for one in method.calls if _parses(one))
    return not is_given_more and not any(isinstance(value, ast.Constant) and value.value for value in inner)


def _parses(call: ast.Call) -> bool:
    return getattr(call.func, "attr", "") in STRICT_METHODS
