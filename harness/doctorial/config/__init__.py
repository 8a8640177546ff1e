"""A project's settings. `model` defines `doctorial.yaml`; `reader` and `schema` follow from it."""

from doctorial.config.forms import CONFIG_VERSION
from doctorial.config.model import Profile, ReadyImage, Rehearse, SecretSource, Shrink, Target
from doctorial.config.places import CONFIG_PLACES
from doctorial.config.project import REPOSITORY_MARKS, ROOT_MARKS, Project, find_project

__all__ = [
    "CONFIG_PLACES",
    "CONFIG_VERSION",
    "REPOSITORY_MARKS",
    "ROOT_MARKS",
    "Profile",
    "Project",
    "ReadyImage",
    "Rehearse",
    "SecretSource",
    "Shrink",
    "Target",
    "find_project",
]
