"""Fire: a function's parameters as flags, and the members of a dictionary, class or module as subcommands."""

import ast
from collections.abc import Mapping
from functools import partial

from doctorial.checks.programs.interface import REST, Argument, Interface
from doctorial.checks.programs.tracing.tracer import HARMLESS_BASES, Library, Tracer
from doctorial.checks.programs.tracing.values import ANY, Arguments, Class, Function, Instance, Table, Value
from doctorial.python_trees import named_parameters

FLAG = Argument(0, 1)


def _spell(typed: str) -> str:
    return "--" + typed.lstrip("-").replace("-", "_")


def _read(component: Value, inherited: Mapping[str, Argument]) -> Interface:
    if isinstance(component, Function) and not component.is_wrapped and not component.wraps:
        return _function(component, inherited)
    if isinstance(component, Table) and not component.is_lost:
        return _group(component.values, inherited)
    of = component.of if isinstance(component, Instance) else component
    lineage = _lineage(of)
    members = {name: member for one in reversed(lineage) for name, member in one.members.items()}
    if not lineage or {"__call__", "__getattr__", "__new__"} & members.keys():
        return Interface(is_open=True)
    start = _read(members["__init__"], {}) if "__init__" in members and of is component else Interface()
    if start.is_open:
        return start
    # A method may be given the flags of `__init__`, and any attribute can be asked for as a subcommand is.
    attributes = {node.attr: ANY for one in lineage for node in ast.walk(one.node) if isinstance(node, ast.Attribute)}
    return _group(attributes | members, {**inherited, **start.flags})


def _lineage(of: Value) -> list[Class]:
    """A class and its bases, or nothing unless each is a plain class with at most one base."""
    if not isinstance(of, Class) or of.is_dataclass:
        return []
    bases = [base for base in of.bases if base not in HARMLESS_BASES]
    above = _lineage(bases[0]) if len(bases) == 1 else []
    return [of, *above] if above or not bases else []


def _function(function: Function, inherited: Mapping[str, Argument]) -> Interface:
    has_self = bool(function.owner and function.binding != "staticmethod")
    names = [one.arg for one, _, _ in named_parameters(function.node.args)][has_self:]
    flags = {f"--{name}": FLAG for name in names}
    unlisted = {f"--{spelling}": FLAG for name in names for spelling in (f"no{name}", name[0])}
    # What is left over goes to the function's result, which may be another function or an object.
    results = (node.value for node in ast.walk(function.node) if isinstance(node, ast.Return))
    may_go_on = any(isinstance(result, ast.Lambda) or getattr(result, "id", "") == "self" for result in results)
    is_open = bool(function.node.args.kwarg) or may_go_on or function.binding == "property"
    return Interface({**unlisted, **inherited, **flags}, is_open, spell=_spell, unlisted=unlisted.keys() - flags.keys())


def _group(members: Mapping[str, Value], inherited: Mapping[str, Argument]) -> Interface:
    commands = {
        spelling: partial(_read, member, inherited)
        for name, member in members.items()
        for spelling in (name.replace("_", "-"), name)
    }
    return Interface(dict(inherited), True, positionals=[] if commands else [REST], commands=commands, spell=_spell)


def _fire(tracer: Tracer, given: Arguments) -> Value:
    component = tracer.force(given.get("component", 0))
    if isinstance(component, Table):
        component.values = {name: tracer.force(value) for name, value in component.values.items()}

    def describe() -> Interface:
        if component is not None:
            return _read(component, {})
        found = _group(tracer.scope_of(tracer.program.module).names, {})
        found.has_other_commands = True  # the caller's own variables count too
        return found

    return tracer.parses(given.get("command", 1), describe)


CALLS: Library = {"fire.Fire": _fire}
