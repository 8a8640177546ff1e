"""Undoes what another address for Compute Engine does to gcloud's requests.

That address must end with the API's version, or gcloud cannot read back the URLs by which it names resources.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from doctorial.clusters.real.forwarder import Request, Upstream, google_api

VERSION_PATH = "compute/v1/"
# The commands for TPUs use version 1 on every track.
TRACK = re.compile(r"\bcommand/gcloud\.(alpha|beta|preview)\.compute\.(?!tpus\.)")


def compute_upstream(environment: Mapping[str, str]) -> Upstream:
    """Without a version, which each request has in its path."""
    return Upstream(re.sub(r"compute/\w+/$", "", google_api("compute", environment).url), environment)


def as_if_sent_to_google(request: Request, forwarder_url: str) -> Request:
    """With the version of the command's track, and Google's address in each URL of a machine type or the like."""
    track = TRACK.search(request.header("User-Agent"))
    path = f"compute/{track[1]}/" if track else VERSION_PATH
    target = re.sub(f"^/{VERSION_PATH}", f"/{path}", request.target)
    own, googles = forwarder_url + VERSION_PATH, f"https://compute.googleapis.com/{path}"
    return replace(request, target=target, body=request.body.replace(own.encode(), googles.encode()))
