"""What a page, a command or a file needs of the repository. Paths are text, from its top, with `/`."""

from dataclasses import dataclass
from typing import Literal

# The folders in which a program may be working. There are none where that is not known.
Folders = tuple[str, ...]
# How a file is used. What a script, a config or a list of requirements names is needed in turn.
# A `python` file is run as a script, and a `module` is imported.
Use = Literal["by-name", "python", "module", "shell", "requirements", "bytes", "presence"]


@dataclass(frozen=True)
class File:
    path: str
    folders: Folders = ()
    use: Use = "by-name"


@dataclass(frozen=True)
class Folder:
    """`data` is all but Python code, `names` is what `ls` shows, and `presence` is only that the folder is there."""

    path: str
    part: Literal["all", "data", "names", "presence"] = "all"
    ignore_file: str = ""  # a .dockerignore
    context: str = ""  # the folder from which the ignore file is read


@dataclass(frozen=True)
class Unknown:
    """Any file may be needed."""

    why: str
    is_python: bool = False  # only Python files may be, with what they need in turn


Need = File | Folder | Unknown
