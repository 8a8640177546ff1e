"""The variables in what `shrink` appends and sets."""

import re
from collections.abc import Mapping
from pathlib import Path

from doctorial.config.model import Shrink
from doctorial.errors import Refusal, suggest

PROJECT_FOLDER = "PROJECT_FOLDER"
VARIABLE = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})")
IN_PROJECT = re.compile(rf"\$(?:{PROJECT_FOLDER}\b|\{{{PROJECT_FOLDER}\}})((?:/[^\s,:;'\"\]]*)?)")
RELATIVE_PATH = re.compile(r"(?<![\w./$}-])(?:\./)?\w[\w-]*[./][\w./-]*")


def filled(text: str, values: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) and name not in values:
            fix = f"{suggest(name, values)} Give it under the profile's `values`, unless it is a secret. $$ is a $."
            raise Refusal(f"the profile's shrink uses ${name}, which has no value", fix=fix.strip())
        return values[name] if name else "$"

    return VARIABLE.sub(value, text)


def named_paths(shrink: Shrink, root: Path) -> list[Path]:
    """The paths under $PROJECT_FOLDER, and whatever may be a path from the project's root."""
    text = " ".join([*shrink.env.values(), *shrink.append.values()])
    return [*project_paths(shrink, root), *(root / path for path in RELATIVE_PATH.findall(text))]


def project_paths(shrink: Shrink, root: Path) -> list[Path]:
    """The project's files and folders that it names. For a glob, or what is not there, the folder above."""
    texts = [*shrink.env.values(), *shrink.append.values()]
    named = (root / path.lstrip("/") for text in texts for path in IN_PROJECT.findall(text))
    return list(dict.fromkeys(next(one for one in (path, *path.parents) if one.exists()) for path in named))
