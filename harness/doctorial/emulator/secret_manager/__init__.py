"""Secret Manager."""


class StoredSecrets(dict[str, list[str]]):
    """Each secret's versions in base64, by its name."""
