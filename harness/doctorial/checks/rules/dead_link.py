"""A link, image or download leads to a file that the repository does not have."""

import re
from collections.abc import Iterator
from posixpath import basename, dirname, relpath, splitext
from typing import NamedTuple

from doctorial.checks.findings import Fault, PageFault
from doctorial.checks.reading.addresses import may_name_an_old_branch, own_file
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.moves import moved_to
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.page_kinds import TEST_INPUT, is_template
from doctorial.checks.reading.paths import inside
from doctorial.checks.reading.repository import Repository
from doctorial.checks.reading.sites import PAGE_ENDINGS, Site, sites_of
from doctorial.commands.programs import STAND_IN
from doctorial.pages.links import Link, links_of

PLAIN_PATH = re.compile(r"[\w./][\w./+ ()-]*")
FILE_ENDING = re.compile(
    r"\.(?:mdx?|rst|ipynb|py|sh|ya?ml|toml|jsonl?|txt|csv|cfg|png|jpe?g|gif|svg|webp|pdf|mp4|cc|cpp|cu|h|go|rs)$", re.I
)
HOST = re.compile(r"(?:[\w-]+\.)+(?:com|org|io|ai|co|dev|net|edu)(?:/|$)")
# Their links are written for the place that they are copied to.
COPIED = re.compile(
    r"(?i)(?:^|[/_.-])(?:templates?|cookiecutter|fixtures?|testdata|snippets?|partials?|model[_-]?cards?)[/_.-]|\{\{"
)
BUILT = re.compile(r"(?:^|/)(?:_images|_downloads|_modules|_autosummary|generated|genindex|py-modindex|search)\b")


class Dead(NamedTuple):
    path: str  # from the root
    message: str
    fix: str
    certain: bool = True


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        for word in call.words[1:]:
            if "github" in word.text and word.is_known and (dead := _judge_address(word.text, context.repository)):
                yield Fault(context.blame(word.origin(len(word.text) - 1), word.at), *dead[1:])


def check_page(context: PageContext) -> Iterator[PageFault]:
    repository = context.repository
    for link in links_of(context.page):
        if dead := _judge(link, repository):
            cause = f"dead-link {_first_missing(dead.path, repository)}"
            may_be_a_dummy = "://" not in link.target and is_template(context.page)
            yield PageFault(link.line, dead.message, dead.fix, dead.certain and not may_be_a_dummy, cause)


def _first_missing(path: str, repository: Repository) -> str:
    """The outermost part of a path that is gone. The links that share it have one cause."""
    while dirname(path) and not repository.is_folder(dirname(path)):
        path = dirname(path)
    return path


def _judge(link: Link, repository: Repository) -> Dead | None:
    if "://" in link.target:
        return _judge_address(link.target, repository)
    target, page = link.path, str(link.line.path).removeprefix(f"{repository.root}/")
    sites = sites_of(repository)
    if page.startswith("/") or not _is_meant(target) or sites.finds(target, page) or COPIED.search(page):
        return None
    if TEST_INPUT.search(page):
        return None
    site = sites.of(page)
    start = dirname(page) if not target.startswith("/") else site.folder if site else ""
    path = inside(start, target.lstrip("/"))
    if HOST.match(target):
        return Dead(path, f"the link to {target} has no https://, so it names a file", f"Write https://{link.target}.")
    if path.startswith(".."):  # one of the host's own pages, such as its issues
        return None
    certain = _certainty_on_site(link, target, path, site, repository) if site else _certainty(link, target, repository)
    if certain is None or repository.is_ignored(path):
        return None
    if any(sites.finds(target, other) for other in sites.other_places(page)):
        return None
    moved = _moved(repository, path)
    fix = _fix(moved and relpath(f"/{moved}", f"/{dirname(page)}"))
    return Dead(path, f"the link to {target} leads to {path}, which is not in the repository", fix, certain)


def _judge_address(address: str, repository: Repository) -> Dead | None:
    path = own_file(address, repository)
    if not path or repository.holds(path) or not _is_meant(path):
        return None
    message = f"the address leads to {path}, which is not in the repository"
    return Dead(path, message, _fix(_moved(repository, path)), not may_name_an_old_branch(address, repository))


def _certainty(link: Link, target: str, repository: Repository) -> bool | None:
    """Whether a link that leads to no file is surely dead, or None if it may well mean something else."""
    if link.is_document or target.endswith(".html"):  # written for a site that copies the page
        return None
    # A bare word stands for a link that is yet to be written.
    return True if FILE_ENDING.search(target) or "/" in target or target in repository.by_name else None


def _certainty_on_site(link: Link, target: str, path: str, site: Site, repository: Repository) -> bool | None:
    name, has_folder = basename(path), repository.is_folder(dirname(path))
    stem = splitext(name)[0] if FILE_ENDING.search(name) or name.endswith(".html") else name
    if not (FILE_ENDING.search(target) or link.is_document):
        is_label = "/" not in target and stem == name and (site.generator == "sphinx" or "." in name)
        is_route = site.generator in ("other", "unknown") or target.startswith("/") or not site.holds(path)
        if is_label or is_route or not has_folder:
            return None
    if not site.holds(path):
        return site.generator != "other" or name not in repository.by_name
    if target.startswith("/") and site.generator != "sphinx":
        return None  # the site's root may hold more than these docs
    if BUILT.search(path) or ("_static/" in path and name in repository.by_name):
        return None
    if not site.makes_pages:
        return True
    if "." in stem or re.search(rf"(?<![\w-]){re.escape(stem)}(?![\w-])", site.config):
        return None  # the page of a Python object, or one that the build names
    same = [one for ending in (*PAGE_ENDINGS, splitext(name)[1]) for one in repository.by_name.get(stem + ending, ())]
    if not has_folder:
        return False if any(map(site.holds, same)) else None
    # The build may copy it in, or serve it at a path of its own.
    return not same if site.generator == "other" else all(map(site.holds, same))


def _fix(moved: str | None) -> str:
    return f"Did you mean {moved}?" if moved else "Correct the link, or remove it."


def _is_meant(path: str) -> bool:
    return bool(PLAIN_PATH.fullmatch(path)) and not STAND_IN.search(path) and not (" " in path and path.isupper())


def _moved(repository: Repository, path: str) -> str | None:
    stem, ending = splitext(path)
    if ending and ending not in PAGE_ENDINGS:
        return moved_to(repository, path)
    if basename(path) in repository.by_name:
        return moved_to(repository, path)
    pages = (moved_to(repository, stem + one) for one in PAGE_ENDINGS if basename(stem + one) in repository.by_name)
    as_page = next(filter(None, pages), None)
    return (
        (as_page or moved_to(repository, path)) if ending else (moved_to(repository, path, is_folder=True) or as_page)
    )
