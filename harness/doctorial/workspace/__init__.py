"""The scratch copy of a project, in which a page runs on every cluster."""

from doctorial.workspace.copy import Workspace

__all__ = ["Workspace"]
