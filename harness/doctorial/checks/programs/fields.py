"""The fields of a project's classes, and what their annotations allow."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from doctorial.checks.programs.modules import Definition, Meaning, Module, Outside, member
from doctorial.python_trees import (
    bound_names,
    flattened,
    keyword,
    named_parameters,
    parameter_names,
    parse_expression,
    text_of,
)

Scope = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
DEEPEST_TYPE = 24
MOST_PARTS = 500
TYPING = ("typing.", "typing_extensions.", "collections.abc.", "builtins.")
SCALARS = {"int", "float", "str", "bool", "bytes", "pathlib.Path", "os.PathLike"}
SEQUENCES = {"list", "List", "tuple", "Tuple", "set", "Set", "frozenset", "FrozenSet", "Sequence"}
MAPPINGS = {"dict", "Dict", "Mapping", "MutableMapping"}
ENUMS = {"enum.Enum", "enum.StrEnum", "enum.IntEnum"}
MODELS = {"pydantic.BaseModel", "pydantic.main.BaseModel", "pydantic_settings.BaseSettings"}
# These bring no field with them.
EMPTY_BASES = {"object", "abc.ABC", "Generic", "Protocol", "NamedTuple", "TypedDict", *MODELS}


class Place(NamedTuple):
    """Where an expression is written: a module, and the classes and functions around it, outermost first."""

    module: Module
    scopes: tuple[Scope, ...] = ()

    def resolve(self, expression: ast.expr) -> tuple[Meaning, Place]:
        """What a name stands for, and where that is written. A name that is given several values has no meaning."""
        if isinstance(expression, ast.Attribute):
            owner, home = self.resolve(expression.value)
            if isinstance(owner, Definition) and isinstance(owner.node, ast.ClassDef):
                inner = home.inside(owner.node)
                return inner._local(expression.attr) or (None, self)
            return self._global(member(owner, expression.attr), expression.attr)
        if not isinstance(expression, ast.Name):
            return None, self
        for depth in range(len(self.scopes), 0, -1):
            if found := Place(self.module, self.scopes[:depth])._local(expression.id):
                return found
        if expression.id in SCALARS | SEQUENCES | MAPPINGS | {"object"} and not self.module.bindings.get(expression.id):
            return self.module.lookup(expression.id) or Outside(expression.id), self
        return self._global(self.module.lookup(expression.id), expression.id)

    def outside_name(self, expression: ast.expr) -> str:
        """The full name of something that is imported from outside, but just `Optional` for `typing.Optional`."""
        meaning, _ = self.resolve(expression)
        name = meaning.name if isinstance(meaning, Outside) else ""
        return name.rpartition(".")[2] if name.startswith(TYPING) else name

    def record(self, expression: ast.expr) -> Record | None:
        """The class of the repository that an expression names."""
        meaning, home = self.resolve(expression.value if isinstance(expression, ast.Subscript) else expression)
        node = meaning.node if isinstance(meaning, Definition) else None
        return record_of(home, node) if isinstance(node, ast.ClassDef) else None

    def inside(self, scope: Scope) -> Place:
        return Place(self.module, (*self.scopes, scope))

    def _local(self, name: str) -> tuple[Meaning, Place] | None:
        scope, memo = self.scopes[-1], self.module.repository.memo
        if ("locals", scope) not in memo:
            names = memo["locals", scope] = {}
            for statement in flattened(scope.body):
                # In a class, `path: Path = None` declares a field, and hides no type.
                if not (isinstance(scope, ast.ClassDef) and isinstance(statement, ast.AnnAssign)):
                    for bound in bound_names(statement):
                        names.setdefault(bound, []).append(statement)
        statements = memo["locals", scope].get(name, ())
        if len(statements) > 1 or (not isinstance(scope, ast.ClassDef) and name in parameter_names(scope)):
            return None, self
        if statements and isinstance(statements[0], ast.Import | ast.ImportFrom):
            return self._global(self.module.meaning(statements[0], name), name)
        return (Definition(self.module, statements[0]), self) if statements else None

    def _global(self, meaning: Meaning, name: str) -> tuple[Meaning, Place]:
        if not isinstance(meaning, Definition):
            return meaning, self
        is_rebound = len(meaning.module.bindings.get(name, ())) > 1
        return (None if is_rebound else meaning), Place(meaning.module)


@dataclass
class Allowed:
    """What an annotation allows: any one of these."""

    records: list[Record] = field(default_factory=list)
    enums: list[Record] = field(default_factory=list)
    literals: list[object] = field(default_factory=list)
    scalars: set[str] = field(default_factory=set)
    has_none: bool = False
    has_sequence: bool = False
    has_mapping: bool = False
    has_unknown: bool = False
    markers: list[tuple[Place, ast.expr]] = field(default_factory=list)  # what `Annotated` adds
    parts: int = 0  # how many were read, since aliases that name each other never end

    @property
    def is_closed(self) -> bool:
        """Whether only the literals, the enums' members and None will do, and those are all known."""
        has_others = self.records or self.scalars or self.has_sequence or self.has_mapping or self.has_unknown
        is_text = all(isinstance(one, str) for one in self.literals) and all(one.members for one in self.enums)
        return bool(self.literals or self.enums) and is_text and not has_others

    def choices(self, *, names: bool, values: bool) -> set[str] | None:
        """The text of what is allowed, with the enums' `names`, `values` or both. None if that is not a known list."""
        members = [item for enum in self.enums for item in enum.members.items()]
        if not self.is_closed or (values and any(value is None for _, value in members)):
            return None
        spellings = (text for name, value in members for text in (name,) * names + (value,) * values)
        return {*map(str, self.literals), *map(str, spellings)}

    def add(self, place: Place, annotation: ast.expr, depth: int = 0) -> Allowed:
        self.parts += 1
        if depth > DEEPEST_TYPE or self.parts > MOST_PARTS:
            self.has_unknown = True
        elif isinstance(annotation, ast.BinOp) and isinstance(annotation.op, ast.BitOr):
            self.add(place, annotation.left, depth + 1).add(place, annotation.right, depth + 1)
        elif isinstance(annotation, ast.Constant) and annotation.value is None:
            self.has_none = True
        elif isinstance(annotation, ast.Constant):
            self.add(place, parse_expression(str(annotation.value)), depth + 1)
        elif isinstance(annotation, ast.Subscript):
            self._add_generic(place, annotation, depth + 1)
        else:
            self._add_named(place, annotation, depth + 1)
        return self

    def _add_generic(self, place: Place, annotation: ast.Subscript, depth: int) -> None:
        name = place.outside_name(annotation.value)
        items = annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]
        if name == "Literal":
            values = [item.value for item in items if isinstance(item, ast.Constant)]
            self.literals += [value for value in values if value is not None]
            self.has_none |= None in values
            self.has_unknown |= len(values) < len(items)
        elif name in ("Optional", "Union", "Final", "Required", "NotRequired", "dataclasses.InitVar"):
            self.has_none |= name == "Optional"
            for item in items:
                self.add(place, item, depth)
        elif items and (name == "Annotated" or name.startswith("tyro.conf.")):
            self.markers += [(place, marker) for marker in (items[1:] if name == "Annotated" else [annotation.value])]
            self.add(place, items[0], depth)
        else:
            self._add_named(place, annotation.value, depth)

    def _add_named(self, place: Place, annotation: ast.expr, depth: int) -> None:
        meaning, home = place.resolve(annotation)
        name = place.outside_name(annotation)
        if record := place.record(annotation):
            (self.enums if record.outside_bases & ENUMS else self.records).append(record)
        elif value := assigned_value(meaning):
            self.add(home, value, depth)
        elif name in SCALARS:
            self.scalars.add(name)
        else:
            self.has_sequence |= name in SEQUENCES
            self.has_mapping |= name in MAPPINGS
            self.has_unknown |= name not in SEQUENCES | MAPPINGS


