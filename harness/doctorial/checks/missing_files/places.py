"""Where a page puts its reader, and from where a path would be right."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from posixpath import basename

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import Mention, inside, page_folders
from doctorial.checks.reading.repository import canonical

# Many projects have one of these, and so does the reader's own.
GENERIC = re.compile(
    r"(?:train|main|app|run|test|script|example|config|setup|requirements|job|cluster|values|eval|evaluate|inference"
    r"|demo|server|client|model|install|deployment|service|environment|docker-compose)\.\w+|Dockerfile"
)
GOES_TO = re.compile(r"\b(?:directory|folder|cd)\b")


def is_beside_page(context: RuleContext, mention: Mention) -> bool:
    """A README's commands start in its own folder, or one above it."""
    folders = page_folders(context.page.path, context.repository)
    return any(context.repository.has(inside(folder, mention.word.text)) for folder in folders)


def is_same_section(context: RuleContext, mention: Mention) -> bool:
    entered, block = mention.folder.entered, context.source.block
    return entered is not None and block(entered).heading == block(mention.word.at).heading


def starts_above_clone(context: RuleContext, mention: Mention) -> bool:
    """As `acme/tools/go.py` or `work/acme/tools/go.py` does, where the repository acme has `tools/go.py`."""
    repository, parts = context.repository, mention.word.text.removeprefix("./").split("/")
    starts = (index for index, part in enumerate(parts[:2], 1) if canonical(part) in repository.names)
    return any(repository.has(inside("", "/".join(parts[index:]))) for index in starts)


def words_above(context: RuleContext, mention: Mention, most_lines: int = 3) -> str:
    """The words just above the block."""
    opening = context.source.block(mention.word.at).opening
    lines = takewhile(lambda line: line[1:] != opening[1:], context.page.lines)
    return " ".join([line.text for line in lines if line.text.strip()][-most_lines:]).rpartition("```")[2]


def homes_of(context: RuleContext, mention: Mention) -> list[str]:
    """The folders from which the path, as it is written, leads to a file."""
    ending = f"/{mention.word.text.removeprefix('./')}"
    paths = context.repository.by_name.get(basename(ending), ())
    return [path.removesuffix(ending) for path in paths if path.endswith(ending)]


def sends_to(lead: str, homes: Iterable[str]) -> bool:
    """Whether these words tell the reader to go to one of these folders."""
    return bool(GOES_TO.search(lead)) and any(basename(home) in re.findall(r"[\w-]+", lead) for home in homes)


def earlier_scripts(context: RuleContext, mention: Mention) -> Iterator[str]:
    return (one.path for one in context.mentions if one.role == "script" and one.call.at < mention.call.at)
