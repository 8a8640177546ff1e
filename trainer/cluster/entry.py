"""What the Ray commands do around their work. It imports nothing that a base install lacks."""

from __future__ import annotations

import importlib.util
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from trainer.errors import Failure

INSTALL = "In a clone, run: pip install '.[ray]'"


def run(name: str, main: Callable[[], int | None]) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # in order with children's output
    try:
        if importlib.util.find_spec("ray") is None:
            raise ModuleNotFoundError("Ray is not installed")
        status = main() or 0
    except Failure as failure:
        print(f"{name}: error: {failure}", file=sys.stderr)
        status = failure.status
    except ModuleNotFoundError as error:
        print(f"{name}: error: {error}. {INSTALL}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush would complain
        status = 128 + signal.SIGPIPE
    sys.exit(status)
