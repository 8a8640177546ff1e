"""A project that `installed` names is built from a throwaway copy, and its packages then lead to the page's copy."""

import collections
import filecmp
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.machine.pythons import take
from doctorial.machine.pythons.environments import replace
from doctorial.machine.pythons.ours import origin

SOURCES = "sources.json"
LARGEST = 20 << 20  # beyond this a file is data, which no build needs


def copy_project(project: Path, copy: Path) -> list[str]:
    """Returns the files copied. A build may ask git for the version, so the copy borrows the repository's objects."""
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
    names: list[str] = []
    if shutil.which("git"):
        listing = ["git", "-C", str(project), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = os.fsdecode(subprocess.run(listing, **quiet).stdout).split("\0")[:-1]  # type: ignore[call-overload]
        if (project / ".git").exists():
            subprocess.run(["git", "clone", "--shared", "--no-checkout", project, copy], **quiet)  # type: ignore[call-overload]
    names = [file for name in names or [""] for file in _files(project, name)]
    for name in names:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(project / name, copy / name, follow_symlinks=False)
    return names


def _files(project: Path, name: str) -> Iterator[str]:
    path = project / name
    if (name and path.is_symlink()) or (path.is_file() and path.stat().st_size <= LARGEST):
        yield name
    elif path.is_dir() and path.name not in (".git", "__pycache__") and not (path / "pyvenv.cfg").exists():
        for child in path.iterdir():
            yield from _files(project, str(child.relative_to(project)))


def set_apart(site: Path, apart: Path, copy: Path, files: Sequence[str], editable: Sequence[Path]) -> None:
    """Takes the projects built from `copy` out of `site`. `apart` gets only what the project's files do not hold."""
    by_name = collections.defaultdict(list)
    for name in files:
        by_name[name.rpartition("/")[2]].append(name)
    sources = {}
    for info in list(site.glob("*.dist-info")):
        url = origin(info).get("url", "")
        if "dir_info" not in origin(info) or not f"{url}/".startswith(f"{copy.as_uri()}/"):
            continue
        names = take.recorded(info)
        tops = {name.partition("/")[0] for name in names} - {"..", "__pycache__", info.name}
        found = {top: source for top in tops if (source := _source_of(top, names, site, copy, by_name))}
        kept = [name for name in names if name.startswith("../")]
        for name in (name for name in names if not name.startswith("../") and (site / name).exists()):
            top, _, rest = name.partition("/")
            is_made = name.endswith((".py", ".so")) and top in found and Path(found[top], rest).as_posix() not in files
            if (top not in found or is_made) and name != f"{info.name}/direct_url.json":
                os.renames(site / name, apart / name)
                kept.append(name)
            else:
                (site / name).unlink()
        for top in [*tops, info.name]:
            for folder, _, _ in os.walk(site / top, topdown=False):
                if not os.listdir(folder):
                    os.rmdir(folder)
        take.record(apart / info.name, kept)
        sources[info.name] = {"packages": found, "is_editable": url.rstrip("/") in [path.as_uri() for path in editable]}
    replace(apart.with_name(SOURCES), json.dumps(sources))


def _source_of(top: str, names: Sequence[str], site: Path, copy: Path, by_name: dict[str, list[str]]) -> str:
    """The folder or file of the project that holds most of this package's modules."""
    votes: collections.Counter[str] = collections.Counter()
    for name in [name for name in names if name.partition("/")[0] == top and name.endswith(".py")][:50]:
        tail = name.removeprefix(top)
        for file in by_name[name.rpartition("/")[2]]:
            if file.endswith(tail) and (copy / file).is_file() and filecmp.cmp(copy / file, site / name, shallow=False):
                votes[file.removesuffix(tail)] += 1
    return max(votes, key=lambda source: (Path(source).name == top, votes[source], -len(source)), default="")


def lead_to_copy(apart: Path, layer: Path, site: Path, project: Path, seen_at: Path) -> None:
    """Installs in `site` what was set apart from `layer`, with its packages at `seen_at`."""
    for name, source in json.loads(apart.with_name(SOURCES).read_bytes()).items():
        names, roots = take.recorded(apart / name), []
        for file in (file for file in names if not file.startswith("../")):
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            take.place(str(apart / file), str(site / file), link=False)
        for top, path in source["packages"].items():
            if source["is_editable"] and Path(path).name == top and not (apart / top).exists():
                roots.append(str((seen_at / path).parent))
            else:
                if (layer / top).is_dir():  # a namespace, such as google
                    (site / top).mkdir(exist_ok=True)
                names += (str(link.relative_to(site)) for link in _link(site / top, project / path, seen_at / path))
        if roots:
            names.append(pointer := f"__editable__.{name.removesuffix('.dist-info')}.pth")
            replace(site / pointer, f"import sys; sys.path += {sorted(set(roots))!a}\n")
        take.record(site / name, names)


def _link(link: Path, source: Path, seen_at: Path) -> Iterator[Path]:
    """A folder that holds files made by the build, or that other packages share, stays a folder of links."""
    if link.is_symlink():
        link.unlink()
    if link.is_dir():
        for child in (child for child in source.glob("*") if child.name != "__pycache__"):
            yield from _link(link / child.name, child, seen_at / child.name)
    elif not link.exists():
        link.symlink_to(seen_at)
        yield link
