"""Linux's calls for namespaces and mounts, which Python 3.11 lacks. The keeper and its like import it alone."""

# pathlib is slow to import.
# ruff: noqa: PTH123

import ctypes
import os

MOUNTS, HOST_NAME, IPC, USERS, PIDS = 0x20000, 0x4000000, 0x8000000, 0x10000000, 0x20000000
NETWORK = 0x40000000
RECURSIVE, PRIVATE = 0x4000, 0x40000
_HERE, _WHOLE_TREE = -100, 0x8000  # AT_FDCWD, AT_RECURSIVE
_PR_SET_NAME = 15
_OPEN_TREE, _MOVE_MOUNT, _PIDFD_OPEN, _MOUNT_SETATTR = 428, 429, 434, 442
# By processor: its name to seccomp, the numbers of pivot_root and seccomp, and those of chown and its kin.
_PROCESSORS = {
    "x86_64": (0xC000003E, 155, 317, (92, 93, 94, 260)),
    "aarch64": (0xC00000B7, 41, 277, (54, 55)),
}
_libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object, what: str = "") -> int:
    """A function of the C library. Raises OSError, with `what` or else `name` as its file name."""
    passed = (
        os.fsencode(one) if isinstance(one, str) else ctypes.c_long(one) if isinstance(one, int) else one
        for one in arguments
    )
    if (result := int(getattr(_libc, name)(*passed))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what or name)
    return result


def become(user: int) -> None:
    """Make a user namespace in which this process has that id, and all rights."""
    maps = {"setgroups": "deny", "uid_map": f"{user} {os.geteuid()} 1", "gid_map": f"{user} {os.getegid()} 1"}
    call("unshare", USERS)
    for name, text in maps.items():
        descriptor = os.open(f"/proc/self/{name}", os.O_WRONLY)
        try:
            os.write(descriptor, text.encode())
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        finally:
            os.close(descriptor)


def open_namespace(pid: int | str, kind: str) -> int:
    return os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)


def join(*descriptors: int) -> None:
    for descriptor in descriptors:
        call("setns", descriptor, 0)
        os.close(descriptor)


def mount(source: str | None, target: str, kind: str | None, flags: int = 0, options: str | None = None) -> None:
    call("mount", source, target, kind, flags, options, what=f"mount {kind or source or target}")


def make_read_only(target: str) -> None:
    """The mount there, and all below it."""
    attributes = (ctypes.c_uint64 * 4)(1, 0, 0, 0)
    call("syscall", _MOUNT_SETATTR, _HERE, target, _WHOLE_TREE, attributes, 32, what="mount_setattr")


def copy_mount(path: str) -> int:
    """A bind mount that is in no namespace yet."""
    return call("syscall", _OPEN_TREE, _HERE, path, 1 | _WHOLE_TREE | os.O_CLOEXEC, what=path)


def attach_mount(descriptor: int, target: str) -> None:
    call("syscall", _MOVE_MOUNT, descriptor, "", _HERE, target, 4, what=target)
    os.close(descriptor)


def change_root(folder: str) -> None:
    """The old root is let go, so that there is no way back to it."""
    os.chdir(folder)
    if processor := _PROCESSORS.get(os.uname().machine):
        call("syscall", processor[1], ".", ".", what="pivot_root")
    else:
        call("pivot_root", ".", ".")
    call("umount2", ".", 2)
    os.chdir("/")


def pid_as_seen_in(proc: int, pid: int) -> int:
    """The id of a child of this process, as the open /proc of an outer namespace gives it."""
    handle = call("syscall", _PIDFD_OPEN, pid, 0, what="pidfd_open")
    with open(os.open(f"self/fdinfo/{handle}", os.O_RDONLY, dir_fd=proc), "rb") as info:
        found = int(info.read().partition(b"\nPid:")[2].split()[0])
    os.close(handle)
    return found


def rename(name: bytes) -> None:
    """Change this process's name and command line, so that a page's `pkill -f python` does not end its own shell."""
    with open("/proc/self/stat", "rb") as status:
        start, end = map(int, status.read().rpartition(b")")[2].split()[45:47])
    ctypes.memmove(start, name.ljust(end - start, b"\0"), end - start - 1)
    call("prctl", _PR_SET_NAME, name)


def ignore_chown() -> None:
    """Have `chown` succeed and do nothing. A machine has one user, but root's `tar` and `cp -a` name others."""
    if not (processor := _PROCESSORS.get(os.uname().machine)):
        return
    name, _, seccomp, numbers = processor
    load, if_equal, answer, allow, succeed = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000
    rules = [(load, 0, 0, 4), (if_equal, 0, len(numbers) + 1, name), (load, 0, 0, 0)]
    rules += [(if_equal, len(numbers) - place, 0, number) for place, number in enumerate(numbers)]
    rules += [(answer, 0, 0, allow), (answer, 0, 0, succeed)]
    packed = (ctypes.c_uint64 * len(rules))(*(op | yes << 16 | no << 24 | k << 32 for op, yes, no, k in rules))
    program = (ctypes.c_uint64 * 2)(len(rules), ctypes.addressof(packed))
    call("syscall", seccomp, 1, 4, program, what="seccomp")  # 4: older kernels would turn speculation off
