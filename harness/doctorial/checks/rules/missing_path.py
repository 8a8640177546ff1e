"""A command names a script, file or folder that the repository does not have."""

import re
from collections.abc import Iterator
from itertools import takewhile
from posixpath import basename, dirname, join, relpath, splitext

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import SOURCE_FILE, Mention, inside
from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.programs import STAND_IN
from doctorial.errors import nearest

# Many projects have one of these, and so does the reader's own.
GENERIC = re.compile(
    r"(?:train|main|app|run|test|script|example|config|setup|requirements|job|cluster|values)\.\w+|Dockerfile"
)
GONE = re.compile(r"\b(?:was|were|been) (?:removed|deleted)\b|\bno longer (?:exists|in)\b")
GOES_TO = re.compile(r"\b(?:directory|folder|cd)\b")
PROJECT_ADDRESS = re.compile(r"git(?:hub|lab)\.com/[\w.-]+/([\w.-]+)")


def check(context: RuleContext) -> Iterator[Fault]:
    repository = context.repository
    for mention in context.mentions:
        text, folder = mention.word.text, mention.folder
        if mention.role == "module" or folder.path is None or mention.is_made or mention.path.startswith(".."):
            continue
        if repository.has(mention.path):
            continue
        if (fault := _describe(context, mention)) and not _is_explained(context, mention):
            message, fix, certain = fault
            at = context.blame(mention.word.origin(len(text) - 1), mention.word.at)
            is_sketch = "..." in mention.call.texts and "/" not in text
            certain &= folder.is_sure and not mention.call.scope.is_guarded and not is_sketch
            certain = certain and not (_prose_names_another_place(context, mention) or _is_history(context, mention))
            yield Fault(at, message, fix, certain)


def _is_explained(context: RuleContext, mention: Mention) -> bool:
    repository, text = context.repository, mention.word.text
    if text.endswith("/activate") or (text.endswith(".whl") and _builds_wheel(context, mention)):
        return True
    if not context.is_tagged(mention.word.at):
        # A README's commands start in its own folder, and a page's `cd` into the clone may come again.
        own = context.page.path.parent
        if own.is_relative_to(repository.root) and mention.folder.entered is None:
            parts = own.relative_to(repository.root).parts
            if any(repository.has(inside("/".join(parts[: n + 1]), text)) for n in range(len(parts))):
                return True
        if STAND_IN.search(text):
            return True
        first, _, rest = text.removeprefix("./").partition("/")
        if canonical(first) in repository.names and repository.has(inside("", rest)):
            return True  # from the folder that holds the clone
    if mention.role == "folder" and any(canonical(part) in repository.names for part in text.split("/")):
        return True
    # A program may look for its config in its own package.
    if mention.role in ("input", "argument") and any(
        repository.has(join(root, text)) for root in repository.import_roots[1:]
    ):
        return True
    name = basename(text)
    may_be_the_readers = name not in repository.by_name or bool(GENERIC.fullmatch(text.removeprefix("./")))
    is_shown = may_be_the_readers and context.shows_file(name)
    return is_shown or (repository.is_ignored(mention.path) and not text.endswith(".whl"))


def _prose_names_another_place(context: RuleContext, mention: Mention) -> bool:
    """Whether the words above the block send the reader to a folder that has the file, or to another project."""
    block, repository = context.source.block(mention.word.at), context.repository
    if block.is_run:
        return False
    lines = takewhile(lambda line: line[1:] != block.opening[1:], context.page.lines)
    lead = " ".join([line.text for line in lines if line.text.strip()][-3:]).rpartition("```")[2]
    ending = f"/{mention.word.text.removeprefix('./')}"
    homes = [
        path.removesuffix(ending) for path in repository.by_name.get(basename(ending), ()) if path.endswith(ending)
    ]
    if homes:
        return bool(GOES_TO.search(lead)) and any(basename(home) in re.findall(r"[\w-]+", lead) for home in homes)
    others = {canonical(name.removesuffix(".git")) for name in PROJECT_ADDRESS.findall(lead)} - repository.names
    return bool(others) and bool(re.search(r"(?i)\b(?:clone|repo|checkout|root)", lead))


