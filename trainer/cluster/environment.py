"""What a job takes with it: variables and packages."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from trainer.errors import InputError
from trainer.files import read_text

_DEFAULT_EXTRA = "trainer"


def variables(groups: Sequence[Sequence[str]]) -> dict[str, str]:
    """Each group is `NAME VALUE`, some `NAME=VALUE`s, or a `NAME` whose value is this shell's."""
    found = {}
    for group in groups:
        if all("=" in word for word in group):
            pairs = [word.split("=", 1) for word in group]
        elif len(group) > 2 or "=" in group[0]:
            raise InputError("--env_vars takes NAME VALUE, NAME=VALUE or NAME. Quote a value that has spaces.")
        else:
            pairs = [list(group)]
        for name, *value in pairs:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise InputError("--env_vars: a name must be letters, digits and '_'. Is a value in its place?")
            if not value and name not in os.environ:
                raise InputError(f"--env_vars {name}: it has no value, and is not set in this shell.")
            found[name] = value[0] if value else os.environ[name]
    return found


def requirements(project: Path | None, extras: Sequence[str] | None, lists: Sequence[str]) -> list[str]:
    """The project's, and those in `lists`, which take the place of the project's for the same package."""
    # A comma also separates extras, as in a[b,c], and versions, as in a>=1,<2.
    texts = [text for line in lists for text in re.split(r",(?![^\[]*\])(?!\s*[<>=!~])", line) if text.strip()]
    added = [_parse(text, "--pip_deps") for text in texts]
    names = {canonicalize_name(requirement.name) for requirement in added}
    declared = _of_project(project / "pyproject.toml", extras) if project else []
    kept = [one for one in declared if canonicalize_name(one.name) not in names]
    # Every node must keep the Ray that the cluster runs.
    if "ray" in names:
        raise InputError("--pip_deps: a job cannot change Ray. Build the image with that version.")
    return list(dict.fromkeys(str(one) for one in kept + added if canonicalize_name(one.name) != "ray"))


def _parse(text: object, place: object) -> Requirement:
    try:
        return Requirement(str(text).strip())
    except InvalidRequirement:
        raise InputError(f"{place}: '{text}' is not a requirement, such as tqdm or jax==0.10.2.") from None


def _of_project(path: Path, extras: Sequence[str] | None) -> list[Requirement]:
    try:
        project = tomllib.loads(read_text(path) if path.exists() else "").get("project", {})
        optional = {canonicalize_name(name): list(v) for name, v in project.get("optional-dependencies", {}).items()}
        texts, own_name = list(project.get("dependencies", [])), canonicalize_name(project.get("name", ""))
    except (tomllib.TOMLDecodeError, AttributeError, TypeError) as error:
        raise InputError(f"{path}: cannot read the project's dependencies: {error}.") from None
    pending = list(extras) if extras is not None else [_DEFAULT_EXTRA] if _DEFAULT_EXTRA in optional else []
    found, seen = [], set()
    while texts or pending:
        if texts:
            requirement = _parse(texts.pop(0), path)
            if canonicalize_name(requirement.name) == own_name:  # an extra that takes in others
                pending += sorted(requirement.extras)
            else:
                found.append(requirement)
        elif (extra := canonicalize_name(pending.pop(0))) not in seen:
            if extra not in optional:
                raise InputError(f"{path} has no extra '{extra}'. It has {', '.join(optional) or 'none'}.")
            seen.add(extra)
            texts += optional[extra]
    return found
