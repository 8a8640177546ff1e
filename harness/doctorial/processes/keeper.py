"""Runs one command, and ends all that it started when the owner lets go or dies.

This is a program, not a module: `python -I -S keeper.py PSUTIL_FOLDER FD linger|strict HOLDERS FOLDER COMMAND...`.
FD is a socket to the owner, which gets the command's process id and later its status, a line each. The owner's end
closes even on SIGKILL, so no process outlives its owner. Its start delays every shell, so it imports little.
"""

# pathlib is slow to import.
# ruff: noqa: PTH120, PTH123, PTH208

import _signal as signal  # `signal` itself imports enum, which doubles the time to start
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from doctorial.processes.entering import Entry

PR_SET_CHILD_SUBREAPER = 36
DEFAULT_GRACE_SECONDS = 1.0
# Python ignores the first two, and children would inherit that: `yes | head` then fails.
RESET_IN_CHILD = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM)


class ProcessTree:
    """The command and everything below it."""

    def __init__(self, command: list[str], folder: str, owner: int, entry: "Entry | None") -> None:
        self.owner = owner
        self.status: int | None = None
        try:
            if folder:
                os.chdir(folder)
            self.pid = os.posix_spawnp(command[0], command, os.environ, setsigdef=RESET_IN_CHILD)
        except OSError as error:
            print(f"{error.filename or command[0]}: {error.strerror}", file=sys.stderr)
            is_missing = isinstance(error, (FileNotFoundError, NotADirectoryError))
            self.pid, self.status = os.getpid(), 127 if is_missing else 126
        self.tell(entry.host_pid(self.pid) if entry else self.pid)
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
        has_children = self.reap()
        if sys.platform == "linux":
            return descendants() if has_children else set()
        else:
            import psutil

            found = {child.pid for child in psutil.Process().children(recursive=True)}
            # Orphans are not handed to us here, but most stay in our session.
            return found | {pid for pid in psutil.pids() if session_of(pid) == os.getpid()} - {os.getpid()}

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


def descendants() -> set[int]:
    """Read from /proc, since a machine may have no psutil in view."""
    children: dict[int, list[int]] = {}
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/stat", "rb") as status:
                    children.setdefault(int(status.read().rpartition(b")")[2].split()[1]), []).append(int(name))
            except (OSError, IndexError):
                continue
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return set(found[1:])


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


def enter(holders: str, owner: int) -> "Entry":
    sys.path.append(os.path.dirname(__file__))
    try:
        entry: Entry = __import__("entering").Entry(holders, owner)
    except OSError as error:
        print(f"doctorial: the machine cannot be entered: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    return entry


def main() -> int:
    sys.path.append(sys.argv[1])
    owner, linger = int(sys.argv[2]), sys.argv[3] == "linger"
    holders, folder, *command = sys.argv[4:]
    os.set_inheritable(owner, False)
    entry = enter(holders, owner) if holders else None
    adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    tree = ProcessTree(command, folder, owner, entry)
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
