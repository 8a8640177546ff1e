"""What a JAX command does before its other imports. This file imports only the standard library."""

import atexit
import gc
import sys
from importlib.util import find_spec

_NEEDED = ("jax", "optax", "orbax", "pydantic", "tokenizers")


def prepare() -> None:
    """Exit with status 2 if the `trainer` extra is missing, and tune the garbage collector for a quick start."""
    if missing := next((name for name in _NEEDED if not find_spec(name)), None):
        print(f"trainer: error: {missing} is not installed. In a clone, run: pip install '.[trainer]'", file=sys.stderr)
        sys.exit(2)
    # Importing and tracing make a million objects that stay, and searching them for cycles is wasted time.
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)
