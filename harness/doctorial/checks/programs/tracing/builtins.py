"""The functions and methods of Python itself that programs use on the way to a parser."""

from collections.abc import Callable

from doctorial.checks.programs.tracing.values import (
    ANY,
    Arguments,
    Class,
    CommandLine,
    Function,
    Items,
    Native,
    Table,
    Value,
    items_of,
    lose,
    origins_of,
)

STRING_METHODS = frozenset({"replace", "lower", "upper", "strip", "lstrip", "rstrip"})
ONLY_LOOK = "print len isinstance hasattr str repr bool sys.exit exit shlex.join argcomplete.autocomplete"


def method_of(owner: Value, name: str) -> Value:
    """A method of a string, list or dictionary."""
    if isinstance(owner, str):
        return Native(lambda given: _string_method(owner, name, given))
    if isinstance(owner, Table) and not owner.is_lost and name in ("keys", "values", "items"):
        pairs: list[Value] = [Items([key, value]) for key, value in owner.values.items()]
        views: dict[str, list[Value]] = {"keys": [*owner.values], "values": [*owner.values.values()], "items": pairs}
        return Native(lambda _: Items(views[name], origins_of(owner)), owner)
    return lose(owner)


def _string_method(text: str, name: str, given: Arguments) -> Value:
    is_plain = all(isinstance(value, str) and len(value) < 10 for value in given.positional) and not given.named
    if name not in STRING_METHODS or not is_plain or given.has_more_positional or len(text) > 1000:
        return ANY
    try:
        return getattr(text, name)(*given.positional)
    except TypeError:
        return ANY


def _copy(given: Arguments) -> Value:
    if isinstance(words := given.get("iterable", 0), CommandLine):
        return words
    items = items_of(given.get("iterable", 0))
    return lose(*given.values) if items is None else Items(items, origins_of(*given.values))


def _reversed(given: Arguments) -> Value:
    items = items_of(given.get("sequence", 0))
    return lose(*given.values) if items is None else Items(items[::-1])


def _sorted(given: Arguments) -> Value:
    items = items_of(given.get("iterable", 0))
    if items is None or given.named or not all(isinstance(item, str) for item in items):
        return lose(*given.values)
    return Items(sorted(items, key=str), origins_of(*given.values))


def _dict(given: Arguments) -> Value:
    return lose(*given.values) if given.positional or given.has_more_named else Table(dict(given.named))


def _wraps(given: Arguments) -> Value:
    def decorate(decorated: Arguments) -> Value:
        wrapped, wrapper = given.get("wrapped", 0), decorated.get("wrapper", 0)
        if not (isinstance(wrapped, Function) and isinstance(wrapper, Function)):
            return lose(wrapped, wrapper)
        wrapper.name, wrapper.marks, wrapper.wraps = wrapped.name, wrapped.marks or wrapper.marks, wrapped
        wrapper.is_wrapped |= wrapped.is_wrapped
        return wrapper

    return Native(decorate)


def _dataclass(given: Arguments) -> Value:
    if isinstance(made := given.get("cls", 0), Class):
        made.is_dataclass = True
    return made if given.positional else Native(_dataclass)


def _binding(kind: str) -> Callable[[Arguments], Value]:
    def decorate(given: Arguments) -> Value:
        if isinstance(function := given.get("function", 0), Function):
            function.binding = kind
        return function

    return decorate


BUILTINS: dict[str, Callable[[Arguments], Value]] = {
    **dict.fromkeys(ONLY_LOOK.split(), lambda _: ANY),
    **dict.fromkeys(("list", "tuple", "set", "frozenset"), _copy),
    **{kind: _binding(kind) for kind in ("staticmethod", "classmethod", "property")},
    "reversed": _reversed,
    "sorted": _sorted,
    "dict": _dict,
    "dataclasses.dataclass": _dataclass,
    "functools.wraps": _wraps,
}
