"""What makes a missing file a warning, where it would be an error."""

import re
from itertools import pairwise
from posixpath import basename, dirname

from doctorial.checks.missing_files.places import (
    earlier_scripts,
    homes_of,
    is_beside_page,
    is_same_section,
    sends_to,
    starts_above_clone,
    words_above,
)
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.moves import moved_to
from doctorial.checks.reading.paths import Mention, inside, page_folders
from doctorial.checks.reading.repository import canonical
from doctorial.pages.model import PYTHON_LANGUAGES

GONE = re.compile(r"\b(?:was|were|been) (?:removed|deleted)\b|\bno longer (?:exists|in)\b")
RECORD = re.compile(r"\b(?:(?:has|have) since|at the time of|for (?:historical|archival))\b")
NAMED_PROJECT = re.compile(
    r"\b(?i:in|from|of|inside) (?:the|your) [`*\[]*([A-Z][\w.-]*|(?<=`)[\w.-]+)\S* (?:repo|checkout|clone)"
)
ON_A_BRANCH = re.compile(r"\b(?:on|in|to) the [`*\[]+(?!main|master)\S+ branch\b")
GETS_A_CLONE = re.compile(r"(?i)\b(?:clone|root|go to|cd)\b")
CLONES = re.compile(r"(?i)\bclon(?:e|ing)\b")
IN_A_DOWNLOAD = re.compile(r"(?i)\b(?:downloaded|extracted|unpacked|unzipped)\b|下载|解压")
GIVES_THE_FORM = re.compile(r"(?i)\b(?:syntax|general (?:form|usage))\b")
GETS_ANOTHER = re.compile(r"(?i)\b(?:follow|install(?:ing)?|clon(?:e|ing))\b")
WHOLE_PROJECT = re.compile(r"\.com/[^/]+/[^/]+$")
STARTS_A_PROGRAM = re.compile(r"__main__|\bparse_args\(|\bsys\.argv\b|\A#!")
LINES_OF_A_LEAD = 5
LISTINGS = PYTHON_LANGUAGES | {"yaml", "yml", "json", "toml"}
CONFIG_ENDINGS = (".yaml", ".yml", ".json", ".toml")


def is_in_doubt(context: RuleContext, mention: Mention) -> bool:
    """Whether the reader may be somewhere else than the commands say, or may not be meant to type this."""
    folder, call, text = mention.folder, mention.call, mention.word.text
    if not folder.is_sure or call.scope.is_guarded or ("..." in call.texts and "/" not in text):
        return True
    if starts_above_clone(context, mention):
        return True
    if context.shows_file(basename(text)) and not moved_to(context.repository, mention.path):
        return True  # with no sign that it was renamed, the reader may be meant to copy its listing
    if context.is_tagged(mention.word.at) or context.rehearsed_as:  # a run knows its folder, and reads no prose
        return False
    # The page went into the clone to install it, and a later section means the page's own folder.
    is_above_page = folder.path in ("", *page_folders(context.page.path, context.repository)[:-1])
    if is_above_page and not is_same_section(context, mention) and is_beside_page(context, mention):
        return True
    if _prose_names_another_place(context, mention) or _is_history(context, mention):
        return True
    if _works_from_another_folder(context, mention) or _may_be_the_readers_config(context, mention):
        return True
    if _block_says_where(context, mention) or _is_loosely_named(context, mention):
        return True
    if text.endswith(".whl") and any(context.repository.holding("wheel", earlier_scripts(context, mention))):
        return True  # that script may build it
    if "/" not in text and GIVES_THE_FORM.search(words_above(context, mention)):
        return True
    if _is_placed_in_any_language(context, mention):
        return True
    return _may_be_another_projects(context, mention) or _may_start_elsewhere(context, mention)


def _works_from_another_folder(context: RuleContext, mention: Mention) -> bool:
    """Whether a path of several parts is right from some folder, which a page has many ways to imply."""
    if "/" not in mention.word.text.removeprefix("./") or is_same_section(context, mention):
        return False
    return any(home not in context.repository.import_roots for home in homes_of(context, mention))


def _block_says_where(context: RuleContext, mention: Mention) -> bool:
    """Whether a comment in the command's own block gives the file's true path or address."""
    paths = [inside(home, mention.word.text) for home in homes_of(context, mention)]
    return any(path in comment for comment in _comments_beside(context, mention) for path in paths)


def _comments_beside(context: RuleContext, mention: Mention) -> list[str]:
    return [line.text.partition("#")[2] for line in context.source.block(mention.word.at).lines]


def _is_placed_in_any_language(context: RuleContext, mention: Mention) -> bool:
    """Whether the words above give a folder that has the file, link to another project, or name it under a listing."""
    repository, text = context.repository, mention.word.text.removeprefix("./")
    lead = words_above(context, mention, LINES_OF_A_LEAD)
    if homes := homes_of(context, mention):
        shown = re.sub(r"\]\([^()]*\)|\S+://\S+", "", lead)  # a link's address is kept true when a script moves
        return any("/" in home and home in shown for home in homes)
    if moved_to(repository, mention.path) or context.prose_files.is_promised(basename(text)):
        return False
    blocks, own = context.page.blocks, context.source.block(mention.word.at)
    above = next((one for one, below in pairwise(blocks) if below is own), None)
    is_under_listing = above and above.heading == own.heading and above.language in LISTINGS and text in lead
    return bool(is_under_listing) or any("/blob/" in address for address in repository.other_projects_in(lead))


