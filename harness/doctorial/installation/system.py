"""The systems that the harness runs on."""

import sys

from doctorial.errors import Refusal


def require_unix() -> None:
    """Call it before importing the rest, whose terminals, signals and file locks Windows has no modules for."""
    if sys.platform == "win32":
        fix = "Install and run it inside WSL, which `wsl --install` sets up."
        raise Refusal("doctorial needs Linux or macOS, and does not run on Windows itself", fix=fix)
