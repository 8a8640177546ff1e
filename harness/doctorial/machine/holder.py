"""Builds a machine's root, and keeps its namespaces open until its input ends, as it does when the harness dies.

This is a program: `python -I -S holder.py`. Its input begins with the host name, the user's id, the holders of
the parent machine if any, and the steps that `Assembly` wrote. It answers with one line: the id of the machine's
first process, or what went wrong.

There are two user namespaces. The outer one owns the mounts. Commands run in the inner one, so that not even their
root can undo a mount. The first process stays in the outer one, and this one in the inner.
"""

# pathlib is slow to import.
# ruff: noqa: PTH115, PTH120

import _signal as signal
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from doctorial.machine.steps import ROOT, Steps
    from doctorial.processes import namespaces
else:
    sys.path += [os.path.dirname(__file__), os.path.dirname(os.path.dirname(__file__)) + "/processes"]
    import namespaces
    from steps import ROOT, Steps

STAGE = "/dev/pts"  # any folder will do that is always there and that the machine takes nothing from


def borrow(path: str) -> int:
    """A mount of /proc/PID/root/..., a path in another machine. Only a process in there may copy it."""
    import socket

    _, _, pid, _, *names = path.split("/")
    ours, theirs = socket.socketpair()
    if not (helper := os.fork()):
        try:
            namespaces.join(*[namespaces.open_namespace(pid, kind) for kind in ("user", "mnt")])
            socket.send_fds(theirs, [b"."], [namespaces.copy_mount("/" + "/".join(names))])
        finally:
            os._exit(0)
    theirs.close()
    os.waitpid(helper, 0)
    with ours:
        if not (descriptors := socket.recv_fds(ours, 1, 1)[1]):
            raise OSError(2, "it cannot be taken from the other machine", "/" + "/".join(names))
    return descriptors[0]


def build(hostname: str, steps: list[tuple[str, ...]], borrowed: dict[str, int]) -> Steps:
    os.umask(0)
    namespaces.mount(None, "/", None, namespaces.RECURSIVE | namespaces.PRIVATE)
    namespaces.mount("tmpfs", STAGE, "tmpfs")
    os.chdir(STAGE)
    doer = Steps(borrowed)
    for name, *arguments in steps:
        getattr(doer, name)(*arguments)
    namespaces.call("sethostname", hostname, len(os.fsencode(hostname)))
    namespaces.change_root(ROOT)
    return doer


def main() -> None:
    hostname, user, parent, steps = marshal.load(sys.stdin.buffer)
    borrowed = {step[1]: borrow(step[1]) for step in steps if step[0] == "bind" and step[1].startswith("/proc/")}
    namespaces.rename(b"doctorial-init")
    if parent:
        namespaces.join(*[namespaces.open_namespace(parent[0], kind) for kind in ("user", "pid")])
    else:
        namespaces.become(0)
    namespaces.call("unshare", namespaces.MOUNTS | namespaces.HOST_NAME | namespaces.IPC)
    if not parent:
        namespaces.call("unshare", namespaces.PIDS)
    moved, has_moved = os.pipe()
    if child := os.fork():
        if parent:  # so that its commands may look into ours
            namespaces.join(namespaces.open_namespace(parent[1], "user"))
        namespaces.become(user)
        os.write(has_moved, b".")
        os.waitpid(child, 0)
        return
    os.close(has_moved)
    if parent:  # only a process that is in a namespace of ids can make one within it
        namespaces.call("unshare", namespaces.PIDS)
        if child := os.fork():
            os.waitpid(child, 0)
            return
    if os.read(moved, 1):  # `become` needs this computer's /proc, so the root changes only afterwards
        pid = os.readlink("/proc/self")
        built = build(hostname, steps, borrowed)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # orphans need no waiting for
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.write(1, f"{pid}\n".encode())
        built.wait_for_the_end()


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        os.write(1, os.fsencode(f"{error.filename}: {error.strerror}" if error.filename else str(error)))
    os._exit(0)
