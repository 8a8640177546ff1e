"""The values and secrets that a real cluster's profile gives."""

import os
import random
import string
from collections.abc import Iterator, Mapping

from doctorial.clusters.real.run_tool import ToolError, run_tool, tool_environment
from doctorial.config import SecretSource

RUN_MARK = "{run}"


class ProfileValues(Mapping[str, str]):
    """The profile's values and secrets. A secret is read when a page first needs it, and stays in memory."""

    def __init__(self, values: Mapping[str, str], secrets: Mapping[str, SecretSource]) -> None:
        run = "".join(random.SystemRandom().choices(string.ascii_lowercase + string.digits, k=6))
        self._known = {name: text.replace(RUN_MARK, run) for name, text in values.items()}
        self._names, self._secrets = [*values, *secrets], secrets

    def __getitem__(self, name: str) -> str:
        if name not in self._known:
            self._known[name] = read_secret(name, self._secrets[name])
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def read_secret(name: str, source: SecretSource) -> str:
    if source.env:
        if text := os.environ.get(source.env):
            return text
        raise source.entry.refuse(f"the secret {name} has no value", f"Set {source.env} in the environment.")
    command = ["gcloud", "secrets", "versions", "access", source.version]
    command += [f"--secret={source.name}", f"--project={source.project}"]
    try:  # gcloud copies what it prints into a log file of its own
        text = run_tool(command, tool_environment() | {"CLOUDSDK_CORE_DISABLE_FILE_LOGGING": "true"})
    except ToolError as error:
        fix = error.fix or f"Check that {source.project} has it, and that you hold roles/secretmanager.secretAccessor."
        raise source.entry.refuse(f"the secret {name} cannot be read from Secret Manager: {error}", fix) from None
    if not text.strip() or "\0" in text:
        raise source.entry.refuse(f"the secret {name} is empty, or is not text", "Add a version that a shell can hold.")
    return text.rstrip("\n")
