"""The variables that a page reads without setting, and what each may have been meant as."""

import re
from functools import lru_cache
from itertools import zip_longest
from posixpath import basename

from doctorial.checks.findings import Severity
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.library_variables import is_read_by_a_library
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.source import typed_lines
from doctorial.commands.continuations import line_start
from doctorial.commands.programs import AMBIENT, STAND_IN, words
from doctorial.commands.script import HOLE, Script
from doctorial.commands.shell import LOOKS_ASSIGNED, Call, Read
from doctorial.errors import nearest
from doctorial.secrets import is_secret_name
from doctorial.syntax.optional_reads import optional_reads

FROM_A_LAUNCHER = re.compile(r"MASTER_(?:ADDR|PORT)|(?:NODE_|LOCAL_)?RANK|WORLD_SIZE|P?SCRATCH")
SOURCES = re.compile(r"(?m)^[^#\n]*\bsource +\S|^\s*\. +\S")
LOOKS = words("kubectl xpk gcloud gsutil docker ls cat tail grep cd")
SETTINGS_OF_A_WHOLE_SCRIPT = 5  # a block that sets and reads so many is no excerpt


@lru_cache(maxsize=1)  # several rules ask in turn
def unset_reads(context: RuleContext) -> list[Read]:
    """The first read of each variable that nothing accounts for."""
    first: dict[str, Read] = {}
    for read in context.shell.reads:
        is_unset = read.scope.place == "here" and not read.is_set and not read.is_optional
        if is_unset and read.at >= context.start and not _may_be_unset(read):
            first.setdefault(read.name, read)
    return [read for read in first.values() if not _is_accounted_for(context, read)]


def later_reads(context: RuleContext, first: Read) -> tuple[int, ...]:
    """Where else the variable is read while it is unset."""
    reads = (one for one in context.shell.reads if one.name == first.name and one.at > first.at)
    return tuple(one.at for one in reads if one.scope.place == "here" and not one.is_set and not one.is_optional)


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
    if (call := _prefix_of(context, read)) and call.words and read.at < call.at and not call.unwrapped.wrappers:
        return True  # in `A=1 B=$A serve`, B does get it
    if context.is_tagged(read.at):  # a run reads neither prose nor links
        return False
    asks = re.compile(rf"(?m)^\s*{name}=[#{HOLE}]")  # a blank with words after it, which the reader replaces too
    if name not in context.names and any(asks.search(script.text) for script in context.scripts):
        return True
    if any(_extends_itself(one.name, one.value.spelling, read) for one in context.shell.assignments):
        return True
    own = context.source.line(read.at).path  # an included file's words may not be among the page's
    if own != context.page.path and Prose(context.repository.text(own), own, context.repository).says_to_set(name):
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
    is_all_read = len(paths) >= len(sourced) and all(text and not SOURCES.search(text) for text in texts[1:])
    if not is_all_read and not read.is_required and not context.is_tagged(read.at):
        return True  # a file that cannot be read to its end may set it
    return any(read.name in match.groups() for text in texts for match in LOOKS_ASSIGNED.finditer(text))


def severity_of(context: RuleContext, read: Read, meant: str = "") -> Severity | None:
    """How an unset variable is reported, if it is. `meant` is the near name that the page sets.

    Pages often write a blank as a variable. So outside a tagged block, an error needs a sign that this is not one.
    """
    if context.is_tagged(read.at):
        return "error" if _surely_runs_unset(context, read) and not _is_asked_for_above(context, read) else "warning"
    name, is_open = read.name, not _surely_runs_unset(context, read)
    if _is_the_readers(context, read, meant):
        return None
    if STAND_IN.search(name):
        return "warning"
    if meant and _is_a_slip(name, meant):
        return "warning" if is_open else "error"
    if is_open or _may_be_arranged(context, read):
        return "warning" if meant or read.is_required or name in context.names else None
    # The near name was set for nothing, unless it was for this command.
    is_in_vain = meant and not is_read_by_a_library(meant) and all(one.name != meant for one in context.shell.reads)
    if is_in_vain and (meant.startswith(name) or name.startswith(meant)):
        return "error"
    if read.is_required or _was_meant_to_be_set(context, read):
        return "error"
    is_explained = not meant and (_writes_blanks_as_variables(context) or script_that_sets(context, read))
    return None if is_explained else "warning"


def script_that_sets(context: RuleContext, read: Read) -> str | None:
    """A script that the page has run, and whose own process alone had the variable."""
    repository, sets = context.repository, re.compile(rf"(?m)^(?:export +)?{read.name}=(?!.*\$\{{?{read.name}\b)")
    earlier = (call for call in context.calls if call.at < read.at and call.program not in ("source", "."))
    for call in earlier:
        if call.scope.script.at(call.node.end) > read.at:
            continue
        for text in (text.removeprefix("./") for text in call.texts[:2] if text.endswith(".sh")):
            paths = (path for path in repository.by_name.get(basename(text), ()) if path.endswith(text))
            if any(sets.search(repository.text(path)) for path in paths):
                return basename(text)
    return None


def _surely_runs_unset(context: RuleContext, read: Read) -> bool:
    """Whether the command always runs, and nothing before it can have set variables unseen."""
    earlier = [call for call in context.calls if call.at < read.at]
    if read.scope.function and context.is_tagged(read.at):  # it is read where the function is called
        calls = (call for call in context.calls if call.program == read.scope.function and not call.scope.is_guarded)
        if not (first := next(calls, None)) or any(one.value == read.name for one in first.node.children):
            return False
        earlier = [call for call in context.calls if call.at < first.at]
    elif read.scope.is_guarded:
        return False
    return not any(_may_set_anything(call) for call in earlier)


