"""Finds the lines that a script hands to another shell, and passes them through `__doctorial_watch` on their way."""

import re

from doctorial.commands.wrappers import unwrap
from doctorial.syntax import Node
from doctorial.syntax.edits import Edits

WATCHED_SHELLS = ("bash", "sh", "dash")
SUDO_SHELL = re.compile(r"-[A-Z]*[is]u?|--login|--shell")
TAKE_A_VALUE = re.compile(r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file")


def watch_handoff(command: Node, feeder: Node | None, place: str, edits: Edits) -> tuple[str, str]:
    """Edit a simple command, and return what goes around it. `feeder` is the command left of it in a pipeline."""
    words, text = command.of_kind("word"), edits.text
    found = unwrap(texts := [word.literal or text[word.start : word.end] for word in words])
    is_login = "sudo" in found.wrappers and any(map(SUDO_SHELL.fullmatch, texts[: found.start]))
    # These fill in or expand their arguments again, which would spoil our part of the script.
    if found.program not in WATCHED_SHELLS or is_login or {"xargs", "watch"} & set(found.wrappers):
        return "", ""
    flags, operands = _split(words[found.start + 1 :])
    watch = f"__doctorial_watch {place}"
    if "n" in flags or ("c" in flags and not operands):
        return "", ""
    if "c" in flags:
        if _is_own_text(script := operands[0]):
            edits.insert(script.start, f'"$({watch} ')
            edits.insert(script.end, ')"')
        return "", ""
    if (operands and "s" not in flags) or "exec" in found.wrappers:
        return "", ""
    inputs = [part for part in command.of_kind("redirect") if part.operator.startswith("<")]
    if not inputs:
        return (f"{{ {watch} | ", "; }") if feeder and _prints_own_text(feeder) else ("", "")
    source = text[inputs[0].start : inputs[0].end]
    if len(inputs) > 1 or not source.startswith("<<") or "\n" in source:
        return "", ""
    if inputs[0].operator == "<<<" and not _is_own_text(inputs[0].children[0]):
        return "", ""
    # The redirection moves to a group around the command, and keeps its place among the edits within it.
    if inputs[0] is command.children[-1]:
        edits.insert(inputs[0].start, "; } ")
        return f"{{ {watch} | ", ""
    if inputs[0].operator == "<<<":
        return "", ""
    edits.replace(inputs[0].start, inputs[0].end, "")
    return f"{{ {watch} | ", f"; }} {source}"


def _split(arguments: list[Node]) -> tuple[str, list[Node]]:
    """A shell's one-letter options, and the words after them."""
    letters, index = "", 0
    while index < len(arguments) and (flag := arguments[index].literal or "").startswith(("-", "+")):
        index += 1 + bool(TAKE_A_VALUE.fullmatch(flag))
        if flag in ("-", "--"):
            break
        letters += flag[1:] if re.fullmatch(r"-\w+", flag) else ""
    return letters, arguments[index:]


def _is_own_text(word: Node) -> bool:
    """Whether it stays one word, and is not a tool's output, as in `sh -c "$(curl ...)"`."""
    if any(part.kind in ("parameter", "substitution") for part in word.children):
        return False
    parts = [part for child in word.children for part in (child.children if child.kind == "double" else [child])]
    if any(part.kind == "parameter" and "@" in part.value for part in parts):
        return False
    return [part.kind for part in parts] != ["substitution"] or any(part.kind == "heredoc" for part in word.walk())


def _prints_own_text(command: Node) -> bool:
    if command.program == "cat":
        return len(command.of_kind("word")) == 1 and any(part.kind == "heredoc" for part in command.walk())
    return command.program in ("echo", "printf") and not any(part.kind == "substitution" for part in command.walk())
