"""A reader's terminal takes `!word` outside single quotes as a command from its history."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.syntax.history import expands_history_after, history_event


def check(context: RuleContext) -> Iterator[Fault]:
    expands = True
    for script in context.scripts:
        if script.is_quoted or script.text.lstrip().startswith("#!"):
            continue
        if context.source.block(script.at(0)).runs_in != "terminal":
            continue
        for statement in script.tree.children:
            # `!pip` at the start of a line is a notebook's spelling.
            if expands and (event := history_event(statement, script.code)) and event.start() > statement.start:
                at = script.at(event.start())
                message = f"an interactive bash looks for {event[0]} in its history"
                yield Fault(at, message, "Put it in single quotes.", certain=context.is_tagged(at))
            expands = expands_history_after(script.code[statement.start : statement.end], expands)
