"""Whether machines can be contained here, and if not, why and what to do."""

import contextlib
import os
import re
import sys
import tempfile
from functools import cache
from pathlib import Path

from doctorial.machine.contained import Contained
from doctorial.machine.layout import Layout

OLDEST_KERNEL = (5, 12)
# A setting, the value at which it refuses, and one that allows.
SETTINGS = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
DOCKER_FLAGS = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))


@cache
def why_not_contained() -> str:
    """The cause and then the fix, a sentence each, or "" where machines can be contained."""
    if sys.platform != "linux":
        return "Only Linux has namespaces. Run Doctorial on Linux, such as in a virtual machine."
    try:
        with tempfile.TemporaryDirectory(prefix="doctorial-") as folder:
            Contained(Layout(Path(folder, "own"), "system", "probe", is_root=True)).close()
    except OSError as error:
        return explain(str(error))
    return ""


def explain(error: str, proc: Path = Path("/proc")) -> str:
    for name, refusing, allowing in SETTINGS:
        if _read(proc / "sys" / name.replace(".", "/")).strip() == refusing:
            return f"Namespaces are refused, since {name} is {refusing}. Run: sudo sysctl -w {name}={allowing}"
    release = _read(proc / "sys/kernel/osrelease").strip() or os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < OLDEST_KERNEL:
        return f"Linux {release} is too old to contain a run. Use {'.'.join(map(str, OLDEST_KERNEL))} or newer."
    if re.search(r"^Seccomp:\s*2", _read(proc / "self/status"), re.MULTILINE) or error.startswith("mount proc"):
        return f"Namespaces are refused, as by a container's defaults ({error}). Give `docker run` {DOCKER_FLAGS}"
    if error.startswith("mount overlay"):
        return f"{tempfile.gettempdir()} cannot hold an overlay ({error}). Set TMPDIR to a folder on a local disk."
    return f"Namespaces are refused ({error}). Allow this user to make user namespaces and to mount in them."


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace")
    return ""
