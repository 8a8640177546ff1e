"""Says where to get a module or a command that a step lacked."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from doctorial.config import Profile
from doctorial.text import shown

# Python follows this with "; 'a' is not a package" where no install would help.
NO_MODULE = re.compile(r"No module named '?([\w.]*\w)(?![\w.]|'; )")
NO_COMMAND = re.compile(
    r"(?:\b(?:bash|sh|env)|line \d+|: \d+): ['\u2018]?([A-Za-z][\w.+-]*)['\u2019]?: (?:command )?not found"
)
RUNS_IN_IMAGE = re.compile(r"\b(?:docker|podman) +(?:run|exec|build)|\bkubectl\b.*\b(?:exec|logs|run)\b")
RUNS_ELSEWHERE = re.compile(r"(?<![\w./-])ssh\s|\bray +(?:exec|submit|job)\b")
IN_IMAGE = (
    "The image lacks {0}. Install it in the Dockerfile, or correct its name. The page's packages do not reach it."
)


@dataclass(frozen=True)
class PackageAdvice:
    root: Path  # of the project
    profile: Profile

    def fix(self, command: str, output: str, *, in_workload: bool) -> str:
        """Empty unless `output` says that something is not installed."""
        module, program = NO_MODULE.search(output), NO_COMMAND.search(output)
        if not (found := module or program):
            return ""
        name = found[1]
        if in_workload or RUNS_IN_IMAGE.search(command):
            return IN_IMAGE.format(name) if module else ""
        if RUNS_ELSEWHERE.search(command):
            return f"Install {name} on the machine that runs this, or correct its name."
        if self.profile.kind == "local":
            return ""
        requirement = self._giver_of_module(name) if module else self._giver_of_command(name)
        if not (module or requirement):
            return ""
        if python := self.profile.python:
            return f"Install {requirement or name} in {shown(python)}, the profile's python, or correct its name."
        item = requirement if re.fullmatch(r"\w[\w.-]*", requirement) else json.dumps(requirement or "PACKAGE")
        return (
            f"The page's Python has only what the page installs or declares. Add the step that installs {name}, or "
            f"correct its name. If readers install it beforehand, add installed: [{item}] under `tutorial:` in the "
            "front matter."
        )

    def _giver_of_module(self, module: str) -> str:
        from doctorial.checks.reading.repository import Repository

        repository, path = Repository(self.root), module.replace(".", "/")
        homes = [
            Path(file).parent for name in ("pyproject.toml", "setup.py") for file in repository.by_name.get(name, ())
        ]
        for home in sorted(homes, key=lambda home: len(home.parts)):
            places = ((home / inner / path).as_posix() for inner in ("", "src", "python"))
            if any(f"{place}.py" in repository.files or repository.under(place, (".py",)) for place in places):
                return f"./{home}" if home.parts else "."
        return _distribution_with(rf"{re.escape(path)}(?:/|\.py,|\.[\w-]+\.so,)", module)

    def _giver_of_command(self, name: str) -> str:
        from doctorial.checks.reading.repository import Repository

        repository = Repository(self.root)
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
