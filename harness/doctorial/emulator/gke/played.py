"""The containers that are played, with no process: Pathways' own, and the helpers that Google's tools add to a pod."""

import re

from doctorial.emulator.gke.kinds import Json
from doctorial.tools.pathways import EITHER_REPOSITORY

PATHWAYS_IMAGES = re.compile(rf"{EITHER_REPOSITORY}(-colocated-python)?/.+")
PAUSE_IMAGE = re.compile(r"(gke\.gcr\.io|registry\.k8s\.io|gcr\.io/google[-_]containers)/pause([:@].+)?")
# xpk lets a page name other images for these.
PATHWAYS_NAMES = ("pathways-proxy", "pathways-rm", "pathways-worker", "colocated-python-sidecar")
# These end once the pod's other containers have.
FOLLOWERS = ("gke-gcsfuse-sidecar", "gke-gcsfuse-metadata-prefetch", "stacktrace-explorer")


def containers_of(pod: Json) -> list[Json]:
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def is_pathways(container: Json) -> bool:
    is_named = container["name"] in PATHWAYS_NAMES and not container.get("command")
    return is_named or bool(PATHWAYS_IMAGES.fullmatch(container.get("image", "")))


def is_played(container: Json) -> bool:
    is_pause = bool(PAUSE_IMAGE.fullmatch(container.get("image", "")))
    return is_pathways(container) or container["name"] in FOLLOWERS or is_pause


def runs_a_process(pod: Json) -> bool:
    return not all(map(is_played, containers_of(pod)))
