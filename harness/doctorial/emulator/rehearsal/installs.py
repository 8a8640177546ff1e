"""What skipped installs would have brought, going by the names in them and in the files that they read."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.programs import COMMON
from doctorial.errors import nearest
from doctorial.shell.conditions import is_misspelt

INSTALL = re.compile(
    r"(?:(?:uv )?pip[\d.]*|pipx|conda|mamba|micromamba|poetry|pdm|npm|apt|apt-get|dnf|yum|brew|snap|make|uv tool|uv)"
    r"(?: -\S+)* (?:install|create|ci|sync|add)\b"
)
REQUIREMENT = re.compile(r"""(?:^\s*|["'])([A-Za-z][\w.-]*)(?=\s*(?:$|[\[<>=!~;@"'#]))""", re.MULTILINE)
# Programs and modules that are not named after their package.
PACKAGE_OF = {"hf": "huggingface", "yaml": "pyyaml", "pil": "pillow", "sklearn": "scikit", "cv2": "opencv"}
SHORTEST_STEM = 4


@dataclass
class Installs:
    packages: list[str] = field(default_factory=list)
    has_project: bool = False
    is_opaque: bool = False  # an installer or another project's files decided what is installed
    python: str = ""  # the version of the last environment that was skipped, or `any`

    def add(self, arguments: Iterable[str], find: Callable[[str], Path], repository: Repository) -> None:
        """`arguments` follow the word `install`. With none, or with a folder, it installs a project."""
        for word in [word for word in arguments if not word.startswith("-")] or ["."]:
            name = re.split(r"[\[<>=!~; @]", word)[0]
            if "://" in word:
                self.is_opaque |= "+" in word.partition("://")[0] or word.endswith(".txt")
            elif name.endswith(".txt") and find(name).is_file():
                self.packages += map(canonical, REQUIREMENT.findall(find(name).read_text(errors="replace")))
            elif name.startswith(".") or canonical(name) in repository.names:
                self.has_project = True
                self.packages += map(canonical, [*repository.names, *REQUIREMENT.findall(repository.requirements)])
            else:
                self.packages.append(canonical(name))
        self.packages = list(dict.fromkeys(self.packages))

    def brings_program(self, name: str, repository: Repository) -> bool:
        """Never what looks like a slip for a program that is known."""
        if self.has_project and name in repository.console_scripts:
            return True
        is_slip = is_misspelt(name) or nearest(name, [*COMMON, *repository.console_scripts], 0.75)
        if is_slip and name not in COMMON and not self.names(name):
            return False
        if self.has_project and set(canonical(name).split("-")) & repository.names:
            return False  # it would be among the project's own
        return self.is_opaque or self.names(name) or self._shares_a_stem(name)

    def brings_module(self, name: str) -> bool:
        return self.is_opaque or self.names(name) or self._shares_a_stem(name)

    def names(self, package: str) -> bool:
        return canonical(package) in self.packages

    def _shares_a_stem(self, name: str) -> bool:
        """As `jupyter` does with `jupyterlab`, and `torchrun` with `torch`."""
        parts = canonical(PACKAGE_OF.get(name.lower(), name)).split("-")
        stems = {part for package in self.packages for part in package.split("-")} - {"python", "python3", "google"}
        return any(
            own == stem
            or (min(len(own), len(stem)) >= SHORTEST_STEM and (own.startswith(stem) or stem.startswith(own)))
            for own in (parts[0], parts[-1])
            for stem in stems
        )
