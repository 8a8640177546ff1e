"""Runs gcloud and kubectl for the harness itself, and names the cause when they fail."""

import os
import re
import select
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from doctorial import processes
from doctorial.clusters.environment import clean_environment
from doctorial.secrets import secrets_in

# What Google's tools need to sign in and to find their endpoints. Their default project and zone are left out,
# so that a page which forgets to name them fails.
CREDENTIALS = re.compile(
    r"CLOUDSDK_(?!(CORE_)?PROJECT$|COMPUTE_|CONTAINER_CLUSTER$)\w+|GOOGLE_(APPLICATION_CREDENTIALS|AUTH_\w+)"
    r"|GOOGLE_CLOUD_QUOTA_PROJECT|DOCKER_\w+|USE_GKE_GCLOUD_AUTH_PLUGIN|SSH_AUTH_SOCK|GCE_METADATA_\w+|NO_GCE_CHECK"
    r"|STORAGE_EMULATOR_HOST|TENSORSTORE_\w+|GCSFS_\w+|EPATH_USE_TF"
)
SIGN_IN = "Sign in again: gcloud auth login --update-adc"
CAUSES = (  # by what the tool printed
    (  # first, since a token cannot be refreshed without a network either
        r"Unable to connect(?!.*getting credentials)|connection.* (refused|reset|lost)|i/o timeout|handshake timeout"
        r"|no such host|deadline exceeded|Client\.Timeout|ConnectionError|Max retries exceeded|gave no answer",
        "the connection failed",
        "Check the network, any VPN or proxy, and the cluster's authorized networks.",
    ),
    (
        r"Unauthorized|must be logged in|Reauthentication|invalid_grant|refreshing your current auth|active account"
        r"|UNAUTHENTICATED|getting credentials",
        "the credentials are missing or have expired",
        SIGN_IN,
    ),
    (
        r"Forbidden|PERMISSION_DENIED|(code=|HTTPError )403|does not have \S+ access|[Pp]ermission.* denied",
        "access is denied",
        "",
    ),
)
CALL_SECONDS, NAP_SECONDS = 60.0, 0.1
MOST_CHARACTERS = 400  # of a tool's error message


class ToolError(Exception):
    def __init__(self, words: Sequence[str], said: str) -> None:
        self.cause, self.fix = next(((cause, fix) for form, cause, fix in CAUSES if re.search(form, said)), ("", ""))
        lines = [line.strip() for line in said.splitlines() if line.strip()] or ["nothing"]
        telling = next((line for line in lines if re.match(r"error|unable", line, re.IGNORECASE)), lines[-1])
        self.said = f"{words[0]}: {telling[:MOST_CHARACTERS]}"
        super().__init__(f"{self.cause} ({self.said})" if self.cause else self.said)


def credentials(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in environment.items() if CREDENTIALS.fullmatch(name)}


def tool_environment() -> dict[str, str]:
    """What a page's tools get, so that the harness's own calls find what they will find."""
    return clean_environment(os.environ) | credentials(os.environ)


def secrets_among(environment: Mapping[str, str]) -> list[str]:
    return [secret for name, text in credentials(environment).items() for secret in secrets_in(name, text)]


def run_tool(
    words: Sequence[str],
    environment: Mapping[str, str],
    *,
    folder: Path = Path("/"),
    timeout: float = CALL_SECONDS,
    sink: Callable[[bytes], object] | None = None,
    must_stop: Callable[[], bool] = lambda: False,
) -> str:
    """What the command printed, unless `sink` takes it. It comes through pipes, since it may hold a secret."""
    if not shutil.which(words[0], path=environment.get("PATH")):
        raise ToolError(words, "not found on PATH")
    printed, complaints = bytearray(), bytearray()
    (output, their_output), (errors, their_errors) = os.pipe(), os.pipe()
    takers = {output: sink or printed.extend, errors: complaints.extend}
    try:
        quiet = {**environment, "CLOUDSDK_CORE_DISABLE_PROMPTS": "1"}
        child = processes.Child(words, processes.detached(folder, quiet, their_output, their_errors))
        try:
            status = _pump(child, takers, time.monotonic() + timeout, must_stop)
        finally:
            child.stop(0)
    except OSError as error:
        raise ToolError(words, str(error)) from None
    finally:
        for descriptor in (output, their_output, errors, their_errors):
            os.close(descriptor)
    if status != 0:
        raise ToolError(words, "gave no answer in time" if status is None else complaints.decode(errors="replace"))
    return os.fsdecode(bytes(printed))


def _pump(
    child: processes.Child,
    takers: Mapping[int, Callable[[bytes], object]],
    deadline: float,
    must_stop: Callable[[], bool],
) -> int | None:
    while time.monotonic() < deadline and not must_stop():
        status = child.poll()
        ready = select.select([*takers, child.fileno()], [], [], NAP_SECONDS if status is None else 0)[0]
        for descriptor in (pipes := takers.keys() & ready):
            takers[descriptor](os.read(descriptor, 1 << 16))
        if status is not None and not pipes:
            return status
    return None
