"""The grammar and limits of outside tools, as data. The stand-ins and the static checks both read them."""

from __future__ import annotations

from harness.tools.docker import DOCKER
from harness.tools.gcloud import GCLOUD
from harness.tools.gcluster import GCLUSTER
from harness.tools.grammar import Tool
from harness.tools.kubectl import KUBECTL
from harness.tools.parser import Parsed, Problem, parse
from harness.tools.ray import RAY
from harness.tools.xpk import XPK

__all__ = ["TOOLS", "Parsed", "Problem", "Tool", "parse"]

TOOLS = {tool.name: tool for tool in (XPK, GCLUSTER, GCLOUD, KUBECTL, DOCKER, RAY)}
