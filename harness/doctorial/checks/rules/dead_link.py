"""A link, image or download leads to a file that the repository does not have."""

import re
from collections.abc import Iterator
from posixpath import basename, dirname, relpath, splitext
from urllib.parse import unquote

from doctorial.checks.findings import Fault, PageFault
from doctorial.checks.reading.addresses import own_file
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.moves import moved_to
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.paths import inside
from doctorial.checks.reading.repository import Repository
from doctorial.checks.reading.sites import PAGE_ENDINGS, Site, Sites
from doctorial.commands.programs import STAND_IN
from doctorial.pages.links import Link, links_of

Verdict = tuple[str, str, bool]  # the message, the fix, and whether it is certain
PLAIN_PATH = re.compile(r"[\w./][\w./+ ()-]*")
FILE_ENDING = re.compile(
    r"\.(?:mdx?|rst|ipynb|py|sh|ya?ml|toml|jsonl?|txt|csv|cfg|png|jpe?g|gif|svg|webp|pdf|mp4|cc|cpp|cu|h|go|rs)$", re.I
)
HOST = re.compile(r"(?:[\w-]+\.)+(?:com|org|io|ai|co|dev|net|edu)(?:/|$)")
# Their links are written for the place that they are copied to.
COPIED = re.compile(r"(?i)(?:^|[/_.-])(?:templates?|cookiecutter|fixtures?|testdata|snippets?|partials?)[/_.-]|\{\{")
FIX = "Correct the link, or remove it."


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        for word in call.words[1:]:
            if "github" in word.text and word.is_known and (verdict := _judge_address(word.text, context.repository)):
                yield Fault(context.blame(word.origin(len(word.text) - 1), word.at), *verdict)


def check_page(context: PageContext) -> Iterator[PageFault]:
    repository, top = context.repository, f"{context.repository.root}/"
    sites = repository.memo.setdefault("sites", Sites(repository))
    for link in links_of(context.page):
        verdict = None
        if "://" in link.target:
            verdict = _judge_address(link.target, repository)
        elif str(link.line.path).startswith(top):
            verdict = _judge_relative(link, str(link.line.path).removeprefix(top), sites)
        if verdict:
            yield PageFault(link.line, *verdict)


def _judge_address(address: str, repository: Repository) -> Verdict | None:
    own = own_file(address, repository)
    if not own or repository.holds(own.path) or not _is_meant(own.path):
        return None
    moved = _moved(repository, own.path)
    message = f"the address leads to {own.path}, which is not in the repository"
    return message, f"Did you mean {moved}?" if moved else FIX, own.is_sure


def _judge_relative(link: Link, page: str, sites: Sites) -> Verdict | None:
    repository, target = sites.repository, unquote(re.split("[#?]", link.target)[0])
    if not _is_meant(target) or sites.finds(target, page) or COPIED.search(page):
        return None
    site = sites.of(page)
    start = dirname(page) if not target.startswith("/") else site.folder if site else ""
    path = inside(start, target.lstrip("/"))
    if HOST.match(target):
        return f"the link to {target} has no https://, so it names a file", f"Write https://{link.target}.", True
    if path.startswith("..") or repository.is_ignored(path):  # one of the host's own pages, or a build's output
        return None
    certain = _certainty(link, target, path, site, repository)
    if certain is None or any(sites.finds(target, other) for other in sites.other_places(page)):
        return None
    moved = _moved(repository, path)
    written = moved and relpath(f"/{moved}", f"/{dirname(page)}")
    fix = f"Did you mean {written}?" if written else FIX
    return f"the link to {target} leads to {path}, which is not in the repository", fix, certain


def _certainty(link: Link, target: str, path: str, site: Site | None, repository: Repository) -> bool | None:
    """Whether a link that leads to no file is surely dead, or None if it may well mean something else."""
    is_file = bool(FILE_ENDING.search(target)) or link.is_document
    if not site:  # a bare word stands for a link that is yet to be written
        return True if is_file or "/" in target or _moved(repository, path) else None
    if not is_file:
        is_label = site.generator == "sphinx" and "/" not in target
        is_outside = target.startswith("/") or not site.holds(path)
        if site.generator == "other" or is_label or is_outside or not repository.is_folder(dirname(path)):
            return None
    if not site.holds(path):
        return True
    if target.startswith("/") and site.generator != "sphinx":
        return None  # the site's root may hold more than these docs
    if re.search(r"(?:^|/)(?:_images|_downloads|_modules|_autosummary|generated|genindex|py-modindex|search)\b", path):
        return None
    if not site.makes_pages:
        return True
    is_named = re.search(rf"(?<![\w-]){re.escape(splitext(basename(path))[0])}(?![\w-])", site.config)
    if is_named:
        return None
    return repository.is_folder(dirname(path))


def _is_meant(path: str) -> bool:
    return bool(PLAIN_PATH.fullmatch(path)) and not STAND_IN.search(path)


def _moved(repository: Repository, path: str) -> str | None:
    stem, ending = splitext(path)
    if ending and ending not in PAGE_ENDINGS:
        return moved_to(repository, path)
    as_pages = (stem + other for other in PAGE_ENDINGS if basename(stem + other) in repository.by_name)
    found = (
        moved_to(repository, one) for one in (*([path] if basename(path) in repository.by_name else []), *as_pages)
    )
    return next(filter(None, found), None) or moved_to(repository, path, is_folder=not ending)
