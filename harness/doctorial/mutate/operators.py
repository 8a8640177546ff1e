"""The mistakes that lie within one block. Each operator yields edits of its text."""

import random
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from doctorial.commands.programs import NAME, words
from doctorial.mutate.parsed_block import Command, ParsedBlock
from doctorial.syntax import Node
from doctorial.tools import TOOLS

FLAG = re.compile(r"--?[A-Za-z][\w-]*(?==|$)")
KEY = re.compile(r"""["']?([A-Za-z_][\w./-]*)=""")
YAML_KEY = re.compile(r"^[ -]*([A-Za-z_][\w./-]*):(?=\s)", re.MULTILINE)
YAML_IMAGE = re.compile(r"""^[ -]*\w*[iI]mage: +["']?([^\s"']+)""", re.MULTILINE)
LETTERS = re.compile(r"[A-Za-z]{3,}")
PATH = re.compile(r"""[^\s()\[\]^\\|]*(?:/[^\s()\[\]^\\|]*|\.(?:ya?ml|jsonl?|py|sh|txt|toml|csv|whl|log)["']?)""")
# A changed address could name somebody else's host or package.
ADDRESS = re.compile(r"(?<!gs)://|\w@\w")
IMAGE_FLAGS = words("--docker-image --base-docker-image --image --base-image --tag")
SWITCHES = words("--recursive --force --quiet --yes --verbose --upgrade --user --system --rm --all --privileged")


class Mistake(NamedTuple):
    target: str  # a short name for what it changes
    description: str
    start: int
    end: int
    new: str = ""


def drop_command(parsed: ParsedBlock) -> Iterator[Mistake]:
    return (mistake for mistake, assigns in _dropped_statements(parsed) if not assigns)


def drop_export(parsed: ParsedBlock) -> Iterator[Mistake]:
    return (mistake for mistake, assigns in _dropped_statements(parsed) if assigns)


def drop_flag(parsed: ParsedBlock) -> Iterator[Mistake]:
    """A flag with its value, or a `key=value` argument."""
    for command in parsed.commands:
        for index, text in list(enumerate(command.texts))[1:]:
            flag, key = FLAG.match(text), _key(command, index)
            if not (name := flag[0] if flag else key and key[1]):
                continue
            first, last = command.words[index], command.words[index + _has_value(command, index)]
            start, end = first.start, last.end
            if gap := re.compile(r"[ \t]+(?=[^\s\\])").match(parsed.text, end, command.node.end):
                end = gap.end()
            else:
                start = len(re.sub(r"(?:[ \t]|\\\n)+\Z", "", parsed.text[:start]))
            yield Mistake(name.lstrip("-"), f"drop {name}", start, end)


def misspell_flag(parsed: ParsedBlock) -> Iterator[Mistake]:
    for command in parsed.commands:
        for word, text in list(zip(command.words, command.texts, strict=True))[1:]:
            if flag := FLAG.match(text):
                yield from _misspelt(flag[0], word.start)


def misspell_key(parsed: ParsedBlock) -> Iterator[Mistake]:
    for command in parsed.commands:
        for index, word in enumerate(command.words):
            if key := _key(command, index):
                yield from _misspelt(key[1], word.start + key.start(1))
    for span in parsed.yaml:
        for key in YAML_KEY.finditer(parsed.text, span.start, span.stop):
            yield from _misspelt(key[1], key.start(1))


def misspell_variable(parsed: ParsedBlock) -> Iterator[Mistake]:
    """Where it is set, or in one place where it is read."""
    for node in parsed.nodes("assignment", "parameter", "name"):
        if name := NAME.match(node.value):
            yield from _misspelt(name[0], parsed.text.index(name[0], node.start))


def break_line(parsed: ParsedBlock) -> Iterator[Mistake]:
    """The backslash is lost, or a space follows it."""
    commands, heredocs = list(parsed.nodes("list")), list(parsed.nodes("heredoc"))
    for found in re.finditer(r"[ \t]*(?<!\\)\\\n(?=\W*([\w.-]*))", parsed.text):
        at = found.end() - 2
        if any(one.start <= at < one.end for one in commands) and not any(h.start <= at < h.end for h in heredocs):
            if random.Random(found[1]).random() < 0.5:
                yield Mistake(found[1], "drop the backslash", found.start(), at + 1)
            else:
                yield Mistake(found[1], "put a space after the backslash", at + 1, at + 1, " ")


