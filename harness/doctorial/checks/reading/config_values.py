"""`key=value` arguments whose value the field's Literal or enum forbids."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.programs import schema
from doctorial.checks.reading.config_calls import ConfigCall, config_calls
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_problems import is_blank
from doctorial.errors import suggest

WORD = re.compile(r"[A-Za-z][\w.+/-]*")
NOT_TEXT = {"none", "null", "true", "false", "yes", "no", "on", "off"}  # to YAML, or to the program


def forbidden_values(context: RuleContext) -> Iterator[Fault]:
    for call in config_calls(context):
        for key, word in call.keys:
            value = word.text.partition("=")[2].strip("'\"")
            is_text = WORD.fullmatch(value) and value.lower() not in NOT_TEXT
            if is_text and not is_blank(word, context.is_tagged(word.at)):
                at = context.blame(word.origin(len(key) + 1), word.at)
                yield from _forbidden(call, key, value, at)


def _forbidden(call: ConfigCall, key: str, value: str, at: int) -> Iterator[Fault]:
    config = call.config
    repository, files = config.repository, config.config_modules
    if call.classes:
        files = list(dict.fromkeys(one.place.module.path for record in call.classes for one in record.lineage))
    choices = schema.choices_for(repository, files, key)
    if not choices or value in choices.values or schema.is_rewritten(repository, files, key.rpartition(".")[2]):
        return
    # The fields may only share the key's name. Then they lack the call's other keys, or the YAML's own values.
    declared = sum(schema.declares(repository, files, other.partition(".")[0]) for other, _ in call.keys)
    defaults = {one for one in config.values_of(key) if one.lower() not in NOT_TEXT}
    if 2 * declared <= len(call.keys) or value in defaults or (defaults and not defaults & choices.values):
        return
    may_be_mended = config.quotes(value) or value.lower() in map(str.lower, choices.values)
    message = f"{call.use.name} does not accept {value!r} for {key}"
    yield Fault(at, message, suggest(value, choices.values), choices.is_enforced and not may_be_mended)
