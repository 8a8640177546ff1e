"""A command names a script, file or folder that the repository does not have."""

import re
from collections.abc import Iterator
from itertools import takewhile
from posixpath import basename, dirname, join, relpath, splitext

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.moves import moved_to
from doctorial.checks.reading.paths import SOURCE_FILE, Folder, Mention, inside, page_folders
from doctorial.checks.reading.releases import release_without_clone
from doctorial.checks.reading.repository import canonical
from doctorial.commands.programs import STAND_IN
from doctorial.pages.model import PYTHON_LANGUAGES

# Many projects have one of these, and so does the reader's own.
GENERIC = re.compile(
    r"(?:train|main|app|run|test|script|example|config|setup|requirements|job|cluster|values|eval|evaluate|inference"
    r"|demo|server|client|model|install|deployment|service|environment|docker-compose)\.\w+|Dockerfile"
)
# Such a name describes a file. It counts as a real one only if the repository has it somewhere.
DESCRIBES = re.compile(
    r"(?:^|[/_-])(?:specific|particular|desired|new|awesome|something|whatever|N|X+|YYYY\w*"
    r"|(?:file|model|config|task|test|script|module|dataset|recipe|experiment)[_-]?name|to[_-](?:run|test)|name[_-]of)"
    r"(?:[/_.-]|$)|(?:^|/)test_(?:file|module|feature)\.py"
    r"|(?:^|/)(?:[A-Z]+_)*(?:NAME|CONFIG|MODEL|TASK|DATASET|SCRIPT|RECIPE|EXPERIMENT|FILE|DIR|PATH)(?:/|\.\w+$|$)"
    r"|(?:^|/)(?:custom|example)(?:[_-](?:config|model|dataset|task|recipe))?\.(?:ya?ml|json|toml)$"
)
WRITES_A_FILE = re.compile(
    r"^[^#]*(?:>|\btee\b|\bopen\(.*[\"'][wax]b?[\"']|\b(?:cp|mv|wget|curl) |write|dump|save|(?i:output))"
)
BUILDERS = frozenset({"make", "cmake", "ninja", "bazel", "cargo", "go", "gcc", "g++", "nvcc"})
GONE = re.compile(r"\b(?:was|were|been) (?:removed|deleted)\b|\bno longer (?:exists|in)\b")
RECORD = re.compile(r"\b(?:(?:has|have) since|at the time of|for (?:historical|archival))\b")
GOES_TO = re.compile(r"\b(?:directory|folder|cd)\b")
NAMED_PROJECT = re.compile(
    r"\b(?i:in|from|of|inside) (?:the|your) [`*\[]*([A-Z][\w.-]*|(?<=`)[\w.-]+)\S* (?:repo|checkout|clone)"
)
ON_A_BRANCH = re.compile(r"\b(?:on|in|to) the [`*\[]+(?!main|master)\S+ branch\b")
GETS_A_CLONE = re.compile(r"(?i)\b(?:clone|root|go to|cd)\b")
GETS_ANOTHER = re.compile(r"(?i)\b(?:follow|install(?:ing)?|clon(?:e|ing))\b")
WHOLE_PROJECT = re.compile(r"\.com/[^/]+/[^/]+$")
CONFIG_ENDINGS = (".yaml", ".yml", ".json", ".toml")
PROJECT_FILES = frozenset({"pyproject.toml", "setup.py"})
Verdict = tuple[str, str, bool]  # the message, the fix, and whether it is certain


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
        if (verdict := _describe(context, mention)) and not _is_explained(context, mention):
            message, fix, certain = verdict
            at = context.blame(mention.word.origin(len(text) - 1), mention.word.at)
            yield mention.path, Fault(at, message, fix, certain and not _is_in_doubt(context, mention))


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


