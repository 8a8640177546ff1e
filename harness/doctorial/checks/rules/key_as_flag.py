"""A config key is written as a `--flag`, for a program that takes `key=value`."""

from __future__ import annotations

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.key_users import key_users
from doctorial.checks.reading.subject import Subject


def check(subject: Subject) -> Iterator[Fault]:
    users = key_users(subject)
    takes_keys = {user.file for user in users if any(user.config.has(key) for key, _ in user.keys)}
    for user in users:
        for word in user.arguments if user.file in takes_keys or user.named or user.config.is_read else ():
            flag = word.text.partition("=")[0]
            key = flag.removeprefix("--").replace("-", "_")
            if flag.startswith("--") and user.config.has(key) and not user.config.defines_flag(key):
                message = f"{key} is a config key of {user.name}, not a flag"
                yield Fault(
                    subject.blame(word.origin(), word.at), message, f"Write {key}=VALUE.", user.file in takes_keys
                )
