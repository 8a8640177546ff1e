"""The variables that a page reads without setting, and what each may have been meant as."""

import re
from functools import lru_cache

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.source import typed_lines
from doctorial.commands.continuations import line_start
from doctorial.commands.programs import AMBIENT, STAND_IN
from doctorial.commands.script import HOLE, Script
from doctorial.commands.shell import LOOKS_ASSIGNED, Call, Read
from doctorial.errors import nearest
from doctorial.secrets import is_secret_name
from doctorial.syntax.optional_reads import optional_reads

FROM_A_LAUNCHER = re.compile(r"MASTER_(?:ADDR|PORT)|(?:NODE_|LOCAL_)?RANK|WORLD_SIZE|P?SCRATCH")


@lru_cache(maxsize=1)  # several rules ask in turn
def unset_reads(context: RuleContext) -> list[Read]:
    """The first read of each variable that nothing accounts for."""
    first: dict[str, Read] = {}
    for read in context.shell.reads:
        is_unset = read.scope.place == "here" and not read.is_set and not read.is_optional
        if is_unset and read.at >= context.start and not _may_be_unset(read):
            first.setdefault(read.name, read)
    return [read for read in first.values() if not _is_accounted_for(context, read)]


def _may_be_unset(read: Read) -> bool:
    """By the rule of a run, as in a search path that grows or under a test for it."""
    return not read.is_required and read.at in _optional_places(read.scope.script)


@lru_cache(maxsize=8)
def _optional_places(script: Script) -> set[int]:
    return {script.at(start) for start in optional_reads(script.tree, script.code)}


def set_prefix(context: RuleContext, read: Read) -> str | None:
    """The variable that `$NAME_suffix` starts with. `$MODEL_PATH` is a name of its own, even beside MODEL."""
    if read.spelling != f"${read.name}" or read.name in context.names:
        return None
    for name in sorted(context.names | {"USER", "HOME"}, key=len, reverse=True):
        suffix = read.name.removeprefix(name)
        if read.name.startswith(name) and suffix and name.isupper() and not suffix.isupper():
            return name
    return None


def near_name(context: RuleContext, read: Read) -> str | None:
    """A variable that is set and looks like a slip for this one. One that is read as well must be very near."""
    if read.name in context.names:
        return None
    used = {one.name for one in context.shell.reads}
    # HOST_1 and HOST_2 are two variables.
    names = {name for name in context.names if re.findall(r"\d+", name) == re.findall(r"\d+", read.name)}
    parts = set(read.name.split("_"))
    for name in sorted(names):
        is_part = len(parts ^ set(name.split("_"))) == 1 or name.startswith(read.name) or read.name.startswith(name)
        if sorted(name) == sorted(read.name) or (is_part and name not in used):
            return name
    return nearest(read.name, sorted(names - used), 0.8) or nearest(read.name, sorted(names), 0.9)


def _is_accounted_for(context: RuleContext, read: Read) -> bool:
    name, prose = read.name, context.prose
    if AMBIENT.fullmatch(name) or (read.scope.is_deferred and name in context.names):
        return True
    if _is_sourced(context, read):
        return True
    if context.is_tagged(read.at):  # a run reads neither prose nor links
        return False
    if any(_extends_itself(one.name, one.value.spelling, read) for one in context.shell.assignments):
        return True
    return prose.says_to_set(name) or any(page.assigns(name) for page in prose.linked(first=True))


def _extends_itself(name: str, value: str, read: Read) -> bool:
    """As in `FLAGS="$FLAGS --more"`."""
    return name == read.name and not read.is_required and read.spelling in value and value.strip('"') != read.spelling


def _is_sourced(context: RuleContext, read: Read) -> bool:
    """Whether a file that the page has sourced sets it: one in the repository, or one that the page shows."""
    sourced = [call for call in context.calls if call.program in ("source", ".") and call.at < read.at]
    if not (sourced := [call for call in sourced if not call.texts[-1].endswith("/activate")]):
        return False
    if any(call.texts[-1].startswith("/etc/") and call.scope.script is read.scope.script for call in sourced):
        return True
    paths = [mention.path for mention in context.mentions if any(mention.call is call for call in sourced)]
    texts = [context.page.text, *map(context.repository.text, paths)]
    return any(read.name in match.groups() for text in texts for match in LOOKS_ASSIGNED.finditer(text))


