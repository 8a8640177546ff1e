"""What to say of a missing file, and whether its path alone makes that certain."""

import re
from posixpath import basename, dirname, join, relpath, splitext

from doctorial.checks.missing_files.places import (
    GENERIC,
    homes_of,
    is_same_section,
)
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.moves import moved_to
from doctorial.checks.reading.paths import SOURCE_FILE, Mention, inside, page_folders
from doctorial.checks.reading.repository import canonical

Verdict = tuple[str, str, bool]  # the message, the fix, and whether it is certain


def describe(context: RuleContext, mention: Mention) -> Verdict | None:
    repository, text = context.repository, mention.word.text
    is_tagged, entered = context.is_tagged(mention.word.at), mention.folder.entered
    if entered is not None and mention.folder.path and repository.has(inside("", text)):
        # Under a new heading, a reader may well start again from the top.
        is_near = is_same_section(context, mention)
        message = f"{text} is not in {mention.folder.path}/, where line {context.line_number(entered)} went"
        is_same_block = context.source.block(entered) is context.source.block(mention.word.at)
        if mention.role == "folder" and not (is_tagged or is_same_block):
            return None  # each block goes to its own folder, so each is meant to start from the top
        if not (is_tagged or is_near or _is_next_block(context, entered, mention)):
            return None
        return message, "Go back to the top folder first.", is_tagged or is_near
    is_read_here = mention.call.scope.place == "here" and mention.role != "argument"
    if entered is None and mention.folder.path and is_read_here and repository.has(inside("", text)):
        fix = f"Write {relpath(text, mention.folder.path)}, or change the page's folder."
        return f"{text} is not in {mention.folder.path}/, where the page starts", fix, is_tagged
    if not is_tagged and mention.role == "script" and (home := _home_under_page(context, mention)):
        # With no name in the message, all the scripts of that folder are one finding.
        return f"this script is in {home}/, and no command goes there", "Add a `cd` before it.", False
    return _describe_missing(context, mention)


def _describe_missing(context: RuleContext, mention: Mention) -> Verdict | None:
    repository, text, is_tagged = context.repository, mention.word.text, context.is_tagged(mention.word.at)
    first = text.removeprefix("./").partition("/")[0]
    starts_in_tree = "/" in text.removeprefix("./") and repository.is_folder(inside(mention.folder.path or "", first))
    is_source = bool(SOURCE_FILE.fullmatch(text))
    moved = moved_to(repository, mention.path, is_folder=mention.role == "folder")
    if mention.call.scope.place == "workload" and not moved:  # its image may hold another project
        starts_in_tree &= repository.is_folder(dirname(mention.path))
    message = f"{text} is not in the repository"
    if "/" not in text.removeprefix("./") and homes_of(context, mention):  # it is, but in another folder
        message = f"{text} is not in {f'{mention.folder.path}/' if mention.folder.path else 'the top folder'}"
    fix = f"Did you mean {moved}?" if moved else "Correct the path, or add the step that makes it."
    if mention.role == "argument":  # it may be an output, or a name on a hub
        if "/" in text and (is_sure := _has_moved_whole(context, mention, moved)) is not None:
            return message, fix, is_sure or (is_source and starts_in_tree)
        is_beside_others = bool(splitext(text)[1]) and bool(repository.names_in(dirname(mention.path)))
        if not (starts_in_tree and (is_source or moved or is_beside_others)) and not (
            is_source and moved and "/" in text
        ):
            return None
        return message, fix, is_source and starts_in_tree
    if mention.role == "folder":
        return (message, fix, is_tagged or starts_in_tree) if starts_in_tree or moved else None
    if not is_source and mention.role == "script" and not starts_in_tree and not moved:
        return None  # a program that is built or downloaded
    # On a page, `theirs/train.py` may be the reader's own. An admitted workload's image holds the project.
    is_placed = "/" in mention.path and (context.rehearsed_as == "admitted" or _keeps_folder(mention.path, moved))
    is_distinct = is_placed or not GENERIC.fullmatch(basename(text))
    # A script that is given the repository's own files is not the reader's.
    later = (one for one in context.mentions if one.call is mention.call and one.word.at > mention.word.at)
    is_distinct = is_distinct or any(one.path in repository.files for one in later)
    is_here = mention.call.scope.place == "here"
    is_own_wheel = text.endswith(".whl") and canonical(basename(text).partition("-")[0]) in repository.names
    certain = (
        starts_in_tree
        or bool(moved and is_distinct)
        or is_own_wheel
        or context.prose_files.is_promised(basename(text))
        or (is_tagged and is_here and mention.role == "script")
    )
    return message, fix, certain


def _is_next_block(context: RuleContext, at: int, mention: Mention) -> bool:
    """Whether no block stands between the one at this offset and the mention's."""
    first, last = context.source.block(at).opening, context.source.block(mention.word.at).opening
    openings = (block.opening for block in context.page.blocks if block.opening.path == last.path)
    return first.path != last.path or not any(first.number < one.number < last.number for one in openings)


def _home_under_page(context: RuleContext, mention: Mention) -> str | None:
    """The folder under a page's own that has a bare name. Such a page often leaves the `cd` to its reader."""
    folders = page_folders(context.page.path, context.repository)
    if not folders or "/" in mention.word.text.removeprefix("./") or is_same_section(context, mention):
        return None
    homes = sorted(home for home in homes_of(context, mention) if home.startswith(f"{folders[-1]}/"))
    return min(homes, key=lambda home: f"{home}/__init__.py" in context.repository.files, default=None)


def _has_moved_whole(context: RuleContext, mention: Mention, moved: str | None) -> bool | None:
    """Whether an argument surely names a file that moved with its folder, or None if nothing says that it did."""
    repository, path = context.repository, mention.path
    if not moved or not _keeps_folder(path, moved) or basename(moved) != basename(path):
        return None
    if (root := moved.removesuffix(f"/{path}")) in repository.import_roots:
        sources = repository.under(join(root, path.partition("/")[0]), (".py",))
        # Code that knows where its package lies may look there.
        return not any(any(repository.holding(word, sources)) for word in ("__file__", "resources"))
    # A test's sample may have the name of a file that the reader downloads, and a program may add a folder of its own.
    return None if re.search(r"(?:^|/)(?:tests?|fixtures|testdata)/", moved) else False


def _keeps_folder(path: str, moved: str | None) -> bool:
    return canonical(basename(dirname(path))) == canonical(basename(dirname(moved or "")))
