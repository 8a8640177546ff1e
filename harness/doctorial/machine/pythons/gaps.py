"""The failures that come from this computer's network, Pythons or hardware, and so say nothing of a page."""

import re

from doctorial.machine.pythons.installs import Installs

NO_NETWORK = re.compile(
    r"error sending request|Request failed after|[Oo]peration timed out|network timeout|Could not resolve host"
    r"|Failed to connect to|HTTP status (server error|client error \((401|403|407|429))|lack of valid authentication"
    r"|returned a 403|[Nn]etwork (was|connectivity is) disabled|error decoding response body"
)
NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded")
# How pip, and then uv, end when they cannot reach an index.
NO_INDEX = re.compile(
    r"after connection broken by (?s:.*)ERROR: (?:Could not find a version|Could not install packages)"
    r"|ERROR: Could not install packages due to an OSError: HTTPS?ConnectionPool"
    r"|Failed to (?:fetch|download)(?s:.*)error sending request for url"
)
IS_MISSING = re.compile(r"No module named|: (?:command )?not found|Package\(s\) not found")
NAMES_PACKAGE = re.compile(r"(?:No module named|not found:|not found for:|requires) ['`]?([\w-]+)")
WRONG_PYTHON = re.compile(r"current Python version \((\S+)\) does not satisfy (Python\S+?),? ")
NO_PYTHON = re.compile(r"\b(python3\.\d+|pip3\.\d+|conda|mamba|micromamba)'?: (?:command )?not found")
NETWORK_FIX = "Check the network and your package index, and run the page again."
PYTHON_FIX = "Install such a Python here, and have the page or the profile's `python` choose it."
LEFT_OUT_FIX = "Give the profile a `python` that has it, or run this step in a workload."


def network_failure(output: str) -> str:
    """What could not be reached, if that is why uv failed."""
    if not (found := NO_NETWORK.search(" ".join(output.split()))):
        return ""
    address = re.search(r"https?://[^\s`)/]+", output)
    return f"cannot reach {address[0] if address else 'a package index'} ({found[0]})"


def index_gap(output: str) -> tuple[str, str] | None:
    """The same as `install_gap`, for installers that do not go through the front."""
    return ("the package index could not be reached", NETWORK_FIX) if NO_INDEX.search(output) else None


def install_gap(output: str, installs: Installs, release: str) -> tuple[str, str] | None:
    """A reason and a fix, if the one command that failed with this output may have lacked what a reader has.

    `release` is that of the Python that Doctorial chose for the page.
    """
    text = " ".join(output.split())
    for name in (name.lower().replace("_", "-") for name in NAMES_PACKAGE.findall(text)):
        if name in installs.left_out:
            return f"{name} is an accelerator package, which was left out", LEFT_OUT_FIX
    if (found := WRONG_PYTHON.search(text)) and found[1] == release:
        return f"a package needs {found[2]}, and the page's is {release}", PYTHON_FIX
    if found := NO_PYTHON.search(text):
        return f"this computer has no {found[1]}", f"Install {found[1]} here, and run the page again."
    # A page may have gone on after the failure, and then only what needs a package is excused.
    if installs.network_failure and (NO_NETWORK.search(text) or IS_MISSING.search(text)):
        return installs.network_failure, NETWORK_FIX
    return None
