"""Runs the command in its arguments with a network of its own, which has loopback alone. Linux only."""

import fcntl
import os
import socket
import struct
import sys

from doctorial.processes import namespaces

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def main(command: list[str]) -> None:
    try:
        try:
            namespaces.call("unshare", namespaces.NETWORK)
        except PermissionError:  # only root may, but anyone may within a user namespace
            namespaces.become(os.geteuid())
            namespaces.call("unshare", namespaces.NETWORK)
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    except OSError as error:
        sys.exit(f"The network cannot be shut out ({error.strerror}).")
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
