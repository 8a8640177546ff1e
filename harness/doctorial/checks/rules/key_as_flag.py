"""A config key is written as a `--flag`, for a program that takes `key=value`."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.config_calls import ConfigCall, config_calls
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_problems import verdicts

HYDRA_FLAGS = {"help", "version", "cfg", "resolve", "package", "run", "multirun", "info", "config_name", "config_path"}


def check(context: RuleContext) -> Iterator[Fault]:
    calls = [call for call in config_calls(context) if not call.absent]
    takes_keys = {call.use.file for call in calls if any(_has(call, key) for key, _ in call.keys)}
    for call in calls:
        for index, word in enumerate(call.arguments):
            key = word.text.partition("=")[0].removeprefix("--").replace("-", "_")
            if not word.text.startswith("--") or not _has(call, key):
                continue
            is_sure = call.use.file in takes_keys or bool(call.composition and call.is_sure)
            is_likely = is_sure or ((call.named or call.config.is_read) and call.config.reads_keys)
            if is_likely and not _may_be_flag(call, key) and not _is_judged(context, call, index):
                message = f"{key} is a config key of {call.use.name}, not a flag"
                yield Fault(context.blame(word.origin(), word.at), message, f"Write {key}=VALUE.", is_sure)


def _has(call: ConfigCall, key: str) -> bool:
    if call.classes:
        return key.partition(".")[0] in call.classes[0].fields
    return key in call.composition.keys if call.composition else call.config.has(key)


def _may_be_flag(call: ConfigCall, key: str) -> bool:
    is_hydras = bool(call.composition) and any(flag.startswith(key) for flag in HYDRA_FLAGS)
    return is_hydras or call.config.defines_flag(key)


def _is_judged(context: RuleContext, call: ConfigCall, index: int) -> bool:
    """Whether the program's parser is known to take the flag, or `unknown-flag` reports it."""
    found = (verdict for use, verdict in verdicts(context) if use.call is call.use.call)
    return any(index in (*verdict.known, *verdict.unknown) for verdict in found)
