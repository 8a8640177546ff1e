"""Finds commands that name what a change moved or deleted.

The rules alone must allow that a missing file is the reader's own. Here git shows that it was the repository's.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from posixpath import basename, join

from doctorial.checks import DESCRIPTIONS, Finding
from doctorial.checks.reading.context import RuleContext, rule_contexts
from doctorial.checks.reading.paths import Mention
from doctorial.checks.reading.repository import Repository
from doctorial.checks.silencing import Silences
from doctorial.errors import Refusal
from doctorial.gate.changes import Change
from doctorial.pages import ReaderSettings, read_page, with_required_pages
from doctorial.text import shown


def with_removed(
    findings: Sequence[Finding], pages: Sequence[Path], root: Path, settings: ReaderSettings, change: Change
) -> list[Finding]:
    """`findings`, with an error on each such line. It takes the place of a warning of its rule there."""
    gone = _gone(root, change)
    repository = Repository(root)
    found = [one for page in pages if gone for one in _on_page(page, repository, settings, gone, change.since)]
    certain = {_place(one) for one in findings if one.severity == "error"}
    added = {_place(one): one for one in found if _place(one) not in certain}
    kept = (one for one in findings if _place(one) not in added)
    return sorted([*kept, *added.values()], key=lambda one: (one.path, one.line))


def _place(finding: Finding) -> tuple[str, int, str]:
    return finding.path, finding.line, finding.rule


def _gone(root: Path, change: Change) -> dict[str, str]:
    """Each file and folder that is no longer under `root`, with its new name if git knows one."""
    gone = {}
    for file in sorted(change.paths):
        new = change.renames.get(file)
        for path in (file, *file.parents):
            if os.path.lexists(path) or root not in path.parents:
                break
            gone[path.relative_to(root).as_posix()] = os.path.relpath(new, root) if new else ""
            new = new.parent if new and new.name == path.name else None
    return gone


def _on_page(
    path: Path, repository: Repository, settings: ReaderSettings, gone: Mapping[str, str], since: str
) -> Iterator[Finding]:
    try:
        *required, page = with_required_pages(read_page(path, settings, []), settings)
    except Refusal:  # the rules report it
        return
    silences = Silences(page, DESCRIPTIONS, [])
    for context in rule_contexts(page, required, repository):
        for mention in context.mentions:
            if mention.word.at < context.start or not (name := _lost(context, mention, gone)):
                continue
            at = context.blame(mention.word.origin(len(mention.word.text) - 1), mention.word.at)
            line, tags = context.source.line(at), context.source.block(at).tags
            rule = "missing-module" if mention.role == "module" else "missing-path"
            if not silences.covers(rule, line) and not (tags and (tags.exit or tags.workload_fails)):
                message = f"{name} was {'moved' if gone[name] else 'moved or deleted'} since {since}"
                fix = f"It is now {gone[name]}." if gone[name] else "Correct the command, or bring the file back."
                yield Finding(shown(line.path), line.number, rule, "error", message, fix, line.text.strip())


def _lost(context: RuleContext, mention: Mention, gone: Mapping[str, str]) -> str:
    repository, folder = context.repository, mention.folder.path
    if mention.is_made or mention.call.scope.is_guarded or not mention.folder.is_sure:
        return ""
    if mention.role != "module":
        names = [mention.path] if folder is not None else []
    elif repository.module_file(mention.word.text, (folder,) if folder else ()):
        return ""
    else:
        stems = (join(home, *mention.word.text.split(".")) for home in (folder or "", "src", *repository.import_roots))
        names = [stem + ending for stem in stems for ending in (".py", "/__main__.py")]
    name = next((name for name in names if name in gone), "")
    # A file may leave the repository because a build, or the reader, now makes it.
    is_made_now = name and (repository.is_ignored(name) or (not gone[name] and context.shows_file(basename(name))))
    return "" if is_made_now else name
