"""Knows what is almost a tag in reStructuredText. It would leave its block out unseen, so each is refused."""

import re
from collections.abc import Iterable, Iterator

from doctorial.errors import Refusal
from doctorial.pages import near_tags
from doctorial.pages.model import Block, Line
from doctorial.pages.rst.syntax import Directive
from doctorial.pages.tags import CLASSES, OPTIONS, names_a_tag

MARGIN = r"(?:[ |]|[-*+] |[\d#]+[.)] )*+"
COMMENT_TAG = re.compile(rf"{MARGIN}(?:\.\.|(?:\.\.\.|…)(?= *test:)) *[Tt]est(?:$|::? *$|:* +(?:[.#]\w|\w+=))")
CLASS_OPTION = re.compile(rf"{MARGIN}:class(?:es)?:+([\w., -]+)(?:\||$)")
OUR_WORD = re.compile(r"(?<![\w-])(?:test|cleanup|expect)(?![\w.-])", re.IGNORECASE)
BROKEN_DIRECTIVE = re.compile(r"(?:code(?:-block)?|sourcecode|literalinclude|prompt)(?: *:|[ \t]+\S+$|$)")
SHOWS_MARKUP = frozenset({"rst", "rest", "restructuredtext", "markdown", "md", "text", "none", "diff"})
WRITE_IT_SO = "Did you mean `.. test: ...`? If it is only a remark, word it otherwise."
PLACE_IT_SO = "Put `:class: test` right under `.. code-block::`, or `.. test:` above it with a blank line on each side."


def is_tag(text: str) -> bool:
    """Whether a line is a tag, were it in the right place."""
    if COMMENT_TAG.match(text):
        return True
    return bool((option := CLASS_OPTION.match(text)) and OUR_WORD.search(option[1]))


def stray_tags(prose: Iterable[Line]) -> Iterator[Refusal]:
    for line in prose:
        text = line.text.strip()
        if is_tag(line.text):
            yield line.refuse("this tag belongs to no block", PLACE_IT_SO)
        elif near_tags.TAGGED_FENCE.match(text) or near_tags.LONE_TAG.match(text) or text.startswith("{/* test"):
            yield line.refuse("this is not how reStructuredText tags a block", PLACE_IT_SO)


def refuse_swallowed_tags(block: Block) -> None:
    if block.language in SHOWS_MARKUP or "<<" in block.text or (block.tags and block.tags.file):
        return
    if line := next((line for line in block.lines if line.path == block.opening.path and is_tag(line.text)), None):
        fix = f"{PLACE_IT_SO} To show an example, use `.. code-block:: rst`."
        raise line.refuse("this tag is inside a block, so readers see it as text", fix)


def refuse_near_comment(text: str, where: Line, *, is_above_block: bool, is_tagged: bool) -> None:
    """`text` is that of a comment which is no tag. `is_tagged` says that a comment tag waits for a block."""
    if BROKEN_DIRECTIVE.match(text.partition("\n")[0]) and (is_tagged or any(map(is_tag, text.split("\n")))):
        raise where.refuse("this is a comment, so readers see no block", "Write `.. code-block:: LANGUAGE`.")
    try:
        near_tags.refuse_near_comment(text, where, is_above_block=is_above_block)
    except Refusal as fault:
        meant = re.search(r"test: \.\w+", fault.fix)
        raise where.refuse(fault.message, f"Did you mean `.. {meant[0]}`?" if meant else WRITE_IT_SO) from None


def refuse_on_other_directive(directive: Directive) -> None:
    """sphinx-needs has a directive `test`, which takes a title."""
    name, argument = directive.name, directive.argument
    if name in (*CLASSES, "tests") and (not argument or near_tags.AN_OPTION.match(argument)):
        meant = "test:" if name.startswith("test") else f"test: .{name}"
        raise directive.opening.refuse(f'unknown directive "{name}"', f"Did you mean `.. {meant}`, with one colon?")
    names_classes = name in ("class", "rst-class", "cssclass", "container")
    if OUR_WORD.search(directive.options.get("class", argument if names_classes else "")):
        raise directive.opening.refuse(f"a class of `{name}` does not tag a block", PLACE_IT_SO)


def class_tags(directive: Directive) -> str:
    """The classes of a code directive, as Markdown's attributes."""
    where, words = directive.opening, directive.options.get("class", "").replace(",", " ").split()
    for name, value in directive.options.items():
        is_for_class = name in ("classes", "tags", "tag") or (name != "class" and sorted({*name}) == sorted("clas"))
        if names_a_tag(value) if is_for_class else names_a_tag(name):
            raise where.refuse(f":{name}: does not tag a block", "Did you mean :class: test?")
    options = [word for word in words if "=" in word or word.startswith("#")]
    if options := options or sorted(directive.options.keys() & OPTIONS.keys() - {"file"}):
        raise where.refuse(f"{options[0]} cannot be given here", "Put options above the block: `.. test: OPTIONS`.")
    if directive.name != "literalinclude" and directive.name != "code-tab":
        language, _, rest = directive.argument.partition(" ")
        is_near = bool(re.search(rf"class:.*{OUR_WORD.pattern}", directive.argument)) or near_tags.ANY_TAG.search(rest)
        if language in CLASSES or is_near or (len(directive.arguments) == 1 and names_a_tag(rest)):
            raise where.refuse("a tag beside the language does not tag a block", PLACE_IT_SO)
    return " ".join(f".{word.lstrip('.')}" for word in words)
