"""The page's calls to the repository's own Python programs."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from posixpath import basename, dirname
from typing import NamedTuple

from doctorial.checks.programs.interface import Program
from doctorial.checks.programs.modules import module_at
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import Folder, Mention, Role, inside, page_folders, python_target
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
    repository, function = context.repository, None
    folder = mention.folder if mention else Folder(None)
    here = folder.path or ""
    if target := _target(call):
        word, role, arguments = target
        if role == "module":
            file = repository.module_file(word.text, (here,))
            is_sure = "." in word.text or file != f"{word.text}.py" or context.is_tagged(call.at)
        else:
            files = list(dict.fromkeys(_scripts(context, word, folder)))
            file = files[0] if files else None
            is_sure = len(files) == 1 and _is_ours(context, word, files[0], folder)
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
    return ProgramCall(call, word.text, Program(module_at(repository, file), function), arguments, here, is_sure)


def _target(call: Call) -> tuple[Word, Role, Sequence[Word]] | None:
    if call.texts[0].endswith(".py") and "uv" in call.unwrapped.wrappers:
        return call.words[0], "script", call.words[1:]
    target = python_target(call.words)
    if target and LAUNCHER_MODULES.fullmatch(target[0].text):
        return python_target([target[0]._replace(text="torchrun"), *target[2]])
    return target


def _scripts(context: RuleContext, word: Word, folder: Folder) -> Iterator[str]:
    """The files that a script's path may name. A README's commands may start in its own folder, or one above."""
    repository, folders = context.repository, [folder.path or ""]
    if folder.entered is None and not context.is_tagged(word.at):
        folders[:0] = reversed(page_folders(context.page.path, repository))
    return (path for one in folders if (path := inside(one, word.text)) in repository.files)


def _is_ours(context: RuleContext, word: Word, file: str, folder: Folder) -> bool:
    if folder.path is None or not folder.is_sure:
        return False
    if (
        "/" in word.text.removeprefix("./")
        or context.is_tagged(word.at)
        or context.rehearsed_as == "skipped"
        or (folder.entered is not None and folder.path)
    ):
        return True
    is_beside_page = context.repository.root / dirname(file) == context.page.path.parent
    is_only_one = len(context.repository.by_name[basename(file)]) == 1
    return is_beside_page and is_only_one and not context.shows_file(basename(file))
