"""What a Python file needs: what it imports, the files that it names and the commands that it starts."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from posixpath import basename, dirname

from doctorial.commands.programs import words
from doctorial.commands.script import HOLE
from doctorial.gate.dependence import mentions, modules
from doctorial.gate.dependence.needs import File, Folder, Folders, Need, Unknown
from doctorial.gate.dependence.python_values import TOP, Values, last_name
from doctorial.gate.dependence.tree import Tree, ancestors, inside

IMPORTS = words("import_module __import__ run_module")
RUNS_FILE = {"run_path": 0, "spec_from_file_location": 1, "SourceFileLoader": 1}  # which argument is the path
FINDS_MODULES = words("iter_modules walk_packages entry_points iter_entry_points")
LISTS = words("listdir scandir walk iterdir glob iglob rglob")
STARTS = words("run call check_call check_output Popen getoutput getstatusoutput system popen execv execvp")
WRITES = words("write_text write_bytes mkdir makedirs save savez savefig to_csv to_json to_parquet save_pretrained")
NAMES_NO_FILE = words("print debug info warning error exception startswith endswith compile")
TAKES_A_KEY = words("get getenv pop setdefault getattr hasattr setattr getLogger add_argument add_parser")
BARE_WORD = re.compile(r"[\w-]+")
READS = re.compile(r"open|load|read|from_|copy|chdir|exists|isfile|isdir", re.IGNORECASE)
# It stands for a hole while the text is parsed.
PLACEHOLDER = "_doctorial_unknown_"


@dataclass
class Facts:
    """What a file says, whichever folder it is run from. Texts may have holes."""

    imports: list[tuple[int, str]] = field(default_factory=list)  # with the number of leading dots
    texts: list[str] = field(default_factory=list)  # which may mention paths and modules
    paths: list[str] = field(default_factory=list)  # which are surely paths, even if they are bare words
    listed: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)  # bare words that a function is given, which may name data
    on_path: list[str] = field(default_factory=list)  # what it adds to `sys.path`
    commands: list[tuple[str, str]] = field(default_factory=list)  # each with its `cwd`
    unknown: list[Unknown] = field(default_factory=list)


def python_needs(
    tree: Tree, text: str, file: File, shell_needs: Callable[[str, Folders], Iterator[Need]]
) -> Iterator[Need]:
    """The path of `file` is empty for code that a command holds."""
    path, folders, is_script = file.path, file.folders, file.use == "python"
    facts, name = _facts(text, path), path or "the Python code of a command"
    near = (dirname(path),) if path else folders
    beside = tuple(ancestors(dirname(path))) if path else ()
    changes_path = "sys.path" in text
    yield from (replace(unknown, why=f"{name} {unknown.why}") for unknown in facts.unknown)
    yield from modules.shadows(tree, near) if is_script else ()
    for one in facts.on_path:
        yield from modules.put_on_path(tree, _folders_at(tree, one, folders, beside), folders)
    for one in facts.words:
        yield from mentions.data_called(tree, one, (*(folders or (tree.root,)), *near))
    for dots, module in facts.imports:
        if HOLE in module:
            yield from _package_of(tree, module, dots, folders, beside, name)
        elif not dots:
            yield from modules.imported(tree, module, folders, near, anywhere=changes_path, is_script=is_script)
        elif dots <= len(beside):
            yield from modules.files_of(tree, beside[dots - 1], ["__init__"], folders)
            yield from modules.files_of(tree, beside[dots - 1], module.split("."), folders)
    for one in facts.texts:
        yield from mentions.mentioned(tree, one, folders, beside)
    for one in facts.paths:
        # A program that works out its own folder, or the project's, goes on to name something in it.
        found = _at(tree, one, folders, beside)
        found = mentions.in_passing(found) if basename(path) == "setup.py" else found
        yield from (need for need in found if not (isinstance(need, Folder) and need.path in (*beside, *folders)))
    for one in facts.listed:
        is_anywhere = not re.search(r"\w", one.replace(TOP, "top")) and HOLE in one
        yield from [Folder(tree.root, "data")] if is_anywhere else _at(tree, one, folders, beside)
    for command, cwd in facts.commands:
        yield from shell_needs(command.replace(TOP, HOLE), _folders_at(tree, cwd, folders, ()) if cwd else folders)


def _folders_at(tree: Tree, path: str, folders: Folders, beside: Folders) -> Folders:
    return tuple(need.path for need in _at(tree, path, folders, beside) if isinstance(need, Folder))


def _at(tree: Tree, path: str, folders: Folders, beside: Folders) -> Iterator[Need]:
    if not path.startswith(TOP):
        return mentions.named(tree, path, folders, () if path.startswith(".") else beside)
    name = inside("", f".{path[1:]}".replace(HOLE, "**")) or "."
    found = tree.find(name, ("",))
    return (File(one, folders) if one in tree.files else Folder(one) for one in found)


def _package_of(tree: Tree, module: str, dots: int, folders: Folders, beside: Folders, name: str) -> Iterator[Need]:
    """`import_module(f"kit.models.{name}")` may import all of kit.models."""
    package = module.partition(HOLE)[0].rpartition(".")[0]
    if not package and not dots:
        yield Unknown(f"{name} imports a module whose name it works out", is_python=True)
        return
    yield from modules.imported(tree, package, folders) if not dots else ()
    for folder in beside[dots - 1 : dots] if dots else tree.ending_with(package.replace(".", "/")):
        yield from (File(path, folders, "module") for path in tree.files_under(folder) if path.endswith(".py"))


@lru_cache(maxsize=4096)
def _facts(text: str, path: str) -> Facts:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text.replace(HOLE, PLACEHOLDER))
        reader = _Reader(list(ast.walk(module)), path)
        reader.visit(module)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Facts(unknown=[Unknown("cannot be parsed")])
    return reader.facts


class _Reader(ast.NodeVisitor):
    def __init__(self, nodes: list[ast.AST], path: str) -> None:
        self.facts, self.values = Facts(), Values(nodes, path)
        self.is_setup = basename(path) == "setup.py"
        taken = (node for node in nodes if isinstance(node, ast.ImportFrom) and node.module in ("subprocess", "os"))
        self.starters = {alias.asname or alias.name for node in taken for alias in node.names if alias.name in STARTS}
        aliases = (alias for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names)
        self.importers = {*IMPORTS, *(alias.asname for alias in aliases if alias.name in IMPORTS)}
        plain = (alias for node in nodes if isinstance(node, ast.Import) for alias in node.names)
        self.starting_modules = {one.asname or one.name for one in plain if one.name == "subprocess"} | {"os"}

    def text_of(self, node: ast.AST) -> str:
        return self.values.of(node).replace(PLACEHOLDER, HOLE)

    def visit_Import(self, node: ast.Import) -> None:
        self.facts.imports += [(0, alias.name.replace(PLACEHOLDER, HOLE)) for alias in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        start = f"{node.module}.".replace(PLACEHOLDER, HOLE) if node.module else ""
        self.facts.imports += [(node.level, start + alias.name) for alias in node.names]

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):  # a docstring
            self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> None:
        """A message reads no file, but `raise SystemExit(main())` may."""
        if node.exc:
            self.within(node.exc)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.setting(last_name(node.targets[0]), node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.setting(last_name(node.target), node.value)

    def visit_keyword(self, node: ast.keyword) -> None:
        if node.arg not in ("help", "description"):
            self.setting(node.arg or "", node.value)

    def visit_arguments(self, node: ast.arguments) -> None:
        defaults = [*zip(reversed([*node.posonlyargs, *node.args]), reversed(node.defaults), strict=False)]
        for argument, default in [*defaults, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]:
            if default:
                self.setting(argument.arg, default)

    def setting(self, name: str, value: ast.expr) -> None:
        if isinstance(value, ast.Constant) and mentions.HOLDS_PATH.search(name):
            self.facts.paths += [] if mentions.HOLDS_OUTPUT.search(name) else [self.text_of(value)]
        self.visit(value)

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str):
            self.facts.texts.append(self.text_of(node))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> None:
        self.computed(node, is_path=False)

    def visit_BinOp(self, node: ast.BinOp) -> None:
        self.computed(node, is_path=isinstance(node.op, ast.Div))

    def computed(self, node: ast.expr, *, is_path: bool) -> None:
        """Text is taken whole, since its pieces would name more than it does. Calls within it are still read."""
        text = self.text_of(node)
        if not text.strip(f"{HOLE}/"):
            self.generic_visit(node)
            return
        (self.facts.paths if is_path or text.startswith(TOP) else self.facts.texts).append(text)
        self.facts.texts += [text] if is_path and " " in text else []  # a list, such as `join` is given
        self.within(node)

    def within(self, node: ast.AST) -> None:
        """Read the parts that left holes in a text, or that were not wanted as text."""
        for child in ast.iter_child_nodes(node):
            if self.values.of(child) == HOLE and not isinstance(child, ast.Attribute | ast.FormattedValue):
                self.visit(child)
            else:
                self.within(child)

    def visit_Call(self, call: ast.Call) -> None:
        name = last_name(call.func)
        owner = call.func.value if isinstance(call.func, ast.Attribute) else None
        if self.loads_code(call, name) or self.lists(call, name, owner) or self.starts(call, name, owner):
            self.generic_visit(call) if name not in LISTS else self.within(call)
        elif _is_sys_path(owner):
            self.facts.on_path += map(self.text_of, call.args[-1:])
            self.within(call)
        elif name in NAMES_NO_FILE or name in WRITES or _opens_to_write(call):
            self.within(call)
        elif self.values.of(call) != HOLE:
            self.computed(call, is_path=name not in ("format", "str", "split"))
        else:
            if call.args and READS.search(name):
                self.facts.paths.append(self.text_of(call.args[0]))
            elif name not in TAKES_A_KEY:
                self.facts.words += filter(BARE_WORD.fullmatch, map(self.text_of, call.args))
            if name in ("get", "getenv") and len(call.args) == 2:
                self.setting(self.text_of(call.args[0]), call.args[1])
            self.generic_visit(call)

    def loads_code(self, call: ast.Call, name: str) -> bool:
        if name in self.importers or (name == "locate" and ast.unparse(call.func) == "pydoc.locate"):
            module = self.module_of(call)
            self.facts.imports.append((len(module) - len(module.lstrip(".")), f"{module.lstrip('.')}.__main__"))
        elif name in RUNS_FILE:
            path = self.text_of(call.args[RUNS_FILE[name]]) if len(call.args) > RUNS_FILE[name] else HOLE
            if path.endswith(HOLE):
                self.facts.unknown.append(Unknown("runs a file whose name it works out", is_python=True))
        elif name in FINDS_MODULES or (name == "exec" and isinstance(call.func, ast.Name) and not self.is_setup):
            self.facts.unknown.append(Unknown(f"finds code with {name}()", is_python=True))
        else:
            return False
        return True

    def argument(self, call: ast.Call, index: int, keyword: str) -> str:
        """Its text, which is empty if it is not given."""
        given = [*call.args[index : index + 1], *(one.value for one in call.keywords if one.arg == keyword)]
        return self.text_of(given[0]) if given else ""

    def module_of(self, call: ast.Call) -> str:
        """The name that `import_module` is given. It keeps its leading dots only if they start from this file."""
        module, package = self.argument(call, 0, "name") or HOLE, self.argument(call, 1, "package")
        if not module.startswith(".") or package in ("", HOLE):
            return module
        rest = module.lstrip(".")
        return f"{package.rsplit('.', len(module) - len(rest) - 1)[0]}.{rest}"

    def lists(self, call: ast.Call, name: str, owner: ast.expr | None) -> bool:
        if name not in LISTS or (owner and last_name(owner) == "ast"):
            return False
        argument = self.text_of(call.args[0]) if call.args else "."
        if owner is None or last_name(owner) in ("os", "glob", "gfile", "fs"):
            self.facts.listed.append(argument)
        else:
            pattern = {"glob": f"/{argument}", "rglob": f"/**/{argument}"}.get(name, "")
            self.facts.listed.append(self.text_of(owner) + pattern)
        return True

    def starts(self, call: ast.Call, name: str, owner: ast.expr | None) -> bool:
        is_start = name in STARTS and last_name(owner) in self.starting_modules if owner else name in self.starters
        if is_start:
            command = self.argument(call, max(len(call.args) - 1, 0), "args") or HOLE
            self.facts.commands.append((command, self.argument(call, len(call.args), "cwd")))
        return is_start


def _opens_to_write(call: ast.Call) -> bool:
    modes = [*call.args[-1:], *call.args[1:2], *(one.value for one in call.keywords if one.arg == "mode")]
    texts = (mode.value for mode in modes if isinstance(mode, ast.Constant))
    return last_name(call.func) == "open" and any(text in ("w", "wb", "wt", "x", "xb") for text in texts)


def _is_sys_path(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "path" and last_name(node.value) == "sys"
