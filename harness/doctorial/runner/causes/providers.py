"""Which module or program an error says is missing, and which pip requirement would bring it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from doctorial.checks.reading.repository import Repository

# Python follows this with "; 'a' is not a package" where no install would help.
NO_MODULE = re.compile(r"No module named '?([\w.]*\w)(?![\w.]|'; )")
NO_COMMAND = re.compile(
    r"(?:\b(?:bash|sh|env)|line \d+|: \d+): ['\u2018]?([A-Za-z][\w.+-]*)['\u2019]?: (?:command )?not found"
)
IN_A_CONDITION = re.compile(r"the program ([A-Za-z][\w.+-]*) is missing")
NO_RAY = re.compile(r"\b(ray): Ray is not installed")  # as the emulated cluster's own `ray` says
WANTED = re.compile(r"module specification for '([\w.]+)'")


class Missing(NamedTuple):
    name: str
    is_module: bool
    wanted: str = ""  # the module that `python -m` was to run, of which `name` is a package


def missing_in(error: str) -> Missing | None:
    if module := NO_MODULE.search(error):
        return Missing(module[1], True, wanted[1] if (wanted := WANTED.search(error)) else "")
    program = NO_COMMAND.search(error) or IN_A_CONDITION.search(error) or NO_RAY.search(error)
    return Missing(program[1], False) if program else None


def provider(missing: Missing, repository: Repository) -> str:
    """Empty if it is not known."""
    return _of_module(missing.name, repository) if missing.is_module else _of_command(missing.name, repository)


def _of_module(module: str, repository: Repository) -> str:
    path = module.replace(".", "/")
    homes = [Path(file).parent for name in ("pyproject.toml", "setup.py") for file in repository.by_name.get(name, ())]
    for home in sorted(homes, key=lambda home: len(home.parts)):
        places = ((home / inner / path).as_posix() for inner in ("", "src", "python"))
        if any(f"{place}.py" in repository.files or repository.under(place, (".py",)) for place in places):
            return f"./{home}" if home.parts else "."
    return _distribution_with(rf"{re.escape(path)}(?:/|\.py,|\.[\w-]+\.so,)", module)


def _of_command(name: str, repository: Repository) -> str:
    if name in repository.console_scripts:
        having = (path for path, manifest in repository.manifests.items() if name in manifest.get("scripts", ()))
        home = Path(next(having, "")).parent
        return f"./{home}" if home.parts else "."
    return _distribution_with(rf"(?:\.\./)+bin/{re.escape(name)},")


def _distribution_with(file: str, name: str = "") -> str:
    """The one distribution in Doctorial's environment that has such a file, or that name. Empty for several."""
    from importlib import metadata

    pattern = re.compile(f"^{file}", re.MULTILINE)
    found = {one.name for one in metadata.distributions() if pattern.search(one.read_text("RECORD") or "")}
    # An editable install lists no modules.
    found = found or {one.name for one in (metadata.distributions(name=name) if name.isidentifier() else ())}
    return found.pop().lower() if len(found) == 1 else ""
