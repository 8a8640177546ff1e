"""Finds the pages whose reader stands in the folder that holds the clone, as `cd PROJECT` with no `git clone` shows."""

import re
import shlex

from doctorial.adopt.commands import line_of
from doctorial.adopt.reading import Reading
from doctorial.adopt.start import relative_paths
from doctorial.checks.reading.repository import Repository, canonical

# Its host and path. What stands before the host may be a token, and must not reach a page.
ORIGIN = re.compile(
    r'\[remote "origin"\][^\[]*?\burl *= *(?:\w+://)?(?:\S*@)?(\w[\w.-]+)(?::\d+)?[:/]([\w./-]+)$', re.M
)


def clone_command(reading: Reading) -> str:
    """What such a reader has typed beforehand. Empty for any other page, and where the project has no `origin`."""
    repository = reading.repository
    commands = [one for one in reading.commands if one.call.scope.place == "here" and not one.decision.is_remote]
    origin = ORIGIN.search(repository.text(".git/config"))
    if not origin or any(line_of(one.call).startswith("git clone") for one in commands):
        return ""
    paths = [path.removeprefix("./").rstrip("/") for path in relative_paths(commands, repository)]
    paths = [path for path in paths if canonical(path) not in repository.names]  # alone, the name may be any word
    move = next((at for at, one in enumerate(commands) if one.call.program in ("cd", "pushd")), None)
    if move is not None and canonical(name := commands[move].call.texts[-1].rstrip("/")) in repository.names:
        # The project's package often has its name, so only what follows tells which of the two is meant.
        later = [f"{name}/{path}" for path in relative_paths(commands[move + 1 :], repository)]
        paths += later + [name] * (name not in repository.folders)
    names = {path.partition("/")[0] for path in paths if _leads_into_clone(path, repository)}
    if len(names) != 1 or any(map(repository.has, paths)):
        return ""
    return shlex.join(["git", "clone", f"https://{origin[1]}/{origin[2]}", *names])


def _leads_into_clone(path: str, repository: Repository) -> bool:
    name, _, rest = path.partition("/")
    return canonical(name) in repository.names and repository.has(rest.removeprefix("./"))
