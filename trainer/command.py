"""What every `python3 -m trainer.COMMAND` does around its work: arguments in, exit status out."""

from __future__ import annotations

import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NoReturn, TypeVar

from trainer import startup
from trainer.config.loading import Schema, describe, load
from trainer.errors import Failure

ConfigT = TypeVar("ConfigT", bound=Schema)

# Hosts that fail alike leave together. One that fails alone would wait minutes for the others.
_SECONDS_TO_LEAVE = 10


def run(name: str, schema: type[ConfigT], main: Callable[[ConfigT], None]) -> NoReturn:
    arguments = sys.argv[1:]
    if {"-h", "--help"} & set(arguments):
        print(f"usage: python3 -m trainer.{name} [config.yml] key=value ...\n\n{describe(schema)}")
        sys.exit(0)
    logging.getLogger("absl").addFilter(_is_worth_logging)
    try:
        main(config := load(schema, arguments))
    except Failure as failure:
        print(f"trainer.{name}: error: {failure}", file=sys.stderr, flush=True)
        # A failed restore abandons its other reads, each of which would print a traceback when collected.
        sys.unraisablehook = lambda _: None
        logging.disable()
        deadline = threading.Timer(_SECONDS_TO_LEAVE, os._exit, [failure.status])
        deadline.daemon = True
        deadline.start()
        sys.exit(failure.status)
    except ModuleNotFoundError as error:
        print(f"trainer.{name}: error: {error}. In a clone, run: pip install '.[trainer]'", file=sys.stderr)
        startup.exit_at_once(2)
    except KeyboardInterrupt:
        startup.exit_at_once(130)
    except Exception:
        traceback.print_exc()
        startup.exit_at_once(1)
    if not getattr(config, "reward_functions_path", None):  # a user's code may have files to flush as it is freed
        startup.exit_status = 0
    sys.exit(0)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Orbax warns when it cannot look up a bucket's layout, and then carries on correctly."""
    return "assuming non-zonal, non-hns" not in str(record.msg).lower()
