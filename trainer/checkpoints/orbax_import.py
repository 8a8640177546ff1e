"""Orbax, imported without its optional logger, which would load all of Cloud Logging's client on every host."""

import sys

_LOGGER = "orbax.checkpoint._src.logging.cloud_logger"

_is_hidden = sys.modules.setdefault(_LOGGER, None) is None  # type: ignore[arg-type]
try:
    import orbax.checkpoint as ocp
finally:
    if _is_hidden:
        del sys.modules[_LOGGER]

__all__ = ["ocp"]
