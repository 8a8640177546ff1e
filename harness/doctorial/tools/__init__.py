"""Outside tools, one to a file: the grammar and limits of each, and what its command lines do. Runs nothing."""

from __future__ import annotations

from doctorial.tools.docker import DOCKER
from doctorial.tools.gcloud import GCLOUD
from doctorial.tools.gcluster import GCLUSTER
from doctorial.tools.kubectl import KUBECTL
from doctorial.tools.parser import Parsed, Problem, parse
from doctorial.tools.ray import RAY
from doctorial.tools.tool import INTERACTIVE, Invocation, Remote, Tool
from doctorial.tools.xpk import XPK

__all__ = ["TOOLS", "Invocation", "Parsed", "Problem", "Tool", "parse", "remote_of"]

TOOLS = {tool.name: tool for tool in (XPK, GCLUSTER, GCLOUD, KUBECTL, DOCKER, RAY)}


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