@dataclass(eq=False)
class Field:
    name: str
    place: Place
    annotation: ast.expr | None
    default: ast.expr | None

    @cached_property
    def allowed(self) -> Allowed:
        return Allowed().add(self.place, self.annotation) if self.annotation else Allowed(has_unknown=True)

    def option(self, name: str) -> ast.expr | None:
        """A keyword argument of the `field(...)` that describes it."""
        return keyword(self.default, name) if isinstance(self.default, ast.Call) else None


@dataclass(eq=False)
class Record:
    """A class."""

    place: Place
    node: ast.ClassDef

    @cached_property
    def lineage(self) -> list[Record]:
        """This class, and those of the repository that it inherits from."""
        found = [self]
        for record in found:
            found += [base for base in dict.fromkeys(record.bases) if base not in found]
        return found

    @cached_property
    def bases(self) -> list[Record]:
        return [base for base in map(self.place.record, self.node.bases) if base]

    @cached_property
    def outside_bases(self) -> set[str]:
        """The names of its other ancestors, with an empty one for any that cannot be followed."""
        return {
            record.place.outside_name(base.value if isinstance(base, ast.Subscript) else base)
            for record in self.lineage
            for base in record.node.bases
            if not record.place.record(base)
        }

    @cached_property
    def decorators(self) -> set[str]:
        """The names of its decorators and its ancestors', with an empty one for any of the repository's."""
        return {
            record.place.outside_name(one.func if isinstance(one, ast.Call) else one)
            for record in self.lineage
            for one in record.node.decorator_list
        }

    @property
    def is_complete(self) -> bool:
        """Whether `fields` has them all."""
        return self.outside_bases <= EMPTY_BASES

    @cached_property
    def own_fields(self) -> dict[str, Field]:
        inside = self.place.inside(self.node)
        return {
            one.target.id: Field(one.target.id, inside, one.annotation, one.value)
            for one in flattened(self.node.body)
            if isinstance(one, ast.AnnAssign) and isinstance(one.target, ast.Name)
        }

    @cached_property
    def fields(self) -> dict[str, list[Field]]:
        """Each field, with more than one declaration if bases that do not inherit from each other both have it."""
        owners: dict[str, list[Record]] = {}
        for record in self.lineage:
            for name in record.own_fields:
                owners.setdefault(name, []).append(record)
        return {
            name: [
                one.own_fields[name]
                for one in records
                if not any(other is not one and one in other.lineage for other in records)
            ]
            for name, records in owners.items()
        }

    @cached_property
    def members(self) -> dict[str, str | None]:
        """An enum's names, with their values where those are plain text. Empty if it may take other values too."""
        found: dict[str, str | None] = {}
        for statement in (one for record in self.lineage for one in record.node.body):
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                found |= dict.fromkeys(bound_names(statement), text_of(statement.value))
            elif isinstance(statement, ast.FunctionDef):
                if statement.name in ("_missing_", "__new__") or "pydantic" in statement.name:
                    return {}
            elif not isinstance(statement, ast.Expr | ast.Pass):
                return {}
        has_metaclass = any(record.node.keywords for record in self.lineage)
        return found if self.outside_bases <= {*ENUMS, "str", "int"} and not has_metaclass else {}


def record_of(place: Place, node: ast.ClassDef) -> Record:
    record: Record = place.module.repository.memo.setdefault(("record", node), Record(place, node))
    return record


def parameters(place: Place, function: ast.FunctionDef) -> Iterator[Field]:
    for argument, _, default in named_parameters(function.args):
        yield Field(argument.arg, place, argument.annotation, default)


def assigned_value(meaning: Meaning) -> ast.expr | None:
    """The right side of `name = ...`."""
    match meaning:
        case Definition(node=ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=value)):
            return value
    return None
