"""A command names a script, file or folder that the repository does not have."""

from collections.abc import Iterator
from posixpath import basename, join

from doctorial.checks.findings import Fault
from doctorial.checks.missing_files.doubts import is_in_doubt
from doctorial.checks.missing_files.explanations import is_explained
from doctorial.checks.missing_files.places import (
    GENERIC,
)
from doctorial.checks.missing_files.verdicts import describe
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import Folder, Mention
from doctorial.checks.reading.releases import release_without_clone


def check(context: RuleContext) -> Iterator[Fault]:
    yield from _only_in_a_clone(context)
    faults = list(_missing(context))
    doubts = [(path, fault) for path, fault in faults if not fault.certain]
    folded: set[int] = set()
    for path, fault in (one for one in faults if one[1].certain):
        # A folder that is gone and a file in it have one cause.
        folders = tuple(other.at for folder, other in doubts if path.startswith(f"{folder}/"))
        folded.update(folders)
        yield fault._replace(also=folders)
    yield from (fault for _, fault in doubts if fault.at not in folded)


def _missing(context: RuleContext) -> Iterator[tuple[str, Fault]]:
    repository = context.repository
    for written in context.mentions:
        mention = _from_inside_clone(written)
        text, folder = mention.word.text, mention.folder
        if mention.role == "module" or folder.path is None or mention.is_made or mention.path.startswith(".."):
            continue
        if repository.has(mention.path):
            continue
        if (verdict := describe(context, mention)) and not is_explained(context, mention):
            message, fix, certain = verdict
            at = context.blame(mention.word.origin(len(text) - 1), mention.word.at)
            yield mention.path, Fault(at, message, fix, certain and not is_in_doubt(context, mention))


def _from_inside_clone(mention: Mention) -> Mention:
    """`git clone .../acme` makes `acme/tools/go.py` only if the repository has `tools/go.py`."""
    if not mention.in_clone:
        return mention
    word = mention.word.after(mention.word.text.index("/", 2) + 1)
    return mention._replace(word=word, folder=Folder("", is_sure=mention.folder.is_sure), is_made=False)


def _only_in_a_clone(context: RuleContext) -> Iterator[Fault]:
    """The first of the repository's files that the page uses, if it gave the reader only a release."""
    repository = context.repository
    if not (release := release_without_clone(context)):
        return
    for mention in context.mentions:
        text, is_tagged = mention.word.text, context.is_tagged(mention.word.at)
        is_used = mention.role != "module" and mention.call.scope.place == "here" and mention.call.at > release.at
        if not is_used or mention.is_made or mention.path not in repository.files or GENERIC.fullmatch(mention.path):
            continue
        package = next((root for root in repository.import_roots[1:] if mention.path.startswith(f"{root}/")), "")
        top = join(package, mention.path.removeprefix(f"{package}/").partition("/")[0])
        is_packaged = mention.role != "script" and f"{top}/__init__.py" in repository.files  # its program may find it
        if not is_packaged and not context.prose_files.is_written(basename(text)):
            message = f"{text} is only in a clone, and line {context.line_number(release.at)} installs a release"
            at = context.blame(mention.word.origin(len(text) - 1), mention.word.at)
            yield Fault(at, message, "Add a step that clones the repository, or downloads the file.", is_tagged)
            return
