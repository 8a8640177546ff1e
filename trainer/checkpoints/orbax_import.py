"""Orbax, imported without the parts that the trainer does not use, which would slow every host's start."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

_LOGGER = "orbax.checkpoint._src.logging.cloud_logger"  # it is optional, and loads all of Cloud Logging's client
_DEFERRED = ("orbax.checkpoint.experimental.v1", "jax.extend.pallas")


class _OnFirstUse:
    """Runs a deferred module only when something reads from it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _DEFERRED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


_is_hidden = sys.modules.setdefault(_LOGGER, None) is None  # type: ignore[arg-type]
sys.meta_path.insert(0, _finder := _OnFirstUse())
try:
    import orbax.checkpoint as ocp
finally:
    sys.meta_path.remove(_finder)
    if _is_hidden:
        del sys.modules[_LOGGER]

__all__ = ["ocp"]
