"""A command gives the project's shell script a variable that nothing reads."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.launch_scripts import is_overwritten, is_read_by_code, is_shell_script, scripts_reached
from doctorial.checks.reading.library_variables import is_read_by_a_library
from doctorial.commands.shell import Call
from doctorial.errors import nearest

SETTING = re.compile(r"([A-Za-z_]\w*)=", re.ASCII)


def check(context: RuleContext) -> Iterator[Fault]:
    repository = context.repository
    for mention in context.mentions:
        if mention.role != "script" or mention.is_made or mention.folder.path is None:
            continue
        if not (given := list(_settings(mention.call))) or not is_shell_script(repository, mention.path):
            continue
        script, own = mention.word.text, repository.text(mention.path)
        for name, at in given:
            if is_overwritten(name, own):
                message = f"{script} sets {name} itself, so this value is lost"
                yield Fault(at, message, f"Write `{name}=${{{name}:-DEFAULT}}` in the script.", certain=False)
                continue
            if is_read_by_a_library(name) or _may_run_its_arguments(mention.call, own, name):
                continue
            texts = map(repository.text, scripts_reached(repository, mention.path))
            if not any(re.search(rf"\b{name}\b", text) for text in texts) and not is_read_by_code(repository, name):
                read = set(re.findall(r"\$\{?([A-Za-z_]\w+)", own)) - {other for other, _ in given}
                meant = nearest(name, sorted(one for one in read if not is_overwritten(one, own)))
                fix = f"Did you mean {meant}?" if meant else "Remove it, or use the name that the script reads."
                yield Fault(at, f"{script} never reads {name}, and neither does the project's code", fix, certain=False)


def _settings(call: Call) -> Iterator[tuple[str, int]]:
    """The `NAME=value` words before the program, with or without `env`."""
    script = call.scope.script
    for child in call.node.children:
        if script.at(child.start) < call.at and (setting := SETTING.match(script.code, child.start)):
            yield setting[1], script.at(child.start)


def _may_run_its_arguments(call: Call, script: str, name: str) -> bool:
    """A wrapper hands the variable to a command that the page gives it."""
    is_wrapper = re.search(r"""(?m)^\s*(?:exec +|eval +)?"?\$\{?[@*]""", script)
    return bool(is_wrapper) or any(name in word.spelling for word in call.words)
