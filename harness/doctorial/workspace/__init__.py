"""The project as a page sees it, on every cluster: a copy or a view, never the author's own files."""

from doctorial.workspace.readers_project import Workspace

__all__ = ["Workspace"]
