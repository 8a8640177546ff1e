"""Takes gs:// away from TensorFlow, whose native client cannot be given another address. A use of it is a gap."""

import os

import _google_cloud
import _ray_machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

USE_PLUGIN = "TF_USE_MODULAR_FILESYSTEM"
NO_CLIENT = "File system scheme 'gs' not implemented"

is_installed = False


def install() -> None:
    global is_installed
    if not is_installed:
        is_installed = True
        _google_cloud.add_patches(PATCHES)


def before_native_library(_: object) -> None:
    """The library then registers no client, so it does not matter which op gets a path, or how."""
    os.environ[USE_PLUGIN] = "1"


def after_native_library(_: object) -> None:
    """Or TensorFlow would go on to import the plugin, which has a client too."""
    os.environ.pop(USE_PLUGIN, None)


def patch_errors(module: "Any") -> None:
    start = module.OpError.__init__

    def record_and_start(self: object, *args: object, **options: object) -> None:
        if any(isinstance(one, str) and NO_CLIENT in one for one in args):
            import contextlib

            with contextlib.suppress(SystemExit):  # the gap is recorded, and native code expects its own error
                _ray_machine.refuse("TensorFlow's own client for gs://, which cannot be given another address,")
        start(self, *args, **options)

    module.OpError.__init__ = record_and_start


PATCHES = {
    "tensorflow.python.platform.self_check": before_native_library,
    "tensorflow.python.pywrap_tensorflow": after_native_library,
    "tensorflow.python.framework.errors_impl": patch_errors,
}
