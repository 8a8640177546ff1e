"""Tells a secret from a setting, by its name and its value."""

import re

SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|_KEY$", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    """Whether a variable, flag or key of this name would hold a secret. For when its value is not known."""
    return bool(SECRET_NAME.search(name))


def secrets_in(name: str, value: str) -> list[str]:
    """The texts to mask, given that a variable, flag or key of this name has this value."""
    return [value] if is_secret_name(name) else []