def is_surely_unset(context: RuleContext, read: Read, meant: str = "") -> bool:
    """Whether a reader would have no value for it. `meant` is the near name that the page sets."""
    name, block = read.name, context.source.block(read.at)
    earlier = [call for call in context.calls if call.at < read.at]
    if read.scope.function and block.is_run:  # it is read where the function is called
        calls = (call for call in context.calls if call.program == read.scope.function and not call.scope.is_guarded)
        if not (first := next(calls, None)) or any(assignment.value == name for assignment in first.node.children):
            return False
        earlier = [call for call in context.calls if call.at < first.at]
    elif read.scope.is_guarded:
        return False
    if any(_may_set_anything(call) for call in earlier):
        return False
    if block.is_run:
        return not _is_asked_for_above(context, read)
    # A script gets variables from what starts it, a reader keeps secrets in the environment, and YOUR_NAME asks.
    is_script = block.text.lstrip().startswith("#!") or "#SBATCH" in block.text
    is_understood = (
        is_secret_name(name) or FROM_A_LAUNCHER.fullmatch(name) or (STAND_IN.search(name) and not read.is_required)
    )
    # In a block that sets no such names, $the_commit_id describes a value.
    beside = (one.name for one in context.shell.assignments if one.scope.script is read.scope.script)
    is_understood = is_understood or (name.islower() and not meant and not any(one.islower() for one in beside))
    if meant and not is_understood and nearest(name, [meant], 0.85):
        return True  # a slip of a letter or two, whatever else the page says
    is_understood = is_understood or (name.islower() and context.is_excerpt(read.scope.script))
    if is_script or is_understood or context.prose.mentions(name) or _has_comment_that_asks(context, read):
        return False
    if re.search(rf"(?i)\| *{name.replace('_', '[ _]')} *\|", context.prose.outside_code):  # a table's column
        return False
    # A notebook's cell, a Dockerfile or a job's YAML may be what starts this shell.
    others = (one.text for one in context.page.blocks if name in one.text and not typed_lines(one))
    if any(re.search(rf"(?:(?:%env|ENV|name:) {name}\b|environ\[.{name}.\] *=|\s{name}: )", text) for text in others):
        return False
    return not any(page.assigns(name) for page in context.prose.linked(first=False))


def _is_asked_for_above(context: RuleContext, read: Read) -> bool:
    """A tagged page is typed from the top, so only a sentence before the command can have had the reader set it."""
    opening, lines = context.source.line(read.at), context.page.lines
    end = next((index for index, line in enumerate(lines) if line[1:] == opening[1:]), len(lines))
    above = re.sub(r"(?<=[a-z`]\.) (?=[A-Z`])", "\n\n", "\n".join(line.text for line in lines[: end + 1]))
    return Prose(f"{above}\n```\n", context.page.path, context.repository).says_to_set(read.name)


def _has_comment_that_asks(context: RuleContext, read: Read) -> bool:
    """Whether a comment on the line, or just above it, tells the reader to change something there."""
    text = context.source.text
    above = line_start(text, max(line_start(text, read.at) - 1, 0))
    pattern = r"(?im)(?:^|\s)#.*\b(?:change|replace|substitute|adjust)\b"
    return bool(re.search(pattern, text[above : context.source.line_end(read.at)]))


def _may_set_anything(call: Call) -> bool:
    if call.program in ("source", "."):
        return not call.texts[-1].endswith("/activate") and call.texts[-1].startswith(("~", "/", ".env", HOLE))
    is_container = call.program == "docker" and {"-it", "-ti"} & set(call.texts) and {"-e", "--env"} & set(call.texts)
    return bool(is_container) or call.program == "eval" or call.texts[:2] in (["export", HOLE], ["module", "load"])
