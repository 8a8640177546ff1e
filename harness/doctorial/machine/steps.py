"""The steps by which a holder builds a root. The holder imports this alone, so it imports little."""

# pathlib is slow to import.
# ruff: noqa: PTH101, PTH102, PTH103, PTH108, PTH110, PTH112, PTH114, PTH120, PTH123, PTH208, PTH211

import os
import select
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from doctorial.processes import namespaces
else:
    import namespaces

ROOT = "root"
MEMORY_DESCRIPTOR = 100  # where the harness finds the writes that went to memory
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
DEVICE_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
KERNEL_SETTINGS = ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi")  # real root needs no right to write them


class Steps:
    """Relative paths are in a file system in memory, where the parts are put together."""

    def __init__(self, borrowed: dict[str, int]) -> None:
        self._borrowed, self._names = borrowed, 0
        self._watched: list[tuple[int, int, str]] = []

    def folder(self, path: str, mode: int) -> None:
        os.mkdir(path, mode)

    def file(self, path: str, content: bytes, mode: int) -> None:
        with open(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), "wb") as file:
            file.write(content)

    def link(self, path: str, target: str) -> None:
        os.symlink(target, path)

    def deletion(self, path: str) -> None:
        os.mknod(path, stat.S_IFCHR, 0)

    def copy(self, source: str, path: str) -> None:
        import shutil

        shutil.copytree(source, path, symlinks=True)

    def load(self, own: str, path: str, marks: list[tuple[str, str]]) -> None:
        self.copy(own, path)
        for mark, deleted in marks:
            os.unlink(mark)
            if not os.path.lexists(deleted):
                self.deletion(deleted)
            elif stat.S_ISDIR(os.lstat(deleted).st_mode):
                namespaces.call("setxattr", deleted, "user.overlay.opaque", "y", 1, 0)
        os.dup2(os.open(path, os.O_RDONLY), MEMORY_DESCRIPTOR)

    def watch(self, folder: str, mask: str, prefix: str) -> None:
        """Hide the entries with that prefix that others make later."""
        self._watched.append((os.open(folder, os.O_RDONLY), os.open(mask, os.O_RDONLY), prefix))

    def wait_for_the_end(self) -> None:
        while not select.select([0], [], [], 0.2 if self._watched else None)[0]:
            for folder, mask, prefix in self._watched:
                for name in {name for name in os.listdir(folder) if name.startswith(prefix)} - {*os.listdir(mask)}:
                    os.mknod(name, stat.S_IFCHR, 0, dir_fd=mask)

    def overlay(self, target: str, lowers: list[str], upper: str, work: str, otherwise: str | None = None) -> None:
        """If the kernel will not, the folder `otherwise` is shown read-only. "" shows nothing, and None is an error."""
        os.makedirs(work, 0o700)
        lower = ":".join(map(self._short, lowers))
        # Without `volatile`, closing a machine would wait for the whole disk to be written out.
        options = f"lowerdir={lower},upperdir={self._short(upper)},workdir={self._short(work)},userxattr,volatile"
        try:
            namespaces.mount("overlay", target, "overlay", 0, options)
        except OSError:
            if otherwise is None:
                raise
            if otherwise:
                self.show(otherwise, target)
        for parent, names, _ in os.walk(work):  # the kernel leaves them without permissions, which stops `rm -r`
            for name in names:
                os.chmod(f"{parent}/{name}", 0o700)

    def bind(self, source: str, target: str, is_read_only: bool) -> None:
        tree = self._borrowed.pop(source) if source in self._borrowed else namespaces.copy_mount(source)
        if not os.path.lexists(target):
            os.makedirs(os.path.dirname(target), 0o755, exist_ok=True)
            if stat.S_ISDIR(os.fstat(tree).st_mode):
                self.folder(target, 0o755)
            else:
                self.file(target, b"", 0o644)
        namespaces.attach_mount(tree, target)
        if is_read_only:
            namespaces.make_read_only(target)

    def show(self, source: str, target: str) -> None:
        """Read-only, unless it has gone in the meantime or is closed to us."""
        try:
            tree = namespaces.copy_mount(source)
        except OSError:
            return
        namespaces.attach_mount(tree, target)
        namespaces.make_read_only(target)

    def cover(self, target: str) -> None:
        """Lay an empty folder or file over whatever is there."""
        self._names += 1
        if os.path.islink(target) or not os.path.exists(target):
            return
        if os.path.isdir(target):
            self.folder(str(self._names), 0o755)
        else:
            self.file(str(self._names), b"", 0o644)
        self.bind(str(self._names), target, False)

    def kernel_folders(self) -> None:
        namespaces.mount("proc", f"{ROOT}/proc", "proc", 0b1110)  # no set-user-id, devices or programs
        for path in (f"{ROOT}/proc/{name}" for name in KERNEL_SETTINGS):
            self.show(path, path)
        self.show("/sys", f"{ROOT}/sys")
        namespaces.mount("tmpfs", f"{ROOT}/dev", "tmpfs", 0, "mode=755")
        for name in DEVICES:
            self.bind(f"/dev/{name}", f"{ROOT}/dev/{name}", False)
        for name, target in DEVICE_LINKS.items():
            self.link(f"{ROOT}/dev/{name}", target)
        self.folder(f"{ROOT}/dev/shm", 0o1777)
        self.folder(f"{ROOT}/dev/pts", 0o755)
        namespaces.mount("devpts", f"{ROOT}/dev/pts", "devpts", 0, "newinstance,ptmxmode=666,mode=620")

    def _short(self, path: str) -> str:
        """A mount's options hold 4 KB, and give commas and colons a meaning."""
        self._names += 1
        os.symlink(path, str(self._names))
        return str(self._names)
