"""From `[config.yml] key=value ...` to a checked schema."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import pydantic
import yaml
from pydantic.fields import FieldInfo

from trainer import files
from trainer.errors import InputError, nearest


class Schema(pydantic.BaseModel):
    """A group of keys. A field that is itself a Schema gives dotted keys, such as `rl.loss_algo`."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    def refuse_ignored(self, reason: str, *names: str) -> None:
        """For validators: fail if the user set any of these keys, which would have no effect."""
        for name in names:
            if name in self.model_fields_set:
                raise ValueError(f"{name} would be ignored {reason}. Remove it, or change that setting.")


SchemaT = TypeVar("SchemaT", bound=Schema)


class _Setting(NamedTuple):
    key: str
    value: str | None
    place: str  # "FILE:LINE: ", or empty for the command line


def keys(schema: type[Schema], prefix: str = "") -> dict[str, FieldInfo]:
    found = {}
    for name, field in schema.model_fields.items():
        if inspect.isclass(field.annotation) and issubclass(field.annotation, Schema):
            found.update(keys(field.annotation, f"{prefix}{name}."))
        else:
            found[prefix + name] = field
    return found


def meaning(schema: type[Schema], key: str) -> str:
    """The docstring below a key's field. pydantic would read the source for all of them, at every start."""
    name, _, rest = key.partition(".")
    if rest:
        return meaning(schema.model_fields[name].annotation, rest)  # type: ignore[arg-type]
    owner = next(base for base in schema.__mro__ if name in inspect.get_annotations(base))
    return _docstrings(owner).get(name, "")


@functools.cache
def _docstrings(owner: type) -> dict[str, str]:
    found = {}
    for statements in itertools.pairwise(cast(ast.ClassDef, ast.parse(inspect.getsource(owner)).body[0]).body):
        match statements:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found


def describe(schema: type[Schema]) -> str:
    lines = [inspect.getdoc(schema) or "", ""]
    for key, field in sorted(keys(schema).items()):
        default = " (required)" if field.is_required() else "" if field.default is None else f"={field.default}"
        lines += [f"  {key}{default}", f"      {meaning(schema, key)}"]
    return "\n".join(lines)


def load(schema: type[SchemaT], arguments: Sequence[str]) -> SchemaT:
    """Read the settings. The command line wins over the file. All faults of a kind are reported together."""
    settings: dict[str, _Setting] = {}
    if arguments and "=" not in arguments[0] and arguments[0].lower().endswith((".yml", ".yaml")):
        settings = _by_key(_from_file(arguments[0]))
        arguments = arguments[1:]
    settings |= _by_key(map(_from_argument, arguments))

    known = keys(schema)
    if unknown := [setting for setting in settings.values() if setting.key not in known]:
        raise InputError(
            "\n".join(f"{s.place}unknown key '{s.key}'. Did you mean '{nearest(s.key, known)}'?" for s in unknown)
            + " (--help lists the keys.)"
        )
    nested: dict[str, Any] = {}
    for key, value, _ in settings.values():
        *groups, name = key.split(".")
        target = nested
        for group in groups:
            target = target.setdefault(group, {})
        # null leaves a key unset, unless that would turn it into a default that the user did not mean.
        if value is not None or known[key].default is not None:
            target[name] = value
    try:
        return schema.model_validate(nested)
    except pydantic.ValidationError as error:
        raise InputError("\n".join(_explain(dict(fault), settings, schema) for fault in error.errors())) from None


def _explain(fault: dict[str, Any], settings: dict[str, _Setting], schema: type[Schema]) -> str:
    key, known = ".".join(map(str, fault["loc"])), keys(schema)
    if fault["type"] == "missing":
        # A group of which no key is set is missing as a whole.
        names = [name for name, field in known.items() if f"{name}.".startswith(f"{key}.") and field.is_required()]
        return "\n".join(f"{name} is not set. Add {name}=...: {meaning(schema, name)}" for name in names)
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".") + "."
    if key not in settings:
        return f"{key}: {message}" if key in known else message
    if settings[key].value is None:
        return f"{settings[key].place}{key} has no value. Give it one, or remove the line."
    if settings[key].value == "":
        return f"{settings[key].place}{key} is empty. Give it a value; if that is a shell variable, set it first."
    return f"{settings[key].place}{key}={settings[key].value}: {message}"


def _by_key(settings: Iterator[_Setting]) -> dict[str, _Setting]:
    found: dict[str, _Setting] = {}
    for setting in settings:
        if found.setdefault(setting.key, setting).value != setting.value:
            raise InputError(f"{setting.place}{setting.key} is set twice, to different values. Keep one.")
    return found


def _from_argument(argument: str) -> _Setting:
    key, equals, value = argument.partition("=")
    if not key or not equals:
        raise InputError(
            f"expected key=value, but got {argument!r}. Put no space around '=', quote a value that has spaces, "
            "and give a .yml file first."
        )
    return _Setting(key, value, "")


def _from_file(name: str) -> Iterator[_Setting]:
    text = files.read_text(files.locate(name))
    try:
        # Nodes keep their lines, and leave values as text for the schema to read, as on the command line.
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise InputError(f"{name}:{line + 1}: not valid YAML ({problem}). Write one `key: value` a line.") from None
    if root is not None:
        yield from _from_node(root, name, ())


def _from_node(node: yaml.Node, name: str, groups: tuple[str, ...]) -> Iterator[_Setting]:
    if not isinstance(node, yaml.MappingNode) or len(groups) > 4:  # an alias can make a mapping hold itself
        raise InputError(f"{name}:{node.start_mark.line + 1}: expected `key: value` lines.")
    for key, value in node.value:
        path, place = (*groups, str(key.value)), f"{name}:{key.start_mark.line + 1}: "
        if isinstance(value, yaml.MappingNode):
            yield from _from_node(value, name, path)
        elif isinstance(value, yaml.ScalarNode):
            yield _Setting(".".join(path), None if value.tag.endswith(":null") else value.value, place)
        elif all(isinstance(item, yaml.ScalarNode) for item in value.value):
            yield _Setting(".".join(path), ",".join(item.value for item in value.value), place)
        else:
            raise InputError(f"{place}{'.'.join(path)} holds a nested list. Give it one value, or a plain list.")
