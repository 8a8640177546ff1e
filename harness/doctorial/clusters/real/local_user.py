"""Tells this user's connections to a loopback port from those of the machine's other users."""

import contextlib
import os
import socket
import sys
from pathlib import Path

TABLES: list[Path] = []
if sys.platform == "linux":
    TABLES += [Path("/proc/net/tcp"), Path("/proc/net/tcp6")]  # Java reaches 127.0.0.1 from an IPv6 socket
LOOPBACK = "0100007F"  # as the tables spell it


def is_from_this_user(connection: socket.socket) -> bool:
    """Root counts too, for `sudo -E`. So does anyone on a system that does not list its sockets, such as macOS."""
    own, theirs = (f"{LOOPBACK}:{port:04X}" for _, port in (connection.getsockname(), connection.getpeername()))
    is_listed = False
    for _ in range(3):  # a table that changes while it is read may skip a row
        for table in TABLES:
            with contextlib.suppress(OSError), table.open() as rows:
                for row in (row.split() for row in rows if own in row):
                    is_listed = True
                    # A socket that was closed has no inode, and is shown as root's.
                    if row[1].endswith(theirs) and row[2].endswith(own) and row[9] != "0":
                        return int(row[7]) in (os.geteuid(), 0)
    return not is_listed
