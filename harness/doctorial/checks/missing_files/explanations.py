"""What accounts for a file that the repository lacks, so that nothing is reported."""

import re
from posixpath import basename, dirname, splitext

from doctorial.checks.missing_files.places import (
    GENERIC,
    earlier_scripts,
    homes_of,
    is_beside_page,
    is_same_section,
    sends_to,
    starts_above_clone,
    words_above,
)
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import SOURCE_FILE, Mention, inside
from doctorial.checks.reading.repository import canonical
from doctorial.commands.programs import STAND_IN
from doctorial.pages.model import PYTHON_LANGUAGES

# Such a name describes a file. It counts as a real one only if the repository has it somewhere.
DESCRIBES = re.compile(
    r"(?:^|[/_-])(?:specific|particular|desired|new|awesome|something|whatever|N|X+|YYYY\w*"
    r"|(?:file|model|config|task|test|script|module|dataset|recipe|experiment)[_-]?name|to[_-](?:run|test)|name[_-]of)"
    r"(?:[/_.-]|$)|(?:^|/)test_(?:file|module|feature)\.py"
    r"|(?:^|/)(?:[A-Z]+_)*(?:NAME|CONFIG|MODEL|TASK|DATASET|SCRIPT|RECIPE|EXPERIMENT|FILE|DIR|PATH)(?:/|\.\w+$|$)"
    r"|(?:^|/)(?:custom|example)(?:[_-](?:config|model|dataset|task|recipe))?\.(?:ya?ml|json|toml|py)$"
)
FIGURES = re.compile(r"(?:[\d.]+ )+[\d.]+%(?: .*)?")  # after a file's name, they make a row of a printed table
WRITES_A_FILE = re.compile(
    r"^[^#]*(?:>|\btee\b|\bopen\(.*[\"'][wax]b?[\"']|\b(?:cp|mv|wget|curl) |write|dump|save|(?i:output))"
)
BUILDERS = frozenset({"make", "cmake", "ninja", "bazel", "cargo", "go", "gcc", "g++", "nvcc"})
PROJECT_FILES = frozenset({"pyproject.toml", "setup.py"})


def is_explained(context: RuleContext, mention: Mention) -> bool:
    repository, text = context.repository, mention.word.text
    name = basename(text)
    if text.endswith("/activate") or (text.endswith(".whl") and _builds_wheel(context, mention)):
        return True
    if not context.is_tagged(mention.word.at):
        if text == mention.call.texts[0] and FIGURES.fullmatch(" ".join(mention.call.texts[1:])):
            return True
        if _has_not_gone_elsewhere(context, mention) and is_beside_page(context, mention):
            return True
        if STAND_IN.search(text) or (DESCRIBES.search(text) and name not in repository.by_name):
            return True
        if starts_above_clone(context, mention) or _prose_places_it(context, mention):
            return True
        if _starts_in_linked_project(context, mention) or context.prose_files.is_added(name):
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


def _starts_in_linked_project(context: RuleContext, mention: Mention) -> bool:
    """As `birch/tools/go.py` does, on a page that links to the repository birch."""
    first, _, rest = mention.word.text.removeprefix("./").partition("/")
    if not rest or context.repository.is_folder(first):
        return False
    others = context.repository.other_projects_in(context.page.text)
    return any(address.rstrip(".").split("/")[2:3] == [first] for address in others)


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
    earlier = earlier_scripts(context, mention)
    return "." in name and any(map(WRITES_A_FILE.search, repository.lines_holding(name, earlier)))


def _prose_places_it(context: RuleContext, mention: Mention) -> bool:
    """Whether the words above send the reader to a folder that has the file, or name a subproject that has."""
    repository, homes = context.repository, homes_of(context, mention)
    if not homes or is_same_section(context, mention):
        return False
    lead = words_above(context, mention)
    if sends_to(lead, homes):
        return True
    subprojects = (home for home in homes if PROJECT_FILES.intersection(repository.names_in(home)))
    names = {_letters(basename(home)) for home in subprojects} - set(map(_letters, repository.names))
    passages = [lead, *(one for one in context.prose.passages if mention.word.text in one)]
    return any(_letters(word) in names for one in passages for word in re.findall(r"[\w-]+", one, re.ASCII))


def _letters(name: str) -> str:
    return canonical(name).replace("-", "").replace("_", "")


def _builds_wheel(context: RuleContext, mention: Mention) -> bool:
    commands = (call.texts for call in context.calls if call.at < mention.word.at)
    return any(
        {"build", "wheel", "bdist_wheel", "download", "wget", "curl", "cp"} & set(texts[:4]) for texts in commands
    )


def _has_not_gone_elsewhere(context: RuleContext, mention: Mention) -> bool:
    """An earlier block may go into the clone to install it. The page's own folder is still meant after that."""
    entered, block = mention.folder.entered, context.source.block
    return entered is None or (mention.folder.path == "" and block(entered) is not block(mention.word.at))
