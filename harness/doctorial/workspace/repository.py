"""Gives a copy a git repository of its own, which stands where the true one does and never writes to it.

It is put together from the true one's files. `git clone` would pack every object of a shallow repository anew.
"""

import contextlib
import os
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from doctorial.git import git
from doctorial.text import URL_LOGIN

# A longer history is borrowed. That costs nothing, but it is not there once `docker build` has copied the folder.
MOST_HISTORY_KIB, MOST_READERS_HISTORY_KIB, MOST_OBJECT_FILES = 128 << 10, 16 << 10, 500
# Nothing here names a path in the true repository, as core.worktree and core.hooksPath do.
TAKEN_OVER = r"^(remote|branch|submodule|user|url|lfs|filter)\."
TAKEN_FOR_READER = r"^(remote\..*\.(url|fetch)|branch\..*\.(remote|merge)|submodule\..*\.(url|active))$"
READER = ("user.name\nReader", "user.email\nreader@example.com")
NO_PUSH = "/dev/null/the-reader-may-not-push"
# The same files give the same commit, so that an image which holds it is built only once.
FIRST_COMMIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z",
}


def top_of(project: Path, environment: Mapping[str, str]) -> Path | None:
    """The top of the repository that holds the project. None if there is none, or if it ignores the project."""
    top = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), None)
    is_ignored = top not in (None, project) and git(project, "check-ignore", "-q", ".", environment=environment).ok
    return None if is_ignored else top


class Repositories:
    """With `for_reader`, they have neither the author's name and credentials nor a remote that takes a push."""

    def __init__(self, environment: Mapping[str, str], *, for_reader: bool = False) -> None:
        self._environment, self._for_reader = environment, for_reader

    def copy(self, top: Path, copy: Path, part: Path = Path()) -> str:
        """`copy` stands for `top`, and has the files of its folder `part`. Returns the error, if there is one."""
        true, own = (partial(git, folder, environment=self._environment, timeout=300) for folder in (top, copy))
        try:
            private, common = _git_folders(top)
            if not (refs := true("for-each-ref", "--format=%(objectname) %(refname)")).ok:
                return refs.error
            branch = true("symbolic-ref", "-q", "HEAD").output
            head = f"ref: {branch}" if branch else true("rev-parse", "HEAD").output
            folder = _lay_out(copy, head, self._settings(top))
            (folder / "packed-refs").write_bytes(os.fsencode(refs.output))
            for path in (private / "index", *private.glob("sharedindex.*"), common / "shallow"):
                if path.exists():
                    shutil.copyfile(path, folder / path.name)
            self._bring_objects(common / "objects", folder / "objects")
        except OSError as error:
            shutil.rmtree(copy / ".git", ignore_errors=True)
            return str(error)
        paths = true("ls-files", "-z").entries if part.parts else []
        if absent := "".join(f"{path}\0" for path in paths if not path.startswith(f"{part}/")):
            answer = own("update-index", "-z", "--skip-worktree", "--stdin", text=absent)  # or they count as deleted
            return "" if answer.ok else answer.error
        return ""

    def start(self, copy: Path, *, with_files: bool) -> None:
        """A new repository with one commit. Where git is not installed, the page cannot miss that commit."""
        variables = {"PATH": self._environment.get("PATH", os.defpath), **FIRST_COMMIT}
        own = partial(git, copy, "-c", "core.fsync=none", "-c", "maintenance.auto=false", environment=variables)
        _lay_out(copy, "ref: refs/heads/main\n", list(READER))
        if with_files:
            own("add", "-A")
        own("commit", "-q", "--allow-empty", "-m", "The project")

    def true_parts(self, top: Path) -> tuple[list[Path], list[Path]]:
        """The folders of objects that copies may borrow, and the files of settings, which may hold credentials."""
        objects, settings = [], []
        with contextlib.suppress(OSError):
            private, common = _git_folders(top)
            settings.append(private / "config.worktree")
            for parent, folders, names in os.walk(common):
                if "objects" in folders and "HEAD" in names:  # the repository itself, or a submodule's
                    objects.append(Path(parent, "objects"))
                    settings.append(Path(parent, "config"))
                    folders[:] = {"modules"}.intersection(folders)
        return objects, [path for path in settings if path.exists()]

    def _settings(self, top: Path) -> list[str]:
        wanted = (TAKEN_FOR_READER if self._for_reader else TAKEN_OVER) + r"|^extensions\.objectformat$"
        taken = git(top, "config", "--local", "-z", "--get-regexp", wanted, environment=self._environment).entries
        if not self._for_reader:
            return taken
        pairs = [entry.partition("\n")[::2] for entry in taken if "://" not in entry.partition("\n")[0]]
        remotes = {key.rpartition(".")[0]: None for key, _ in pairs if key.startswith("remote.")}
        public = [f"{key}\n{URL_LOGIN.sub('', value).partition('?')[0]}" for key, value in pairs]
        return [*public, *READER, *(f"{remote}.pushurl\n{NO_PUSH}" for remote in remotes)]

    def _bring_objects(self, true: Path, own: Path) -> None:
        most_kib = MOST_READERS_HISTORY_KIB if self._for_reader else MOST_HISTORY_KIB
        if not (true / "info/alternates").exists() and _holds_at_most(true, MOST_OBJECT_FILES, most_kib << 10):
            with contextlib.suppress(OSError):  # `git gc` is at work there
                shutil.copytree(true, own, dirs_exist_ok=True, copy_function=shutil.copyfile)
                return
        (own / "info").mkdir(exist_ok=True)
        (own / "info/alternates").write_bytes(os.fsencode(f"{true}\n"))


def _git_folders(top: Path) -> tuple[Path, Path]:
    """The one with a work tree's own index, and the one that work trees share. Raises OSError."""
    private = top / ".git"
    if not private.is_dir():
        private = top / os.fsdecode(private.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    pointer = private / "commondir"
    common = private / os.fsdecode(pointer.read_bytes()).rstrip("\r\n") if pointer.exists() else private
    return private.resolve(), common.resolve()


def _holds_at_most(folder: Path, files: int, size: int) -> bool:
    for parent, _, names in os.walk(folder):
        with contextlib.suppress(OSError):
            files, size = files - len(names), size - sum(os.lstat(f"{parent}/{name}").st_size for name in names)
        if files < 0 or size < 0:
            return False
    return True


def _lay_out(copy: Path, head: str, settings: list[str]) -> Path:
    folder = copy / ".git"
    for name in ("objects", "refs/heads", "refs/tags", "hooks", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    version = int(any(entry.startswith("extensions.") for entry in settings))
    settings = [f"core.repositoryformatversion\n{version}", "core.bare\nfalse", *settings]
    (folder / "config").write_bytes(os.fsencode("".join(map(_as_setting, settings))))
    (folder / "HEAD").write_bytes(os.fsencode(head))
    return folder


def _as_setting(entry: str) -> str:
    """One entry of `git config -z`, as a config file spells it."""
    key, has_value, value = entry.partition("\n")
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    heading = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{heading}]\n\t{name} = {_quoted(value) if has_value else 'true'}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
