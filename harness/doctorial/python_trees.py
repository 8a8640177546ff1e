"""Parses Python, and answers small questions about its syntax trees."""

import ast
import warnings
from collections.abc import Iterable, Iterator


def parse(source: str | bytes) -> ast.Module:
    """Raises SyntaxError for whatever Python cannot parse."""
    with warnings.catch_warnings(action="ignore"):  # such as those for a `\d` in a plain string
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def parse_expression(source: str) -> ast.expr:
    """An annotation that is written as a string. One that does not parse gives an expression with no meaning."""
    try:
        statements = parse(f"({source})").body
    except SyntaxError:
        statements = []
    return statements[0].value if statements and isinstance(statements[0], ast.Expr) else ast.Tuple([], ast.Load())


def flattened(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """These statements and those nested in them, in order, without entering functions or classes."""
    for statement in statements:
        yield statement
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from flattened(getattr(statement, "body", ()))
            for clause in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
                yield from flattened(clause.body)
            yield from flattened((*getattr(statement, "orelse", ()), *getattr(statement, "finalbody", ())))


def bound_names(statement: ast.stmt) -> list[str]:
    """The names that a statement itself binds, leaving out those of the statements nested in it."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [statement.name]
        case ast.Import() | ast.ImportFrom():
            return [bound_by(alias) for alias in statement.names]
        case ast.Assign():
            targets = statement.targets
        case ast.AnnAssign() | ast.For():
            targets = [statement.target]
        case ast.With():
            targets = [item.optional_vars for item in statement.items if item.optional_vars]
        case _:  # `type Name = ...` is the only other statement that has a name
            targets = [statement.name] if hasattr(statement, "name") else []
    nodes = (node for target in targets for node in ast.walk(target))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def named_parameters(signature: ast.arguments) -> Iterator[tuple[ast.arg, int | None, ast.expr | None]]:
    """Each parameter but `*args` and `**kwargs`, with its position and its default."""
    ordered = [*signature.posonlyargs, *signature.args]
    defaults = [*[None] * (len(ordered) - len(signature.defaults)), *signature.defaults]
    yield from zip(ordered, range(len(ordered)), defaults, strict=True)
    yield from ((one, None, default) for one, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True))


def parameter_names(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[str]:
    arguments = function.args
    every = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg)
    return [one.arg for one in every if one]


def keyword(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((one.value for one in call.keywords if one.arg == name), None)


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def texts_in(node: ast.AST) -> Iterator[str]:
    return (text for one in ast.walk(node) if (text := text_of(one)) is not None)


def last_name(node: ast.AST) -> str:
    """`c` for both `c` and `a.b.c`, and empty for any other node."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
