"""Asks git what has changed since a branch left its base."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.git import Answer, git
from doctorial.text import shown

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")
DEEPEN = "Fetch the history to select fewer: git fetch --unshallow, or `fetch-depth: 0` on GitHub."


@dataclass(frozen=True)
class Change:
    since: str
    top: Path
    paths: frozenset[Path] = frozenset()  # absolute; a renamed file is here under both its names
    renames: Mapping[Path, Path] = field(default_factory=dict)
    unknown: str = ""  # why git cannot tell what changed
    base: str = ""  # the commit that the change starts from
    added: frozenset[Path] = frozenset()  # those of `paths` that it lacks

    @cached_property
    def is_named_in_code(self) -> bool:
        """Whether a script of the repository may name one of the changed files."""
        names = "".join(f"{path.name}\n*{path.suffix}\n" for path in self.paths)
        scripts = ("*.py", "*.sh", "*.bash")
        return git(self.top, "grep", "--quiet", "--fixed-strings", "-f", "-", "--", *scripts, text=names).status != 1


def repository_top(start: Path) -> Path:
    """The top of the work tree that holds `start`, or else `start`."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def find_change(root: Path, ref: str) -> Change:
    """All that differs from the merge base of `ref` and HEAD: committed, staged, unstaged or untracked."""
    if not ref.strip() or ref.startswith("-"):
        raise Refusal(f'--changed "{ref}" names no commit', fix="Give a branch, tag or commit, such as origin/main.")
    top = Path(_require(root, "rev-parse", "--show-toplevel").output.removesuffix("\n")).resolve()
    is_shallow = _require(top, "rev-parse", "--is-shallow-repository").output.strip() == "true"
    if len(ref) >= 40 and not ref.strip("0"):  # what CI systems give as the commit before a branch's first push
        return Change(ref, top, unknown="There is no earlier commit to compare with.")
    if root != top and git(root, "check-ignore", "--quiet", ".").ok:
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
    bases = git(top, "merge-base", "--all", commit, "HEAD").output.split()
    if not bases:
        advice = DEEPEN if is_shallow else ""
        return Change(ref, top, unknown=f"No commit that {ref} and HEAD share is here. {advice}".strip())

    names = _require(top, "ls-files", "-z", "--others", "--exclude-standard").entries
    added = list(names)
    for base in bases:
        diff = _require(top, "diff", "--name-status", "-z", "--no-renames", "--ignore-submodules=none", base, "--")
        names += diff.entries[1::2]
        added += [name for status, name in zip(diff.entries[::2], diff.entries[1::2], strict=True) if status == "A"]
    paths = {top / name for name in names}
    # Pages are known by their real paths, so a link that was pointed elsewhere changes what it now leads to.
    paths |= {Path(os.path.realpath(path)) for path in paths}
    fields = git(top, "diff", "--name-status", "-z", "--find-renames", "--diff-filter=R", bases[0], "--").entries
    renames = {top / old: top / new for old, new in zip(fields[1::3], fields[2::3], strict=True)}
    return Change(ref, top, frozenset(paths), renames, base=bases[0], added=frozenset(top / name for name in added))


def known_files(top: Path) -> list[Path]:
    return [top / name for name in _require(top, "ls-files", "-zco", "--exclude-standard").entries]


def _commit(top: Path, ref: str) -> str:
    return git(top, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").output.strip()


def _require(folder: Path, *arguments: str) -> Answer:
    answer = git(folder, *arguments)
    if answer.status is None:
        raise Refusal("--changed needs git, which is not on the PATH", fix="Install git.")
    if not answer.ok:
        fix = f"git says: {answer.error}\nRun in a git checkout, or leave out --changed."
        raise Refusal("--changed cannot tell what has changed here", path=shown(folder), fix=fix)
    return answer
