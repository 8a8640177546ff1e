"""The page's calls to the repository's own Python programs."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from doctorial.checks.programs.interface import Program
from doctorial.checks.programs.modules import module_at
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import Folder, Mention, Role, python_target
from doctorial.checks.reading.script_files import script_file
from doctorial.commands.shell import Call
from doctorial.commands.words import Word

LAUNCHER_MODULES = re.compile(r"torch\.distributed\.(?:run|launch)|accelerate\.commands\.launch")


class ProgramCall(NamedTuple):
    call: Call
    name: str  # as the page spells it
    program: Program
    arguments: Sequence[Word]
    folder: str  # where it runs, or the root if that is not known
    is_sure: bool  # the name cannot stand for a file of the reader's, or of another project
    is_guess: bool  # the name does not lead to the file from where the page stands

    @property
    def file(self) -> str:
        return self.program.module.path


@lru_cache(maxsize=1)  # several rules ask in turn
def program_calls(context: RuleContext) -> list[ProgramCall]:
    """Those of scripts, modules and console scripts, behind any launcher, and inside quoted commands too."""
    mentions = {id(mention.call): mention for mention in reversed(context.mentions)}
    found = (_program_call(context, call, mentions.get(id(call))) for call in context.calls if call.words)
    return [one for one in found if one]


def _program_call(context: RuleContext, call: Call, mention: Mention | None) -> ProgramCall | None:
    repository, function, is_guess = context.repository, None, False
    folder = mention.folder if mention else Folder(None)
    here = folder.path or ""
    if target := _target(call):
        word, role, arguments = target
        if role == "module":
            file = repository.module_file(word.text, (here,))
            is_sure = "." in word.text or file != f"{word.text}.py" or context.is_tagged(call.at)
        else:
            file, is_sure, is_guess = script_file(context, word, folder) or (None, False, False)
            if call.program == "streamlit" or (mention and mention.word is word and mention.is_made):
                return None  # the flags are Streamlit's own, or the page has written another such file
    elif call.program in repository.entry_points and call.program not in context.shell.functions:
        module, _, function = repository.entry_points[call.program].partition(":")
        stem = module.replace(".", "/")
        paths = (path for path in repository.module_paths(module) if not path.endswith(f"{stem}/__main__.py"))
        file = next((path for path in paths if path in repository.files), None)
        word, arguments, is_sure = call.words[0], call.words[1:], "/" not in call.texts[0]
    else:
        return None
    if not file or file not in repository.files:
        return None
    program = Program(module_at(repository, file), function)
    return ProgramCall(call, word.text, program, arguments, here, is_sure, is_guess)


def _target(call: Call) -> tuple[Word, Role, Sequence[Word]] | None:
    if call.texts[0].endswith(".py") and "uv" in call.unwrapped.wrappers:
        return call.words[0], "script", call.words[1:]
    target = python_target(call.words)
    if target and LAUNCHER_MODULES.fullmatch(target[0].text):
        return python_target([target[0]._replace(text="torchrun"), *target[2]])
    return target
