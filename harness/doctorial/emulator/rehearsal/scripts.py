"""Carries a rehearsal into the shell scripts that a page runs. The files stay as they are: bash is given new text."""

import re
import shlex
from posixpath import basename
from typing import NamedTuple

from doctorial.commands.wrappers import interpreted, unwrap
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.rehearsal.script_blanks import filled
from doctorial.emulator.rehearsal.skip_rules import SOURCES, Skipper
from doctorial.emulator.stand_ins.call import Call

SCRIPT_PROGRAM = "doctorial-script"  # takes the words of a command that runs a script
SOURCE_PROGRAM = "doctorial-source"  # is sourced, with the script as its first argument
LARGEST = 100_000  # the kernel takes no argument over 128 KiB
SHEBANG = re.compile(r"#! ?(?:\S*/env +)?((?:\S*/)?(?:ba|da)?sh(?: +-\w+)?) *\n")
OWN_SOURCE = re.compile(r"(?<=[${])BASH_SOURCE\b(?!\[[^0])")


class Script(NamedTuple):
    shell: list[str]  # with its flags
    name: str
    text: str
    arguments: list[str]


def rewritten_script(record: Record, call: Call, words: list[str]) -> Script | None:
    """None unless the command runs a shell script of which something may have to be left out."""
    layer = interpreted(words, unwrap(words))
    if layer and (words[0] not in SOURCES and basename(words[0]) not in ("bash", "sh", "dash")):
        return None
    start = layer.start if layer else 0
    if not (layer or "/" in words[0]) or not (file := call.path(name := words[start])).is_file():
        return None
    if file.stat().st_size > LARGEST or b"\0" in (data := file.read_bytes()) or basename(name) == "activate":
        return None
    text, shell = data.decode(errors="surrogateescape"), words[:start]
    if not layer:
        if not (file.stat().st_mode & 0o111 and (first_line := SHEBANG.match(text))):
            return None
        shell = first_line[1].split()
    skipper = Skipper(record.settings.skip, may_lack=record.is_rehearsed)
    if (new := skipper.rewritten(filled(record, name, text))) == text:
        return None
    if OWN_SOURCE.search(new):  # which is empty in a string. Scripts find their own folder by it
        variable = "__doctorial_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        new = f"{variable}={shlex.quote(name)}; {OWN_SOURCE.sub(variable, new)}"
    return Script(shell, name, new, words[start + 1 :])


def commands_for(record: Record, call: Call) -> str:
    """What SCRIPT_PROGRAM or SOURCE_PROGRAM evaluates."""
    words = call.words if call.tool == SCRIPT_PROGRAM else ["source", *call.words]
    if not (script := rewritten_script(record, call, words)):
        return shlex.join(words)
    if call.tool == SOURCE_PROGRAM:
        return script.text
    return shlex.join(["exec", *script.shell, "-c", script.text, script.name, *script.arguments])
