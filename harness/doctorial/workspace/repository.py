"""Gives a copy a git repository of its own, which stands where the true one does and never writes to it."""

import os
import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from doctorial.git import git

# A longer history is borrowed. That costs nothing, but it is not there once `docker build` has copied the folder.
MOST_HISTORY_KIB = 128 << 10
# Nothing here names a path in the true repository, as core.worktree and core.hooksPath do.
TAKEN_OVER = r"^(remote|branch|submodule|user|url|lfs|filter)\."


def top_of(project: Path, environment: Mapping[str, str]) -> Path | None:
    """The top of the repository that holds the project. None if there is none, or if it ignores the project."""
    top = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), None)
    is_ignored = top not in (None, project) and git(project, "check-ignore", "-q", ".", environment=environment).ok
    return None if is_ignored else top


def copy_repository(top: Path, copy: Path, environment: Mapping[str, str], part: Path = Path()) -> str:
    """`copy` stands for `top`, and has the files of its folder `part`. Returns git's error, if it has one."""
    true, own = (partial(git, folder, environment=environment, timeout=300) for folder in (top, copy))
    copy.mkdir(parents=True, exist_ok=True)
    kibibytes = sum(map(int, re.findall(r"(?m)^size(?:-pack)?: (\d+)", true("count-objects", "-v").output)))
    objects = "--shared" if kibibytes > MOST_HISTORY_KIB else "--no-hardlinks"
    cloned = own("-c", "clone.defaultRemoteName=origin", "clone", "-q", "--mirror", objects, "--", str(top), ".git")
    if not cloned.ok:
        return cloned.error
    settings = copy / ".git" / "config"
    # The clone's remote is the true repository, which a push would change.
    if not (removed := own("config", "--file", str(settings), "--remove-section", "remote.origin")).ok:
        shutil.rmtree(settings.parent)
        return removed.error
    taken = true("config", "--local", "-z", "--get-regexp", TAKEN_OVER).entries
    with settings.open("ab") as file:
        file.write(os.fsencode("".join(map(_as_setting, ["core.bare\nfalse", *taken]))))
    staged = true("ls-files", "-z", "--stage")
    answer = own("update-index", "-z", "--index-info", text=staged.output)
    paths = (entry.partition("\t")[2] for entry in staged.entries)
    if absent := part.parts and "".join(f"{path}\0" for path in paths if not path.startswith(f"{part}/")):
        answer = own("update-index", "-z", "--skip-worktree", "--stdin", text=absent)  # or they would count as deleted
    return "" if answer.ok else answer.error


def _as_setting(entry: str) -> str:
    """One entry of `git config -z`, as a config file spells it."""
    key, has_value, value = entry.partition("\n")
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    heading = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{heading}]\n\t{name} = {_quoted(value) if has_value else 'true'}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
