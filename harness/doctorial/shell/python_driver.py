"""The program that the page's own `python3` runs, to take its Python blocks one at a time.

Its arguments are the file that it reads requests from, the one that it writes replies to, and the pipe for secrets.
Each request and reply is one line. It uses only the standard library, and must work on Python 3.6.
"""

import __future__

import ast
import contextlib
import importlib.machinery
import json
import linecache
import os
import re
import sys
import traceback
import types
from pathlib import Path
from typing import Any

OWN_FILE = __file__
FOLDER = Path(OWN_FILE).resolve().parent
HISTORY = FOLDER / "history"
PAGE_FILE = "__page__.py"  # which is not there, but gives `__file__` the folder of a reader's script
MARK = r"<(__doctorial_value_\w+)>"
MAIN_GUARD = re.compile(r"""__name__\s*==\s*["']__main__""")
LAZY_ANNOTATIONS = __future__.annotations.compiler_flag if hasattr(__future__, "annotations") else 0
VALUES = dict(os.environ)  # before the page can change it
Request = dict


class Interpreter:
    def __init__(self, names: Request) -> None:
        self.names, self.flags = names, 0
        self.sources: dict = {}  # the lines of each file
        self.last_line = 0  # where the last statement of the latest block starts

    def compile(self, request: Request) -> types.CodeType:
        """The code has the page's path and line numbers."""
        path, skipped = request["path"], request["line"] - 1
        self.remember(path, skipped, request["shown"])
        source, mode = "\n" * skipped + request["code"], "single" if request["echoes"] else "exec"
        if not re.search(r"(?m)^\s*[^\s#]", source):
            mode = "exec"
        tree = compile(source, path, mode, self.flags | ast.PyCF_ONLY_AST, dont_inherit=True)
        self.last_line = tree.body[-1].lineno if tree.body else 0
        for node in ast.walk(tree) if re.search(MARK, source) else ():
            fill_in(node)
        code = compile(tree, path, mode, self.flags, dont_inherit=True)
        self.flags |= code.co_flags & LAZY_ANNOTATIONS  # once imported, it holds for later blocks too
        return code

    def remember(self, path: str, skipped: int, shown: list) -> None:
        """For tracebacks and `inspect`. Prose is left blank, since `inspect` parses a class's whole file."""
        lines = self.sources.setdefault(path, [])
        lines += ["\n"] * (skipped + len(shown) - len(lines))
        lines[skipped : skipped + len(shown)] = [line + "\n" for line in shown]
        for name, known in [*self.sources.items(), (self.names.get("__file__", path), lines)]:
            linecache.cache[name] = (sum(map(len, known)), None, known, name)

    def run(self, request: Request) -> Request:
        code = None
        importlib.invalidate_caches()  # the shell may have written a module since the last block
        try:
            code = self.compile(request)
            exec(code, self.names)
        except BaseException as error:
            return self.judge(error, request, is_syntax=code is None and isinstance(error, SyntaxError))
        return {"status": 0}

    def judge(self, error: BaseException, request: Request, is_syntax: bool) -> Request:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename == OWN_FILE:
            trace = trace.tb_next
        first, frames = request["line"], list(traceback.walk_tb(trace))
        own = range(first, first + len(request["shown"]))
        lines = [line for frame, line in frames if frame.f_code.co_filename == request["path"] and line in own]
        if is_syntax and isinstance(error, SyntaxError):
            lines = [min(max(error.lineno or first, first), own[-1])]
        reply = {"status": 1, "kind": "syntax" if is_syntax else "raised", "error": type(error).__name__}
        reply.update(line=(lines or [first])[-1] - first, is_last=bool(lines) and lines[0] >= self.last_line)
        flush()
        if not isinstance(error, SystemExit):
            traceback.print_exception(type(error), error.with_traceback(trace), trace, file=sys.__stderr__)
        elif error.code is None or isinstance(error.code, int):
            reply.update(kind="exit", status=(error.code or 0) % 256)
        else:
            reply.update(kind="exit")
            print(error.code, file=sys.__stderr__)
        if isinstance(error, NameError) and frames and frames[-1][0].f_globals is self.names:
            reply.update(name="".join(re.findall(r"name '(\w+)' is not defined", str(error))))
        return reply


def fill_in(node: ast.AST) -> None:
    """Values come from the environment into strings that are already parsed, so none can be read as code."""
    for field, value in ast.iter_fields(node):
        if isinstance(value, str):
            setattr(node, field, re.sub(MARK, lambda found: VALUES[found[1]], value))
        elif isinstance(value, bytes):
            setattr(node, field, re.sub(MARK.encode(), lambda found: os.fsencode(VALUES[found[1].decode()]), value))


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream and stream.flush()


def new_main() -> types.ModuleType:
    """As if the blocks were a script in the current folder."""
    main = types.ModuleType("__main__")
    main.__file__ = str(Path.cwd() / PAGE_FILE)
    if sys.path and Path(sys.path[0]).resolve() == FOLDER:
        sys.path[0] = ""
    sys.argv, sys.modules["__main__"] = [main.__file__], main
    return main


def offer_to_children(main: types.ModuleType, history: list) -> None:
    """A child that `multiprocessing` spawns runs a script again, by the name of its module, and a session not at all.

    A page that tests `__name__` is a script. Its children run this file, which goes through the blocks so far.
    """
    is_script = any(MAIN_GUARD.search(request["code"]) for request in history)
    name = Path(OWN_FILE).stem if is_script else "__main__"
    main.__spec__ = importlib.machinery.ModuleSpec(name, None)
    if is_script:
        sys.path += [str(FOLDER)] * (str(FOLDER) not in sys.path)
        HISTORY.write_text(json.dumps(history))


def replay() -> None:
    main = sys.modules["__mp_main__"] = types.ModuleType("__mp_main__")
    main.__file__, names = str(Path.cwd() / PAGE_FILE), vars(main)
    interpreter = Interpreter(names)
    for request in json.loads(HISTORY.read_text()):
        exec(interpreter.compile(request), names)
    globals().update(names)


def tell_variables(inbox: str) -> None:
    """The run masks a secret that is put in `os.environ`, as it does one that the shell exports."""
    put = os.putenv

    def putenv(name: Any, value: Any) -> None:
        put(name, value)
        with contextlib.suppress(OSError), os.fdopen(os.open(inbox, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
            os.set_blocking(pipe.fileno(), True)
            pipe.write(os.fsencode(name) + b"=" + os.fsencode(value) + b"\0")

    os.putenv = putenv


def serve(requests: str, replies: str, inbox: str = "") -> None:
    main, history, own_id = new_main(), [], os.getpid()
    interpreter = Interpreter(vars(main))
    if inbox:
        tell_variables(inbox)
    with Path(requests).open("rb") as source, Path(replies).open("wb", buffering=0) as sink:
        for line in iter(lambda: source.readline().strip(), b""):
            history.append(json.loads(line))
            offer_to_children(main, history)
            reply = interpreter.run(history[-1])
            flush()
            if os.getpid() != own_id:  # a fork has come to the end of the block
                os._exit(reply["status"])
            if reply["status"]:
                history.pop()
            sink.write(b"\x1e" + json.dumps(reply).encode() + b"\n")
            if reply.get("kind") == "exit":
                return


if __name__ == "__main__":
    serve(*sys.argv[1:])
elif __name__ == "__mp_main__":
    replay()
