"""A command looks like one that the project installs, and is not."""

from __future__ import annotations

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.repository import canonical
from doctorial.checks.reading.subject import Subject
from doctorial.commands.programs import is_command
from doctorial.errors import nearest


def check(subject: Subject) -> Iterator[Fault]:
    repository = subject.repository
    for call in subject.calls:
        name = call.texts[0] if call.words else ""
        if not re.fullmatch(r"[a-z][\w-]{3,}", name) or is_command(name) or name in subject.shell.functions:
            continue
        scripts = repository.console_scripts
        if module := scripts.get(name):
            if repository.module_file(module.partition(".")[0]) and not repository.module_file(module):
                message = f"{name} starts the module {module}, which the repository does not have"
                yield Fault(call.at, message, "Correct the project's entry point.")
        else:
            yield from _near_miss(subject, call.at, name)


def _near_miss(subject: Subject, at: int, name: str) -> Iterator[Fault]:
    scripts, parts = subject.repository.console_scripts, set(canonical(name).split("-"))
    is_family = len(parts) > 1 and bool(parts & subject.repository.names)
    related = [script for script in scripts if len(parts.intersection(canonical(script).split("-"))) > 1]
    near = nearest(name, scripts, 0.8)
    if (near or related or (is_family and scripts)) and not _comes_from_elsewhere(subject, name):
        meant = near or nearest(name, related, 0)
        fix = f"Did you mean {meant}?" if meant else f"It installs: {', '.join(sorted(scripts)[:8])}."
        certain = bool(meant and is_family) or bool(near and len(name) > 7)  # a short name is near many programs
        yield Fault(at, f"the project installs no command named {name}", fix, certain)


def _comes_from_elsewhere(subject: Subject, name: str) -> bool:
    word = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
    installs = (call.texts[1:] for call in subject.calls if {"install", "alias", "add"} & set(call.texts[:4]))
    if any(word.search(text) for texts in installs for text in texts):
        return True
    return name in subject.repository.by_name or bool(word.search(subject.repository.requirements))
