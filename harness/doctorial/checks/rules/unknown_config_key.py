"""A `key=value` argument names a key that the program's config does not have."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.config_calls import config_calls
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    for call in config_calls(context):
        for key, word in call.keys:
            at, config = context.blame(word.origin(), word.at), call.config
            if config.has(key):
                if call.named and not config.reaches(call.named, key):
                    message = f"{key} is not in {call.named}, though other config files have it"
                    yield Fault(at, message, "Check that this is the right config file.", certain=False)
            elif not config.may_have(key):
                meant = config.meant(key)
                fix = f"Did you mean {meant}?" if meant else "Remove it, or use the key's present name."
                message = f"the config of {call.name} has no key {key}"
                certain = call.is_sure or bool(meant)
                if meant and meant.rpartition(".")[2] == key.rpartition(".")[2]:
                    certain = "." in key or not config.may_nest_flat_keys
                    message = (
                        f"the config of {call.name} has {meant}, which {key} {'does' if certain else 'may'} not set"
                    )
                yield Fault(at, message, fix, certain)
