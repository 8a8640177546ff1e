"""The text that an expression in a Python file stands for, as far as the file alone says."""

import ast
import re
from collections import defaultdict
from posixpath import dirname, splitext

from doctorial.commands.script import HOLE

TOP = "\x01"  # starts a path that is known from the top of the repository, through `__file__`
JOINS = ("join", "joinpath", "Path", "PurePath", "PosixPath")
KEEPS = ("str", "fspath", "abspath", "realpath", "normpath", "expanduser", "resolve", "absolute", "as_posix")
FIELD = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?[\d.]*[sdrf]")
DEEPEST = 12
LONGEST = 4000


def last_name(node: ast.AST) -> str:
    """`join` for `os.path.join`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


class Values:
    def __init__(self, nodes: list[ast.AST], path: str) -> None:
        self.file = f"{TOP}/{path}" if path else HOLE
        given: dict[str, list[ast.expr]] = defaultdict(list)
        stores: dict[str, int] = defaultdict(int)
        for node in nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    given[target.id if isinstance(target, ast.Name) else ""].append(node.value)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                stores[node.id] += 1
            elif isinstance(node, ast.arg):
                stores[node.arg] += 2
        self.constants = {name: values[0] for name, values in given.items() if stores[name] == 1}

    def of(self, node: ast.AST, depth: int = 0) -> str:
        """With a hole for each part that is not known. A list's items are joined by spaces, like a command's words."""
        return self._of(node, depth + 1)[:LONGEST] if depth < DEEPEST else HOLE

    def _of(self, node: ast.AST, depth: int) -> str:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id="__file__"):
                return self.file
            case ast.Name(id=name) if name in self.constants:
                return self.of(self.constants[name], depth)
            case ast.JoinedStr(values=parts):
                return "".join(self.of(part, depth) for part in parts)
            case ast.FormattedValue(value=value):
                return self.of(value, depth)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                gap = " " if isinstance(left, ast.List) or isinstance(right, ast.List) else ""
                return self.of(left, depth) + gap + self.of(right, depth)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return f"{self.of(left, depth)}/{self.of(right, depth)}"
            case ast.BinOp(left=left, op=ast.Mod()):
                return FIELD.sub(HOLE, self.of(left, depth))
            case ast.Attribute(value=value, attr="parent"):
                return _parent(self.of(value, depth))
            case ast.Attribute(attr="executable"):
                return "python"
            case ast.Subscript(value=ast.Attribute(value=value, attr="parents"), slice=ast.Constant(value=int(count))):
                return _parent(self.of(value, depth), count + 1)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return " ".join(_as_word(self.of(item, depth)) for item in items)
            case ast.Call():
                return self._result(node, depth)
        return HOLE

    def _result(self, call: ast.Call, depth: int) -> str:
        name = last_name(call.func)
        owner = call.func.value if isinstance(call.func, ast.Attribute) else None
        if name in ("getcwd", "cwd"):
            return "."
        if name in JOINS and not isinstance(owner, ast.Constant):
            parts = [owner, *call.args] if owner and name == "joinpath" else call.args
            return "/".join(self.of(part, depth) for part in parts) or "."
        if name == "dirname" and call.args:
            return _parent(self.of(call.args[0], depth))
        if owner and name == "split":
            return self.of(call.args[0] if call.args and last_name(owner) == "shlex" else owner, depth)
        if name in KEEPS and (subject := call.args[0] if call.args else owner):
            return self.of(subject, depth)
        if owner and name == "replace" and len(call.args) == 2 and (old := self.of(owner, depth)).startswith(TOP):
            return old.replace(self.of(call.args[0], depth), self.of(call.args[1], depth))
        if owner and name == "format":
            return FIELD.sub(HOLE, self.of(owner, depth))
        if owner and call.args and name in ("with_name", "with_suffix"):
            old, new = self.of(owner, depth), self.of(call.args[0], depth)
            return f"{_parent(old)}/{new}" if name == "with_name" else splitext(old)[0] + new
        return HOLE


def _parent(path: str, count: int = 1) -> str:
    for _ in range(min(count, DEEPEST)):
        path = dirname(path) if "/" in path and not path.endswith(HOLE) else HOLE
    return path


def _as_word(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'" if re.search(r"""[\s"'();&|<>$`#]""", text) else text
