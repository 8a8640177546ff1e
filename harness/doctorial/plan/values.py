"""Where values come from, and which source wins."""

import io
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.front_matter import VALUE_KEY, VARIABLE_NAME
from doctorial.pages.model import Line, Variable
from doctorial.plan.blanks import words_of
from doctorial.plan.model import Value
from doctorial.secrets import is_secret, is_secret_name, secrets_in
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

    def chosen_values(self) -> dict[str, str]:
        """The values of the profile, env files and `--set`, without the profile's secrets: to read one fetches it."""
        plain = {name: self.profile[name] for name in self.profile if name not in self.secret_names}
        return {**plain, **self.env_file, **self.given}


class Resolver:
    """Looks values up for one plan, and remembers those that the plan uses."""

    def __init__(self, sources: ValueSources, declared: Mapping[str, Variable], for_page: Mapping[str, str]) -> None:
        self.declared, self.secret_names = declared, sources.secret_names
        self.chosen = {"--set": sources.given, "--env-file": sources.env_file, "pages:": for_page}
        self.overriding = {**self.chosen, "profile": sources.profile}
        defaults = {name: variable.default for name, variable in declared.items() if variable.default is not None}
        weaker = {"typed": sources.typed, "cluster": sources.cluster, "environment": sources.environment}
        self.layers = {**self.overriding, **weaker, "default": defaults}
        self.given_keys = frozenset(key for layer in self.overriding.values() for key in layer)
        self.used: dict[str, Value] = {}

    def declared_secret(self, name: str) -> bool | None:
        """What the profile or the page says of `name`, if either does."""
        return True if name in self.secret_names else self.declared[name].secret if name in self.declared else None

    def is_secret(self, name: str, text: str | None) -> bool:
        if (declared := self.declared_secret(name)) is not None:
            return declared
        if not VARIABLE_NAME.fullmatch(name):
            name = f"the {words_of(name)}"  # `<key>` asks for a secret, though a variable `key` seldom holds one
        return is_secret(name, text) if text else is_secret_name(name)

    def secrets_in(self, name: str, text: str) -> list[str]:
        return secrets_in(name, text, self.declared_secret(name))

    def overrides(self, name: str) -> bool:
        return name in self.given_keys

    def is_chosen(self, name: str) -> bool:
        """Whether `name` was given for this run or this page. A profile's values go to every page alike."""
        return any(name in layer for layer in self.chosen.values())

    def is_offered(self, name: str) -> bool:
        """Whether `name` is meant for this page, unlike the many names that an environment happens to hold."""
        return name in self.used or any(name in layer for key, layer in self.layers.items() if key != "environment")

    def has(self, names: Sequence[str]) -> bool:
        return any(name in layer for layer in self.layers.values() for name in names)

    def find(self, names: Sequence[str]) -> Value:
        """The value of the first of `names` in the strongest source that has any."""
        offers = ((name, layer[name], key) for key, layer in self.layers.items() for name in names if name in layer)
        name, text, source = next(offers, (next((n for n in names if n in self.declared), names[0]), None, "missing"))
        # The words of a blank do not overrule what the page declares of its variable.
        judged = [one for one in names if VARIABLE_NAME.fullmatch(one) or one == name]
        secret = any(self.is_secret(one, text) for one in judged) or (name in self.used and self.used[name].secret)
        secrets = () if not text else (text,) if secret else tuple(self.secrets_in(name, text))
        help_text = self.declared[name].help if name in self.declared else ""
        return Value(name, text, source, secret, help=help_text, secrets=secrets)

    def use(self, names: Sequence[str], where: Line | None = None, blank: str = "") -> Value:
        value = self.find(names)
        first = self.used.get(value.name, value)
        self.used[value.name] = value._replace(needed_at=first.needed_at or where, blank=first.blank or blank)
        return self.used[value.name]

    def given_variables(self) -> dict[str, Value]:
        """A profile's secrets are left out, since to look one up is to fetch it."""
        names = {name for name in self.given_keys if name not in self.secret_names or name in self.used}
        return {name: self.find([name]) for name in sorted(names) if VARIABLE_NAME.fullmatch(name)}


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    values = {}
    for number, assignment in enumerate(assignments, 1):
        if not (found := re.fullmatch(rf"({VALUE_KEY})=(.*)", assignment, re.DOTALL)):
            # The argument is not repeated: it may be a secret that lost its name.
            fix = "Write it like --set STEPS=20, or with a blank's text: --set '<your-bucket>=oak'."
            raise Refusal(f"--set number {number} is not NAME=VALUE", fix=fix)
        values[found[1]] = found[2]
    return values


def how_to_give(missing: Sequence[Value]) -> str:
    """The advice under a list of missing values."""
    lines = []
    if any(VARIABLE_NAME.fullmatch(value.name) for value in missing):
        lines.append("Give each with --set NAME=VALUE, in an --env-file, or in the environment.")
    if nameless := next((value.name for value in missing if not VARIABLE_NAME.fullmatch(value.name)), None):
        argument = shlex.quote(f"{nameless}=VALUE")
        lines.append(f"Give a blank by its text, as in --set {argument}, or under `values` in doctorial.yaml.")
    if blank := next((value.blank for value in missing if value.blank), None):
        lines.append(f'If it is text that a reader types as it stands, tag its block like literal="{blank}".')
    return "\n".join(lines)


def read_env_file(path: Path) -> dict[str, str]:
    """Values stay as they are written: `${OTHER}` is not expanded."""
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_file(path).text)):
        blank_lines = re.match(r"\s*", binding.original.string)
        line = binding.original.line + (blank_lines[0].count("\n") if blank_lines else 0)
        if binding.error or (binding.key and (binding.value is None or not re.fullmatch(VALUE_KEY, binding.key))):
            fix = 'Write NAME=value or NAME="value", one a line, and close every quote.'
            raise Refusal("this line is not an assignment", path=shown(path), line=line, fix=fix)
        if binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values
