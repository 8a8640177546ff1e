"""The manifests that a page gives to kubectl as they stand: files of the repository, here-documents and listings."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from posixpath import basename, join
from typing import NamedTuple

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import Mention, inside
from doctorial.commands.shell import Call
from doctorial.commands.words import Word, expand, flag_values
from doctorial.pages.model import Block, Line, Page
from doctorial.syntax import Node

SUFFIXES = (".yaml", ".yml", ".json")
OBJECT = re.compile(r"(?:(?:#.*|---|)\n)*(?:apiVersion|kind): ")
APPLIES = re.compile(r"`kubectl (?:apply|create)\s+-f\s")
NAME = re.compile(r"[\w.-]*\w")


class Manifest(NamedTuple):
    text: str
    lines: Sequence[Line] = ()  # on the page, one for each of its own
    path: str = ""  # or else, in the repository
    is_whole: bool = True  # a listing may show only a part


def applied_manifests(context: RuleContext) -> Iterator[tuple[Call, Manifest]]:
    for call in context.calls:
        if call.program == "kubectl" and {"apply", "create", "replace"} & set(call.texts) and call.at >= context.start:
            for word in flag_values(call.words, "-f", "--filename"):
                found = _given_to(call, context) if word.text == "-" else _in_file(word, call, context)
                yield from ((call, manifest) for manifest in found)


def applied_in_prose(page: Page) -> Iterator[Manifest]:
    """The listings under a paragraph such as "Save this, and run `kubectl apply -f pod.yaml`"."""
    for block in page.blocks:
        if _is_object(block) and APPLIES.search(_lead(block, page)):
            yield Manifest(block.text, block.lines, is_whole=False)


def _given_to(call: Call, context: RuleContext) -> Iterator[Manifest]:
    """What a call reads from its input: the file of `cat FILE |`, or a here-document."""
    before = _piped_into(call, context)
    if before and before.program == "cat" and len(before.words) == 2 and not before.outputs:
        yield from _in_file(before.words[1], before, context)
    yield from _input_of(call, context)


def _input_of(call: Call, context: RuleContext) -> Iterator[Manifest]:
    """A here-document, given to the call itself or piped from `cat`. Any other program may change the text."""
    redirects = [node for node in call.node.of_kind("redirect") if "<" in node.operator]
    if not redirects and (before := _piped_into(call, context)) and before.texts == ["cat"] and not before.outputs:
        yield from _input_of(before, context)
    for body in (body for redirect in redirects[-1:] for body in redirect.of_kind("heredoc")):
        word = expand(body, call.scope.script, {}, split=False)[0]
        starts = [0, *(end.end() for end in re.finditer("\n", word.text))]
        text = re.sub(r"(?m)^\t+", "", word.text) if redirects[-1].operator == "<<-" else word.text
        yield Manifest(text, [context.source.line(word.origin(start)) for start in starts])


def _piped_into(call: Call, context: RuleContext) -> Call | None:
    for pipeline in (node for node in call.scope.script.tree.walk() if node.kind == "pipeline"):
        before: Node | None = None
        for command in (node for node in pipeline.children if node.kind == "command"):
            if command is call.node:
                return next((one for one in context.calls if one.node is before), None)
            before = command
    return None


def _in_file(word: Word, call: Call, context: RuleContext) -> Iterator[Manifest]:
    if not word.is_known or "://" in word.text or not (name := basename(word.text.rstrip("/"))):
        return
    earlier = (one for one in reversed(context.calls) if one.at < call.at and one.program != "kubectl")
    writer = next((one for one in earlier if _names(name, *one.texts, *(out.text for out in one.outputs))), None)
    listing = next((block for block in reversed(_blocks_before(call, context)) if _lists(block, name, context)), None)
    if writer:  # whatever else it does to the file, such as `sed -i`, is not followed
        appends = any(node.operator == ">>" for node in writer.node.of_kind("redirect"))
        is_cat = writer.texts == ["cat"] and [out.text for out in writer.outputs] == [word.text] and not appends
        if (is_cat or writer.texts == ["tee", word.text]) and writer.at >= context.start and not listing:
            yield from _input_of(writer, context)
    elif listing:
        yield Manifest(listing.text, listing.lines, is_whole=bool(listing.tags))
    elif not context.prose_files.is_written(name):
        yield from _in_repository(word, call, context)


def _in_repository(word: Word, call: Call, context: RuleContext) -> Iterator[Manifest]:
    repository = context.repository
    for mention in context.mentions:
        if mention.call is call and mention.word.text == word.text and mention.folder.path is not None:
            paths = [path := _beside_the_page(mention, context) or mention.path]
            if repository.is_folder(path):
                paths = [join(path, one) for one in repository.names_in(path) if one.endswith(SUFFIXES)]
            if mention.folder.is_sure and not mention.is_made:
                yield from (Manifest(repository.text(path), path=path) for path in paths if path in repository.files)


def _beside_the_page(mention: Mention, context: RuleContext) -> str:
    """A README's commands start in its own folder, unless a run or a `cd` says otherwise."""
    repository, folder = context.repository, context.page.path.parent
    if mention.folder.entered is not None or context.is_tagged(mention.word.at) or repository.has(mention.path):
        return ""
    is_inside = folder.is_relative_to(repository.root)
    return inside(folder.relative_to(repository.root).as_posix(), mention.word.text) if is_inside else ""


def _blocks_before(call: Call, context: RuleContext) -> Sequence[Block]:
    own = context.source.block(call.at)
    return next((context.page.blocks[:n] for n, block in enumerate(context.page.blocks) if block is own), ())


def _lists(block: Block, name: str, context: RuleContext) -> bool:
    """Whether the block is the file: by its tag, its title, its first comment or the prose above."""
    if block.tags:
        return basename(block.tags.file or "") == name
    is_object = _is_object(block)
    if not is_object and block.language not in ("yaml", "yml"):
        return False
    if _names(name, block.opening.text, *(line.text for line in block.lines[:1] if line.text.startswith("#"))):
        return True
    return _names(name, _lead(block, context.page)) and (is_object or context.prose_files.is_written(name))


def _is_object(block: Block) -> bool:
    return block.language in ("yaml", "yml", "") and bool(OBJECT.match(block.text))


def _lead(block: Block, page: Page) -> str:
    """The last lines of prose above a block, since the block or heading before it."""
    above = [line.text.strip() for line in takewhile(lambda line: line[1:] != block.opening[1:], page.lines)]
    return re.split(r"```|\n#", "\n".join(above[-8:]))[-1]


def _names(name: str, *texts: str) -> bool:
    """Whether one of the texts has the file's name, or a pattern that may match it."""
    ending = f"*.{name.rpartition('.')[2]}"
    return any(ending in text or (name in text and name in NAME.findall(text)) for text in texts)
