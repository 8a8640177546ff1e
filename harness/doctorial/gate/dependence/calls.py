"""Reads the parts of a command that are not plain arguments: its input, its code and its interpreter's flags."""

import re
from collections.abc import Sequence

from doctorial.commands.programs import PYTHON, SHELLS
from doctorial.commands.script import Script
from doctorial.commands.shell import Call
from doctorial.commands.words import expand
from doctorial.syntax import Node

# A word that stands for the working folder, as in `-v $(pwd):/app`.
HERE = re.compile(r"""(?:^|=)["']?(?:\$\(pwd\)|`pwd`|\$PWD|\$\{PWD\})["']?/?(?:["',:]|$)""")


def is_interpreter(call: Call) -> bool:
    return call.program in SHELLS or bool(PYTHON.fullmatch(call.program))


def text_of(node: Node, script: Script) -> str:
    return expand(node, script, {}, split=False)[0].text


def input_of(call: Call) -> str | None:
    """The text of its here-document or here-string."""
    redirects = (node for node in call.node.of_kind("redirect") if "<<" in node.operator and node.children)
    for redirect in redirects:
        text = text_of(redirect.children[-1], call.scope.script)
        return re.sub(r"(?m)^\t+", "", text) if redirect.operator.endswith("-") else text
    return None


def first_operand(texts: Sequence[str], take_values: Sequence[str], ending: str) -> int:
    """The index of an interpreter's script, or of a flag with one of the letters that end its flags, as -c does."""
    index = 1
    while index < len(texts) and re.match(r"[-+].", texts[index]):
        if re.match(rf"-[a-zBEIOS]*[{ending}]|--module$", texts[index]):
            break
        index += 1 + (texts[index] in take_values)
    return index


def code_of(call: Call) -> str | None:
    """What a shell or Python is given with -c."""
    if not is_interpreter(call):
        return None
    index = first_operand(call.texts, ("-W", "-X", "-o", "-eo", "-euo", "-euxo"), "cm")
    has_code = index + 1 < len(call.texts) and re.fullmatch(r"-[A-Za-z]*c[a-z]*", call.texts[index])
    return call.texts[index + 1] if has_code else None


def searches_its_folder(call: Call) -> bool:
    """As `grep -r WORD`, `find -name X` and `git diff` do, with no path."""
    plain = [text for text in call.texts[1:] if not text.startswith("-")]
    if call.program in ("grep", "rg"):
        return len(plain) < 2 and (call.program == "rg" or any(re.match(r"-\w*[rR]|--rec", one) for one in call.texts))
    if call.program == "git":
        return bool({"grep", "ls-files", "archive", "submodule"} & set(plain[:1]))
    return (call.program == "find" and call.texts[1:2] != plain[:1]) or (call.program in ("tree", "du") and not plain)
