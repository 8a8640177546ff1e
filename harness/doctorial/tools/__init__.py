"""The grammar and limits of outside tools, as data. The stand-ins and the static checks both read them."""

from __future__ import annotations

from doctorial.tools.docker import DOCKER
from doctorial.tools.gcloud import GCLOUD
from doctorial.tools.gcluster import GCLUSTER
from doctorial.tools.grammar import Tool
from doctorial.tools.kubectl import KUBECTL
from doctorial.tools.parser import Parsed, Problem, parse
from doctorial.tools.ray import RAY
from doctorial.tools.xpk import XPK

__all__ = ["TOOLS", "Parsed", "Problem", "Tool", "parse"]

TOOLS = {tool.name: tool for tool in (XPK, GCLUSTER, GCLOUD, KUBECTL, DOCKER, RAY)}
