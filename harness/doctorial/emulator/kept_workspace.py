from doctorial.workspace import Workspace

__all__ = ["Workspace"]