def _is_history(context: RuleContext, mention: Mention) -> bool:
    """Whether the page itself says that the file is gone, and keeps the command as a record."""
    name = basename(mention.word.text)
    is_said = any(name in passage and GONE.search(passage) for passage in context.prose.passages)
    return is_said and not context.is_tagged(mention.word.at)


def _builds_wheel(context: RuleContext, mention: Mention) -> bool:
    commands = (call.texts for call in context.calls if call.at < mention.word.at)
    return any(
        {"build", "wheel", "bdist_wheel", "download", "wget", "curl", "cp"} & set(texts[:4]) for texts in commands
    )


def _describe(context: RuleContext, mention: Mention) -> tuple[str, str, bool] | None:
    repository, text = context.repository, mention.word.text
    is_tagged, entered = context.is_tagged(mention.word.at), mention.folder.entered
    if entered is not None and mention.folder.path and repository.has(inside("", text)):
        # Under a new heading, a reader may well start again from the top.
        is_near = context.source.block(entered).heading == context.source.block(mention.word.at).heading
        message = f"{text} is not in {mention.folder.path}/, where line {context.line_number(entered)} went"
        is_same_block = context.source.block(entered) is context.source.block(mention.word.at)
        if mention.role == "folder" and not (is_tagged or is_same_block):
            return None  # each block goes to its own folder, so each is meant to start from the top
        return message, "Go back to the top folder first.", is_tagged or is_near
    is_read_here = mention.call.scope.place == "here" and mention.role != "argument"
    if entered is None and mention.folder.path and is_read_here and repository.has(inside("", text)):
        fix = f"Write {relpath(text, mention.folder.path)}, or change the page's folder."
        return f"{text} is not in {mention.folder.path}/, where the page starts", fix, is_tagged

    first = text.removeprefix("./").partition("/")[0]
    starts_in_tree = "/" in text.removeprefix("./") and repository.is_folder(inside(mention.folder.path or "", first))
    is_source = bool(SOURCE_FILE.fullmatch(text))
    moved = _moved_to(repository, mention)
    if mention.call.scope.place == "workload" and not moved:  # its image may hold another project
        starts_in_tree &= repository.is_folder(dirname(mention.path))
    message = f"{text} is not in the repository"
    fix = f"Did you mean {moved}?" if moved else "Correct the path, or add the step that makes it."
    if mention.role == "argument":  # it may be an output, or a name on a hub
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
    is_distinct = "/" in text.removeprefix("./") or not GENERIC.fullmatch(basename(text))
    # A script that is given the repository's own files is not the reader's.
    later = (one for one in context.mentions if one.call is mention.call and one.word.at > mention.word.at)
    is_distinct = is_distinct or any(one.path in repository.files for one in later)
    is_here = mention.call.scope.place == "here"
    is_own_wheel = text.endswith(".whl") and canonical(basename(text).partition("-")[0]) in repository.names
    certain = (
        starts_in_tree
        or bool(moved and is_distinct)
        or is_own_wheel
        or (is_tagged and is_here and mention.role == "script")
    )
    return message, fix, certain


def _moved_to(repository: Repository, mention: Mention) -> str | None:
    """The name spelt a little differently beside it, or the same name in the most similar folder."""
    folder, name = dirname(mention.path), basename(mention.path)
    beside = repository.names_in(folder)
    if spelt := next((one for one in beside if canonical(one) == canonical(name)), None):
        return join(folder, spelt)
    same = repository.by_name.get(name, [])
    if mention.role == "folder":
        same = [one for one in repository.folders if one.endswith(f"/{name}")]
    if same:
        parts = set(mention.path.split("/"))
        return min(same, key=lambda one: (-len(parts.intersection(one.split("/"))), len(one), one))
    stem, ending = splitext(name)
    near = nearest(stem, [splitext(one)[0] for one in beside if splitext(one)[1] == ending], 0.8)
    return join(folder, near + ending) if near else None
