"""What a command does to start and end quickly. This file imports only the standard library.

A program that imports the trainer gets none of it.
"""

import atexit
import gc
import os
import sys
from importlib.util import find_spec
from typing import NoReturn

_NEEDED = ("jax", "optax", "orbax", "pydantic", "tokenizers")
_WHILE_IMPORTING, _WHILE_WORKING = (1_000_000, 10, 10), (50_000, 10, 10)

exit_status: int | None = None
"""If set, the process ends with it once the exit handlers have run, and does not free its objects one by one."""


def prepare() -> None:
    """Exit with status 2 if the `trainer` extra is missing, and tune the process. Call it before other imports."""
    if missing := next((name for name in _NEEDED if not find_spec(name)), None):
        print(f"trainer: error: {missing} is not installed. In a clone, run: pip install '.[trainer]'", file=sys.stderr)
        sys.exit(2)
    # Importing and tracing make a million objects that stay, and searching them for cycles is wasted time.
    gc.set_threshold(*_WHILE_IMPORTING)
    atexit.register(_leave)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # NumPy's threads would spin while the imports go on


def end_imports() -> None:
    """Collect garbage again, among the objects made from now on. Call it before the first large array is made."""
    if gc.get_threshold() == _WHILE_IMPORTING:
        gc.freeze()
        gc.set_threshold(*_WHILE_WORKING)


def _leave() -> None:
    gc.freeze()
    if exit_status is not None:
        exit_at_once(exit_status)


def exit_at_once(status: int) -> NoReturn:
    """Exit with no more exit handlers. JAX's has a barrier, which the other hosts will not reach if this one failed."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