def _is_explained(context: RuleContext, mention: Mention) -> bool:
    repository, text = context.repository, mention.word.text
    name = basename(text)
    if text.endswith("/activate") or (text.endswith(".whl") and _builds_wheel(context, mention)):
        return True
    if not context.is_tagged(mention.word.at):
        if mention.folder.entered is None and _is_beside_page(context, mention):
            return True
        if STAND_IN.search(text) or (DESCRIBES.search(text) and name not in repository.by_name):
            return True
        if _starts_above_clone(context, mention) or _prose_places_it(context, mention):
            return True
        if _starts_in_linked_project(context, mention):
            return True
    if mention.role == "folder" and any(canonical(part) in repository.names for part in text.split("/")):
        return True
    if mention.role in ("input", "argument") and _program_may_find(context, mention):
        return True
    if context.prose_files.is_written(name) or _python_writes(context, name) or _may_be_built(context, mention):
        return True
    may_be_the_readers = name not in repository.by_name or bool(GENERIC.fullmatch(text.removeprefix("./")))
    if _is_the_readers_script(context, mention):
        return True
    is_shown = may_be_the_readers and context.shows_file(name) and not _is_described_as_there(context, mention)
    return is_shown or (repository.is_ignored(mention.path) and not text.endswith(".whl"))


def _is_described_as_there(context: RuleContext, mention: Mention) -> bool:
    """Whether the prose only describes a file, in a folder where the repository keeps others of its type."""
    folder, name = dirname(mention.path), basename(mention.path)
    has_others = bool(folder) and any(one.endswith(splitext(name)[1]) for one in context.repository.names_in(folder))
    return has_others and context.prose_files.is_only_described(name)


def _is_the_readers_script(context: RuleContext, mention: Mention) -> bool:
    """A bare `train.py` stands for the reader's script, unless the page has gone somewhere or says that it has one."""
    name = mention.word.text.removeprefix("./")
    if mention.folder.entered is not None or context.is_tagged(mention.word.at) or mention.role != "script":
        return False
    is_generic = name in ("train.py", "script.py", "example.py") and name not in context.repository.by_name
    return is_generic and not context.prose_files.is_promised(name)


def _is_in_doubt(context: RuleContext, mention: Mention) -> bool:
    """Whether the reader may be somewhere else than the commands say, or may not be meant to type this."""
    folder, call, text = mention.folder, mention.call, mention.word.text
    if not folder.is_sure or call.scope.is_guarded or ("..." in call.texts and "/" not in text):
        return True
    if _starts_above_clone(context, mention):
        return True
    if context.shows_file(basename(text)) and not moved_to(context.repository, mention.path):
        return True  # with no sign that it was renamed, the reader may be meant to copy its listing
    if context.is_tagged(mention.word.at):
        return False
    # The page went into the clone to install it, and a later section means the page's own folder.
    is_above_page = folder.path in ("", *page_folders(context.page.path, context.repository)[:-1])
    if is_above_page and not _is_same_section(context, mention) and _is_beside_page(context, mention):
        return True
    if _prose_names_another_place(context, mention) or _is_history(context, mention):
        return True
    if _works_from_another_folder(context, mention) or _may_be_the_readers_config(context, mention):
        return True
    return _may_be_another_projects(context, mention) or _may_start_elsewhere(context, mention)


def _works_from_another_folder(context: RuleContext, mention: Mention) -> bool:
    """Whether a path of several parts is right from some folder, which a page has many ways to imply."""
    if "/" not in mention.word.text.removeprefix("./") or _is_same_section(context, mention):
        return False
    return any(home not in context.repository.import_roots for home in _homes(context, mention))


def _may_be_the_readers_config(context: RuleContext, mention: Mention) -> bool:
    """Pages make up names such as `configs/chat.yaml`. A real one has left a trace, or has others beside it."""
    repository, path = context.repository, mention.path
    if not path.endswith(CONFIG_ENDINGS) or path.count("/") != 1 or context.prose_files.is_promised(basename(path)):
        return False
    has_others = any(name.endswith(CONFIG_ENDINGS) for name in repository.names_in(dirname(path)))
    return not has_others and not moved_to(repository, path)


