"""The effects of statements. Where a condition is not known, every branch is followed."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from doctorial.checks.programs.tracing.expressions import evaluate, truth
from doctorial.checks.programs.tracing.values import (
    ANY,
    Arguments,
    Class,
    Function,
    Instance,
    Scope,
    Table,
    Value,
    either,
    items_of,
    lose,
)
from doctorial.python_trees import bound_names, flattened

if TYPE_CHECKING:
    from doctorial.checks.programs.tracing.tracer import Tracer

ONLY_SHOWN = ("description", "epilog", "usage", "prog", "completer", "title")


@dataclass
class Frame:
    """One pass through the body of a module, class or function."""

    tracer: Tracer
    scope: Scope
    results: list[Value] = field(default_factory=list)

    def run(self, statements: Sequence[ast.stmt]) -> bool:
        """Whether they surely end the function."""
        for statement in statements:
            if isinstance(statement, ast.Break | ast.Continue):
                self.tracer.may_have_left = True
                break
            if self.statement(statement):
                return True
        return False

    def statement(self, node: ast.stmt) -> bool:
        self.tracer.count_step()
        match node:
            case ast.Return():
                self.results.append(self.value(node.value) if node.value else None)
                self.tracer.may_have_left = True
                return True
            case ast.Raise():
                self.value(node.exc or ast.Constant(None))
                return True
            case ast.If():
                is_true = truth(self.value(node.test))
                if is_true is None:
                    return self.one_of(node.body, node.orelse)
                return self.run(node.body if is_true else node.orelse)
            case ast.With():
                for item in node.items:
                    self.assign(item.optional_vars, lose(self.value(item.context_expr)))
                return self.run(node.body)
            case ast.Try():
                self.attempt(node)
            case ast.For() | ast.While():
                return self.loop(node)
            case _:
                self.simple(node)
        return False

    def simple(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr():
                self.value(node.value)
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target, value)
            case ast.AnnAssign():
                if node.value:
                    self.assign(node.target, self.value(node.value))
            case ast.AugAssign():
                self.assign(node.target, lose(self.value(node.target), self.value(node.value)))
            case ast.Import() | ast.ImportFrom():
                self.scope.names |= self.tracer.imports(node, self.scope.module)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.define(node, Function(node, self.scope, node.name))
            case ast.ClassDef():
                self.define(node, self.new_class(node))
            case ast.Global() | ast.Nonlocal():
                self.scope.shared.update(node.names)
            case _:
                self.not_understood(node)

    def not_understood(self, node: ast.stmt) -> None:
        for child in ast.walk(node):
            if isinstance(child, ast.Name | ast.Attribute):
                lose(self.value(child))
        self.forget(node)

    def value(self, node: ast.expr) -> Value:
        return evaluate(self.tracer, node, self.scope)

    def one_of(self, *branches: Sequence[ast.stmt]) -> bool:
        before, ends = self.scope.names, []
        with self.tracer.branch():
            for branch in branches:
                self.scope.names = dict(before)
                if not self.run(branch):
                    ends.append(self.scope.names)
        self.scope.names = ends[0] if ends else before
        for name, value in (pair for names in ends[1:] for pair in names.items()):
            self.scope.names[name] = either(self.scope.names.get(name, value), value)
        return not ends

    def attempt(self, node: ast.Try) -> None:
        self.tracer.may_have_left |= bool(node.handlers)
        before = dict(self.scope.names)
        self.run([*node.body, *node.orelse])
        for name, value in before.items() if node.handlers else ():  # an exception may have come before it changed
            self.scope.names[name] = either(value, self.scope.names[name])
        self.one_of([], *(handler.body for handler in node.handlers))
        self.run(node.finalbody)

    def loop(self, node: ast.For | ast.While) -> bool:
        source = self.value(node.iter if isinstance(node, ast.For) else node.test)
        items = items_of(source)
        is_plain = not any(isinstance(inner, ast.Break) for inner in flattened(node.body))
        if isinstance(node, ast.For) and items is not None and is_plain:
            for item in items:
                self.assign(node.target, item)
                if self.run(node.body):
                    return True
            return self.run(node.orelse)
        lose(source)
        self.forget(node)
        self.one_of([*node.body, *node.orelse], node.orelse)
        return False

    def forget(self, node: ast.stmt) -> None:
        """Give up on the names that a statement binds, at any depth."""
        for inner in flattened([node]):
            for name in bound_names(ast.Assign([inner.target], inner.value) if type(inner) is ast.AugAssign else inner):
                self.scope.names[name] = lose(self.scope.names.get(name))

    def assign(self, target: ast.expr | None, value: Value) -> None:
        match target:
            case ast.Name() if target.id in self.scope.shared:
                holder = self.scope.holder(target.id) or list(self.scope.chain())[-1]
                self.store(holder.names, target.id, value)
            case ast.Name():
                self.scope.names[target.id] = value
            case ast.Tuple() | ast.List():
                items = items_of(value)
                if items is None or len(items) != len(target.elts):
                    items = [lose(value)] * len(target.elts)
                for inner, item in zip(target.elts, items, strict=True):
                    self.assign(inner, item)
            case ast.Starred():
                self.assign(target.value, lose(value))
            case ast.Attribute():
                owner = self.value(target.value)
                if isinstance(owner, Instance) and not owner.is_lost and not owner.base:
                    self.store(owner.attributes, target.attr, value)
                elif target.attr not in (*ONLY_SHOWN, *getattr(owner, "harmless_settings", ())):
                    lose(owner, value, self.tracer.attribute(owner, target.attr))
            case ast.Subscript():
                owner, key = self.value(target.value), self.value(target.slice)
                if isinstance(owner, Table) and not owner.is_lost and isinstance(key, str):
                    owner.values[key] = lose(owner.values.get(key), value) if self.tracer.branches else value
                else:
                    lose(owner, value)

    def store(self, values: dict[str, Value], name: str, value: Value) -> None:
        """Set something that outlives the branch, which may not be taken."""
        values[name] = either(values.get(name, value), value) if self.tracer.branches else value

    def new_class(self, node: ast.ClassDef) -> Class:
        body = Scope(self.scope.module, self.scope)
        Frame(self.tracer, body).run(node.body)
        made = Class(node, self.scope, [self.value(base) for base in node.bases], body.names)
        for member in body.names.values():
            if isinstance(member, Function) and member.scope is body:
                member.owner, member.scope = made, self.scope
        return made

    def define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, value: Value) -> None:
        for decorator in reversed(node.decorator_list):
            decorated = self.tracer.call(self.value(decorator), Arguments([value]))
            if decorated is ANY and isinstance(value, Function):  # a call to it is still taken to reach its body
                value.is_wrapped = True
            else:
                value = decorated
        self.scope.names[node.name] = value