def _is_the_readers(context: RuleContext, read: Read, meant: str) -> bool:
    """Whether it asks to be replaced, or comes from the reader's environment or from what starts a script."""
    name, block = read.name, context.source.block(read.at)
    if read.is_required:
        return not read.spelling.endswith("?}")  # `${NAME:?words}` asks in its own words
    if STAND_IN.search(name) or FROM_A_LAUNCHER.fullmatch(name) or _has_comment_that_asks(context, read):
        return True
    if meant and _is_a_slip(name, meant) and not (is_secret_name(name) and name.lower() == meant.lower()):
        return False
    own = (one.value.spelling for one in context.shell.assignments if one.name == name)
    is_passed_on = any(value.strip('"') == read.spelling for value in own)  # `export ZONE=$ZONE`
    is_script = block.text.lstrip().startswith("#!") or "#SBATCH" in block.text
    # In a block that sets no such names, $the_commit_id describes a value.
    describes = name.islower() and (not _set_beside(context, read) or context.is_excerpt(read.scope.script))
    return is_passed_on or is_script or is_secret_name(name) or describes


def _is_a_slip(name: str, meant: str) -> bool:
    """Whether they differ in case or by one letter. SRC_DIR beside SRC_DIRS, or DATA_A beside DATA_B, may be two."""
    if name.lower().replace("_", "") == meant.lower().replace("_", ""):
        return True
    parts = [pair for pair in zip_longest(name.split("_"), meant.split("_"), fillvalue="") if pair[0] != pair[1]]
    if len(parts) != 1 or len(max(parts[0], key=len)) < 4:
        return False
    short, long = sorted(parts[0], key=len)
    lacks_a_letter = any(long[:at] + long[at + 1 :] == short for at in range(1, len(long)))
    return sorted(short) == sorted(long) or (lacks_a_letter and long.upper() != f"{short.upper()}S")


def _was_meant_to_be_set(context: RuleContext, read: Read) -> bool:
    """Whether the page sets it, but not for this command, or sets most of the block's other settings."""
    block = context.source.block(read.at)
    if any(one.name == read.name and context.source.block(one.at) is block for one in context.shell.assignments):
        return True
    if _prefix_of(context, read) or is_set_in_another_tab(context, read):
        return True
    # A command that looks at what the script made. Any other may be shown as what the script runs.
    is_a_look = any(call.program in LOOKS for call in _calls_around(context, read))
    if is_a_look and script_that_sets(context, read):
        return True
    if _is_a_flags_whole_value(context, read):  # the flag gets an empty value, which often means "none"
        return False
    used = {one.name for one in context.shell.reads if one.scope.script is read.scope.script}
    given = {one.name for one in context.shell.reads if one.is_set and one.name in used & context.names}
    return len(given) >= max(2 * len(used - given), SETTINGS_OF_A_WHOLE_SCRIPT)


def _is_a_flags_whole_value(context: RuleContext, read: Read) -> bool:
    """As in `--resume=$RESUME`, and nowhere else."""
    whole = re.compile(rf'--[\w-]+="?{re.escape(read.spelling)}"?')
    arguments = (word for call in _calls_around(context, read) for word in call.words)
    return not later_reads(context, read) and any(whole.fullmatch(word.spelling) for word in arguments)


def _calls_around(context: RuleContext, read: Read) -> list[Call]:
    script = read.scope.script
    calls = (call for call in context.calls if call.scope.script is script)
    return [call for call in calls if script.at(call.node.start) <= read.at < script.at(call.node.end)]


def _prefix_of(context: RuleContext, read: Read) -> Call | None:
    """The command that reads it and starts by setting it, as `DATA=a serve $DATA` does."""
    for call in _calls_around(context, read):
        earlier = (node for node in call.node.of_kind("assignment") if read.scope.script.at(node.end) <= read.at)
        if any(node.value == read.name for node in earlier):
            return call
    return None


def is_set_in_another_tab(context: RuleContext, read: Read) -> bool:
    others = (block for block in context.page.blocks if block.tabs not in ((), context.source.block(read.at).tabs))
    return any(re.search(rf"\b{read.name}=", block.text) for block in others)


def _set_beside(context: RuleContext, read: Read) -> set[str]:
    """The lower-case variables that the same block sets."""
    names = (one.name for one in context.shell.assignments if one.scope.script is read.scope.script)
    return set(filter(str.islower, names))


def _may_be_arranged(context: RuleContext, read: Read) -> bool:
    """Whether the text, another kind of block or a linked page speaks of it."""
    name = read.name
    if is_secret_name(name) or context.prose.mentions(name) or _has_comment_that_asks(context, read):
        return True
    if re.search(rf"(?i)\| *{name.replace('_', '[ _]')} *\|", context.prose.outside_code):  # a table's column
        return True
    # A notebook's cell, a Dockerfile or a job's YAML may be what starts this shell.
    others = (one.text for one in context.page.blocks if name in one.text and not typed_lines(one))
    if any(re.search(rf"(?:(?:%env|ENV|name:) {name}\b|environ\[.{name}.\] *=|\s{name}: )", text) for text in others):
        return True
    return any(page.assigns(name) for page in context.prose.linked(first=False))


def _writes_blanks_as_variables(context: RuleContext) -> bool:
    """Whether the page reads several variables, and neither sets one nor has the reader set one.

    The lower-case variables that it sets are a script's own, and say nothing of how it writes blanks.
    """
    own = set(filter(str.islower, context.names))
    reads = [one for one in context.shell.reads if not AMBIENT.fullmatch(one.name) and not is_secret_name(one.name)]
    reads = [one for one in reads if one.name not in own]
    names = {one.name for one in reads}
    is_explained = names - {one.name for one in unset_reads(context)} or any(one.is_required for one in reads)
    return len(names) > 1 and not is_explained and context.names <= own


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
