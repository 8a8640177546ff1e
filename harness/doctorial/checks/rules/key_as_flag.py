"""A config key is written as a `--flag`, for a program that takes `key=value`."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.config_calls import config_calls
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    calls = config_calls(context)
    takes_keys = {call.file for call in calls if any(call.config.has(key) for key, _ in call.keys)}
    for call in calls:
        for word in call.arguments if call.file in takes_keys or call.named or call.config.is_read else ():
            flag = word.text.partition("=")[0]
            key = flag.removeprefix("--").replace("-", "_")
            if flag.startswith("--") and call.config.has(key) and not call.config.defines_flag(key):
                message = f"{key} is a config key of {call.name}, not a flag"
                yield Fault(
                    context.blame(word.origin(), word.at), message, f"Write {key}=VALUE.", call.file in takes_keys
                )
