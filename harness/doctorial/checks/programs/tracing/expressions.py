"""The values of expressions."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from doctorial.checks.programs.modules import Outside
from doctorial.checks.programs.tracing.values import (
    ANY,
    CONSTANT,
    Arguments,
    CommandLine,
    Function,
    Items,
    Scope,
    Subscripted,
    Super,
    Table,
    Tracked,
    Value,
    either,
    items_of,
    lose,
    origins_of,
)

if TYPE_CHECKING:
    from doctorial.checks.programs.tracing.tracer import Tracer

LONGEST = 1000  # of a string or list that is added up


def evaluate(tracer: Tracer, node: ast.expr, scope: Scope) -> Value:
    tracer.count_step()
    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return tracer.lookup(node.id, scope)
        case ast.Attribute():
            return tracer.attribute(evaluate(tracer, node.value, scope), node.attr)
        case ast.Call(func=ast.Name(id="super")) if scope.method_of:
            return Super(*scope.method_of)
        case ast.Call():
            callee = evaluate(tracer, node.func, scope)
            return tracer.call(callee, _arguments(tracer, node.args, node.keywords, scope))
        case ast.Lambda():
            return Function(node, scope, "<lambda>")
        case ast.List() | ast.Tuple() | ast.Set():
            given = _arguments(tracer, node.elts, [], scope)
            return lose(*given.values) if given.has_more_positional else Items(given.positional)
        case ast.Dict():
            return _dictionary(tracer, node, scope)
        case ast.Subscript():
            return _subscript(tracer, node, scope)
        case _:
            return _operation(tracer, node, scope)


def truth(value: Value) -> bool | None:
    return bool(value) if isinstance(value, CONSTANT) else None


def _operation(tracer: Tracer, node: ast.expr, scope: Scope) -> Value:
    match node:
        case ast.JoinedStr():
            parts = [evaluate(tracer, part, scope) for part in node.values]
            texts = [part for part in parts if isinstance(part, str) and len(part) < LONGEST]
            return "".join(texts) if len(texts) == len(parts) else ANY
        case ast.FormattedValue():
            value = evaluate(tracer, node.value, scope)
            return value if isinstance(value, str) and node.conversion < 0 and not node.format_spec else ANY
        case ast.BinOp():
            return _binary(node.op, evaluate(tracer, node.left, scope), evaluate(tracer, node.right, scope))
        case ast.Compare(ops=[operator], comparators=[right]):
            return _compare(operator, evaluate(tracer, node.left, scope), evaluate(tracer, right, scope))
        case ast.UnaryOp(op=ast.Not()):
            is_true = truth(evaluate(tracer, node.operand, scope))
            return ANY if is_true is None else not is_true
        case ast.BoolOp():
            return _first_that_decides(tracer, node.values, isinstance(node.op, ast.Or), scope)
        case ast.IfExp():
            is_true = truth(evaluate(tracer, node.test, scope))
            if is_true is not None:
                return evaluate(tracer, node.body if is_true else node.orelse, scope)
            with tracer.branch():
                return either(evaluate(tracer, node.body, scope), evaluate(tracer, node.orelse, scope))
        case ast.NamedExpr():
            scope.names[node.target.id] = lose(scope.names.get(node.target.id), evaluate(tracer, node.value, scope))
            return ANY
        case _:
            return _not_understood(tracer, node, scope)


def _not_understood(tracer: Tracer, node: ast.AST, scope: Scope) -> Value:
    if loops := getattr(node, "generators", ()):  # a comprehension has names of its own
        names = (one.id for loop in loops for one in ast.walk(loop.target) if isinstance(one, ast.Name))
        scope = Scope(scope.module, scope, dict.fromkeys(names, ANY))
    with tracer.branch():
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                lose(evaluate(tracer, child, scope))
            else:
                _not_understood(tracer, child, scope)
    return ANY


def _arguments(tracer: Tracer, positional: list[ast.expr], named: list[ast.keyword], scope: Scope) -> Arguments:
    given = Arguments()
    for node in positional:
        value = evaluate(tracer, node.value if isinstance(node, ast.Starred) else node, scope)
        values = items_of(value) if isinstance(node, ast.Starred) else [value]
        if values is None or given.has_more_positional or len(given.positional) > LONGEST:
            given.has_more_positional = True
            lose(value)
        else:
            given.positional += values
    for keyword in named:
        value = evaluate(tracer, keyword.value, scope)
        if keyword.arg:
            given.named[keyword.arg] = value
        elif isinstance(value, Table) and not value.is_lost:
            given.named |= value.values
        else:
            given.has_more_named = True
            lose(value)
    return given


def _dictionary(tracer: Tracer, node: ast.Dict, scope: Scope) -> Value:
    keys = [evaluate(tracer, key, scope) if key else ANY for key in node.keys]
    values = [evaluate(tracer, value, scope) for value in node.values]
    if all(isinstance(key, str) for key in keys):
        return Table(dict(zip(map(str, keys), values, strict=True)))
    return lose(*keys, *values)


def _subscript(tracer: Tracer, node: ast.Subscript, scope: Scope) -> Value:
    owner = evaluate(tracer, node.value, scope)
    match owner, node.slice:
        case CommandLine(start=0, is_lost=False), ast.Slice(lower=ast.Constant(value=1), upper=None, step=None):
            return CommandLine(1, tracer.command_line)
        case CommandLine(start=0), ast.Constant(value=0):
            return ANY
    key = evaluate(tracer, node.slice, scope)
    if isinstance(owner, Outside):
        return Subscripted(owner.name, items_of(key) or [] if isinstance(node.slice, ast.Tuple) else [key])
    if isinstance(owner, Table) and not owner.is_lost and isinstance(key, str):
        return owner.values.get(key, ANY)
    if isinstance(key, int) and 0 <= key < len(items := items_of(owner) or ()) and isinstance(owner, Items):
        return items[key]
    return lose(owner, key)


def _binary(operator: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(operator, ast.Add):
        if isinstance(left, str) and isinstance(right, str) and len(left) + len(right) < LONGEST:
            return left + right
        first, second = items_of(left), items_of(right)
        if first is not None and second is not None and len(first) + len(second) < LONGEST:
            return Items(first + second, origins_of(left, right))
    if isinstance(operator, ast.BitOr) and right is None:
        return Subscripted("typing.Optional", [left])
    return lose(left, right)


def _compare(operator: ast.cmpop, left: Value, right: Value) -> Value:
    is_test = isinstance(operator, ast.Eq | ast.NotEq | ast.Is | ast.IsNot)
    if is_test and isinstance(left, CONSTANT | Tracked) and right is None:
        return (left is None) == isinstance(operator, ast.Eq | ast.Is)
    if isinstance(operator, ast.Eq | ast.NotEq) and isinstance(left, CONSTANT) and isinstance(right, CONSTANT):
        return (left == right) == isinstance(operator, ast.Eq)
    return lose(*(value for value in (left, right) if isinstance(value, CommandLine)))


def _first_that_decides(tracer: Tracer, nodes: list[ast.expr], decides: bool, scope: Scope) -> Value:
    for index, node in enumerate(nodes[:-1]):
        value = evaluate(tracer, node, scope)
        if truth(value) is None:
            with tracer.branch():
                return either(value, _first_that_decides(tracer, nodes[index + 1 :], decides, scope))
        if truth(value) == decides:
            return value
    return evaluate(tracer, nodes[-1], scope)