def _starts_in_linked_project(context: RuleContext, mention: Mention) -> bool:
    """As `birch/tools/go.py` does, on a page that links to the repository birch."""
    first, _, rest = mention.word.text.removeprefix("./").partition("/")
    if not rest or context.repository.is_folder(first):
        return False
    others = context.repository.other_projects_in(context.page.text)
    return any(address.rstrip(".").split("/")[2:3] == [first] for address in others)


def _is_beside_page(context: RuleContext, mention: Mention) -> bool:
    """A README's commands start in its own folder, or one above it."""
    folders = page_folders(context.page.path, context.repository)
    return any(context.repository.has(inside(folder, mention.word.text)) for folder in folders)


def _is_same_section(context: RuleContext, mention: Mention) -> bool:
    entered, block = mention.folder.entered, context.source.block
    return entered is not None and block(entered).heading == block(mention.word.at).heading


def _is_next_block(context: RuleContext, at: int, mention: Mention) -> bool:
    """Whether no block stands between the one at this offset and the mention's."""
    first, last = context.source.block(at).opening, context.source.block(mention.word.at).opening
    openings = (block.opening for block in context.page.blocks if block.opening.path == last.path)
    return first.path != last.path or not any(first.number < one.number < last.number for one in openings)


def _starts_above_clone(context: RuleContext, mention: Mention) -> bool:
    """As `acme/tools/go.py` or `work/acme/tools/go.py` does, where the repository acme has `tools/go.py`."""
    repository, parts = context.repository, mention.word.text.removeprefix("./").split("/")
    starts = (index for index, part in enumerate(parts[:2], 1) if canonical(part) in repository.names)
    return any(repository.has(inside("", "/".join(parts[index:]))) for index in starts)


def _program_may_find(context: RuleContext, mention: Mention) -> bool:
    """A program may look for a config or script in its own package, and for any file beside its script."""
    repository, text = context.repository, mention.word.text
    homes = list(repository.import_roots[1:]) if SOURCE_FILE.fullmatch(text) or text.endswith(".json") else []
    scripts = (one for one in context.mentions if one.call is mention.call and one.role == "script")
    homes += [dirname(one.path) for one in scripts if one.path in repository.files]
    return any(repository.has(inside(home, text)) for home in homes if home)


def _python_writes(context: RuleContext, name: str) -> bool:
    lines = (line.text for block in context.page.blocks if block.language in PYTHON_LANGUAGES for line in block.lines)
    return "." in name and any(name in text and WRITES_A_FILE.search(text) for text in lines)


def _may_be_built(context: RuleContext, mention: Mention) -> bool:
    """Whether a compiler may have made this program, or an earlier script of the project this file."""
    repository, name = context.repository, basename(mention.word.text)
    if name in repository.by_name:
        return False
    if not splitext(name)[1] and any(call.program in BUILDERS and call.at < mention.call.at for call in context.calls):
        return True
    earlier = (one.path for one in context.mentions if one.role == "script" and one.call.at < mention.call.at)
    return "." in name and any(map(WRITES_A_FILE.search, repository.lines_holding(name, earlier)))


def _may_be_another_projects(context: RuleContext, mention: Mention) -> bool:
    """Many projects have `examples/` or `scripts/`. The page may have sent the reader to another's."""
    repository, name = context.repository, basename(mention.word.text)
    others = repository.other_projects_in(context.page.text)
    if any(f"/{name}" in address for address in others):
        return True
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


def _lead(context: RuleContext, mention: Mention) -> str:
    """The words just above the block."""
    opening = context.source.block(mention.word.at).opening
    lines = takewhile(lambda line: line[1:] != opening[1:], context.page.lines)
    return " ".join([line.text for line in lines if line.text.strip()][-3:]).rpartition("```")[2]


