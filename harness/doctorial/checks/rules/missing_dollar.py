"""A variable's name stands where its value was meant."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import SHELLS, words
from doctorial.commands.shell import Call

BRACED = re.compile(r"(?<![$\\{%@^])\{([A-Za-z_]\w+)\??\}|\$\(([A-Z][A-Z0-9_]+)\)")
BARE = re.compile(r"(?:(?P<key>[\w.-]+)=)?(?:\w+://)?(?P<name>[A-Z][A-Z0-9_]{2,})(?:/.*)?")
# These take names, or have templates of their own.
TAKES_NAMES = words("export unset read declare local readonly printenv env grep rg sed awk jq yq xargs parallel git")
NAMING_FLAGS = words("-e -u --env --build-arg --export -x --arg --secret --preserve-env")
TAKES_A_TEMPLATE = re.compile(r"(?:template|format|fmt)\w*(?:=|\s+)(?:[\"'][^\"']*|\S*)$", re.IGNORECASE)
# What follows these is for another program or shell, which may have templates and lack the variable.
HANDS_ON = re.compile(r"--[\w-]*(?:command|env|args|metadata)|\s--\s|<<<|\b(?:xargs|parallel)\s")
HAS_NO_TEMPLATES = words("cd ls cat cp mv rm mkdir touch gsutil gcloud xpk gcluster")


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        if call.program in TAKES_NAMES - {"export"} or "-c" in call.texts[:2]:
            continue
        yield from _in_braces(context, call)
        if call.program not in ("export", "echo", "printf"):
            yield from _bare(context, call)
    for assignment in context.shell.assignments:
        bucket = re.match(r"[\"']?(?:gs|s3)://([A-Z][A-Z0-9_]+)(?:[/\"']|$)", assignment.value.spelling)
        if bucket and bucket[1] in context.names - {assignment.name}:
            message = f"{bucket[1]} has no $, so {assignment.name} gets the name and not its value"
            yield Fault(assignment.at, message, f"Write ${{{bucket[1]}}}.")


def _in_braces(context: RuleContext, call: Call) -> Iterator[Fault]:
    script = call.scope.script
    for match in BRACED.finditer(script.code, call.node.start, call.node.end):
        name, at = match[1] or match[2], script.at(match.start())
        is_set = name in context.names
        if script.context[match.start()] not in '.w"':
            continue
        if match[1] and not script.is_bare(match.start()) and _reads(context, call, name):
            continue  # a template, beside the value that fills it
        before = script.code[call.node.start : match.start()]
        if match[1] and TAKES_A_TEMPLATE.search(before[-200:]):
            continue
        if match[2] and is_set:
            yield Fault(at, f"$({name}) runs a command named {name}", f"Write ${{{name}}}.")
        elif match[1] and is_set and (name.isupper() or script.is_bare(match.start())):
            message = f"{match[0]} has no $, so the command gets the braces and the name"
            changes = (Change(at, match[0], f"${match[0]}"),) if _is_no_template(call, match) else ()
            yield Fault(at, message, f"Write ${match[0]}.", changes=changes)
        elif match[1] and name.isupper() and script.is_bare(match.start()) and not script.is_quoted:
            # It is a blank. But a shell script takes any text as an operand, so one that is left in passes unseen.
            is_operand = call.program in SHELLS and re.fullmatch(r"\S+ +\S+\.sh(?: +\{\w+\})* +", before)
            if not is_operand and not context.is_tagged(at):
                continue
            message = f"{match[0]} has no $, so the command gets the braces and the name"
            fix = f"Set {name} and write ${match[0]}, or write the placeholder <{name}>."
            yield Fault(at, message, fix, certain=context.is_tagged(at))


def _is_no_template(call: Call, match: re.Match[str]) -> bool:
    """A program may fill in braces itself. It does not if we know it, nor in `--zone {ZONE}`."""
    script, name = call.scope.script, match[1]
    before, after = script.code[call.node.start : match.start()], script.code[match.end() : call.node.end]
    if script.is_quoted or HANDS_ON.search(before):
        return False
    if call.program in HAS_NO_TEMPLATES:
        return True
    flag = re.search(r"\s--?([\w-]+)(?:=|\s+)$", before)
    is_whole = script.is_bare(match.start()) and not after[:1].strip()
    return bool(is_whole and flag and flag[1].replace("-", "_").lower() == name.lower())


def _reads(context: RuleContext, call: Call, name: str) -> bool:
    start, end = call.scope.script.at(call.node.start), call.scope.script.at(call.node.end)
    is_about_text = call.program in ("echo", "printf", "perl")
    return is_about_text and any(read.name == name and start <= read.at <= end for read in context.shell.reads)


def _bare(context: RuleContext, call: Call) -> Iterator[Fault]:
    for before, word in zip(call.texts, call.words[1:], strict=False):
        match = BARE.fullmatch(word.text)
        name = match["name"] if match else ""
        if not match or name not in context.names or "$" in word.spelling or name not in word.spelling:
            continue
        flag = match["key"] or before
        if flag not in NAMING_FLAGS and not re.search("env|var", flag, re.IGNORECASE):
            is_value = bool(match["key"]) or before.startswith("--") or "://" in word.text
            # `--log-level DEBUG` is meant as it stands, on a page that also has a use for $DEBUG.
            is_word = name.isalpha() and name not in flag.upper() and "/" not in word.text
            is_value &= not (is_word and any(read.name == name for read in context.shell.reads))
            # Far from where the page sets it, and with no variable beside it, the name is a blank.
            block = context.source.block(word.at)
            is_near = any(
                one.name == name and context.source.block(one.at) is block for one in context.shell.assignments
            )
            is_value &= is_near or block.is_run or any("$" in one.spelling for one in call.words)
            message = f"{name} has no $, so the command gets the name and not its value"
            yield Fault(word.at, message, f"Write ${{{name}}}.", certain=is_value)
