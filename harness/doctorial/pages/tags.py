"""Reads the tags and options of a block. A slip here would skip a step unseen, so near misses are refused."""

import math
import re
from collections.abc import Callable
from typing import Any

from doctorial.errors import nearest, suggest
from doctorial.pages.model import CONSOLE_LANGUAGES, RUN_BY_PYTHON, SHELL_LANGUAGES, Line, Role, Tags

ROLES: tuple[Role, ...] = ("expect", "cleanup", "test")
CLASSES = (*ROLES, "background")
RENDERER_OPTIONS = frozenset(
    {"title", "linenums", "hl_lines", "id", "class", "style", "lang", "name", "caption", "lineno-start", "force"}
    | {"emphasize-lines", "anchor_linenums", "line_spans", "line_anchors", "linenostart", "dedent", "upgrade"}
)
RENDERER_CLASSES = frozenset({"annotate", "copy", "no-copy", "select", "no-select", "text", "rest", "result", "toml"})
ATTRIBUTE = re.compile(r"""([^\s=]+)=(?:"([^"]*)"|'([^']*)'|(\S*))|\S+""")
TAG_IN_LANGUAGE = re.compile(r"[.,]test\b|:test$")
FILE_NAME = re.compile(r"\w[\w/-]*\.[a-z]{1,4}")  # some sites take one for a title: ```python test.py
DURATION = re.compile(r"(\d+\.?\d*|\.\d+)([smh])", re.ASCII)


def duration(text: str) -> float:
    """Seconds. Like the other readers of a value, it raises ValueError with what to write instead."""
    match = DURATION.fullmatch(text)
    if not match or not 0 < float(match[1]) < 1e9:
        raise ValueError("Give a time above zero with its unit, such as 90s, 1.5m or 2h.")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def _status(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,3}", text) or int(text) > 255:
        raise ValueError("Give a status from 0 to 255.")
    return int(text)


def _text(text: str) -> str:
    if not text.strip():
        raise ValueError("Give some text, in quotes.")
    return text


def _answers(text: str) -> tuple[tuple[str, str], ...]:
    pairs = [pair.partition("=>") for pair in text.split(";;")]
    if not all(prompt.strip() and arrow for prompt, arrow, _ in pairs):
        raise ValueError('Write answers="prompt => reply", with " ;; " between several.')
    return tuple((prompt.strip(), reply.strip()) for prompt, _, reply in pairs)


def _tolerance(text: str) -> float:
    if text == "any":
        return math.inf
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)%", text, re.ASCII):
        raise ValueError("Give a percentage, such as 5%, or the word any.")
    return float(text[:-1]) / 100


def _reason(text: str) -> str:
    if text.strip().lower() in ("", "true", "false", "yes", "no"):
        raise ValueError('Give the reason, such as skip="needs a GPU". To run the block, remove skip.')
    return text.strip()


def _literals(text: str) -> tuple[str, ...]:
    if not (found := re.findall(r"<[^<>]+>|[^\s,]+", text)):
        raise ValueError('Give the words that are text, such as literal="<EOS> <PAD>".')
    return tuple(found)


