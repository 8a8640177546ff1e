"""Runs one command, and ends all that it started when the owner lets go or dies.

This is a program, not a module: `python -I -S keeper.py PSUTIL_FOLDER FD linger|strict COMMAND...`. FD is a socket
to the owner, which gets the command's process id and later its status, a line each. The owner's end closes even on
SIGKILL, so no process outlives its owner. Its start delays every shell, so it imports little.
"""

import _signal as signal  # `signal` itself imports enum, which doubles the time to start
import os
import select
import sys
import time

PR_SET_CHILD_SUBREAPER = 36
DEFAULT_GRACE_SECONDS = 1.0
# Python ignores the first two, and children would inherit that: `yes | head` then fails.
RESET_IN_CHILD = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM)


class ProcessTree:
    """The command and everything below it."""

    def __init__(self, command: list[str], owner: int) -> None:
        self.owner = owner
        self.status: int | None = None
        try:
            self.pid = os.posix_spawnp(command[0], command, os.environ, setsigdef=RESET_IN_CHILD)
        except OSError as error:
            print(f"{command[0]}: {error.strerror}", file=sys.stderr)
            self.pid, self.status = os.getpid(), 127
        self.tell(self.pid)
        if self.status is not None:
            self.tell(self.status)

    def tell(self, number: int) -> None:
        try:
            os.write(self.owner, b"%d\n" % number)
        except OSError:
            return  # the owner is gone, which the main loop sees too

    def reap(self) -> bool:
        """Collect the children that have ended, and say whether any are left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.pid:
                code = os.waitstatus_to_exitcode(status)
                self.status = code if code >= 0 else 128 - code
                self.tell(self.status)

    def members(self) -> set[int]:
        if not self.reap() and sys.platform == "linux":
            return set()
        import psutil

        found = {child.pid for child in psutil.Process().children(recursive=True)}
        if sys.platform != "linux":  # orphans are not handed to us there, but most stay in our session
            found |= {pid for pid in psutil.pids() if session_of(pid) == os.getpid()} - {os.getpid()}
        return found

    def end(self, grace: float) -> None:
        """Sends SIGTERM, and SIGKILL after `grace` seconds."""
        deadline = time.monotonic() + grace
        asked: set[int] = set()
        while (members := self.members()) and time.monotonic() < deadline + 5:
            overdue = time.monotonic() >= deadline
            for pid in members if overdue else members - asked:
                send(pid, signal.SIGKILL if overdue else signal.SIGTERM)
                send(pid, signal.SIGCONT)
            asked |= members
            time.sleep(0.01)


def session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def send(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except OSError:
        return


def adopt_orphans() -> None:
    """Keep daemons that fork twice below this process, where they can be found by id."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def main() -> int:
    sys.path.append(sys.argv[1])
    owner, linger, command = int(sys.argv[2]), sys.argv[3] == "linger", sys.argv[4:]
    os.set_inheritable(owner, False)
    adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    tree = ProcessTree(command, owner)
    grace = DEFAULT_GRACE_SECONDS
    while linger or tree.status is None:
        ready, _, _ = select.select([owner, woken], [], [])
        if owner in ready:
            try:
                grace = float(os.read(owner, 64) or grace)
            except OSError:
                grace = DEFAULT_GRACE_SECONDS
            break
        if signal.SIGTERM in os.read(woken, 512):
            break
        tree.reap()
    tree.end(grace)
    return tree.status or 0


if __name__ == "__main__":
    os._exit(main())
