"""A command looks like one that the project installs, and is not."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.repository import canonical
from doctorial.commands.programs import is_command
from doctorial.errors import nearest


def check(context: RuleContext) -> Iterator[Fault]:
    repository = context.repository
    for call in context.calls:
        name = call.texts[0] if call.words else ""
        if not re.fullmatch(r"[a-z][\w-]{3,}", name) or is_command(name) or name in context.shell.functions:
            continue
        scripts = repository.console_scripts
        if module := scripts.get(name):
            if repository.module_file(module.partition(".")[0]) and not repository.module_file(module):
                message = f"{name} starts the module {module}, which the repository does not have"
                yield Fault(call.at, message, "Correct the project's entry point.")
        else:
            yield from _near_miss(context, call.at, name)


def _near_miss(context: RuleContext, at: int, name: str) -> Iterator[Fault]:
    scripts, parts = context.repository.console_scripts, set(canonical(name).split("-"))
    is_family = len(parts) > 1 and bool(parts & context.repository.names)
    related = [script for script in scripts if len(parts.intersection(canonical(script).split("-"))) > 1]
    near = nearest(name, scripts, 0.8)
    if (near or related or (is_family and scripts)) and not _comes_from_elsewhere(context, name):
        meant = near or nearest(name, related, 0)
        fix = f"Did you mean {meant}?" if meant else f"It installs: {', '.join(sorted(scripts)[:8])}."
        certain = bool(meant and is_family) or bool(near and len(name) > 7)  # a short name is near many programs
        yield Fault(at, f"the project installs no command named {name}", fix, certain)


def _comes_from_elsewhere(context: RuleContext, name: str) -> bool:
    word = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
    installs = (call.texts[1:] for call in context.calls if {"install", "alias", "add"} & set(call.texts[:4]))
    if any(word.search(text) for texts in installs for text in texts):
        return True
    if any(canonical(one.target) == canonical(name) for one in context.installed):
        return True
    return name in context.repository.by_name or bool(word.search(context.repository.requirements))