def change_path(parsed: ParsedBlock) -> Iterator[Mistake]:
    """The last written-out part of a path or a Python module."""
    images = {id(word) for word in _image_words(parsed)}
    for command in parsed.commands:
        for word, start, is_module in _values(command):
            text = parsed.text[start : word.end]
            is_outside = re.match(r"""["']?(?:/|\.\./)""", text) and not command.is_on_cluster
            is_risky = is_outside or ADDRESS.search(text) or (command.program == "rm" and text.lstrip("\"'")[:1] == "/")
            if id(word) in images or is_risky or not (is_module or PATH.fullmatch(text)):
                continue
            stem = word.end if is_module else start + len(re.sub(r"""\.\w+["']?\Z""", "", text))
            names = [found for part in _written(word) for found in _names(parsed.text, part, start, stem)]
            for name in names[-1:]:
                yield from _misspelt(name[0], name.start())


def change_image(parsed: ParsedBlock) -> Iterator[Mistake]:
    """Another name or tag, or the name without its registry."""
    spans = [(word.start, word.end) for word in _image_words(parsed)]
    spans += [
        found.span(1) for span in parsed.yaml for found in YAML_IMAGE.finditer(parsed.text, span.start, span.stop)
    ]
    for start, end in spans:
        if flag := FLAG.match(parsed.text, start, end):
            start = flag.end() + 1
        if parsed.text[start : start + 1] in ("'", '"') and parsed.text[end - 1] == parsed.text[start]:
            start, end = start + 1, end - 1
        if not (image := parsed.text[start:end]) or image.startswith("<"):
            continue
        yield Mistake("other", f"change {image} to {image}-v2", end, end, "-v2")
        variable = re.fullmatch(r"\$\{?(\w*IMAGE)\??\}?", image)
        if (bare := f"${{{variable[1]}##*/}}" if variable else image.rpartition("/")[2]) != image:
            yield Mistake("bare", f"drop the registry of {image}", start, end, bare)


OPERATORS: dict[str, Callable[[ParsedBlock], Iterator[Mistake]]] = {
    "drop-step": drop_command,
    "drop-flag": drop_flag,
    "drop-export": drop_export,
    "misspell-flag": misspell_flag,
    "misspell-key": misspell_key,
    "misspell-variable": misspell_variable,
    "break-line": break_line,
    "change-path": change_path,
    "change-image": change_image,
}
PAGE_KINDS = (*OPERATORS, "swap-steps")
KINDS = (*PAGE_KINDS, "break-code")


def _dropped_statements(parsed: ParsedBlock) -> Iterator[tuple[Mistake, bool]]:
    """Each statement that has its lines to itself, and whether it only sets variables."""
    text = parsed.text
    statements = parsed.trees[0].children if parsed.is_typed else []
    ends = [text.index("\n", max(node.end for node in one.walk()) - 1) + 1 for one in statements]
    for index, (statement, end) in enumerate(zip(statements, ends, strict=True)):
        start, later = text.rfind("\n", 0, statement.start) + 1, statements[index + 1 : index + 2]
        if len(statements) < 2 or (index and ends[index - 1] > start) or (later and later[0].start < end):
            continue
        if text.startswith("$ ", start):  # its output goes with it
            end = text.rfind("\n", 0, later[0].start) + 1 if later else len(text)
        first = statement.children[0].children[0]
        if (set_here := first.of_kind("assignment")) and (first.program == "export" or not first.of_kind("word")):
            yield Mistake(set_here[0].value, f"drop the line that sets {set_here[0].value}", start, end), True
        else:
            name = re.match(r"(?:[\w./][\w./-]* *|-m +){0,4}", text[statement.start :])
            shown = (name[0].strip() if name else "") or "a command"
            yield Mistake(re.sub(r"\W+", "-", shown), f"drop `{shown}`", start, end), False


