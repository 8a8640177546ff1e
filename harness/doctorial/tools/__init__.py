"""Outside tools, one to a file: the grammar and limits of each, and what its command lines do. Runs nothing."""

from importlib import import_module

from doctorial.tools.parser import Parsed, Problem, parse
from doctorial.tools.tool import INTERACTIVE, Invocation, Remote, Tool

__all__ = ["NOT_REMOTE", "TOOLS", "Invocation", "Parsed", "Problem", "Tool", "parse", "remote_of"]

NAMES = ("xpk", "gcluster", "gcloud", "kubectl", "docker", "ray")  # each is a file here that defines TOOL
TOOLS: dict[str, Tool] = {name: import_module(f"{__name__}.{name}").TOOL for name in NAMES}


# Programs with no grammar that run commands elsewhere.
REMOTES = {
    "ssh": Remote(quotes_script=True, opens_shell="^"),
    "podman": INTERACTIVE,
    "srun": INTERACTIVE._replace(shares_files=True),
    "mpirun": Remote(ends_with_command=True, shares_files=True),
}
NOT_REMOTE = Remote()


def remote_of(program: str) -> Remote:
    return TOOLS[program].remote if program in TOOLS else REMOTES.get(program, NOT_REMOTE)