def _homes(context: RuleContext, mention: Mention) -> list[str]:
    """The folders from which the path, as it is written, leads to a file."""
    ending = f"/{mention.word.text.removeprefix('./')}"
    paths = context.repository.by_name.get(basename(ending), ())
    return [path.removesuffix(ending) for path in paths if path.endswith(ending)]


def _prose_places_it(context: RuleContext, mention: Mention) -> bool:
    """Whether the words above send the reader to a folder that has the file, or name a subproject that has."""
    repository, homes = context.repository, _homes(context, mention)
    if not homes or _is_same_section(context, mention):
        return False
    lead = _lead(context, mention)
    if GOES_TO.search(lead) and any(basename(home) in re.findall(r"[\w-]+", lead) for home in homes):
        return True
    subprojects = (home for home in homes if PROJECT_FILES.intersection(repository.names_in(home)))
    names = {_letters(basename(home)) for home in subprojects} - set(map(_letters, repository.names))
    passages = [lead, *(one for one in context.prose.passages if mention.word.text in one)]
    return any(_letters(word) in names for one in passages for word in re.findall(r"[\w-]+", one, re.ASCII))


def _letters(name: str) -> str:
    return canonical(name).replace("-", "").replace("_", "")


def _home_under_page(context: RuleContext, mention: Mention) -> str | None:
    """The folder under a page's own that has a bare name. Such a page often leaves the `cd` to its reader."""
    folders = page_folders(context.page.path, context.repository)
    if not folders or "/" in mention.word.text.removeprefix("./") or _is_same_section(context, mention):
        return None
    homes = sorted(home for home in _homes(context, mention) if home.startswith(f"{folders[-1]}/"))
    return min(homes, key=lambda home: f"{home}/__init__.py" in context.repository.files, default=None)


def _prose_names_another_place(context: RuleContext, mention: Mention) -> bool:
    """Whether the words above the block send the reader to a folder that has the file, or to another project."""
    lead, repository = _lead(context, mention), context.repository
    homes = _homes(context, mention)
    if not homes and any(canonical(name) not in repository.names for name in NAMED_PROJECT.findall(lead)):
        return True
    if ON_A_BRANCH.search(lead):
        return True
    others = (address.rstrip("/.") for address in repository.other_projects_in(lead))
    is_sent_away = GETS_ANOTHER.search(lead) and any(WHOLE_PROJECT.search(address) for address in others)
    if is_sent_away and "/" not in mention.word.text.removeprefix("./"):
        return True  # a file of that name elsewhere in the repository may be chance
    if homes:
        return bool(GOES_TO.search(lead)) and any(basename(home) in re.findall(r"[\w-]+", lead) for home in homes)
    return bool(repository.other_projects_in(lead)) and bool(re.search(r"(?i)\b(?:clone|repo|checkout|root)", lead))


def _is_history(context: RuleContext, mention: Mention) -> bool:
    """Whether the page itself says that the file is gone, and keeps the command as a record."""
    name = basename(mention.word.text)
    is_said = any(name in passage and GONE.search(passage) for passage in context.prose.passages)
    return is_said or bool(RECORD.search(_lead(context, mention)))


def _builds_wheel(context: RuleContext, mention: Mention) -> bool:
    commands = (call.texts for call in context.calls if call.at < mention.word.at)
    return any(
        {"build", "wheel", "bdist_wheel", "download", "wget", "curl", "cp"} & set(texts[:4]) for texts in commands
    )


def _describe(context: RuleContext, mention: Mention) -> Verdict | None:
    repository, text = context.repository, mention.word.text
    is_tagged, entered = context.is_tagged(mention.word.at), mention.folder.entered
    if entered is not None and mention.folder.path and repository.has(inside("", text)):
        # Under a new heading, a reader may well start again from the top.
        is_near = _is_same_section(context, mention)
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