def _is_loosely_named(context: RuleContext, mention: Mention) -> bool:
    """Whether a bare name that the repository has elsewhere may leave out a `cd`, or match that file by chance."""
    repository, name = context.repository, mention.word.text.removeprefix("./")
    homes = homes_of(context, mention)
    if "/" in name or not homes or is_same_section(context, mention) or context.prose_files.is_promised(name):
        return False
    if any(one.call is mention.call and one.path in repository.files for one in context.mentions):
        return False  # it is given the repository's own files
    if mention.folder.entered is None and _leaves_out_folders(context):
        return True
    if any(map(IN_A_DOWNLOAD.search, [words_above(context, mention), *_comments_beside(context, mention)])):
        return True
    is_in_package = name.endswith(".py") and f"{homes[0]}/__init__.py" in repository.files
    return len(homes) > 1 or (is_in_package and not STARTS_A_PROGRAM.search(repository.text(f"{homes[0]}/{name}")))


def _leaves_out_folders(context: RuleContext) -> bool:
    """One bare name may be a script that moved. Several, on a page with no full path, are its way of writing."""
    names = {one.word.text.removeprefix("./") for one in context.mentions if one.role == "script"}
    return sum(name in context.repository.by_name for name in names) > 1 and not _writes_paths_from_top(context)


def _writes_paths_from_top(context: RuleContext) -> bool:
    """Whether the page names some file of the repository in full, in a command, a link or its prose."""
    paths = (word.split("/") for word in re.findall(r"[\w./-]+", context.page.text) if "/" in word)
    endings = ("/".join(parts[start:]).rstrip(".") for parts in paths for start in range(min(len(parts) - 1, 8)))
    return _works_in_clone(context) or any(ending in context.repository.files for ending in endings)


def _may_be_the_readers_config(context: RuleContext, mention: Mention) -> bool:
    """Pages make up names such as `configs/chat.yaml`. A real one has left a trace, or has others beside it."""
    repository, path = context.repository, mention.path
    if not path.endswith(CONFIG_ENDINGS) or path.count("/") != 1 or context.prose_files.is_promised(basename(path)):
        return False
    has_others = any(name.endswith(CONFIG_ENDINGS) for name in repository.names_in(dirname(path)))
    return not has_others and not moved_to(repository, path)


def _may_be_another_projects(context: RuleContext, mention: Mention) -> bool:
    """Many projects have `examples/` or `scripts/`. The page may have sent the reader to another's."""
    repository, name = context.repository, basename(mention.word.text)
    others = repository.other_projects_in(context.page.text)
    if any(f"/{name}" in address for address in others):
        return True
    is_deep = mention.path.count("/") > 2 and not repository.is_folder("/".join(mention.path.split("/")[:2]))
    if is_deep and any(
        CLONES.search(line.text) and repository.other_projects_in(line.text) for line in context.page.lines
    ):
        return True  # only its top folder is ours, and the reader has another clone
    # A folder that nearly every project has at its top says little about whose it is.
    is_usual = dirname(mention.path) in ("examples", "scripts", "tools") and any(
        address in passage and GETS_A_CLONE.search(passage) for passage in context.prose.passages for address in others
    )
    has_folder = "/" in mention.path and repository.is_folder(dirname(mention.path)) and not is_usual
    is_strange = "/" in mention.path and not has_folder and name not in repository.by_name
    return bool(others) and is_strange and mention.role in ("script", "input")


def _may_start_elsewhere(context: RuleContext, mention: Mention) -> bool:
    """A bare name may be a file that the page links to, or one in a workload's image."""
    name, scope = mention.word.text.removeprefix("./"), mention.call.scope
    if "/" in name:
        return False
    homes = context.repository.by_name.get(name, ())
    is_located = any(dirname(path) and dirname(path) in context.prose.outside_code for path in homes)
    return (is_located or (scope.place == "workload" and bool(scope.launcher))) and not _works_in_clone(context)


def _works_in_clone(context: RuleContext) -> bool:
    """Whether some command shows that the page works among this project's files."""
    repository = context.repository
    for one in context.mentions:
        is_found = repository.module_file(one.word.text) if one.role == "module" else one.path in repository.files
        if is_found or one.in_clone or (one.folder.entered is not None and one.folder.path is not None):
            return True
    return False


def _prose_names_another_place(context: RuleContext, mention: Mention) -> bool:
    """Whether the words above the block send the reader to a folder that has the file, or to another project."""
    lead, repository = words_above(context, mention), context.repository
    homes = homes_of(context, mention)
    if not homes and any(canonical(name) not in repository.names for name in NAMED_PROJECT.findall(lead)):
        return True
    if ON_A_BRANCH.search(lead):
        return True
    others = (address.rstrip("/.") for address in repository.other_projects_in(lead))
    is_sent_away = GETS_ANOTHER.search(lead) and any(WHOLE_PROJECT.search(address) for address in others)
    if is_sent_away and "/" not in mention.word.text.removeprefix("./"):
        return True  # a file of that name elsewhere in the repository may be chance
    if homes:
        return sends_to(lead, homes)
    return bool(repository.other_projects_in(lead)) and bool(re.search(r"(?i)\b(?:clone|repo|checkout|root)", lead))


def _is_history(context: RuleContext, mention: Mention) -> bool:
    """Whether the page itself says that the file is gone, and keeps the command as a record."""
    name = basename(mention.word.text)
    is_said = any(name in passage and GONE.search(passage) for passage in context.prose.passages)
    return is_said or bool(RECORD.search(words_above(context, mention)))
