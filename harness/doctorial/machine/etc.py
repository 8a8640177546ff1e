"""The files in /etc that are a machine's own."""

import os
from collections.abc import Callable

from doctorial.machine.layout import Layout

USER_ID = 1000
# An ordinary user's root could not change the real ones, and the first is often a link into /run.
COPIED = ("resolv.conf", "environment", "profile", "bash.bashrc", "fstab")


def host_name(layout: Layout) -> str:
    return layout.hostname.encode()[:64].decode(errors="ignore")  # the kernel's limit


def own_files(layout: Layout, read: Callable[[str], bytes]) -> dict[str, bytes]:
    """By name. `read` gives what an absolute path would hold otherwise."""
    names = " ".join(dict.fromkeys([layout.hostname, host_name(layout)]))
    files = {name: read(f"/etc/{name}") for name in COPIED}
    files["hostname"] = f"{host_name(layout)}\n".encode()
    files["hosts"] = read("/etc/hosts").rstrip() + f"\n127.0.0.1 localhost\n127.0.0.1 {names}\n".encode()
    if not layout.is_root:
        for name, rest in (("passwd", f"{USER_ID}::{layout.home.replace(':', '')}:/bin/bash"), ("group", "")):
            rows = (line.split(b":") for line in read(f"/etc/{name}").splitlines())
            others = [row for row in rows if row[0] != os.fsencode(layout.user) and row[2:3] != [b"%d" % USER_ID]]
            lines = [*map(b":".join, others), os.fsencode(f"{layout.user}:x:{USER_ID}:{rest}\n")]
            files[name] = b"\n".join(lines)
    return files