def _one_of(*words: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text not in words:
            raise ValueError(suggest(text, words))
        return text

    return read


OPTIONS: dict[str, Callable[[str], Any]] = {
    "timeout": duration,
    "exit": _status,
    "retry": duration,
    "ready": _text,
    "answers": _answers,
    "file": _text,
    "only": _one_of("real", "emulated"),
    "workload": _one_of("fails", "stopped"),
    "tolerance": _tolerance,
    "order": _one_of("any"),
    "literal": _literals,
    "skip": _reason,
}
STEP_OPTIONS = OPTIONS.keys() - {"ready", "tolerance", "order"}
ALLOWED = {
    ".test": STEP_OPTIONS,
    "a console block": STEP_OPTIONS | {"tolerance", "order"},
    "a `>>>` session": STEP_OPTIONS - {"exit"} | {"tolerance", "order"},
    "a file block": {"file", "only", "timeout", "literal", "skip"},
    ".cleanup": STEP_OPTIONS - {"workload"},
    ".background": {"ready", "timeout", "answers", "only", "workload", "literal", "skip"},
    ".expect": {"tolerance", "only", "order", "literal", "skip"},
}


def split_info(info: str, where: Line) -> tuple[str, str]:
    """The language and the attributes of a fence's info string."""
    head, brace, rest = info.partition("{")
    attributes, closer, tail = rest.rpartition("}") if "}" in rest else (rest, "", "")
    language, *outside = [*(head.split(None, 1) or [""]), tail]
    language = language.lower().removeprefix(".")
    words = [match[1] or match[0] for match in ATTRIBUTE.finditer(" ".join(outside))]
    tagged = any(_meant_class(word) for word in attributes.split())
    stray = any(_meant_class(word.strip("[](),}")) for word in words) or TAG_IN_LANGUAGE.search(language)
    if stray or language in ROLES or (tagged and (words or (brace and not closer))):
        fix = 'Put the language first and all else in one pair of braces: ```bash {.test title="Setup"}'
        raise where.refuse("a tag outside the braces, or other words beside them, break the fence in mkdocs", fix)
    if not language and (first := re.match(r"\s*\.([\w+-]+)", attributes)) and not _meant_class(first[1]):
        language, attributes = first[1].lower(), attributes[first.end() :]
    return language, attributes


def _meant_class(word: str) -> str | None:
    """The class of ours that `word` is, or is a slip for."""
    if FILE_NAME.fullmatch(word):
        return None
    word = word.strip(".,;:{}[]()'\"").lower()
    if word in CLASSES:
        return word
    if word in RENDERER_CLASSES or word in RENDERER_OPTIONS or word.startswith("#") or "=" in word:
        return None
    for name in CLASSES:
        if sorted(word) == sorted(name) or word.startswith((f"{name}.", f"{name}#", f"{name}ing")):
            return name
    return nearest(word, [name for name in CLASSES if name[0] == word[:1] or name[1:] == word], cutoff=0.75)


def names_a_tag(text: str) -> bool:
    """Whether one of these words is a class of ours, or a slip for one."""
    return any(map(_meant_class, re.split(r"[\s,]+", text)))


def read_tags(
    attributes: str, language: str, where: Line, *, commented: bool = False, has_prompts: bool = False
) -> Tags | None:
    """The tags in `attributes`, or None if the block is not ours. A comment tag implies `.test`."""
    classes, ids, options, bare = set(), [], {}, []
    for match in ATTRIBUTE.finditer(attributes):
        word = match[0]
        if match[1]:
            if match[1] in options:
                raise where.refuse(f"{match[1]} is given twice", "Remove one of the two.")
            options[match[1]] = match[2] or match[3] or match[4] or ""
        elif word.startswith("#"):
            ids.append(word[1:])
        elif (meant := _meant_class(word)) and word != f".{meant}":
            raise where.refuse(f'unknown tag "{word}"', f"Did you mean .{meant}?")
        elif meant:
            classes.add(meant)
        elif not word.startswith("."):
            bare.append(word)

    role = next((role for role in ROLES if role in classes), "test" if commented else None)
    if role is None:
        ours = classes or (options.keys() & OPTIONS.keys() - {"file"} if language in SHELL_LANGUAGES else ())
        if language in SHELL_LANGUAGES | CONSOLE_LANGUAGES and (slip := _option_for_a_tag(options)):
            raise where.refuse(f'{slip}="{options[slip]}" does not tag a block', "Did you mean .test?")
        if language in SHELL_LANGUAGES | CONSOLE_LANGUAGES and "test" in ids:
            raise where.refuse("#test is an id, and does not tag a block", "Write .test, or choose another id.")
        if ours:
            raise where.refuse(f"this block has {min(ours)} but no .test, so it would not run", "Add .test.")
        return None
    if len(classes) > 1 and not (classes <= {"test", "background"} or classes <= {"test", "cleanup"}):
        raise where.refuse(f"{' and '.join(f'.{name}' for name in sorted(classes))} do not go together", "Keep one.")
    if len(ids) > 1 or not all(re.fullmatch(r"\w[\w.:-]{0,99}", name) for name in ids):
        raise where.refuse("a step takes one #id, of up to 100 letters, digits and dashes", "Write it like #submit.")
    for name in [*bare, *options]:
        if name not in RENDERER_OPTIONS and not name.startswith("data-") and (name in bare or name not in OPTIONS):
            fix = _fix_for_option(name, may_be_in_a_value=name in bare and bool(options))
            raise where.refuse(f'unknown option "{name}"', fix)

    values = {name: _read_option(name, text, where) for name, text in options.items() if name in OPTIONS}
    prompted = "pycon" if language in RUN_BY_PYTHON else "console"
    _check_fit(role, "background" in classes, prompted if has_prompts else language, values, where)
    workload, order = values.pop("workload", None), values.pop("order", None)
    flags = {"workload_fails": workload == "fails", "workload_stopped": workload == "stopped", "any_order": bool(order)}
    return Tags(role, next(iter(ids), None), "background" in classes, **values, **flags)


def _fix_for_option(name: str, *, may_be_in_a_value: bool) -> str:
    if name == ":":
        return "Leave out the colon: {.test}"
    if name == "skip":
        return 'Give the reason: skip="needs a GPU".'
    if name in OPTIONS:
        return f"Write {name}=VALUE, with no spaces."
    if may_be_in_a_value and not nearest(name, OPTIONS):
        return 'Put a value that has spaces between straight quotes, as in skip="needs a GPU".'
    return suggest(name, OPTIONS)


def _option_for_a_tag(options: dict[str, str]) -> str | None:
    for name, text in options.items():
        if (
            name.startswith(".test")
            or (name, text.lower()) == ("test", "true")
            or (name == "class" and names_a_tag(text))
        ):
            return name
    return None


def _read_option(name: str, text: str, where: Line) -> Any:
    try:
        return OPTIONS[name](text)
    except ValueError as error:
        raise where.refuse(f'{name}="{text}" is not valid', str(error)) from None


def _check_fit(role: Role, background: bool, language: str, values: dict[str, Any], where: Line) -> None:
    kind = ".background" if background else f".{role}"
    if kind in (".test", ".cleanup") and "file" in values:
        kind = "a file block"
    elif kind == ".test" and language in CONSOLE_LANGUAGES:
        kind = "a console block"
    elif kind == ".test" and language == "pycon":
        kind = "a `>>>` session"
    elif background and language in RUN_BY_PYTHON and "skip" not in values:
        fix = 'Write it to a file with file="PATH", and start that in a bash block with .background.'
        raise where.refuse("a Python block cannot run in the background, since the page has one interpreter", fix)
    if unfit := sorted(values.keys() - ALLOWED[kind]):
        *others, last = (home for home, names in ALLOWED.items() if unfit[0] in names)
        homes = f"{', '.join(others)} or {last}" if others else last
        raise where.refuse(f"{unfit[0]} has no meaning on {kind}", f"It belongs on {homes}.")
    if (
        role != "expect"
        and not values.keys() & {"file", "skip"}
        and language not in SHELL_LANGUAGES | CONSOLE_LANGUAGES | RUN_BY_PYTHON
    ):
        problem = f"a {language} block cannot be run" if language else "a tagged block needs a language"
        raise where.refuse(problem, 'Use bash, console or python, or write the block to a file with file="PATH".')
