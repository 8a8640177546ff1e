"""Which of the repository's files a command's script is, though the page may not say where its reader stands."""

from collections.abc import Sequence
from posixpath import basename, dirname
from typing import NamedTuple

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import PATH, Folder, inside, page_folders
from doctorial.commands.words import Word


class ScriptFile(NamedTuple):
    path: str
    is_sure: bool  # the name cannot stand for a file of the reader's, or of another project
    is_guess: bool = False  # the path does not lead there from where the page stands


def script_file(context: RuleContext, word: Word, folder: Folder) -> ScriptFile | None:
    repository, folders = context.repository, [folder.path or ""]
    is_exact = context.is_tagged(word.at) or context.rehearsed_as is not None
    own_folders = page_folders(context.page.path, repository)[::-1]
    if folder.entered is None and not context.is_tagged(word.at):
        folders[:0] = own_folders  # a README's commands may start in its own folder, or one above
    if files := _existing(context, folders, word.text):
        return ScriptFile(files[0], len(files) == 1 and _is_ours(context, word, files[0], folder))
    if is_exact or basename(word.text) not in repository.by_name or context.shows_file(basename(word.text)):
        return None
    guess = _guess(context, word, folder, own_folders)
    return ScriptFile(guess, is_sure=False, is_guess=True) if guess else None


def _existing(context: RuleContext, folders: Sequence[str], name: str) -> list[str]:
    return [path for path in dict.fromkeys(inside(one, name) for one in folders) if path in context.repository.files]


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
    # In the root, a README's `train.py` may be any example's.
    return is_beside_page and (is_only_one or "/" in file) and not context.shows_file(basename(file))


def _guess(context: RuleContext, word: Word, folder: Folder, own_folders: Sequence[str]) -> str | None:
    """The one file that is meant if the page has left out a `cd`, or starts the path outside the clone."""
    repository, parts = context.repository, word.text.split("/")
    clones = [index for index, part in enumerate(parts[:-1]) if repository.is_named(part) or not PATH.fullmatch(part)]
    for name in ("/".join(parts[index + 1 :]) for index in clones):
        if "/" in name and name in repository.files:  # `$ROOT/tools/train.py`, or `acme/tools/train.py`
            return name
    if not PATH.fullmatch(word.text):
        return None
    name = inside("", word.text)
    is_in_clone = folder.path is not None  # elsewhere, it may be in a clone of another project
    if files := _existing(context, [*own_folders, ""] if is_in_clone else own_folders[:1], name):
        return files[0] if len(files) == 1 else None
    alike = [path for path in repository.by_name[parts[-1]] if path.endswith(f"/{name}")]
    under_page = [path for path in alike if own_folders and path.startswith(f"{own_folders[0]}/")]
    named = [path for path in alike if is_in_clone and f"{dirname(path)}/" in context.page.text]
    files = under_page or named
    return files[0] if len(files) == 1 else None
