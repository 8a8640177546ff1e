"""Finds a flag at which a stand-in would stop, in a command that it otherwise models."""

from doctorial.commands.shell import Call
from doctorial.emulator.stand_in_table import STAND_INS


def words_to_unmodelled_flag(call: Call) -> int:
    """How many words the command has up to the first such flag. 0 if it has none, or has a fault to be reported."""
    if call.program not in STAND_INS or not call.invocation or call.invocation.submit:
        return 0
    stand_in, parsed = STAND_INS[call.program], call.invocation.parsed
    handler = stand_in.handlers.get(" ".join(parsed.path))
    if not handler or parsed.problems or parsed.on("--help"):
        return 0
    known = f"{stand_in.modelled} {stand_in.ignored} {handler.modelled} {handler.ignored} {handler.if_not_run}"
    others = set(parsed.given) - set(known.split())
    return next((at for at, text in enumerate(call.texts, 1) if text.partition("=")[0] in others), 0)
