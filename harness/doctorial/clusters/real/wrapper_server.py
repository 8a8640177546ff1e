"""Puts the wrappers in a folder, and hears from them before and after a page submits or deletes a workload."""

import json
import shlex
import socket
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from doctorial.clusters.real import wrapper
from doctorial.clusters.real.wrapped_call import WrappedCall
from doctorial.emulator.programs import write_script
from doctorial.emulator.serving import serve_with_key
from doctorial.tools import TOOLS

# Takes the tool's exit status, or None if it was killed.
OnExit = Callable[[int | None], None]


class NotRun(Exception):
    """The real tool must not be started."""

    def __init__(self, message: str, fix: str = "", status: int = 1) -> None:
        super().__init__(message)
        self.message, self.fix, self.status = message, fix, status


class WrapperServer:
    """Asks `admit` about each call that a wrapper announces."""

    def __init__(self, folder: Path, admit: Callable[[WrappedCall], OnExit | None], homes: Mapping[str, Path]) -> None:
        """`homes` has the tools that get a HOME of their own."""
        self._admit = admit
        # For BASH_ENV. A script may activate an environment that holds a launcher, which may bring its own kubectl.
        self.for_scripts, functions = folder / ".start-up", ""
        for name, tool in ((name, tool) for name, tool in TOOLS.items() if tool.verbs):
            command = shlex.join(
                [sys.executable, "-I", "-S", wrapper.__file__, str(folder), " ".join(tool.verbs), name]
            )
            home = f"export HOME={shlex.quote(str(homes[name]))}; " if name in homes else ""
            write_script(folder / name, f'{home}exec {command} "$@"')
            if tool.launcher and not tool.launcher.uses_kubectl:
                functions += f'{name}() {{ {shlex.quote(str(folder / name))} "$@"; }}\n'
        self.for_scripts.write_text(functions)
        self._acceptor = serve_with_key(folder / wrapper.ADDRESS_FILE, self._serve)

    def close(self) -> None:
        self._acceptor.close()

    def _serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as lines:
            try:
                on_exit = self._admit(WrappedCall(**json.loads(lines.readline())))
            except NotRun as refusal:
                connection.sendall(json.dumps({"status": refusal.status, "message": refusal.message}).encode() + b"\n")
                return
            except ValueError:  # the wrapper was killed as it spoke
                return
            status = None
            try:
                connection.sendall(json.dumps({"watched": bool(on_exit)}).encode() + b"\n")
                status = int(line) if (line := lines.readline()) else None
            finally:
                if on_exit:
                    on_exit(status)
            connection.sendall(b"\n")
