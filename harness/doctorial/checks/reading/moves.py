"""Where a path that is gone may be now."""

from posixpath import basename, dirname, join, splitext

from doctorial.checks.reading.repository import Repository, canonical
from doctorial.errors import nearest

# Many folders have one of these, so the name alone says nothing.
COMMON = ("README", "index", "__init__")


def moved_to(repository: Repository, path: str, *, is_folder: bool = False) -> str | None:
    """The name spelt a little differently beside it, or the same name in the most similar folder."""
    folder, name = dirname(path), basename(path)
    stem, ending = splitext(name)
    beside = repository.names_in(folder)
    if spelt := next((one for one in beside if canonical(one) == canonical(name)), None):
        return join(folder, spelt)
    same = [one for one in repository.folders if basename(one) == name] if is_folder else repository.by_name.get(name)
    if same and (stem in COMMON or (is_folder and folder and name.isalpha())):
        same = [one for one in same if canonical(basename(dirname(one))) == canonical(basename(folder))]
    if same:
        parts = set(path.split("/"))
        return min(
            same, key=lambda one: (not one.endswith(f"/{path}"), -len(parts & set(one.split("/"))), len(one), one)
        )
    near = nearest(stem, [splitext(one)[0] for one in beside if splitext(one)[1] == ending], 0.8)
    return join(folder, near + ending) if near else None
