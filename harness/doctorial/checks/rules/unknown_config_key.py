"""A `key=value` argument names a key that the program's config does not have."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.config_calls import ConfigCall, config_calls
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import STAND_IN
from doctorial.errors import nearest

RENAME = "Remove it, or use the key's present name."


def check(context: RuleContext) -> Iterator[Fault]:
    for call in config_calls(context):
        for key, word in call.keys:
            at = context.blame(word.origin(), word.at)
            if call.composition:
                fault = _not_composed(call, key, at)
            else:
                fault = _not_a_field(call, key, at) if call.classes else _not_in_yaml(call, key, at)
            if fault and (context.is_tagged(word.at) or not STAND_IN.search(key)):
                yield fault


def _not_composed(call: ConfigCall, key: str, at: int) -> Fault | None:
    if not (composition := call.composition) or composition.has(key):
        return None
    leaf = key.rpartition(".")[2]
    homes = [known for known in composition.keys if known.rpartition(".")[2] == leaf]
    meant = nearest(key, sorted(homes), 0.7) or nearest(key, sorted(composition.keys), 0.8)
    fix = f"Did you mean {meant}?" if meant else f"Use the key's present name, or add it with +{key}=VALUE."
    # A word that the shell fills in, or an ellipsis, may choose another config.
    is_whole = all("=" in word.text or (word.is_known and "..." not in word.text) for word in call.arguments)
    message = f"the config of {call.use.name} has no key {key}"
    is_nowhere = not set(key.split(".")) <= {part for known in call.config.keys for part in known.split(".")}
    return Fault(at, message, fix, call.is_sure and (is_whole or is_nowhere))


def _not_a_field(call: ConfigCall, key: str, at: int) -> Fault | None:
    from doctorial.checks.programs import schema

    gaps = [schema.gap_in(record, key) for record in call.classes]
    if not (gap := gaps[0]) or None in gaps or call.config.quotes(gap.part):
        return None
    near = nearest(gap.part, gap.known, 0.75)
    fix = f"Did you mean {gap.section}{near}{key.removeprefix(gap.section + gap.part)}?" if near else RENAME
    is_refused = schema.forbids_other_keys(call.classes[0]) or not call.config.mentions(gap.part)
    message = f"the config of {call.use.name} has no key {key}"
    return Fault(at, message, fix, is_refused and (call.is_sure or bool(near)))


def _is_only_in_source(call: ConfigCall, section: str) -> bool:
    return not call.config.has(section) and call.config.mentions(section.rpartition(".")[2])


def _not_in_yaml(call: ConfigCall, key: str, at: int) -> Fault | None:
    config = call.config
    if config.has(key):
        if not call.named or config.reaches(call.named, key):
            return None
        message = f"{key} is not in {call.named}, though other config files have it"
        return Fault(at, message, "Check that this is the right config file.", certain=False)
    if config.may_have(key):
        return None
    meant = config.meant(key)
    if meant and key.endswith(f".{meant}") and _is_only_in_source(call, key.removesuffix(f".{meant}")):
        return None  # that file may be loaded into that section
    fix = f"Did you mean {meant}?" if meant else RENAME
    if meant and meant.rpartition(".")[2] == key.rpartition(".")[2] and not config.unknown_section(key):
        # Files that are composed may be mounted under any parent.
        certain = not config.is_composed and ("." in key or not (config.may_nest_flat_keys or config.reads_at_top(key)))
        message = f"the config of {call.use.name} has {meant}, which {key} {'does' if certain else 'may'} not set"
        return Fault(at, message, fix, certain and (call.is_sure or call.use.is_sure))
    is_plain = (call.is_sure and call.use.is_sure) or (bool(meant) and (call.is_sure or call.use.is_sure))
    return Fault(at, f"the config of {call.use.name} has no key {key}", fix, is_plain)
