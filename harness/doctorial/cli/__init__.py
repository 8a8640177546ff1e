"""Arguments in, exit status out. Each command is a module with `add_arguments` and `main`, imported when chosen."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from doctorial import __version__
from doctorial.errors import Refusal
from doctorial.installation.system import require_unix

ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000  # plans and syntax trees are many small objects, and all are kept
COMMANDS = {
    "run": "run pages, given by name, path or folder; none means every tutorial",
    "check": "find faults without running anything, in commands, Python and links",
    "plan": "show a page's steps, variants and values, or print it as a script",
    "shell": "open a shell on the emulated cluster, to type a tutorial by hand",
    "runs": "list, show, compare, report and upload archived runs",
    "status": "show each page's tested blocks, last result, flakiness and chip-hours",
    "init": "propose tags, values, a config and a CI workflow for existing docs, as a diff",
    "doctor": "check tools, credentials, cluster, registry and bucket before a real run",
    "clean": "find what a crashed run left on a real cluster, and remove only that",
    "mutate": "plant typical mistakes in a page, one at a time, and report which were caught",
    "completion": "print the script that completes commands, flags, pages and profiles in a shell",
    "schema": "print the JSON Schema of doctorial.yaml",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None and sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # Pages are UTF-8 whatever the locale, and their text becomes file names, arguments and variables.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    parser, parsers = _parsers()
    parsers["completion"].set_defaults(whole_parser=whole_parser)  # so that no command imports this module
    if not words or words[0] not in COMMANDS:
        parser.parse_args(words)  # prints the help, the version or the error, and exits
    try:
        require_unix()
        command = _import_without_collecting(f"doctorial.cli.{words[0]}")
        command.add_arguments(own := parsers[words[0]])
        # Pages may stand on both sides of an option, which argparse allows only without subcommands.
        parse = own.parse_args if own._subparsers else own.parse_intermixed_args
        status: int = command.main(parse(words[1:]))
        sys.stdout.flush()
        return status
    except Refusal as refusal:
        problem = str(refusal)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 141
    except OSError as error:
        problem = f"{error.filename or 'doctorial'}: {error.strerror or error}"
    from doctorial.reports.text import complain

    complain(problem)
    return 2


def whole_parser() -> argparse.ArgumentParser:
    """With the arguments of every command, which takes importing them all."""
    parser, parsers = _parsers()
    for name, own in parsers.items():
        import_module(f"doctorial.cli.{name}").add_arguments(own)
    return parser


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(prog="doctorial", description="Run the code blocks of tutorials as tests.")
    parser.add_argument("--version", action="version", version=f"doctorial {__version__}")
    add = parser.add_subparsers(dest="command", required=True, metavar="COMMAND").add_parser
    return parser, {
        name: add(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False)
        for name, summary in COMMANDS.items()
    }


def _import_without_collecting(name: str) -> ModuleType:
    """What imports make is never garbage, and searching it again and again takes a tenth of a short run."""
    if name not in sys.modules:
        gc.disable()
        import_module(name)
        gc.freeze()
        gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
        gc.enable()
        atexit.register(gc.freeze)  # or Python searches the whole heap once more as it exits
    return sys.modules[name]
