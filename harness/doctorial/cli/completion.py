"""`doctorial completion`. The script holds the commands and flags, and calls back for pages and profiles."""

import argparse
import re
from collections.abc import Iterator

from doctorial.config import find_project
from doctorial.errors import Refusal
from doctorial.installation.bundled import tutorial_names
from doctorial.pages import can_have_steps

SHELLS = ("bash", "zsh", "fish")
PLAIN_NAME = re.compile(r"\w[\w.+-]*")  # a shell would split or expand any other, and its path completes anyway
BASH_FUNCTIONS = """
_doctorial_pages() { compgen -W "$(doctorial completion --list pages 2>/dev/null)" -- "$1"; compgen -f -- "$1"; }
_doctorial_profiles() { compgen -W "$(doctorial completion --list profiles 2>/dev/null)" -- "$1"; }
"""
ZSH_FUNCTIONS = """
_doctorial_pages() { compadd -- $(doctorial completion --list pages 2>/dev/null); _files -g '*.(md|markdown|mdx|rst)' }
_doctorial_profiles() { compadd -- $(doctorial completion --list profiles 2>/dev/null) }
"""
PAGES = {
    "bash": "_doctorial_pages",
    "zsh": "_doctorial_pages",
    "fish": "(doctorial completion --list pages 2>/dev/null; __fish_complete_path (commandline -ct))",
}
PROFILES = {
    "bash": "_doctorial_profiles",
    "zsh": "_doctorial_profiles",
    "fish": "(doctorial completion --list profiles 2>/dev/null)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", nargs="?", choices=SHELLS, help="the shell that will read the script")
    parser.add_argument("--list", choices=("pages", "profiles"), help=argparse.SUPPRESS)


def main(arguments: argparse.Namespace) -> int:
    if arguments.list:
        project = find_project()
        # With no docs/ this may be a home folder, which is too large to walk at a key press.
        in_root = filter(can_have_steps, project.root.iterdir())
        own = in_root if project.docs == project.root else project.pages_under(project.docs)
        pages = (*tutorial_names(), *(path.stem for path in own))
        names = pages if arguments.list == "pages" else project.profiles
        print("\n".join(sorted(filter(PLAIN_NAME.fullmatch, set(names)))))
    elif arguments.shell:
        print(_script(arguments.whole_parser(), arguments.shell))
    else:
        raise Refusal("no shell is named", fix=f"Choose from: {', '.join(SHELLS)}.")
    return 0


def _script(parser: argparse.ArgumentParser, shell: str) -> str:
    import shtab

    for action in _actions(parser):
        metavar = str(action.metavar)
        if metavar == "PAGE" or "--cluster" in action.option_strings:
            vars(action)["complete"] = PAGES if metavar == "PAGE" else PROFILES
        elif re.search("FILE|PATH|FOLDER", metavar):
            vars(action)["complete"] = shtab.DIRECTORY if metavar.endswith("FOLDER") else shtab.FILE
    return str(shtab.complete(parser, shell, preamble={"bash": BASH_FUNCTIONS, "zsh": ZSH_FUNCTIONS}.get(shell, "")))


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        for below in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from _actions(below)
