"""A `key=value` argument names a key that the program's config does not have."""

from __future__ import annotations

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.key_users import key_users
from doctorial.checks.reading.subject import Subject


def check(subject: Subject) -> Iterator[Fault]:
    for user in key_users(subject):
        for key, word in user.keys:
            at, config = subject.blame(word.origin(), word.at), user.config
            if config.has(key):
                if user.named and not config.reaches(user.named, key):
                    message = f"{key} is not in {user.named}, though other config files have it"
                    yield Fault(at, message, "Check that this is the right config file.", certain=False)
            elif not config.may_have(key):
                meant = config.meant(key)
                fix = f"Did you mean {meant}?" if meant else "Remove it, or use the key's present name."
                message = f"the config of {user.name} has no key {key}"
                if meant and meant.rpartition(".")[2] == key.rpartition(".")[2]:
                    message = f"the config of {user.name} has {meant}, which {key} does not set"
                yield Fault(at, message, fix, user.is_sure or bool(meant))
