"""Where values come from, and which source wins."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.front_matter import VARIABLE_NAME
from doctorial.pages.model import Line, Variable
from doctorial.plan.model import Value
from doctorial.secrets import is_secret_name
from doctorial.text import read_file, shown


@dataclass(frozen=True)
class ValueSources:
    """Values on offer, from the strongest source to the weakest."""

    given: Mapping[str, str] = field(default_factory=dict)
    env_file: Mapping[str, str] = field(default_factory=dict)
    profile: Mapping[str, str] = field(default_factory=dict)
    typed: Mapping[str, str] = field(default_factory=dict)
    cluster: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    secret_names: frozenset[str] = frozenset()  # those that the profile calls secret, whatever a page says


class Resolver:
    """Looks values up for one plan, and remembers those that the plan uses."""

    def __init__(self, sources: ValueSources, declared: Mapping[str, Variable]) -> None:
        self.declared, self.secret_names = declared, sources.secret_names
        self.overriding = {"--set": sources.given, "--env-file": sources.env_file, "profile": sources.profile}
        defaults = {name: variable.default for name, variable in declared.items() if variable.default is not None}
        weaker = {"typed": sources.typed, "cluster": sources.cluster, "environment": sources.environment}
        self.layers = {**self.overriding, **weaker, "default": defaults}
        self.used: dict[str, Value] = {}

    def is_secret(self, name: str) -> bool:
        declared = self.declared[name].secret if name in self.declared else None
        return name in self.secret_names or (is_secret_name(name) if declared is None else declared)

    def overrides(self, name: str) -> bool:
        return any(name in layer for layer in self.overriding.values())

    def is_offered(self, name: str) -> bool:
        """Whether `name` is meant for this page, unlike the many names that an environment happens to hold."""
        return name in self.used or any(name in layer for key, layer in self.layers.items() if key != "environment")

    def use(self, names: Sequence[str], where: Line | None = None) -> Value:
        """The value of the first of `names` in the strongest source that has any."""
        offers = ((name, layer[name], key) for key, layer in self.layers.items() for name in names if name in layer)
        name, text, source = next(offers, (next((n for n in names if n in self.declared), names[0]), None, "missing"))
        secret = any(map(self.is_secret, names)) or (name in self.used and self.used[name].secret)
        help_text = self.declared[name].help if name in self.declared else ""
        where = (self.used[name].needed_at if name in self.used else None) or where
        self.used[name] = Value(name, text, source, secret, where, help_text)
        return self.used[name]


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    values = {}
    for number, assignment in enumerate(assignments, 1):
        name, equals, text = assignment.partition("=")
        if not equals or not VARIABLE_NAME.fullmatch(name):
            # The argument is not repeated: it may be a secret that lost its name.
            raise Refusal(f"--set number {number} is not NAME=VALUE", fix="Write it like --set STEPS=20.")
        values[name] = text
    return values


def read_env_file(path: Path) -> dict[str, str]:
    """Values stay as they are written: `${OTHER}` is not expanded."""
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_file(path).text)):
        blank_lines = re.match(r"\s*", binding.original.string)
        line = binding.original.line + (blank_lines[0].count("\n") if blank_lines else 0)
        if binding.error or (binding.key and (binding.value is None or not VARIABLE_NAME.fullmatch(binding.key))):
            fix = 'Write NAME=value or NAME="value", one a line, and close every quote.'
            raise Refusal("this line is not an assignment", path=shown(path), line=line, fix=fix)
        if binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values
