"""Clears a call by a look at its program's text, since parsing the program takes far longer."""

import re
from collections.abc import Collection, Sequence

from doctorial.checks.programs.interface import COMMAND_NAME, FLAG, TRUTH_VALUE, Program

SPELLINGS = re.compile(r"""(?:\s*["']-[\w.-]+["'],?)*""")


def is_plainly_right(program: Program, words: Sequence[str], blanks: Collection[int]) -> bool:
    """Whether its file declares each flag with `add_argument`, and no choice or required flag is in doubt."""
    text = program.module.repository.text(program.module.path)
    declarations = text.split(".add_argument(")[1:]
    is_open, has_commands = "parse_known_args(" in text and "parse_args(" not in text, "add_subparsers" in text
    # The text does not show which subcommand a flag belongs to, but an open parser takes it anywhere.
    if not declarations or (has_commands and not (is_open and f'add_parser("{"".join(words[:1])}"' in text)):
        return False
    has_positional = any(not declaration.lstrip(" \n\"'").startswith("-") for declaration in declarations)
    if not (is_open or has_positional) and COMMAND_NAME.fullmatch("".join(words[:1])):
        return False
    typed = {
        word.partition("=")[0]: index for index, word in enumerate(words) if FLAG.fullmatch(word.partition("=")[0])
    }
    declared: set[str] = set()
    for declaration in declarations:
        start = SPELLINGS.match(declaration)
        names = re.findall(r"-[\w.-]+", start[0] if start else "")
        given = [typed[name] for name in names if name in typed]
        declared.update(names)
        if "required=True" in declaration and not given and not has_commands:
            return False
        if "action" in declaration and any(TRUTH_VALUE.fullmatch(_value_of(words, one)[1]) for one in given):
            return False
        if "choices" in declaration and not (
            names and all(_is_listed(words, one, blanks, declaration) for one in given)
        ):
            return False
    return is_open or typed.keys() <= declared


def _value_of(words: Sequence[str], flag: int) -> tuple[int, str]:
    _, equals, value = words[flag].partition("=")
    return (flag, value) if equals else (flag + 1, "".join(words[flag + 1 : flag + 2]))


def _is_listed(words: Sequence[str], flag: int, blanks: Collection[int], declaration: str) -> bool:
    index, value = _value_of(words, flag)
    is_quoted = f'"{value}"' in declaration or f"'{value}'" in declaration
    return "nargs" not in declaration and (index in blanks or is_quoted)
