"""Fills in a script as a reader does, where the page says to edit it."""

import re
import shlex
from posixpath import basename

from doctorial.commands.programs import STAND_IN
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.rehearsal.skip_rules import STAND_IN_VALUE
from doctorial.secrets import is_secret_name

ASSIGNMENT = re.compile(r"""^((?:export +)?([A-Z][A-Z0-9_]*)=)(.*?)( +#[^"'\n]*| +# .*)?$""", re.MULTILINE)
IS_BLANK = re.compile(rf"""^["']*$|<[\w -]+>|{STAND_IN.pattern}""", re.IGNORECASE)
TELLS_TO_EDIT = re.compile(r"(?i)\b(edit|modif|open|updat|fill|chang|adjust|replac|configur|customi|set\b|nano|vim?\b)")


def filled(record: Record, name: str, text: str) -> str:
    """A blank takes the value of its variable's name. So does what the script computes, if the page has its own."""
    if not any(basename(name) in paragraph and TELLS_TO_EDIT.search(paragraph) for paragraph in record.paragraphs):
        return text
    seen: set[str] = set()

    def fill(found: re.Match[str]) -> str:
        start, variable, written, comment = found.groups("")
        is_first, is_whole = variable not in seen, written.count('"') % 2 == 0 and not written.endswith("\\")
        seen.add(variable)
        is_blank = IS_BLANK.search(written) and ":-" not in written
        if not (is_first and is_whole and (is_blank or ("$" in written and variable in record.page_values))):
            return found[0]
        if (value := record.values.get(variable, STAND_IN_VALUE if is_secret_name(variable) else None)) is None:
            record.unfilled[variable] = basename(name)
            return found[0]
        record.note("stood in", "", f"{variable} in {name}", "filled in from the values, as the page has a reader do")
        return f"{start}{shlex.quote(value)}{comment}"

    return ASSIGNMENT.sub(fill, text)
