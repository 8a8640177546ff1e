"""Asks git what has changed since a branch left its base."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.text import shown

DEEPEN = "Fetch the history to select fewer: git fetch --unshallow, or `fetch-depth: 0` on GitHub."


@dataclass(frozen=True)
class Change:
    since: str
    top: Path
    paths: frozenset[Path] = frozenset()  # absolute; a renamed file is here under both its names
    renames: Mapping[Path, Path] = field(default_factory=dict)
    unknown: str = ""  # why git cannot tell what changed


def repository_top(start: Path) -> Path:
    """The top of the work tree that holds `start`, or else `start`."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def find_change(root: Path, ref: str) -> Change:
    """All that differs from the merge base of `ref` and HEAD: committed, staged, unstaged or untracked."""
    if not ref.strip() or ref.startswith("-"):
        raise Refusal(f'--changed "{ref}" names no commit', fix="Give a branch, tag or commit, such as origin/main.")
    top = Path(_git(root, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()
    is_shallow = _git(top, "rev-parse", "--is-shallow-repository").strip() == "true"
    if len(ref) >= 40 and not ref.strip("0"):  # what CI systems give as the commit before a branch's first push
        return Change(ref, top, unknown="There is no earlier commit to compare with.")
    if root != top and _ask(root, "check-ignore", "--quiet", ".") is not None:
        return Change(ref, top, unknown=f"git ignores {root}, so it sees no change there.")
    if not _commit(top, "HEAD"):
        return Change(ref, top, unknown="Nothing is committed yet.")

    commit = _commit(top, ref)
    if not commit and is_shallow:
        return Change(ref, top, unknown=f"This shallow clone does not hold {ref}. {DEEPEN}")
    if not commit:
        remote = f"origin/{ref}"
        fix = f"Did you mean {remote}?" if _commit(top, remote) else "Check the name, or fetch it: git fetch origin"
        raise Refusal(f'--changed: git knows no commit "{ref}"', fix=fix)
    bases = (_ask(top, "merge-base", "--all", commit, "HEAD") or "").split()
    if not bases:
        return Change(ref, top, unknown=f"No commit that {ref} and HEAD share is here. {DEEPEN * is_shallow}".strip())

    names = _git(top, "ls-files", "-z", "--others", "--exclude-standard")
    for base in bases:
        names += _git(top, "diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=none", base, "--")
    paths = {top / name for name in names.split("\0") if name}
    # Pages are known by their real paths, so a link that was pointed elsewhere changes what it now leads to.
    paths |= {Path(os.path.realpath(path)) for path in paths}
    moves = _ask(top, "diff", "--name-status", "-z", "--find-renames", "--diff-filter=R", bases[0], "--") or ""
    fields = moves.split("\0")
    renames = {top / old: top / new for old, new in zip(fields[1::3], fields[2::3], strict=True)}
    return Change(ref, top, frozenset(paths), renames)


def known_files(top: Path) -> list[Path]:
    names = _git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [top / name for name in names.split("\0") if name]


def _commit(top: Path, ref: str) -> str:
    return (_ask(top, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}") or "").strip()


def _ask(folder: Path, *arguments: str) -> str | None:
    """The answer to a question that may have none."""
    done = _start(folder, arguments)
    return None if done.returncode else os.fsdecode(done.stdout)


def _git(folder: Path, *arguments: str) -> str:
    done = _start(folder, arguments)
    if done.returncode:
        fix = f"git says: {os.fsdecode(done.stderr).strip()}\nRun in a git checkout, or leave out --changed."
        raise Refusal("--changed cannot tell what has changed here", path=shown(folder), fix=fix)
    return os.fsdecode(done.stdout)


def _start(folder: Path, arguments: tuple[str, ...]) -> subprocess.CompletedProcess[bytes]:
    # A git hook sets these for its own folder. From another, they would make that one the top of the tree.
    environment = {name: text for name, text in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise Refusal("--changed needs git, which is not on the PATH", fix="Install git.") from None
