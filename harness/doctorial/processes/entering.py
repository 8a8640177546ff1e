"""Takes a keeper into a machine. Like the keeper, which imports it alone, it imports little."""

import _signal as signal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from doctorial.processes import namespaces
else:
    import namespaces

PR_SET_DUMPABLE = 4


class Entry:
    """Making one forks. It returns only in the child, which is inside: orphans go to no keeper that is not."""

    def __init__(self, holders: str, owner: int) -> None:
        first, of_commands = holders.split(",")
        users, *others = (namespaces.open_namespace(first, kind) for kind in ("user", "mnt", "uts", "ipc", "pid"))
        fewer_rights = namespaces.open_namespace(of_commands, "user")
        self._proc = os.open("/proc", os.O_RDONLY)
        namespaces.rename(b"doctorial")
        namespaces.join(users)
        terminal = _copy_terminal()
        namespaces.join(*others)
        if terminal is not None:
            _name_terminal(terminal)
        namespaces.join(fewer_rights)
        namespaces.call("prctl", PR_SET_DUMPABLE, 0)  # its descriptors lead outside
        if os.getuid() == 0:
            namespaces.ignore_chown()
        has_terminal = os.isatty(0) and _foreground() == os.getpgrp()
        if inside := os.fork():
            os.close(owner)
            _wait_for(inside)
        _lead_a_group(has_terminal=has_terminal)

    def host_pid(self, pid: int) -> int:
        """For the one command. The way out is closed after it."""
        found = namespaces.pid_as_seen_in(self._proc, pid)
        os.close(self._proc)
        return found


def _foreground() -> int | None:
    try:
        return os.tcgetpgrp(0)
    except OSError:
        return None


def _copy_terminal() -> int | None:
    try:
        path = os.ttyname(0)
        namespaces.call("unshare", namespaces.MOUNTS)  # only a namespace of our own lets a mount be copied
        return namespaces.copy_mount(path)
    except OSError:
        return None


def _name_terminal(terminal: int) -> None:
    """The machine's /dev/pts lacks this computer's terminals, and `tty` must find its own somewhere in /dev."""
    path = f"/dev/tty{os.getpid()}"
    os.close(os.open(path, os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW | os.O_NOCTTY, 0o600))
    namespaces.attach_mount(terminal, path)


def _lead_a_group(*, has_terminal: bool) -> None:
    """A group whose leader is outside has no id inside, and a shell could not give the terminal back to it."""
    os.setpgid(0, 0)
    if has_terminal:
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(0, os.getpid())
        signal.signal(signal.SIGTTOU, signal.SIG_DFL)


def _wait_for(inside: int) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(inside, number))
    code = os.waitstatus_to_exitcode(os.waitpid(inside, 0)[1])
    os._exit(code if code >= 0 else 128 - code)