def _misspelt(name: str, at: int) -> Iterator[Mistake]:
    """Two letters change places, or one is lost or doubled. A name always gets the same mistake."""
    if not (runs := list(LETTERS.finditer(name.rpartition("/")[2]))):
        return
    chance = random.Random(name)
    run = chance.choice(runs)
    place = name.rfind("/") + 1 + chance.randrange(run.start() + 1, run.end() - 1)
    pair = name[place : place + 2]
    new = chance.choice([mistake for mistake in (pair[::-1], pair[1], pair[0] + pair) if mistake != pair])
    wrong = name[:place] + new + name[place + 2 :]
    yield Mistake(name.lstrip("-"), f"write {wrong} for {name}", at, at + len(name), wrong)


def _key(command: Command, index: int) -> re.Match[str] | None:
    return KEY.match(command.texts[index]) if index and command.program not in ("echo", "printf") else None


def _has_value(command: Command, index: int) -> bool:
    """Whether the next word belongs to this flag. Without a grammar, a long flag is taken to have a value."""
    flag, value = [*command.texts[index : index + 2], "-"][:2]
    if not FLAG.fullmatch(flag) or value.startswith("-"):
        return False
    is_for_a_tool = index > command.unwrapped.start and command.program in TOOLS
    if is_for_a_tool and flag in (known := _takes_value(command.program)):
        return known[flag]
    is_only_argument = [text for text in command.texts[1:] if not text.startswith("-")] == command.texts[-1:]
    is_switch = not flag.startswith("--") or flag.startswith("--no-") or flag in SWITCHES or is_only_argument
    return value.isdecimal() or not is_switch


@cache
def _takes_value(program: str) -> dict[str, bool]:
    tool = TOOLS[program]
    return {name: flag.takes_value for flag in (*tool.root.all_flags, *tool.everywhere) for name in flag.spellings}


def _values(command: Command) -> Iterator[tuple[Node, int, bool]]:
    """Each word that could be a path, where its value starts, and whether it names a module."""
    is_python = any(layer.program.startswith("python") for layer in command.unwrapped.layers)
    for index, (word, text) in enumerate(zip(command.words, command.texts, strict=True)):
        name = re.match(r"""["']?[\w./-]+=""", text)
        is_module = index > 0 and command.texts[index - 1] == "-m" and is_python
        yield word, word.start + (name.end() if name else 0), is_module
    for holder in command.node.children:
        if holder.kind in ("assignment", "redirect"):
            yield from ((word, word.start, False) for word in holder.of_kind("word"))


def _written(word: Node) -> Iterator[Node]:
    for part in word.children:
        if part.kind == "double":
            yield from _written(part)
        elif part.kind in ("literal", "single"):
            yield part


def _names(text: str, part: Node, start: int, end: int) -> list[re.Match[str]]:
    found = re.compile(r"<[^<>]*>|[\w-]+").finditer(text, max(start, part.start), min(end, part.end))
    return [name for name in found if LETTERS.search(name[0]) and not name[0].startswith("<")]


def _image_words(parsed: ParsedBlock) -> Iterator[Node]:
    for command in parsed.commands:
        texts = command.texts
        for assignment in command.node.of_kind("assignment"):
            if re.search(r"(?:^|_)IMAGE(?:_NAME)?$", assignment.value):
                yield assignment.children[0]
        is_docker, verb = command.program == "docker", command.unwrapped.start + 1
        for index, (word, text) in list(enumerate(zip(command.words, texts, strict=True)))[1:]:
            is_flagged = texts[index - 1] in IMAGE_FLAGS or ("=" in text and text.partition("=")[0] in IMAGE_FLAGS)
            is_argument = is_docker and index > verb and texts[verb] in ("tag", "push", "pull") and not FLAG.match(text)
            is_built = (is_docker and "build" in texts and texts[index - 1] == "-t") or texts[:index] == ["FROM"]
            if is_flagged or is_argument or is_built or (is_docker and "$" in text and "IMAGE" in text):
                yield word
