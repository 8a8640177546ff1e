"""An argument that is meant as JSON does not parse."""

import json
import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import words
from doctorial.commands.script import HOLE
from doctorial.commands.words import Word

OPENS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
LOSES_QUOTES = re.compile(r'(?:^|=)"?\[?\{\s*"[\w-]+"\s*:')
NEEDS_JSON = re.compile(r"-d|--data(?:-raw|-binary)?|--.*json.*|--(?:entrypoint-)?resources")
SCALAR = re.compile(r"""(?:"(?:[^"\\]|\\["\\/bfnrtux])*")|'[^']*'|[^\s"'{}\[\],:]+(?:(?::| +)[^\s"'{}\[\],:]+)*""")
BLANK = re.compile(r"[A-Z][A-Z_]{2,}\b(?<!TRUE)(?<!FALSE)(?<!NULL)|(?i:your)|(?<=\{)[A-Za-z]\w*\}")
BRACKETS = str.maketrans("()", "[]")
HAS_ITS_OWN_SYNTAX = words("jq yq awk sed grep rg printf echo")
TEMPLATE_FLAGS = words("-c --format --template --jq -q --query -w --write-out")


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        if call.program in HAS_ITS_OWN_SYNTAX:
            continue
        for value in call.environment:
            yield from _judge(context, value, "")
        for before, word in zip(["", *call.texts], call.words, strict=False):
            if "{" not in word.text and "[" not in word.text:
                continue
            name = re.match(r"([\w.-]+)=", word.text)
            flag = name[1] if name else before if before.startswith("-") else ""
            if flag not in TEMPLATE_FLAGS and "jsonpath" not in flag:
                yield from _judge(context, word.after(name.end()) if name else word, flag)


def _judge(context: RuleContext, value: Word, flag: str) -> Iterator[Fault]:
    if not value.text.lstrip().startswith(("{", "[")) or re.search(r"\.\.\.|…", value.text):
        return
    is_needed = bool(NEEDS_JSON.fullmatch(flag)) and ":" in value.text
    if flag.startswith("-") and LOSES_QUOTES.search(value.spelling) and not OPENS_JSON.match(value.text):
        fix = "Put single quotes around the whole argument."
        yield Fault(value.at, "bash removes the quotes inside this JSON", fix)
        return
    if not is_needed and not OPENS_JSON.match(value.text):
        return
    # A digit, padded with spaces, is valid for an unknown value both inside and outside a string.
    text = re.sub(f"{HOLE}+", lambda hole: "0".ljust(len(hole[0])), value.text)
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        is_other_syntax = _is_python_or_yaml(text)
        if value.text[error.pos : error.pos + 1] == HOLE or (
            is_other_syntax and not flag.startswith("--") and not is_needed
        ):
            return
        is_tagged = context.is_tagged(value.at)
        if not is_tagged and BLANK.match(value.text, error.pos):
            return
        # Records may follow one another, and a reader may put a value in the place of a variable.
        is_unsure = not is_tagged and text.startswith("{" if error.msg == "Extra data" else "$", error.pos)
        at = context.blame(value.origin(error.pos if error.pos < len(text) else 0), value.at)
        place = (
            f"before `{value.after(error.pos).shown[:24].splitlines()[0]}`"
            if text[error.pos :].strip()
            else "at its end"
        )
        problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        fix = "Check its braces, quotes, colons and commas."
        certain = (is_needed or not is_other_syntax) and not is_unsure
        yield Fault(at, f"this JSON does not parse: {problem} {place}", fix, certain)
    except (RecursionError, ValueError):  # too deep or too long for Python, which is no fault of the page
        return


def _is_python_or_yaml(text: str) -> bool:
    """Many programs read such an argument as a Python literal or as YAML, which allow more kinds of scalar."""
    strict = re.sub(r",(?=\s*[\]}])", "", SCALAR.sub('""', text.translate(BRACKETS)))
    try:
        json.loads(strict)
    except (ValueError, RecursionError):
        return False
    return True
