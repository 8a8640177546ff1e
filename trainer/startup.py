"""What a command does before it imports anything heavy."""

import atexit
import gc
import sys
from importlib.util import find_spec

_NEEDED = ("jax", "optax", "orbax", "pydantic", "tokenizers")
_WITHOUT_JAX = ("trainer.cluster", "trainer.ray_run")


def prepare() -> None:
    if sys.orig_argv[-len(sys.argv)].removeprefix("-m").startswith(_WITHOUT_JAX):
        return
    if missing := next((name for name in _NEEDED if not find_spec(name)), None):
        print(f"trainer: error: {missing} is not installed. In a clone, run: pip install '.[trainer]'", file=sys.stderr)
        sys.exit(2)
    # Importing and tracing make a million objects that stay. Searching them for cycles took a third of the start.
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)
